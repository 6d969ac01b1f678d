//! Files as runs of rows with named fields, whatever their format.

mod fields;
mod json;
mod table;
mod text;

use std::path::Path;

use crate::DataError;
pub(crate) use fields::{Field, Fields};

/// Far above any prompt that fits a model's context.
const MAX_ROW_BYTES: usize = 16 << 20;

pub(crate) struct Row<'a> {
    /// Where the row starts, counting from 1.
    pub(crate) line: usize,
    pub(crate) fields: Fields<'a>,
}

/// Takes each row in turn. Its error is only the cause: the reader adds the file and the line.
pub(crate) type Visit<'a> = &'a mut dyn FnMut(Row) -> Result<(), String>;

impl Row<'_> {
    pub(crate) fn send(self, path: &Path, visit: Visit) -> Result<(), DataError> {
        let line = self.line;
        visit(self).map_err(|cause| DataError::row(path, line, cause))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Json,
    Csv,
    Tsv,
    Parquet,
}

impl Format {
    pub(crate) fn from_name(path: &Path) -> Option<Self> {
        match stem_and_extension(path).1.as_str() {
            "json" | "jsonl" | "ndjson" => Some(Self::Json),
            "csv" => Some(Self::Csv),
            "tsv" => Some(Self::Tsv),
            "parquet" => Some(Self::Parquet),
            _ => None,
        }
    }
}

/// Both in lower case, looking past a `.gz`.
pub(crate) fn stem_and_extension(path: &Path) -> (String, String) {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    (stem.into(), extension.into())
}

/// Reads a file of any format. A table's header is recognised by the names in `columns`.
pub(crate) fn read(path: &Path, columns: &[&str], visit: Visit) -> Result<(), DataError> {
    let format = Format::from_name(path);
    if format == Some(Format::Parquet) {
        let cause = "Parquet is not supported; convert it to JSON Lines or CSV";
        return Err(DataError::whole(path, cause));
    }
    let text = text::read(path)?;
    let start = text.trim_start();
    match format {
        _ if start.is_empty() => Ok(()),
        Some(Format::Json) => json::read(path, &text, visit),
        // A pipe, or a file named .txt, has only its content to go by.
        None if start.starts_with(['{', '[']) => json::read(path, &text, visit),
        Some(Format::Tsv) => table::read(path, &text, b'\t', columns, visit),
        _ => table::read(path, &text, b',', columns, visit),
    }
}

/// Reads a file as JSON, whatever its name.
pub(crate) fn read_json(path: &Path, visit: Visit) -> Result<(), DataError> {
    json::read(path, &text::read(path)?, visit)
}

fn row_too_long(path: &Path, line: usize) -> DataError {
    let cause = format!("the row is over the limit of {} MiB", MAX_ROW_BYTES >> 20);
    DataError::row(path, line, cause)
}

fn count_newlines(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}
