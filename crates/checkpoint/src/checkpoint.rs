//! A published checkpoint, open for reading.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::error::{failed, if_present};
use crate::layout::CheckpointName;
use crate::manifest::{FileRecord, Manifest};
use crate::metrics::Position;
use crate::{CheckpointError, Result};

/// A checkpoint with the caller's state `S`. It holds its files open, so it stays readable after
/// a trainer prunes it.
#[derive(Debug)]
pub struct Checkpoint<S> {
    pub step: u64,
    pub state: S,
    path: PathBuf,
    files: BTreeMap<String, HeldFile>,
    metrics_bytes: u64,
    /// The advice that comes with a report of damage.
    remedy: String,
}

#[derive(Debug)]
struct HeldFile {
    record: FileRecord,
    /// `None` for a missing file, which is an error only for a reader that needs it.
    handle: Option<File>,
}

impl<S: DeserializeOwned> Checkpoint<S> {
    pub(crate) fn load(run: &Path, name: CheckpointName, remedy: String) -> Result<Self> {
        let manifest = Manifest::read(run, name, &remedy)?;
        let path = name.path_in(run);
        let mut files = BTreeMap::new();
        for (name, record) in manifest.files {
            let path = path.join(&name);
            let handle = if_present(File::open(&path)).map_err(failed("open", &path))?;
            files.insert(name, HeldFile { record, handle });
        }
        let state = serde_json::from_str(manifest.state.get()).map_err(|cause| {
            CheckpointError::Incompatible {
                path: path.clone(),
                cause: format!("its state is not in the form that this release reads ({cause})"),
            }
        })?;
        Ok(Self {
            step: manifest.step,
            state,
            path,
            files,
            metrics_bytes: manifest.metrics_bytes,
            remedy,
        })
    }
}

impl<S> Checkpoint<S> {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Checks every file's size and hash.
    pub fn verify(&self) -> Result<()> {
        self.files.iter().try_for_each(|(name, held)| match &held.handle {
            Some(file) => self.check(name, file, &held.record),
            None => Err(self.damaged(name, "it is missing")),
        })
    }

    /// Opens a file at its start, after checking its size and hash.
    ///
    /// Once the checkpoint has been pruned, handles to the same file share one position.
    pub fn open(&self, name: &str) -> Result<File> {
        let held = self.files.get(name).ok_or_else(|| CheckpointError::Incompatible {
            path: self.path.clone(),
            cause: format!("it was saved without {name}"),
        })?;
        let path = self.path.join(name);
        let mut file =
            match (if_present(File::open(&path)).map_err(failed("open", &path))?, &held.handle) {
                (Some(file), _) => file,
                (None, Some(handle)) => handle.try_clone().map_err(failed("open", &path))?,
                (None, None) => return Err(self.damaged(name, "it is missing")),
            };
        self.check(name, &file, &held.record)?;
        file.rewind().map_err(failed("read", &path))?;
        Ok(file)
    }

    pub(crate) fn has_every_file(&self) -> bool {
        self.files.values().all(|held| held.handle.is_some())
    }

    pub(crate) fn metrics_position(&self) -> Position {
        Position { step: self.step, bytes: self.metrics_bytes }
    }

    fn check(&self, name: &str, file: &File, record: &FileRecord) -> Result<()> {
        let path = self.path.join(name);
        let bytes = file.metadata().map_err(failed("read", &path))?.len();
        if bytes != record.bytes {
            return Err(self.damaged(
                name,
                &format!("it has {bytes} bytes and was saved with {}", record.bytes),
            ));
        }
        if sha256(file).map_err(failed("read", &path))? != record.sha256 {
            return Err(self.damaged(name, "its SHA-256 differs from the one it was saved with"));
        }
        Ok(())
    }

    fn damaged(&self, name: &str, cause: &str) -> CheckpointError {
        CheckpointError::Damaged {
            path: self.path.join(name),
            cause: cause.into(),
            remedy: self.remedy.clone(),
        }
    }
}

/// Reads by offset, which leaves the position of a shared handle alone.
fn sha256(file: &File) -> io::Result<String> {
    let (mut hasher, mut buffer, mut offset) = (Sha256::new(), vec![0; 1 << 18], 0);
    loop {
        match file.read_at(&mut buffer, offset) {
            Ok(0) => return Ok(hex::encode(hasher.finalize())),
            Ok(read) => {
                hasher.update(&buffer[..read]);
                offset += read as u64;
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}
