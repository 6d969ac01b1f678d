//! Experiences, the bookkeeping of the bank that holds them, and their two file formats.
//!
//! A snapshot is exact and belongs to a checkpoint. An export is for people, and for moving
//! experience between runs.

mod entry;
mod error;
mod export;
mod ids;
mod ledger;
mod snapshot;

pub use entry::{Entry, EntryKind, Experience, KEY};
pub use error::{KeyFault, MemoryError};
pub use export::{Imported, MAX_LINE_BYTES, read_export, write_export_line};
pub use ids::{BankVersion, EntryId, PolicyVersion, ProblemId};
pub use ledger::{BankHeader, Commit, Delta, Key, Ledger};
pub use snapshot::{SnapshotReader, SnapshotWriter};
