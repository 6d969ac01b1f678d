//! `metrics.jsonl`. It is opened anew for each call, since a user may delete it at any time.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::if_present;

/// Where the metrics stood at a checkpoint.
#[derive(Clone, Copy, Default)]
pub(crate) struct Position {
    pub step: u64,
    pub bytes: u64,
}

pub(crate) fn append(path: &Path, row: &impl Serialize) -> io::Result<()> {
    let line = serde_json::to_string(row)? + "\n";
    let mut file = File::options().append(true).create(true).open(path)?;
    let length = file.metadata()?.len();
    file.write_all(line.as_bytes()).inspect_err(|_| {
        // Half a line would spoil the next one as well.
        let _ = file.set_len(length);
    })
}

/// Makes the lines so far durable, and returns their length.
pub(crate) fn sync(path: &Path) -> io::Result<u64> {
    let Some(file) = if_present(File::options().append(true).open(path))? else {
        return Ok(0);
    };
    file.sync_all()?;
    Ok(file.metadata()?.len())
}

/// Keeps the whole lines that were written before `to`.
pub(crate) fn roll_back(path: &Path, to: Position) -> io::Result<()> {
    let Some(file) = if_present(File::options().read(true).write(true).open(path))? else {
        return Ok(());
    };
    let mut reader = BufReader::new(&file);
    let (mut kept, mut line) = (0, Vec::new());
    loop {
        line.clear();
        let end = kept + reader.read_until(b'\n', &mut line)? as u64;
        if !line.ends_with(b"\n") || end > to.bytes || is_after(&line, to.step) {
            break;
        }
        kept = end;
    }
    file.set_len(kept)?;
    file.sync_all()
}

/// In a file that the user has shortened, later lines fall within the checkpoint's length, and
/// only their `step` gives them away.
fn is_after(line: &[u8], step: u64) -> bool {
    #[derive(Deserialize)]
    struct Row {
        step: u64,
    }
    serde_json::from_slice(line).is_ok_and(|row: Row| row.step > step)
}
