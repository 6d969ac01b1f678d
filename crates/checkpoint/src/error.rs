//! What can go wrong with a run folder.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::FORMAT;

#[derive(Debug, thiserror::Error)]
pub enum CheckpointError {
    #[error("another process is using the run in {dir}; stop it, or choose another folder")]
    Locked { dir: PathBuf },

    #[error("{dir} is not a run folder: {reason}")]
    NotARun { dir: PathBuf, reason: &'static str },

    #[error(
        "{dir} holds a `{entry}` but is not marked as an ExpWeaver run; choose another folder, so that nothing is overwritten"
    )]
    Foreign { dir: PathBuf, entry: &'static str },

    #[error("{path} has format {found} and this release reads format {FORMAT}; upgrade ExpWeaver")]
    NewerFormat { path: PathBuf, found: u64 },

    #[error("{path} is damaged: {cause}; {remedy}")]
    Damaged { path: PathBuf, cause: String, remedy: String },

    /// The checkpoint is intact, but does not hold what the caller asked for.
    #[error("the checkpoint {path} cannot be used: {cause}")]
    Incompatible { path: PathBuf, cause: String },

    #[error(
        "cannot write {path}: the disk is full, or a size limit was reached: {cause}. The last checkpoint is intact; make room and run the same command again"
    )]
    DiskFull { path: PathBuf, cause: io::Error },

    #[error("cannot {action} {path}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
}

impl CheckpointError {
    /// Whether the fault is in the folder that the user named, and not in the machine.
    pub fn is_bad_input(&self) -> bool {
        !matches!(self, Self::DiskFull { .. } | Self::Io { .. })
    }
}

/// For `map_err`: says what was being done, and to which path.
pub(crate) fn failed<'a, E: Into<io::Error>>(
    action: &'static str,
    path: &'a Path,
) -> impl FnOnce(E) -> CheckpointError + 'a {
    move |cause| {
        let (path, cause) = (path.to_owned(), cause.into());
        match cause.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
                CheckpointError::DiskFull { path, cause }
            }
            _ => CheckpointError::Io { action, path, cause },
        }
    }
}

/// Turns "not found" into `None`.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
