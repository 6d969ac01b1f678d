//! Where the bank's entries are kept: Qdrant, in this process or on a server.
//!
//! An entry is one point. Its key is the point's vector, compared by dot product because
//! Qdrant's cosine distance rewrites vectors; the rest is the point's payload.

mod embedded;
mod error;
mod point;
mod server;

use expweaver_memory::{Entry, EntryId};

pub use embedded::EmbeddedStore;
pub use error::StoreError;
pub use server::ServerStore;

/// The entries of one bank. Every call blocks, so keep them off the async runtime.
pub trait Store: Send {
    /// Drops every entry and sets the width of keys.
    fn reset(&mut self, dimensions: usize) -> Result<(), StoreError>;

    /// Adds or replaces `added`, then drops `removed`. The change is durable on return.
    ///
    /// One unfit entry refuses the whole write. Any other failure may leave part of it done;
    /// repeating a write is harmless and completes it.
    fn write(&mut self, added: &[Entry], removed: &[EntryId]) -> Result<(), StoreError>;

    fn count(&self) -> Result<usize, StoreError>;

    /// The first `limit` entries with ids above `after`, ascending, bit for bit as written.
    fn scroll(&self, after: Option<EntryId>, limit: usize) -> Result<Vec<Entry>, StoreError>;

    /// The `limit` entries whose keys have the largest dot product with `key`, best first.
    /// The search is exact; which of several equal scores comes first is not defined.
    fn search(&self, key: &[f32], limit: usize) -> Result<Vec<(f32, Entry)>, StoreError>;
}
