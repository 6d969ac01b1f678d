//! A checkpoint while it is being written, in a hidden folder that readers ignore.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::error::failed;
use crate::layout::{CheckpointName, MANIFEST, is_file_name};
use crate::manifest::{FileRecord, Manifest};
use crate::{Result, durable};

/// An unpublished checkpoint. Dropping it removes its files.
#[derive(Debug)]
pub struct Draft {
    dir: PathBuf,
    step: u64,
    files: BTreeMap<String, FileRecord>,
}

impl Draft {
    pub(crate) fn create(dir: PathBuf, step: u64) -> Result<Self> {
        fs::create_dir_all(&dir).map_err(failed("create", &dir))?;
        Ok(Self { dir, step, files: BTreeMap::new() })
    }

    pub(crate) fn step(&self) -> u64 {
        self.step
    }

    /// Starts a new file, which joins the checkpoint when it is passed to [`Draft::add`].
    pub fn file(&self, name: &str) -> Result<DraftFile> {
        let path = self.dir.join(name);
        let file = if is_file_name(name) {
            File::create_new(&path)
        } else {
            Err(io::Error::new(
                ErrorKind::InvalidInput,
                format!("a checkpoint's file needs a plain name other than {MANIFEST}"),
            ))
        };
        Ok(DraftFile {
            writer: BufWriter::with_capacity(1 << 16, file.map_err(failed("create", &path))?),
            hasher: Sha256::new(),
            bytes: 0,
            name: name.into(),
            path,
        })
    }

    /// Makes a finished file durable and records its size and hash.
    pub fn add(&mut self, mut file: DraftFile) -> Result<()> {
        assert!(file.path.starts_with(&self.dir), "the file is another draft's");
        file.writer
            .flush()
            .and_then(|()| file.writer.get_ref().sync_all())
            .map_err(failed("write", &file.path))?;
        let record = FileRecord { bytes: file.bytes, sha256: hex::encode(file.hasher.finalize()) };
        self.files.insert(file.name, record);
        Ok(())
    }

    /// Writes the manifest and renames the folder to `destination`: the commit point.
    pub(crate) fn commit(
        mut self,
        destination: &Path,
        state: &impl Serialize,
        metrics_bytes: u64,
        best: Option<CheckpointName>,
    ) -> Result<()> {
        let manifest = Manifest {
            step: self.step,
            files: std::mem::take(&mut self.files),
            metrics_bytes,
            best,
            state: serde_json::value::to_raw_value(state)
                .map_err(failed("save the state of", destination))?,
        };
        manifest.write(&self.dir)?;
        durable::sync_folder(&self.dir)?;
        fs::rename(&self.dir, destination).map_err(failed("publish", destination))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // After a commit nothing is here. Whatever a failure leaves goes when the run is next opened.
        let _ = fs::remove_dir_all(&self.dir);
    }
}

/// A buffered file of a [`Draft`], hashed as it is written. Its errors name its path.
pub struct DraftFile {
    writer: BufWriter<File>,
    hasher: Sha256,
    bytes: u64,
    name: String,
    path: PathBuf,
}

impl DraftFile {
    fn explain(&self, cause: io::Error) -> io::Error {
        io::Error::new(cause.kind(), failed("write", &self.path)(cause))
    }
}

impl Write for DraftFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.writer.write(bytes).map_err(|e| self.explain(e))?;
        self.hasher.update(&bytes[..written]);
        self.bytes += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().map_err(|e| self.explain(e))
    }
}
