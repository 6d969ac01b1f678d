//! Where a model's files come from.

mod cache;
mod folder;
mod hub;

use std::path::PathBuf;

pub(crate) use cache::CachedRepo;
pub(crate) use folder::Folder;
pub use hub::HubOptions;
pub(crate) use hub::HubRepo;

use crate::{PretrainedError, Result};

/// The files of one model, by their names within it.
pub(crate) trait Source {
    /// The name or folder that the user gave, for messages.
    fn model(&self) -> &str;

    /// The local path of `file`, fetched if need be, or `None` if the model has no such file.
    fn find(&self, file: &str) -> Result<Option<PathBuf>>;

    /// Whether the model has `file`, without fetching it.
    fn has(&self, file: &str) -> Result<bool>;

    fn require(&self, file: &str) -> Result<PathBuf> {
        self.find(file)?.ok_or_else(|| self.missing(file))
    }

    fn read(&self, file: &str) -> Result<Option<String>> {
        let Some(path) = self.find(file)? else {
            return Ok(None);
        };
        let bytes = std::fs::read(&path).map_err(|cause| PretrainedError::io(&path, cause))?;
        String::from_utf8(bytes).map(Some).map_err(|error| PretrainedError::invalid(file, error))
    }

    fn read_required(&self, file: &str) -> Result<String> {
        self.read(file)?.ok_or_else(|| self.missing(file))
    }

    fn missing(&self, file: &str) -> PretrainedError {
        PretrainedError::MissingFile { model: self.model().to_owned(), file: file.to_owned() }
    }
}
