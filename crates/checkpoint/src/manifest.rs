//! `manifest.json`: what a checkpoint holds, under a checksum of its own.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::error::{failed, if_present};
use crate::layout::{CheckpointName, MANIFEST, is_file_name};
use crate::{CheckpointError, FORMAT, Result, durable};

#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub step: u64,
    pub files: BTreeMap<String, FileRecord>,
    /// The length of `metrics.jsonl` when this checkpoint was published.
    pub metrics_bytes: u64,
    /// The best checkpoint up to and including this one.
    pub best: Option<CheckpointName>,
    pub state: Box<RawValue>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct FileRecord {
    pub bytes: u64,
    pub sha256: String,
}

/// The checksum covers the text of `checkpoint` as stored, so it does not depend on how a
/// release of the JSON library prints numbers.
#[derive(Serialize, Deserialize)]
struct Envelope {
    format: u64,
    sha256: String,
    checkpoint: Box<RawValue>,
}

/// All that a later format is sure to share with this one.
#[derive(Deserialize)]
struct Version {
    format: u64,
}

impl Manifest {
    pub fn write(&self, folder: &Path) -> Result<()> {
        let path = folder.join(MANIFEST);
        let text = self.seal().map_err(failed("write", &path))?;
        durable::write_file(&path, text.as_bytes())
    }

    fn seal(&self) -> serde_json::Result<String> {
        let body = serde_json::to_string_pretty(self)?.replace('\n', "\n  ");
        let envelope = Envelope {
            format: FORMAT,
            sha256: hex::encode(Sha256::digest(&body)),
            checkpoint: RawValue::from_string(body)?,
        };
        Ok(serde_json::to_string_pretty(&envelope)? + "\n")
    }

    /// `remedy` is the advice to give if the manifest is damaged.
    pub fn read(run: &Path, name: CheckpointName, remedy: &str) -> Result<Self> {
        let path = name.path_in(run).join(MANIFEST);
        let damaged = |cause: String| CheckpointError::Damaged {
            path: path.clone(),
            cause,
            remedy: remedy.into(),
        };
        let malformed = |cause| damaged(format!("it is not a valid manifest ({cause})"));

        let bytes = if_present(fs::read(&path))
            .map_err(failed("read", &path))?
            .ok_or_else(|| damaged("it is missing".into()))?;
        match serde_json::from_slice(&bytes).map_err(malformed)? {
            Version { format: FORMAT } => {}
            Version { format: 0 } => return Err(damaged("its format is 0".into())),
            Version { format: found } => return Err(CheckpointError::NewerFormat { path, found }),
        }
        let envelope: Envelope = serde_json::from_slice(&bytes).map_err(malformed)?;
        let body = envelope.checkpoint.get();
        if hex::encode(Sha256::digest(body)) != envelope.sha256 {
            return Err(damaged("its checksum does not match its text".into()));
        }
        let manifest: Self = serde_json::from_str(body).map_err(malformed)?;
        if manifest.step != name.step {
            return Err(damaged(format!(
                "it describes step {}, unlike its folder's name",
                manifest.step
            )));
        }
        if let Some(file) = manifest.files.keys().find(|file| !is_file_name(file)) {
            return Err(damaged(format!("it lists {file:?}, which is not a plain file name")));
        }
        Ok(manifest)
    }

    /// For housekeeping, which carries on past a checkpoint that it cannot read.
    pub fn read_or_warn(run: &Path, name: CheckpointName) -> Option<Self> {
        Self::read(run, name, "training carries on without it")
            .inspect_err(|error| tracing::warn!("{error}"))
            .ok()
    }
}
