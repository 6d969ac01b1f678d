//! JSON Lines, and a JSON array of objects.

use std::path::Path;

use serde_json::Deserializer;

use super::{Fields, MAX_ROW_BYTES, Row, Visit, count_newlines, row_too_long};
use crate::DataError;
use crate::error::excerpt;

pub(super) fn read(path: &Path, text: &str, visit: Visit) -> Result<(), DataError> {
    let mut cursor = Cursor { path, rest: text, line: 1 };
    if !cursor.eat('[') {
        while !cursor.at_end() {
            cursor.row()?.send(path, visit)?;
        }
        return Ok(());
    }

    let mut separated = true;
    while !cursor.eat(']') {
        if !separated || cursor.at_end() {
            return Err(cursor.expected(if separated { "a row or `]`" } else { "`,` or `]`" }));
        }
        cursor.row()?.send(path, visit)?;
        separated = cursor.eat(',');
    }
    if cursor.at_end() { Ok(()) } else { Err(cursor.expected("nothing after the array")) }
}

/// Steps between rows, which is what gives each row of an array a line number.
struct Cursor<'a> {
    path: &'a Path,
    rest: &'a str,
    line: usize,
}

impl<'a> Cursor<'a> {
    fn advance(&mut self, bytes: usize) {
        let (passed, rest) = self.rest.split_at(bytes);
        self.line += count_newlines(passed.as_bytes());
        self.rest = rest;
    }

    fn at_end(&mut self) -> bool {
        // Files joined with `cat` have a byte-order mark at each seam.
        let rest = self.rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        self.advance(self.rest.len() - rest.len());
        rest.is_empty()
    }

    fn eat(&mut self, symbol: char) -> bool {
        let found = !self.at_end() && self.rest.starts_with(symbol);
        if found {
            self.advance(symbol.len_utf8());
        }
        found
    }

    fn row(&mut self) -> Result<Row<'a>, DataError> {
        let line = self.line;
        let within_limit = &self.rest[..self.rest.floor_char_boundary(MAX_ROW_BYTES)];
        let mut stream = Deserializer::from_str(within_limit).into_iter::<Fields>();
        match self.rest.starts_with('{').then(|| stream.next()).flatten() {
            Some(Ok(fields)) => {
                self.advance(stream.byte_offset());
                Ok(Row { line, fields })
            }
            Some(Err(error)) if error.is_eof() && within_limit.len() < self.rest.len() => {
                Err(row_too_long(self.path, line))
            }
            Some(Err(error)) => Err(self.invalid(&error)),
            None => Err(self.expected("a JSON object")),
        }
    }

    fn invalid(&self, error: &serde_json::Error) -> DataError {
        // The parser counts lines from the start of the row, so its own position is dropped.
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
        let cause = match error.line() {
            _ if error.is_eof() => "the file ends inside this row".into(),
            0 | 1 => format!("{cause}, {} bytes into the row", error.column()),
            line => format!("{cause}, noticed on line {}", self.line + line - 1),
        };
        DataError::row(self.path, self.line, format!("invalid JSON: {cause}"))
    }

    fn expected(&self, what: &str) -> DataError {
        let found = self.rest.lines().next().map_or("the end of the file".into(), excerpt);
        DataError::row(self.path, self.line, format!("expected {what}, found {found}"))
    }
}
