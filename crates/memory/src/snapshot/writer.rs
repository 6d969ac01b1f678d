use std::io::{BufWriter, IntoInnerError, Write};

use super::{FORMAT, LATENT, MAGIC, MAX_DIMENSIONS, MAX_TEXT_BYTES, MAX_VECTORS};
use crate::{BankHeader, Entry, EntryId, EntryKind, MemoryError};

/// Writes a snapshot one entry at a time, through its own buffer.
#[derive(Debug)]
pub struct SnapshotWriter<W: Write> {
    sink: BufWriter<W>,
    header: BankHeader,
    written: usize,
    previous: EntryId,
}

impl<W: Write> SnapshotWriter<W> {
    pub fn new(sink: W, header: &BankHeader) -> Result<Self, MemoryError> {
        let mut sink = BufWriter::with_capacity(1 << 16, sink);
        sink.write_all(&MAGIC)?;
        sink.write_all(&FORMAT.to_le_bytes())?;
        for number in
            [header.version.0, header.next_id.0, header.dimensions as u64, header.entries as u64]
        {
            sink.write_all(&number.to_le_bytes())?;
        }
        Ok(Self { sink, header: *header, written: 0, previous: EntryId(0) })
    }

    /// Appends an entry, whose id must be above the last one's.
    pub fn push(&mut self, entry: &Entry) -> Result<(), MemoryError> {
        self.header.check_order(self.previous, entry.id).map_err(MemoryError::Inconsistent)?;
        entry.experience.checked_key(self.header.dimensions).map_err(|fault| {
            MemoryError::Inconsistent(format!("the key of entry {} {fault}", entry.id))
        })?;
        self.sink.write_all(&encode(entry)?)?;
        self.written += 1;
        self.previous = entry.id;
        Ok(())
    }

    /// Checks that the header's count was right, flushes, and hands the sink back.
    pub fn finish(mut self) -> Result<W, MemoryError> {
        if self.written != self.header.entries {
            return Err(MemoryError::Inconsistent(format!(
                "it should hold {} entries and has {}",
                self.header.entries, self.written
            )));
        }
        self.sink.flush()?;
        Ok(self.sink.into_inner().map_err(IntoInnerError::into_error)?)
    }
}

fn encode(entry: &Entry) -> Result<Vec<u8>, MemoryError> {
    let experience = &entry.experience;
    let length = |what: &str, size: usize, limit: usize| {
        if size > limit {
            let what = format!("{what} of entry {}", entry.id);
            return Err(MemoryError::TooLarge { what, size, limit });
        }
        Ok((size as u32).to_le_bytes())
    };

    let mut bytes = Vec::new();
    bytes.extend(entry.id.0.to_le_bytes());
    bytes.push(match entry.kind {
        EntryKind::Latent => LATENT,
    });
    bytes.extend(entry.revision.to_le_bytes());
    for number in [entry.added.0, experience.problem.0, experience.step, experience.policy.0] {
        bytes.extend(number.to_le_bytes());
    }
    bytes.extend(experience.reward.to_le_bytes());
    for (what, text) in [
        ("the query", &experience.query),
        ("the reasoning", &experience.reasoning),
        ("the answer", &experience.answer),
        ("the reference", &experience.reference),
        ("the summary", &experience.summary),
    ] {
        bytes.extend(length(what, text.len(), MAX_TEXT_BYTES)?);
        bytes.extend(text.as_bytes());
    }
    let vectors = &experience.vectors;
    bytes.extend(length("the set of vectors", vectors.len(), MAX_VECTORS)?);
    for (name, vector) in vectors {
        bytes.extend(length("a vector's name", name.len(), MAX_TEXT_BYTES)?);
        bytes.extend(name.as_bytes());
        bytes.extend(length("a vector", vector.len(), MAX_DIMENSIONS)?);
        bytes.extend(vector.iter().flat_map(|value| value.to_le_bytes()));
    }
    Ok(bytes)
}
