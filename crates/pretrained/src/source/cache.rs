use std::fs;
use std::path::{Path, PathBuf};

/// One commit of a model in the Hub cache, in the layout that Python's `huggingface_hub` uses.
pub(crate) struct CachedRepo {
    root: PathBuf,
    pub commit: String,
}

impl CachedRepo {
    /// The commit that `main` pointed to when the model was last fetched, if it ever was.
    pub fn find(cache_dir: &Path, model: &str) -> Option<Self> {
        let root = cache_dir.join(format!("models--{}", model.replace('/', "--")));
        let reference = fs::read_to_string(root.join("refs/main")).ok()?;
        let commit = reference.trim().to_owned();
        (!commit.is_empty()).then_some(Self { root, commit })
    }

    pub fn snapshot(&self) -> PathBuf {
        self.root.join("snapshots").join(&self.commit)
    }

    /// Whether `file` is either cached or known not to exist at this commit.
    pub fn knows(&self, file: &str) -> bool {
        self.snapshot().join(file).exists() || self.is_absent(file)
    }

    pub fn is_absent(&self, file: &str) -> bool {
        self.absence_marker(file).exists()
    }

    /// The Hub client does this only when a 404 names its commit, which mirrors often omit.
    pub fn mark_absent(&self, file: &str) {
        let marker = self.absence_marker(file);
        let written = marker
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&marker, ""));
        // Losing the marker costs one request next time, which is no reason to fail.
        if let Err(error) = written {
            tracing::debug!("could not write {}: {error}", marker.display());
        }
    }

    fn absence_marker(&self, file: &str) -> PathBuf {
        self.root.join(".no_exist").join(&self.commit).join(file)
    }
}
