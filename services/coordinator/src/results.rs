//! The part of a run folder that is worth fetching. On the client it is a run folder again.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use expweaver_checkpoint::{Checkpoint, Which};
use expweaver_proto::Fault;

use crate::{RunState, checkpoint_fault};

const CHUNK_BYTES: u64 = 1 << 20;

/// Pieces of files, each with its file's path within `dir`. All files are opened first, so that a
/// running job can prune them meanwhile.
pub(crate) fn pieces(
    dir: &Path,
) -> Result<impl Iterator<Item = Result<(String, Vec<u8>), Fault>> + use<>, Fault> {
    let unreadable =
        |error: std::io::Error| Fault::Unavailable(format!("cannot read the run: {error}"));
    let mut paths: Vec<PathBuf> = Vec::new();
    for which in [Which::Last, Which::Best] {
        if let Some(found) = Checkpoint::<RunState>::find(dir, which).map_err(checkpoint_fault)? {
            let listed =
                fs::read_dir(found.path()).and_then(Iterator::collect::<Result<Vec<_>, _>>);
            paths.extend(listed.map_err(unreadable)?.iter().map(fs::DirEntry::path));
        }
    }
    if paths.is_empty() {
        return Err(Fault::bad_input("the job has no checkpoint yet"));
    }
    paths.extend(
        ["run.json", "metrics.jsonl"]
            .map(|name| dir.join(name))
            .into_iter()
            .filter(|path| path.exists()),
    );
    paths.sort();
    paths.dedup();
    let open = |path: &PathBuf| {
        Ok((path.strip_prefix(dir).unwrap_or(path).display().to_string(), File::open(path)?))
    };
    let files = paths.iter().map(open).collect::<Result<Vec<_>, _>>().map_err(unreadable)?;
    Ok(files.into_iter().flat_map(move |(name, file)| {
        let mut more = true;
        std::iter::from_fn(move || {
            let mut data = Vec::new();
            let read = more.then(|| (&file).take(CHUNK_BYTES).read_to_end(&mut data))?;
            more = data.len() as u64 == CHUNK_BYTES;
            Some(read.map(|_| (name.clone(), data)).map_err(unreadable))
        })
    }))
}
