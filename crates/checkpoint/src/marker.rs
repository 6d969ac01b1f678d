//! `run.json`: says that a folder is a run, in which format, and at which recovery epoch.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{failed, if_present};
use crate::layout::{CHECKPOINTS, MARKER, MARKER_DRAFT, METRICS, STORE};
use crate::{CheckpointError, FORMAT, Result, durable};

/// The key is ours alone, since other programs write a `run.json` too.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Marker {
    expweaver_run_format: u64,
    #[serde(default)]
    pub epoch: u64,
}

impl Marker {
    pub fn at_epoch(epoch: u64) -> Self {
        Self { expweaver_run_format: FORMAT, epoch }
    }

    pub fn read(run: &Path) -> Result<Option<Self>> {
        let path = run.join(MARKER);
        let Some(bytes) = if_present(fs::read(&path)).map_err(failed("read", &path))? else {
            return Ok(None);
        };
        match serde_json::from_slice::<Self>(&bytes) {
            Ok(marker) if marker.expweaver_run_format > FORMAT => {
                Err(CheckpointError::NewerFormat { path, found: marker.expweaver_run_format })
            }
            Ok(marker) => Ok(Some(marker)),
            Err(cause) if cause.is_data() => {
                Err(CheckpointError::Foreign { dir: run.into(), entry: MARKER })
            }
            Err(cause) => Err(CheckpointError::Damaged {
                path,
                cause: cause.to_string(),
                remedy: format!(
                    "if this is an ExpWeaver run, stop its processes and replace the file's text with \
                     {{\"expweaver_run_format\": {FORMAT}}}"
                ),
            }),
        }
    }

    /// As [`Marker::read`], but refuses an unmarked folder whose contents a run would overwrite.
    pub fn read_for_writing(run: &Path) -> Result<Option<Self>> {
        // A run gets its marker first, so looking for it last cannot mistake a new run for foreign.
        let clash = [CHECKPOINTS, STORE, METRICS]
            .into_iter()
            .find(|entry| run.join(entry).symlink_metadata().is_ok());
        match (Self::read(run)?, clash) {
            (None, Some(entry)) => Err(CheckpointError::Foreign { dir: run.into(), entry }),
            (marker, _) => Ok(marker),
        }
    }

    pub fn write(&self, run: &Path) -> Result<()> {
        let (draft, path) = (run.join(MARKER_DRAFT), run.join(MARKER));
        let text = serde_json::to_string(self).map_err(failed("write", &path))?;
        durable::write_file(&draft, (text + "\n").as_bytes())?;
        fs::rename(&draft, &path).map_err(failed("write", &path))?;
        durable::sync_folder(run)
    }
}
