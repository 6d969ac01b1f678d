//! Makes a full disk an error.
//!
//! The engine writes to sparse files through memory maps, where running out of space is a
//! SIGBUS. So space is checked before each change. Another process that takes the whole margin
//! between the check and the change can still cause one.

use std::path::Path;

use crate::StoreError;

/// What the engine may allocate whatever the size of a change. It maps about ten files, and a
/// file system with huge pages or large folios gives each of them 2 MiB at first touch.
const MARGIN_BYTES: u64 = 32 << 20;

/// A point is written to the log and to the segment. The third copy is for their indexes.
const COPIES: u64 = 3;

/// Closing rewrites a few small files.
const CLOSING_BYTES: u64 = 1 << 20;

/// Checks that the disk under `dir` can take points of `bytes` in all.
pub(super) fn require(dir: &Path, bytes: usize) -> Result<(), StoreError> {
    let needed = MARGIN_BYTES + COPIES * bytes as u64;
    let available = fs4::available_space(dir).map_err(|error| StoreError::Embedded {
        action: "find the free space for",
        dir: dir.to_owned(),
        cause: error.to_string(),
    })?;
    if available < needed {
        return Err(StoreError::DiskFull { dir: dir.to_owned(), needed, available });
    }
    Ok(())
}

/// Whether `dir` still exists, with room for the engine to close.
pub(super) fn allows_closing(dir: &Path) -> bool {
    fs4::available_space(dir).is_ok_and(|available| available >= CLOSING_BYTES)
}
