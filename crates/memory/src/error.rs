//! What can go wrong with experiences and their files.

use std::io;

use thiserror::Error;

/// A failure of the ledger, a snapshot or an export. The caller adds the file's name.
#[derive(Debug, Error)]
pub enum MemoryError {
    #[error("experience {} of {count} cannot enter the bank: its key {fault}", index + 1)]
    Key { index: usize, count: usize, fault: KeyFault },
    #[error("the bank is inconsistent: {0}")]
    Inconsistent(String),
    #[error("this is not a bank snapshot")]
    NotASnapshot,
    #[error(
        "the bank snapshot has format {found} and this build reads format {supported}; \
         use the release that wrote it"
    )]
    SnapshotFormat { found: u32, supported: u32 },
    #[error("the bank snapshot is cut short")]
    Truncated,
    #[error("the bank snapshot is damaged: {0}")]
    Damaged(String),
    #[error("{what} has a size of {size}, above the limit of {limit}")]
    TooLarge { what: String, size: usize, limit: usize },
    #[error("line {line}: {cause}")]
    Import { line: usize, cause: String },
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Why a vector cannot serve as a key.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub enum KeyFault {
    #[error("is missing")]
    Missing,
    #[error("has {found} dimensions where the bank has {expected}")]
    Dimensions { found: usize, expected: usize },
    #[error("holds NaN or infinity")]
    NotFinite,
}

impl KeyFault {
    /// Accepts a finite vector of the given width.
    pub fn check(key: &[f32], dimensions: usize) -> Result<(), Self> {
        if key.len() != dimensions {
            return Err(Self::Dimensions { found: key.len(), expected: dimensions });
        }
        if !key.iter().all(|value| value.is_finite()) {
            return Err(Self::NotFinite);
        }
        Ok(())
    }
}
