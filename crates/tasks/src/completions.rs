//! Completions written elsewhere, to be scored here.

use std::path::Path;

use crate::{DataError, rows};

/// Reads one `{"completion": ...}` a line, in order. An empty completion keeps its place.
pub fn read_completions(path: &Path) -> Result<Vec<String>, DataError> {
    let mut completions = Vec::new();
    // Only JSON: in a table, an empty completion could not be told from a blank row.
    rows::read_json(path, &mut |row| {
        completions.push(row.fields.require("completion")?.text()?);
        Ok(())
    })?;
    Ok(completions)
}
