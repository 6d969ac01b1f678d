//! The names inside a run folder.

use std::fmt;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::{failed, if_present};

pub(crate) const MARKER: &str = "run.json";
pub(crate) const MARKER_DRAFT: &str = ".run.json.draft";
pub(crate) const LOCK: &str = "run.lock";
pub(crate) const METRICS: &str = "metrics.jsonl";
pub(crate) const STORE: &str = "bank";
pub(crate) const CHECKPOINTS: &str = "checkpoints";
pub(crate) const MANIFEST: &str = "manifest.json";

/// Begins the name of a checkpoint that is being written.
pub(crate) const DRAFT_PREFIX: &str = ".draft-";
/// Begins the name of a checkpoint that is being deleted.
pub(crate) const PRUNED_PREFIX: &str = ".pruned-";

/// `step-000040`, then `step-000040.1` for a second checkpoint of that step. Ordered by age.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct CheckpointName {
    pub step: u64,
    pub revision: u64,
}

impl CheckpointName {
    /// Accepts only our own spelling, so that a user's `step-000040.bak` is left alone.
    fn parse(text: &str) -> Option<Self> {
        let numbers = text.strip_prefix("step-")?;
        let (step, revision) = numbers.split_once('.').unwrap_or((numbers, "0"));
        let name = Self { step: step.parse().ok()?, revision: revision.parse().ok()? };
        (name.to_string() == text).then_some(name)
    }

    pub fn path_in(self, run: &Path) -> PathBuf {
        run.join(CHECKPOINTS).join(self.to_string())
    }
}

impl fmt::Display for CheckpointName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.revision {
            0 => write!(f, "step-{:06}", self.step),
            revision => write!(f, "step-{:06}.{revision}", self.step),
        }
    }
}

impl TryFrom<String> for CheckpointName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).ok_or_else(|| format!("{text:?} is not the name of a checkpoint"))
    }
}

impl From<CheckpointName> for String {
    fn from(name: CheckpointName) -> Self {
        name.to_string()
    }
}

/// The run's published checkpoints, oldest first.
pub(crate) fn published(run: &Path) -> Result<Vec<CheckpointName>> {
    let mut names: Vec<_> = checkpoint_entries(run)?
        .iter()
        .filter_map(|entry| CheckpointName::parse(entry.file_name().to_str()?))
        .collect();
    names.sort();
    Ok(names)
}

pub(crate) fn checkpoint_entries(run: &Path) -> Result<Vec<DirEntry>> {
    let dir = run.join(CHECKPOINTS);
    if_present(fs::read_dir(&dir))
        .and_then(|entries| entries.into_iter().flatten().collect())
        .map_err(failed("list", &dir))
}

/// Whether a checkpoint may hold a file of this name: one path component, not the manifest's.
pub(crate) fn is_file_name(name: &str) -> bool {
    name != MANIFEST && Path::new(name).file_name().is_some_and(|last| last == name)
}
