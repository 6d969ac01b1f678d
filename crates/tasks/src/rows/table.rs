//! CSV and TSV, as spreadsheets save them and people type them.

use std::borrow::Cow;
use std::path::Path;

use csv::{Reader, ReaderBuilder, StringRecord};
use regex::Regex;

use super::fields::same_name;
use super::{Fields, MAX_ROW_BYTES, Row, Visit, count_newlines, row_too_long};
use crate::DataError;
use crate::error::excerpt;

/// How far down the header may be, below a title and notes.
const HEADER_SEARCH_LINES: usize = 50;
const DELIMITERS: [u8; 4] = *b",\t;|";

struct Header {
    /// Up to the last column that has a name.
    names: Vec<String>,
    delimiter: u8,
    line: usize,
    /// The offset of the line below.
    end: usize,
    /// How many of the names are ones that the caller reads.
    known: usize,
}

pub(super) fn read(
    path: &Path,
    text: &str,
    usual_delimiter: u8,
    columns: &[&str],
    visit: Visit,
) -> Result<(), DataError> {
    let header = Header::find(text, usual_delimiter, columns).ok_or_else(|| {
        let first = excerpt(text.trim_start().lines().next().unwrap_or_default());
        let columns = columns.join(", ");
        let cause = format!(
            "no header in the first {HEADER_SEARCH_LINES} lines names any of the columns \
             {columns}; the file starts with {first}"
        );
        DataError::whole(path, cause)
    })?;
    let body = header.without_padding(&text[header.end..]);
    let mut reader = reader(&body, header.delimiter);
    let mut record = StringRecord::new();
    let (mut offset, mut next_line) = (0, header.line + 1);

    while reader
        .read_record(&mut record)
        .map_err(|error| DataError::row(path, next_line, error.to_string()))?
    {
        // The reader's own line for a record is that of the blank lines before it.
        let end = reader.position().byte() as usize;
        let consumed = &body[offset..end];
        let source = consumed.trim_start_matches('\n');
        let line = next_line + consumed.len() - source.len();
        (offset, next_line) = (end, line + count_newlines(source.as_bytes()));

        if source.len() > MAX_ROW_BYTES {
            return Err(row_too_long(path, line));
        }
        check_quotes(source, &record)
            .and_then(|()| header.check_width(&record))
            .map_err(|cause| DataError::row(path, line, cause))?;
        if record.iter().all(is_blank) || header.is_repeated_by(&record) {
            continue;
        }
        let cells = header.names.iter().map(String::as_str).zip(record.iter().map(Cow::from));
        Row { line, fields: Fields::from_cells(cells) }.send(path, visit)?;
    }
    Ok(())
}

impl Header {
    /// The first line that names two known columns, under any delimiter; failing that, one.
    fn find(text: &str, usual_delimiter: u8, columns: &[&str]) -> Option<Self> {
        let mut best: Option<Self> = None;
        let mut end = 0;
        for (source, line) in text.split_inclusive('\n').zip(1..=HEADER_SEARCH_LINES) {
            end += source.len();
            let others = DELIMITERS.into_iter().filter(|other| *other != usual_delimiter);
            for delimiter in [usual_delimiter].into_iter().chain(others) {
                let names = split_names(source, delimiter);
                let is_named = |column: &&&str| names.iter().any(|name| same_name(name, column));
                let known = columns.iter().filter(is_named).count();
                if known > best.as_ref().map_or(0, |best| best.known) {
                    best = Some(Self { names, delimiter, line, end, known });
                }
            }
            if best.as_ref().is_some_and(|best| best.known > 1) {
                break;
            }
        }
        best
    }

    /// Drops the space after each delimiter if the header has one: it would hide an opening quote.
    fn without_padding<'a>(&self, body: &'a str) -> Cow<'a, str> {
        if self.names.len() < 2 || !self.names[1..].iter().all(|name| name.starts_with(' ')) {
            return body.into();
        }
        // A quoted cell is matched whole, so that the delimiters inside it keep their spaces.
        let pattern = format!(r#"(?m)(?:(\x{:02x}) *|^)("(?:[^"]|"")*")?"#, self.delimiter);
        Regex::new(&pattern).expect("the pattern is valid").replace_all(body, "$1$2")
    }

    fn check_width(&self, record: &StringRecord) -> Result<(), String> {
        match record.iter().skip(self.names.len()).find(|cell| !is_blank(cell)) {
            None => Ok(()),
            Some(cell) => Err(format!(
                "{} lies beyond the header's last column; put a cell that holds {:?} in quotes",
                excerpt(cell),
                char::from(self.delimiter)
            )),
        }
    }

    /// Files joined with `cat` repeat their header.
    fn is_repeated_by(&self, record: &StringRecord) -> bool {
        let repeats = |(name, cell): (&String, &str)| {
            name.trim() == cell.trim_start_matches('\u{feff}').trim()
        };
        record.len() >= self.names.len() && self.names.iter().zip(record).all(repeats)
    }
}

fn reader(text: &str, delimiter: u8) -> Reader<&[u8]> {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes())
}

fn split_names(line: &str, delimiter: u8) -> Vec<String> {
    let record = reader(line, delimiter).into_records().next().and_then(Result::ok);
    // Quotes survive parsing when a space comes before them.
    let mut names: Vec<_> = record.iter().flatten().map(|name| name.replace('"', "")).collect();
    while names.pop_if(|name| is_blank(name)).is_some() {}
    names
}

fn is_blank(cell: &str) -> bool {
    cell.trim().is_empty()
}

/// The reader never refuses a quote: one left open swallows the rows below it, and
/// `"Hi" in French` loses its marks. So each quoted cell is checked against its source.
fn check_quotes(mut source: &str, record: &StringRecord) -> Result<(), String> {
    for cell in record {
        let mut length = cell.len();
        if source.starts_with('"') {
            let quoted = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
            let unpadded = cell.trim_end_matches(' ');
            if !source.starts_with(&quoted(cell)) && !source.starts_with(&quoted(unpadded)) {
                return Err(format!(
                    "the quote that opens {} does not close at the end of its cell; put the \
                     whole cell in quotes, and double each quote inside it",
                    excerpt(source)
                ));
            }
            length += cell.matches('"').count() + 2;
        }
        source = source.get(length + 1..).unwrap_or_default();
    }
    Ok(())
}
