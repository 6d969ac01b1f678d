//! Writes that survive a power cut.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;

use crate::Result;
use crate::error::failed;

pub(crate) fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = File::create(path).map_err(failed("create", path))?;
    file.write_all(bytes).and_then(|()| file.sync_all()).map_err(failed("write", path))
}

/// Makes the creations and renames in a folder durable.
pub(crate) fn sync_folder(dir: &Path) -> Result<()> {
    match File::open(dir).and_then(|folder| folder.sync_all()) {
        // Some network and FUSE file systems cannot sync a folder.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => {
            Ok(())
        }
        other => other.map_err(failed("sync", dir)),
    }
}
