//! Picks a run's checkpoint without a lock, while a trainer may be publishing and pruning.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::layout::{self, CheckpointName};
use crate::manifest::Manifest;
use crate::marker::Marker;
use crate::{Checkpoint, CheckpointError, Result};

/// The checkpoint of a run to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Which {
    Last,
    /// The one that the last checkpoint names as the best.
    Best,
}

impl<S: DeserializeOwned> Checkpoint<S> {
    /// Reads a checkpoint's manifest and opens its files, or returns `None` if the run in `dir`
    /// has no such checkpoint. Takes no lock and writes nothing.
    ///
    /// The files' contents are checked by [`Checkpoint::open`] and [`Checkpoint::verify`].
    pub fn find(dir: &Path, which: Which) -> Result<Option<Self>> {
        require_run(dir)?;
        let mut names = layout::published(dir)?;
        loop {
            let found = Self::find_among(dir, &names, which);
            if matches!(&found, Ok(Some(checkpoint)) if checkpoint.has_every_file()) {
                return found;
            }
            // What is missing may have been pruned meanwhile. Pruning renames a checkpoint
            // before it deletes anything, so an unchanged listing rules that out.
            let now = layout::published(dir)?;
            if now == names {
                return found;
            }
            names = now;
        }
    }

    fn find_among(run: &Path, names: &[CheckpointName], which: Which) -> Result<Option<Self>> {
        let Some(&last) = names.last() else {
            return Ok(None);
        };
        let name = match which {
            Which::Last => last,
            Which::Best => match Manifest::read(run, last, &remedy(run, names, last))?.best {
                Some(best) if names.contains(&best) => best,
                Some(best) => {
                    tracing::warn!(
                        "the best checkpoint, {}, has been removed",
                        best.path_in(run).display()
                    );
                    return Ok(None);
                }
                None => return Ok(None),
            },
        };
        Self::load(run, name, remedy(run, names, name)).map(Some)
    }
}

fn require_run(dir: &Path) -> Result<()> {
    let reason = if !dir.exists() {
        "it does not exist"
    } else if !dir.is_dir() {
        "it is a file"
    } else {
        match Marker::read(dir) {
            Ok(Some(_)) => return Ok(()),
            Ok(None) => "it has no run.json",
            Err(CheckpointError::Foreign { .. }) => "its run.json is not ExpWeaver's",
            Err(error) => return Err(error),
        }
    };
    Err(CheckpointError::NotARun { dir: dir.into(), reason })
}

/// What the user can do if the checkpoint `name` turns out to be damaged.
fn remedy(run: &Path, names: &[CheckpointName], name: CheckpointName) -> String {
    let folder = name.path_in(run);
    let folder = folder.display();
    match names.iter().rfind(|&&other| other != name) {
        Some(other) if *other < name => {
            format!("remove the folder {folder} to resume from step {}", other.step)
        }
        Some(last) => format!(
            "the run can still resume from step {}; remove the folder {folder} to give up this earlier checkpoint",
            last.step
        ),
        None => format!(
            "there is no earlier checkpoint, so restore the folder {folder} from a copy, or remove it to train from the start"
        ),
    }
}
