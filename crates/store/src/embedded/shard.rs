//! One qdrant-edge shard, with its panics turned into errors and its dead weight counted.

use std::collections::HashMap;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::{fs, mem};

use expweaver_memory::{Entry, EntryId, KEY};
use qdrant_edge::{
    Distance, EdgeConfig, EdgeShard, EdgeVectorParams, NamedQuery, OperationResult, Payload,
    PointId, PointInsertOperations, PointOperations, PointStruct, PointStructPersisted, QueryEnum,
    QueryRequest, ScoringQuery, ScrollRequest, SearchParams, UpdateOperation, VectorInternal,
    VectorStructInternal, Vectors, WalOptions, WithPayloadInterface, WithVector,
};

use super::space;
use crate::StoreError;
use crate::point::{self, Point};

/// The log keeps two files ready, of 32 MiB each by default. One grows to fit a larger record.
const LOG_FILE_BYTES: usize = 4 << 20;

/// What removing an id adds to the log and to the id tracker, with its share of the record.
const REMOVAL_BYTES: usize = 64;

#[derive(Debug)]
pub(super) struct Shard {
    dir: PathBuf,
    dimensions: usize,
    /// Taken only on drop.
    engine: Option<EdgeShard>,
    sizes: HashMap<EntryId, usize>,
    live_bytes: usize,
    written_bytes: usize,
}

impl Shard {
    pub fn create(dir: PathBuf, dimensions: usize) -> Result<Self, StoreError> {
        // Told to keep data in memory, the engine faults in whole 32 MiB files of zeros.
        let key = EdgeVectorParams::builder(dimensions, Distance::Dot).on_disk(true);
        let config = EdgeConfig {
            on_disk_payload: true,
            vectors: [(KEY.to_owned(), key.build())].into(),
            wal_options: Some(WalOptions {
                segment_capacity: LOG_FILE_BYTES,
                ..WalOptions::default()
            }),
            ..EdgeConfig::default()
        };
        fs::create_dir(&dir).map_err(|error| failure("create", &dir, error))?;
        let engine = guarded("create", &dir, || EdgeShard::new(&dir, config))?;
        Ok(Self {
            dir,
            dimensions,
            engine: Some(engine),
            sizes: HashMap::new(),
            live_bytes: 0,
            written_bytes: 0,
        })
    }

    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    pub fn count(&self) -> usize {
        self.engine().info().points_count
    }

    pub fn live_bytes(&self) -> usize {
        self.live_bytes
    }

    /// Bytes of entries since replaced or removed.
    pub fn dead_bytes(&self) -> usize {
        self.written_bytes - self.live_bytes
    }

    /// Not durable until [`Self::flush`]: the engine does not replay its log.
    pub fn update(&mut self, added: &[Entry], removed: &[EntryId]) -> Result<(), StoreError> {
        let removal_bytes = removed.len() * REMOVAL_BYTES;
        let mut unwritten = added.iter().map(point::size).sum::<usize>() + removal_bytes;
        for batch in point::batches(added) {
            space::require(&self.dir, unwritten)?;
            let points = PointInsertOperations::PointsList(batch.iter().map(encode).collect());
            self.apply(PointOperations::UpsertPoints(points))?;
            for entry in batch {
                let size = point::size(entry);
                unwritten -= size;
                self.written_bytes += size;
                self.live_bytes += size;
                self.live_bytes -= self.sizes.insert(entry.id, size).unwrap_or(0);
            }
        }
        if !removed.is_empty() {
            space::require(&self.dir, removal_bytes)?;
            let ids = removed.iter().map(|id| PointId::NumId(id.0)).collect();
            self.apply(PointOperations::DeletePoints { ids })?;
            self.written_bytes += removal_bytes;
            for id in removed {
                self.live_bytes -= self.sizes.remove(id).unwrap_or(0);
            }
        }
        Ok(())
    }

    pub fn flush(&self) -> Result<(), StoreError> {
        guarded("flush", &self.dir, || {
            self.engine().flush();
            Ok(())
        })
    }

