//! What can go wrong with a store.

use std::path::PathBuf;

use expweaver_memory::{EntryId, KeyFault};
use thiserror::Error;

/// The widest vector that Qdrant accepts.
pub(crate) const MAX_DIMENSIONS: usize = 65_536;

/// A failure of either store. No variant holds an API key.
#[derive(Debug, Error)]
pub enum StoreError {
    #[error("the store holds no bank yet; reset it first")]
    NoBank,
    #[error("a key must have 1 to {MAX_DIMENSIONS} dimensions, not {0}")]
    Dimensions(usize),
    #[error("the key of entry {id} {fault}")]
    Key { id: EntryId, fault: KeyFault },
    #[error("the reward of entry {0} is NaN or infinite")]
    Reward(EntryId),
    #[error("the search key {0}")]
    SearchKey(KeyFault),
    #[error("stored point {id} is not a bank entry: {cause}")]
    NotAnEntry { id: String, cause: String },
    #[error(
        "the disk is full: the bank in {} needs {} MiB free and has {} MiB; \
         free some space and try again",
        dir.display(), needed.div_ceil(1 << 20), available >> 20
    )]
    DiskFull { dir: PathBuf, needed: u64, available: u64 },
    #[error("cannot {action} the bank in {}: {cause}", dir.display())]
    Embedded { action: &'static str, dir: PathBuf, cause: String },
    #[error("cannot use the Qdrant server: {0}")]
    Settings(String),
    /// Worth trying again: the server may come back.
    #[error(
        "no answer from Qdrant at {url}: {cause}; \
         check that it is running and that this is its gRPC port, usually 6334"
    )]
    Unreachable { url: String, cause: String },
    #[error("Qdrant at {url} denied access: {cause}; check the API key")]
    Denied { url: String, cause: String },
    #[error("Qdrant at {url} could not {action} collection `{collection}`: {cause}")]
    Server { url: String, action: &'static str, collection: String, cause: String },
}
