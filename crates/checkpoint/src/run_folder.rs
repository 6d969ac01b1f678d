//! The writer's side of a run.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::Serialize;

use crate::error::failed;
use crate::layout::{self, CHECKPOINTS, CheckpointName, DRAFT_PREFIX, METRICS, STORE};
use crate::lock::RunLock;
use crate::manifest::Manifest;
use crate::marker::Marker;
use crate::{Checkpoint, CheckpointError, Draft, Result, durable, metrics, prune};

/// Whether the checkpoint being published is the run's best so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Best {
    This,
    /// The best stays what the previous checkpoint named, if it named one.
    Unchanged,
}

/// A run folder that this process alone may write to, until the value is dropped.
#[derive(Debug)]
pub struct RunFolder {
    dir: PathBuf,
    /// Held for every write outside a draft, which keeps threads from interleaving them.
    marker: Mutex<Marker>,
    drafts_begun: AtomicU64,
    _lock: RunLock,
}

impl RunFolder {
    /// Creates or reopens the run in `dir`, locks it, and clears what interrupted writes left.
    ///
    /// Refuses a folder that is in use, is of a newer format, or holds someone else's files
    /// under our names. Any other files in it are left alone.
    pub fn open(dir: &Path) -> Result<Self> {
        create_folder(dir)?;
        // Checked before locking too, so that a refused folder does not gain a lock file.
        Marker::read_for_writing(dir)?;
        let lock = RunLock::acquire(dir)?;
        let marker = match Marker::read_for_writing(dir)? {
            Some(marker) => marker,
            None => {
                let marker = Marker::at_epoch(0);
                marker.write(dir)?;
                marker
            }
        };
        for name in layout::published(dir)? {
            // Damage is reported by `Checkpoint::find`, if the checkpoint is ever wanted.
            if let Err(newer @ CheckpointError::NewerFormat { .. }) = Manifest::read(dir, name, "")
            {
                return Err(newer);
            }
        }
        prune::clear_leftovers(dir)?;
        Ok(Self {
            dir: dir.into(),
            marker: Mutex::new(marker),
            drafts_begun: AtomicU64::new(0),
            _lock: lock,
        })
    }

    pub fn path(&self) -> &Path {
        &self.dir
    }

    /// Where the experience store belongs. The caller creates it.
    pub fn store_dir(&self) -> PathBuf {
        self.dir.join(STORE)
    }

    /// Returns an epoch above every one returned before, by any process. The first is 1.
    pub fn raise_epoch(&self) -> Result<u64> {
        let mut marker = self.exclusive();
        marker.epoch = marker.epoch.saturating_add(1);
        marker.write(&self.dir)?;
        Ok(marker.epoch)
    }

    /// Adds one line to `metrics.jsonl`. It becomes durable with the next checkpoint.
    pub fn append_metrics(&self, row: &impl Serialize) -> Result<()> {
        let _writing = self.exclusive();
        let path = self.dir.join(METRICS);
        metrics::append(&path, row).map_err(failed("write", &path))
    }

    /// Drops the lines written after a checkpoint, or every line for `None`.
    pub fn roll_back_metrics<S>(&self, to: Option<&Checkpoint<S>>) -> Result<()> {
        let _writing = self.exclusive();
        let path = self.dir.join(METRICS);
        let position = to.map(Checkpoint::metrics_position).unwrap_or_default();
        metrics::roll_back(&path, position).map_err(failed("roll back", &path))
    }

    /// Starts the checkpoint of `step`.
    pub fn begin(&self, step: u64) -> Result<Draft> {
        let serial = self.drafts_begun.fetch_add(1, Ordering::Relaxed);
        let name = format!("{DRAFT_PREFIX}{step}-{serial}");
        Draft::create(self.dir.join(CHECKPOINTS).join(name), step)
    }

    /// Commits a draft with the caller's `state` and returns its folder, then prunes to the
    /// newest `keep` checkpoints and the best ones that they name.
    ///
    /// The draft's step may equal the last checkpoint's, but not precede it. `state` is stored
    /// as JSON, in which a float that is not finite becomes `null`.
    pub fn publish<S: Serialize>(
        &self,
        draft: Draft,
        state: &S,
        best: Best,
        keep: usize,
    ) -> Result<PathBuf> {
        let _writing = self.exclusive();
        let earlier = layout::published(&self.dir)?;
        let name = next_name(draft.step(), earlier.last().copied())
            .map_err(failed("publish a checkpoint in", &self.dir))?;
        let best = match best {
            Best::This => Some(name),
            Best::Unchanged => earlier
                .iter()
                .rev()
                .find_map(|&name| Manifest::read_or_warn(&self.dir, name))
                .and_then(|previous| previous.best),
        };
        let metrics = self.dir.join(METRICS);
        let metrics_bytes = metrics::sync(&metrics).map_err(failed("sync", &metrics))?;
        // The entries for the metrics and for `checkpoints` itself may be new.
        durable::sync_folder(&self.dir)?;

        let path = name.path_in(&self.dir);
        draft.commit(&path, state, metrics_bytes, best)?;
        durable::sync_folder(&self.dir.join(CHECKPOINTS))?;

        // The checkpoint is committed, so an old one that will not go is no reason to stop.
        if let Err(error) = prune::prune(&self.dir, keep) {
            tracing::warn!("{error}");
        }
        Ok(path)
    }

    /// A panic under the lock leaves the folder as a kill would, and that is safe.
    fn exclusive(&self) -> MutexGuard<'_, Marker> {
        self.marker.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn create_folder(dir: &Path) -> Result<()> {
    let refuse = |reason| Err(CheckpointError::NotARun { dir: dir.into(), reason });
    if dir.as_os_str().is_empty() {
        return refuse("the path is empty");
    }
    match fs::create_dir_all(dir) {
        Err(error)
            if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotADirectory) =>
        {
            refuse("a file is in the way")
        }
        other => other.map_err(failed("create", dir)),
    }
}

fn next_name(step: u64, last: Option<CheckpointName>) -> io::Result<CheckpointName> {
    match last {
        Some(last) if last.step > step => Err(io::Error::new(
            ErrorKind::InvalidInput,
            format!("step {step} comes before the last checkpoint, {last}"),
        )),
        Some(last) if last.step == step => Ok(CheckpointName { step, revision: last.revision + 1 }),
        _ => Ok(CheckpointName { step, revision: 0 }),
    }
}