    pub fn scroll(&self, after: Option<EntryId>, limit: usize) -> Result<Vec<Entry>, StoreError> {
        let Some(first) = point::first_id_after(after) else {
            return Ok(Vec::new());
        };
        let request = ScrollRequest {
            offset: Some(PointId::NumId(first)),
            limit: Some(limit.min(self.sizes.len())),
            filter: None,
            with_payload: Some(WithPayloadInterface::Bool(true)),
            with_vector: WithVector::Bool(true),
            order_by: None,
        };
        let (records, _) = guarded("read", &self.dir, || self.engine().scroll(request))?;
        records.into_iter().map(|record| decode(record.id, record.vector, record.payload)).collect()
    }

    pub fn search(&self, key: &[f32], limit: usize) -> Result<Vec<(f32, Entry)>, StoreError> {
        // The engine allocates for the limit, and does not take zero.
        let limit = limit.min(self.sizes.len());
        if limit == 0 {
            return Ok(Vec::new());
        }
        let request = QueryRequest {
            prefetches: Vec::new(),
            query: Some(ScoringQuery::Vector(QueryEnum::Nearest(NamedQuery {
                query: VectorInternal::Dense(key.to_vec()),
                using: Some(KEY.to_owned()),
            }))),
            filter: None,
            score_threshold: None,
            limit,
            offset: 0,
            params: Some(SearchParams { exact: true, ..SearchParams::default() }),
            with_vector: WithVector::Bool(true),
            with_payload: WithPayloadInterface::Bool(true),
        };
        guarded("search", &self.dir, || self.engine().query(request))?
            .into_iter()
            .map(|hit| Ok((hit.score, decode(hit.id, hit.vector, hit.payload)?)))
            .collect()
    }

    /// Closes the shard and deletes its files. The bank is whole even if they stay.
    pub fn discard(self) {
        let dir = self.dir.clone();
        drop(self);
        if let Err(error) = fs::remove_dir_all(&dir) {
            tracing::warn!(dir = %dir.display(), %error, "cannot delete an old copy of the bank");
        }
    }

    fn apply(&self, operation: PointOperations) -> Result<(), StoreError> {
        let operation = UpdateOperation::PointOperation(operation);
        guarded("write", &self.dir, || self.engine().update(operation))
    }

    fn engine(&self) -> &EdgeShard {
        self.engine.as_ref().expect("the engine lives until drop")
    }
}

impl Drop for Shard {
    /// The engine flushes as it drops, and panics if it cannot. Every write is already flushed,
    /// so where that would fail it is leaked instead.
    fn drop(&mut self) {
        let engine = self.engine.take();
        if !space::allows_closing(&self.dir) {
            return mem::forget(engine);
        }
        let closed = guarded("close", &self.dir, || {
            drop(engine);
            Ok(())
        });
        if let Err(error) = closed {
            tracing::warn!(%error);
        }
    }
}

/// The engine reports some I/O failures, every failed flush among them, by panicking.
fn guarded<T>(
    action: &'static str,
    dir: &Path,
    call: impl FnOnce() -> OperationResult<T>,
) -> Result<T, StoreError> {
    match panic::catch_unwind(AssertUnwindSafe(call)) {
        Ok(result) => result.map_err(|error| failure(action, dir, error)),
        Err(panic) => {
            let message = panic.downcast_ref::<String>().map(String::as_str);
            Err(failure(action, dir, message.unwrap_or("the engine failed")))
        }
    }
}

fn failure(action: &'static str, dir: &Path, cause: impl Display) -> StoreError {
    StoreError::Embedded { action, dir: dir.to_owned(), cause: cause.to_string() }
}

fn encode(entry: &Entry) -> PointStructPersisted {
    let Point { id, key, payload } = Point::from_entry(entry);
    PointStruct::new(id, Vectors::new_named([(KEY, key)]), payload.into()).into()
}

fn decode(
    id: PointId,
    vectors: Option<VectorStructInternal>,
    payload: Option<Payload>,
) -> Result<Entry, StoreError> {
    let key = match vectors {
        Some(VectorStructInternal::Named(mut vectors)) => vectors.remove(KEY),
        _ => None,
    };
    match (id, key, payload) {
        (PointId::NumId(id), Some(VectorInternal::Dense(key)), Some(Payload(payload))) => {
            Point { id, key, payload }.into_entry()
        }
        _ => Err(point::not_an_entry(id, "it lacks its key or its payload")),
    }
}
