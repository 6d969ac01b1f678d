use std::path::{Path, PathBuf};

use super::Source;
use crate::{PretrainedError, Result};

/// A model on disk: the user's own folder, or a snapshot in the Hub cache.
pub(crate) struct Folder<'a> {
    pub model: &'a str,
    pub path: &'a Path,
}

impl Source for Folder<'_> {
    fn model(&self) -> &str {
        self.model
    }

    fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        Ok(self.has(file)?.then(|| self.path.join(file)))
    }

    fn has(&self, file: &str) -> Result<bool> {
        let path = self.path.join(file);
        path.try_exists().map_err(|cause| PretrainedError::io(&path, cause))
    }
}
