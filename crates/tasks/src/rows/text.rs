//! From a file's bytes to text whose lines end in `\n`.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::{MAX_ROW_BYTES, row_too_long};
use crate::DataError;

/// After decompression. A million rows of GSM8K's size take about half of it.
const MAX_FILE_BYTES: u64 = 1 << 30;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const UTF16_MARKS: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];
/// Binary files that people pass by mistake, which "not UTF-8" would not explain.
const BINARY_FORMATS: [(&[u8], &str); 2] =
    [(b"PAR1\x15", "Parquet"), (b"PK\x03\x04", "an Excel workbook or zip archive")];

pub(super) fn read(path: &Path) -> Result<String, DataError> {
    let mut reader = open(path)?;
    let head = reader.fill_buf().map_err(|cause| DataError::io(path, cause))?;
    if let Some((_, name)) = BINARY_FORMATS.iter().find(|(magic, _)| head.starts_with(magic)) {
        let cause = format!("{name} is not supported; convert it to JSON Lines or CSV");
        return Err(DataError::whole(path, cause));
    }
    // The decoder cannot fail on broken UTF-16: it leaves U+FFFD, which is otherwise fair text.
    let transcoded = UTF16_MARKS.iter().any(|mark| head.starts_with(mark));

    let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader);
    let text = String::from_utf8(read_within_limits(path, decoder)?).map_err(|error| {
        let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
        DataError::row(path, line, "the bytes are not valid UTF-8; save the file as UTF-8")
    })?;
    let refuse = |at, cause| Err(DataError::row(path, line_at(text.as_bytes(), at), cause));
    if transcoded && let Some(at) = text.find(char::REPLACEMENT_CHARACTER) {
        return refuse(at, "the bytes are not valid UTF-16; save the file as UTF-8");
    }
    if let Some(at) = text.find('\0') {
        return refuse(
            at,
            "a NUL byte, as in binary data or unmarked UTF-16; save the file as UTF-8",
        );
    }
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

fn open(path: &Path) -> Result<Box<dyn BufRead>, DataError> {
    let unreadable = |cause| DataError::io(path, cause);
    let file = File::open(path).map_err(unreadable)?;
    if file.metadata().map_err(unreadable)?.len() > MAX_FILE_BYTES {
        return Err(file_too_large(path));
    }
    let mut reader = BufReader::new(file);
    if reader.fill_buf().map_err(unreadable)?.starts_with(GZIP_MAGIC) {
        Ok(Box::new(BufReader::new(MultiGzDecoder::new(reader))))
    } else {
        Ok(Box::new(reader))
    }
}

fn read_within_limits(path: &Path, mut reader: impl Read) -> Result<Vec<u8>, DataError> {
    let mut bytes = Vec::new();
    loop {
        let start = bytes.len();
        let mut block = reader.by_ref().take(MAX_ROW_BYTES as u64 + 1);
        let count = block.read_to_end(&mut bytes).map_err(|cause| DataError::io(path, cause))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(file_too_large(path));
        }
        if count <= MAX_ROW_BYTES {
            return Ok(bytes);
        }
        // No row ends in this block, so there is no need to unpack the rest to refuse the file.
        if !b"\n\r}".iter().any(|end| bytes[start..].contains(end)) {
            return Err(row_too_long(path, line_at(&bytes, start)));
        }
    }
}

fn file_too_large(path: &Path) -> DataError {
    let cause = format!(
        "over the limit of {} GiB a file, uncompressed; split it into several files in a folder",
        MAX_FILE_BYTES >> 30
    );
    DataError::whole(path, cause)
}

/// The line of a byte, in text whose lines may still end in LF, CRLF or CR.
fn line_at(bytes: &[u8], offset: usize) -> usize {
    let ends_line = |&at: &usize| match bytes[at] {
        b'\r' => bytes.get(at + 1) != Some(&b'\n'),
        byte => byte == b'\n',
    };
    1 + (0..offset).filter(ends_line).count()
}
