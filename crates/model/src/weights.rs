//! Where a decoder's frozen tensors come from.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use burn::tensor::{DType, Tensor, TensorData};
use rand::RngExt;
use safetensors::Dtype;
use safetensors::tensor::Metadata;

use crate::{Device, ModelError, random_stream};

const MAX_HEADER_BYTES: u64 = 100 << 20;

pub(crate) enum Source {
    Files(Vec<Shard>),
    Random { seed: u64 },
}

/// One safetensors file. Tensors are read one at a time rather than mapped, so that loading
/// never holds the file beside its converted copy.
pub(crate) struct Shard {
    path: PathBuf,
    file: File,
    header: Metadata,
    data_start: u64,
}

impl Shard {
    pub(crate) fn open(path: &Path) -> Result<Self, ModelError> {
        let read = || -> Result<Self, Box<dyn std::error::Error>> {
            let mut file = File::open(path)?;
            let size = file.metadata()?.len();
            let reaches = |end: u64| if size < end { Err("the file is cut short") } else { Ok(()) };
            let mut length = [0; 8];
            reaches(8)?;
            file.read_exact(&mut length)?;
            let length = u64::from_le_bytes(length);
            if length > MAX_HEADER_BYTES {
                return Err("it is not a safetensors file".into());
            }
            let data_start = 8 + length;
            reaches(data_start)?;
            let mut text = vec![0; length as usize];
            file.read_exact(&mut text)?;
            let header: Metadata = serde_json::from_slice(&text)?;
            reaches(data_start.saturating_add(header.data_len() as u64))?;
            Ok(Self { path: path.to_owned(), file, header, data_start })
        };
        read().map_err(|cause| ModelError::WeightFile {
            path: path.to_owned(),
            cause: cause.to_string(),
        })
    }

    fn read(&self, (start, end): (usize, usize)) -> Result<Vec<u8>, ModelError> {
        let mut bytes = vec![0; end - start];
        let mut file = &self.file;
        file.seek(SeekFrom::Start(self.data_start + start as u64))
            .and_then(|_| file.read_exact(&mut bytes))
            .map_err(|error| ModelError::WeightFile {
                path: self.path.clone(),
                cause: error.to_string(),
            })?;
        Ok(bytes)
    }
}

pub(crate) struct Loader<'a> {
    pub(crate) source: Source,
    pub(crate) device: &'a Device,
}

impl Loader<'_> {
    /// A `[rows, columns]` weight in the device's frozen type.
    pub(crate) fn matrix(
        &self,
        name: &str,
        rows: usize,
        columns: usize,
    ) -> Result<Tensor<2>, ModelError> {
        let data = self.read(name, &[rows, columns], [rows, columns])?;
        Ok(self.device.upload(data, self.device.frozen_type()))
    }

    /// A norm weight or bias, as f32 of `[1, length]`.
    pub(crate) fn vector(&self, name: &str, length: usize) -> Result<Tensor<2>, ModelError> {
        Ok(self.device.upload(self.read(name, &[length], [1, length])?, DType::F32))
    }

    fn read(
        &self,
        name: &str,
        stored: &[usize],
        shape: [usize; 2],
    ) -> Result<TensorData, ModelError> {
        let shards = match &self.source {
            Source::Files(shards) => shards,
            Source::Random { seed } => return Ok(random(name, *seed, shape)),
        };
        let mismatch = |cause: String| ModelError::Tensor { name: name.to_owned(), cause };
        let (shard, info) = shards
            .iter()
            .find_map(|shard| Some((shard, shard.header.info(name)?)))
            .ok_or_else(|| mismatch("is missing".into()))?;
        if info.shape != stored {
            return Err(mismatch(format!("has shape {:?}, not {stored:?}", info.shape)));
        }
        let dtype = match info.dtype {
            Dtype::F32 => DType::F32,
            Dtype::BF16 => DType::BF16,
            Dtype::F16 => DType::F16,
            other => {
                return Err(mismatch(format!("is {other}; only F32, BF16 and F16 are supported")));
            }
        };
        Ok(TensorData::from_bytes_vec(shard.read(info.data_offsets)?, shape, dtype))
    }
}

/// Weights that keep activations near unit size.
fn random(name: &str, seed: u64, shape: [usize; 2]) -> TensorData {
    let mut stream = random_stream(name, &[seed]);
    let centre = if name.contains("norm") { 1.0 } else { 0.0 };
    let bound = (3.0 / shape[1] as f32).sqrt();
    let values = (0..shape[0] * shape[1]).map(|_| centre + stream.random_range(-bound..bound));
    TensorData::new(values.collect::<Vec<f32>>(), shape)
}
