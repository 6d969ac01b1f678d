//! An entry as a Qdrant point, the same in both stores.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::iter;

use expweaver_memory::{
    BankVersion, Entry, EntryId, EntryKind, Experience, KEY, PolicyVersion, ProblemId,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::StoreError;
use crate::error::MAX_DIMENSIONS;

/// Half of gRPC's default message limit, which a proxy before the server may well keep.
const BATCH_BYTES: usize = 2 << 20;

pub(crate) struct Point {
    pub id: u64,
    pub key: Vec<f32>,
    pub payload: Map<String, Value>,
}

/// Qdrant's integers are signed, so counters are stored as the `i64` with the same bits.
#[derive(Deserialize)]
struct Payload {
    kind: EntryKind,
    revision: u32,
    added: i64,
    /// Hexadecimal, as in an export.
    problem: String,
    step: i64,
    policy: i64,
    query: String,
    reasoning: String,
    answer: String,
    reference: String,
    summary: String,
    reward: f32,
    /// The vectors other than the key, as little-endian bytes in hexadecimal. Their names and
    /// widths vary by entry, and a collection's do not.
    vectors: BTreeMap<String, String>,
}

impl Point {
    /// `entry` has passed [`check_entries`].
    pub fn from_entry(entry: &Entry) -> Self {
        let experience = &entry.experience;
        let vectors: BTreeMap<_, _> =
            other_vectors(experience).map(|(name, vector)| (name, encode_vector(vector))).collect();
        let fields = [
            ("kind", json!(entry.kind)),
            ("revision", json!(entry.revision)),
            ("added", json!(entry.added.0.cast_signed())),
            ("problem", json!(format!("{:016x}", experience.problem.0))),
            ("step", json!(experience.step.cast_signed())),
            ("policy", json!(experience.policy.0.cast_signed())),
            ("query", json!(experience.query)),
            ("reasoning", json!(experience.reasoning)),
            ("answer", json!(experience.answer)),
            ("reference", json!(experience.reference)),
            ("summary", json!(experience.summary)),
            ("reward", json!(f64::from(experience.reward))),
            ("vectors", json!(vectors)),
        ];
        Self {
            id: entry.id.0,
            key: experience.key().unwrap_or_default().to_vec(),
            payload: Map::from_iter(fields.map(|(name, value)| (name.to_owned(), value))),
        }
    }

    pub fn into_entry(self) -> Result<Entry, StoreError> {
        let id = self.id;
        let payload: Payload =
            serde_json::from_value(self.payload.into()).map_err(|error| not_an_entry(id, error))?;
        let problem = u64::from_str_radix(&payload.problem, 16)
            .map_err(|_| not_an_entry(id, "its problem is not hexadecimal"))?;
        let mut vectors = BTreeMap::from([(KEY.to_owned(), self.key)]);
        for (name, text) in payload.vectors {
            let vector = decode_vector(&text)
                .ok_or_else(|| not_an_entry(id, format!("its vector `{name}` is damaged")))?;
            vectors.insert(name, vector);
        }
        Ok(Entry {
            id: EntryId(id),
            kind: payload.kind,
            revision: payload.revision,
            added: BankVersion(payload.added.cast_unsigned()),
            experience: Experience {
                problem: ProblemId(problem),
                step: payload.step.cast_unsigned(),
                policy: PolicyVersion(payload.policy.cast_unsigned()),
                query: payload.query,
                reasoning: payload.reasoning,
                answer: payload.answer,
                reference: payload.reference,
                summary: payload.summary,
                reward: payload.reward,
                vectors,
            },
        })
    }
}

pub(crate) fn not_an_entry(id: impl Display, cause: impl Display) -> StoreError {
    StoreError::NotAnEntry { id: id.to_string(), cause: cause.to_string() }
}

pub(crate) fn check_dimensions(dimensions: usize) -> Result<(), StoreError> {
    match dimensions {
        1..=MAX_DIMENSIONS => Ok(()),
        _ => Err(StoreError::Dimensions(dimensions)),
    }
}

/// Refuses what would not come back as it was written.
pub(crate) fn check_entries(entries: &[Entry], dimensions: usize) -> Result<(), StoreError> {
    for Entry { id, experience, .. } in entries {
        experience.checked_key(dimensions).map_err(|fault| StoreError::Key { id: *id, fault })?;
        if !experience.reward.is_finite() {
            return Err(StoreError::Reward(*id));
        }
    }
    Ok(())
}

/// Qdrant scrolls from an id inclusive. Gives `None` when no id is above `after`.
pub(crate) fn first_id_after(after: Option<EntryId>) -> Option<u64> {
    after.map_or(Some(0), |id| id.0.checked_add(1))
}

/// An upper bound on the bytes of the entry's point, in JSON, CBOR or Protobuf.
pub(crate) fn size(entry: &Entry) -> usize {
    /// Field names, numbers, and the engine's rounding to blocks.
    const OVERHEAD: usize = 512;
    let escaped = |text: &String| {
        let special = |byte: &u8| matches!(byte, ..b' ' | b'"' | b'\\');
        text.len() + 5 * text.bytes().filter(special).count()
    };
    let experience = &entry.experience;
    let texts = [
        &experience.query,
        &experience.reasoning,
        &experience.answer,
        &experience.reference,
        &experience.summary,
    ];
    let key = experience.key().map_or(0, |key| 5 * key.len());
    let others =
        other_vectors(experience).map(|(name, vector)| 32 + escaped(name) + 8 * vector.len());
    OVERHEAD + key + texts.into_iter().map(escaped).chain(others).sum::<usize>()
}

/// Splits entries into runs of at most [`BATCH_BYTES`]. A larger entry goes alone.
pub(crate) fn batches(mut entries: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    iter::from_fn(move || {
        let mut bytes = 0;
        let fitting = entries.iter().take_while(|entry| {
            bytes += size(entry);
            bytes <= BATCH_BYTES
        });
        let length = fitting.count().max(1);
        entries.split_off(..length)
    })
}

fn other_vectors(experience: &Experience) -> impl Iterator<Item = (&String, &Vec<f32>)> {
    experience.vectors.iter().filter(|(name, _)| *name != KEY)
}

fn encode_vector(vector: &[f32]) -> String {
    let bytes = vector.iter().flat_map(|value| value.to_le_bytes());
    hex::encode(bytes.collect::<Vec<_>>())
}

fn decode_vector(text: &str) -> Option<Vec<f32>> {
    let bytes = hex::decode(text).ok()?;
    let (values, []) = bytes.as_chunks() else {
        return None;
    };
    Some(values.iter().copied().map(f32::from_le_bytes).collect())
}
