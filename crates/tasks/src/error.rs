//! Why a source could not be read.

use std::path::{Path, PathBuf};

/// Bad or unreadable input. The message is complete: it names the place and the cause.
#[derive(Debug, thiserror::Error)]
pub enum DataError {
    #[error("{}: cannot be read: {cause}", path.display())]
    Io { path: PathBuf, cause: std::io::Error },
    /// A fault in a file or folder as a whole.
    #[error("{}: {cause}", path.display())]
    Source { path: PathBuf, cause: String },
    #[error("{}, line {line}: {cause}", path.display())]
    Row { path: PathBuf, line: usize, cause: String },
}

impl DataError {
    pub(crate) fn io(path: &Path, cause: std::io::Error) -> Self {
        Self::Io { path: path.into(), cause }
    }

    pub(crate) fn whole(path: &Path, cause: impl Into<String>) -> Self {
        Self::Source { path: path.into(), cause: cause.into() }
    }

    pub(crate) fn row(path: &Path, line: usize, cause: impl Into<String>) -> Self {
        Self::Row { path: path.into(), line, cause: cause.into() }
    }
}

/// Quotes input in a message: short, on one line, and with no terminal control codes.
pub(crate) fn excerpt(text: &str) -> String {
    const MAX_CHARS: usize = 60;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
