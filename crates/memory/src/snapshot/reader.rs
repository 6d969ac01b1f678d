use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, ErrorKind, Read};

use super::{FORMAT, LATENT, MAGIC, MAX_DIMENSIONS, MAX_TEXT_BYTES, MAX_VECTORS};
use crate::{
    BankHeader, BankVersion, Entry, EntryId, EntryKind, Experience, MemoryError, PolicyVersion,
    ProblemId,
};

/// Reads a snapshot one entry at a time, through its own buffer. It ends at the first error.
#[derive(Debug)]
pub struct SnapshotReader<R> {
    source: Decoder<R>,
    header: BankHeader,
    remaining: usize,
    previous: EntryId,
    ended: bool,
}

impl<R: Read> SnapshotReader<R> {
    pub fn new(source: R) -> Result<Self, MemoryError> {
        let mut source = Decoder(BufReader::with_capacity(1 << 16, source));
        let header = source.header()?;
        Ok(Self { source, header, remaining: header.entries, previous: EntryId(0), ended: false })
    }

    pub fn header(&self) -> BankHeader {
        self.header
    }

    fn read(&mut self) -> Result<Option<Entry>, MemoryError> {
        if self.remaining == 0 {
            if !self.source.0.fill_buf()?.is_empty() {
                return Err(MemoryError::Damaged("data follows its last entry".into()));
            }
            return Ok(None);
        }
        let entry = self.source.entry()?;
        self.header.check_order(self.previous, entry.id).map_err(MemoryError::Damaged)?;
        entry.experience.checked_key(self.header.dimensions).map_err(|fault| {
            MemoryError::Damaged(format!("the key of entry {} {fault}", entry.id))
        })?;
        self.remaining -= 1;
        self.previous = entry.id;
        Ok(Some(entry))
    }
}

impl<R: Read> Iterator for SnapshotReader<R> {
    type Item = Result<Entry, MemoryError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ended {
            return None;
        }
        let item = self.read().transpose();
        self.ended = !matches!(item, Some(Ok(_)));
        item
    }
}

#[derive(Debug)]
struct Decoder<R>(BufReader<R>);

impl<R: Read> Decoder<R> {
    fn header(&mut self) -> Result<BankHeader, MemoryError> {
        if self.array()? != MAGIC {
            return Err(MemoryError::NotASnapshot);
        }
        let found = self.u32()?;
        if found != FORMAT {
            return Err(MemoryError::SnapshotFormat { found, supported: FORMAT });
        }
        let (version, next_id) = (self.u64()?, self.u64()?);
        let (dimensions, entries) = (self.u64()?, self.u64()?);
        if dimensions > MAX_DIMENSIONS as u64 || entries >= next_id {
            return Err(MemoryError::Damaged(format!(
                "it claims {entries} entries of {dimensions} dimensions, with ids below {next_id}"
            )));
        }
        Ok(BankHeader {
            version: BankVersion(version),
            next_id: EntryId(next_id),
            dimensions: dimensions as usize,
            entries: entries as usize,
        })
    }

    /// Fields are read in the order in which they are written here.
    fn entry(&mut self) -> Result<Entry, MemoryError> {
        Ok(Entry {
            id: EntryId(self.u64()?),
            kind: match self.array()? {
                [LATENT] => EntryKind::Latent,
                [other] => {
                    return Err(MemoryError::Damaged(format!(
                        "an entry has the unknown kind {other}"
                    )));
                }
            },
            revision: self.u32()?,
            added: BankVersion(self.u64()?),
            experience: Experience {
                problem: ProblemId(self.u64()?),
                step: self.u64()?,
                policy: PolicyVersion(self.u64()?),
                reward: f32::from_bits(self.u32()?),
                query: self.text()?,
                reasoning: self.text()?,
                answer: self.text()?,
                reference: self.text()?,
                summary: self.text()?,
                vectors: self.vectors()?,
            },
        })
    }

    fn vectors(&mut self) -> Result<BTreeMap<String, Vec<f32>>, MemoryError> {
        (0..self.length("a set of vectors", MAX_VECTORS)?)
            .map(|_| Ok((self.text()?, self.vector()?)))
            .collect()
    }

    fn vector(&mut self) -> Result<Vec<f32>, MemoryError> {
        let length = self.length("a vector", MAX_DIMENSIONS)?;
        let bytes = self.bytes(length * size_of::<f32>())?;
        let (values, _) = bytes.as_chunks();
        Ok(values.iter().copied().map(f32::from_le_bytes).collect())
    }

    fn text(&mut self) -> Result<String, MemoryError> {
        let length = self.length("a text", MAX_TEXT_BYTES)?;
        String::from_utf8(self.bytes(length)?)
            .map_err(|_| MemoryError::Damaged("a text is not UTF-8".into()))
    }

    fn length(&mut self, what: &str, limit: usize) -> Result<usize, MemoryError> {
        let length = self.u32()? as usize;
        if length > limit {
            return Err(MemoryError::Damaged(format!(
                "{what} claims a length of {length}, above the limit of {limit}"
            )));
        }
        Ok(length)
    }

    fn u32(&mut self) -> Result<u32, MemoryError> {
        self.array().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Result<u64, MemoryError> {
        self.array().map(u64::from_le_bytes)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], MemoryError> {
        let mut bytes = [0; N];
        self.fill(&mut bytes)?;
        Ok(bytes)
    }

    fn bytes(&mut self, length: usize) -> Result<Vec<u8>, MemoryError> {
        let mut bytes = vec![0; length];
        self.fill(&mut bytes)?;
        Ok(bytes)
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), MemoryError> {
        self.0.read_exact(bytes).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => MemoryError::Truncated,
            _ => error.into(),
        })
    }
}
