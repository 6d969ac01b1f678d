//! Removes checkpoints that are no longer needed, and what interrupted work left behind.

use std::fs;
use std::path::Path;

use crate::error::{failed, if_present};
use crate::layout::{self, CHECKPOINTS, DRAFT_PREFIX, MARKER_DRAFT, PRUNED_PREFIX};
use crate::manifest::Manifest;
use crate::{Result, durable};

/// Leaves the newest `keep`, and the best checkpoint that each of them names: a run that falls
/// back to an older checkpoint then still has its best.
pub(crate) fn prune(run: &Path, keep: usize) -> Result<()> {
    let names = layout::published(run)?;
    let (old, newest) = names.split_at(names.len().saturating_sub(keep.max(1)));
    let best: Vec<_> =
        newest.iter().filter_map(|&name| Manifest::read_or_warn(run, name)?.best).collect();
    let checkpoints = run.join(CHECKPOINTS);
    for name in old.iter().filter(|name| !best.contains(name)) {
        // Deleted in place, a checkpoint would look damaged after a kill halfway through.
        let (path, hidden) =
            (name.path_in(run), checkpoints.join(format!("{PRUNED_PREFIX}{name}")));
        fs::rename(&path, &hidden).map_err(failed("remove", &path))?;
        durable::sync_folder(&checkpoints)?;
        fs::remove_dir_all(&hidden).map_err(failed("remove", &hidden))?;
    }
    Ok(())
}

/// Only for the holder of the lock, before it begins any draft.
pub(crate) fn clear_leftovers(run: &Path) -> Result<()> {
    let marker = run.join(MARKER_DRAFT);
    if_present(fs::remove_file(&marker)).map_err(failed("remove", &marker))?;
    for entry in layout::checkpoint_entries(run)? {
        let (name, path) = (entry.file_name(), entry.path());
        let name = name.to_string_lossy();
        if name.starts_with(DRAFT_PREFIX) {
            fs::remove_dir_all(&path).map_err(failed("remove", &path))?;
        } else if name.starts_with(PRUNED_PREFIX) {
            // NFS cannot remove a folder while a reader has its files open, and it harms nothing.
            if let Err(cause) = fs::remove_dir_all(&path) {
                tracing::warn!("{}", failed("remove", &path)(cause));
            }
        }
    }
    Ok(())
}
