use std::collections::BTreeMap;

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use tonic::Status;

use crate::{Fault, required, v1};

const CHUNK_BYTES: usize = 1 << 20;

/// The files of a checkpoint.
pub mod names {
    pub const WEIGHTS: &str = "weights.safetensors";
    pub const FIRST_MOMENT: &str = "first_moment.safetensors";
    pub const SECOND_MOMENT: &str = "second_moment.safetensors";
    pub const OPTIMIZER: &str = "optimizer.json";
    pub const LEARNER: [&str; 4] = [WEIGHTS, FIRST_MOMENT, SECOND_MOMENT, OPTIMIZER];
    pub const BANK: &str = "bank.bin";
    /// Experiences that are written but not yet visible.
    pub const PENDING: &str = "pending.bin";
}

/// Named blobs of any size, which cross the wire in chunks.
#[derive(Clone, Default)]
pub struct Files(BTreeMap<String, Bytes>);

impl Files {
    pub fn with(mut self, name: &str, data: impl Into<Bytes>) -> Self {
        self.0.insert(name.to_owned(), data.into());
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, name: &str) -> Result<&[u8], Fault> {
        self.0
            .get(name)
            .map(Bytes::as_ref)
            .ok_or_else(|| Fault::BadInput(format!("{name} was not sent")))
    }

    pub fn into_chunks(self) -> impl Iterator<Item = v1::FileChunk> + Send {
        self.0.into_iter().flat_map(|(name, data)| {
            (0..data.len().max(1)).step_by(CHUNK_BYTES).map(move |start| v1::FileChunk {
                name: name.clone(),
                data: data.slice(start..data.len().min(start + CHUNK_BYTES)),
            })
        })
    }

    /// Joins the chunks that `chunk_of` finds in the rest of a stream.
    pub async fn receive<T>(
        mut messages: impl Stream<Item = Result<T, Status>> + Unpin,
        chunk_of: fn(T) -> Option<v1::FileChunk>,
    ) -> Result<Self, Fault> {
        let mut files = BTreeMap::<String, Vec<u8>>::new();
        while let Some(message) = messages.try_next().await? {
            let chunk = required(chunk_of(message), "chunk")?;
            files.entry(chunk.name).or_default().extend_from_slice(&chunk.data);
        }
        Ok(Self(files.into_iter().map(|(name, data)| (name, data.into())).collect()))
    }
}
