//! The bank as JSON Lines, for people to read, edit and carry to another run.
//!
//! Every line stands alone, so a file can be filtered, sorted or joined to another. Only
//! `summary` is required on import: `{"summary": "Check the units first."}` is an entry.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};

use crate::{Entry, EntryId, EntryKind, Experience, MemoryError, PolicyVersion, ProblemId};

/// The longest line of an export, in bytes of UTF-8 without the line ending: 16 MiB.
pub const MAX_LINE_BYTES: usize = 16 << 20;

const FORMAT: u32 = 1;

/// An experience read from an export. The importing bank gives it a new id.
#[derive(Clone, Debug, PartialEq)]
pub struct Imported {
    /// Where it stood in the file, counting from 1.
    pub line: usize,
    /// The fingerprint of the model that computed its vectors, which mean nothing to another.
    pub model: Option<String>,
    pub experience: Experience,
}

/// One line. A field that is absent or `null` takes its default; an unknown one is refused,
/// since it is most often a misspelling that would lose data in silence.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    format: Option<u32>,
    id: Option<EntryId>,
    kind: Option<EntryKind>,
    revision: Option<u32>,
    /// Hexadecimal, because tools that hold numbers as doubles round a 64-bit hash.
    problem: Option<String>,
    step: Option<u64>,
    policy: Option<PolicyVersion>,
    query: Option<String>,
    reasoning: Option<String>,
    answer: Option<String>,
    reference: Option<String>,
    reward: Option<f32>,
    summary: String,
    model: Option<String>,
    vectors: Option<BTreeMap<String, Vec<f32>>>,
}

/// Writes `entry` as one line. `model` is the fingerprint of the model that embedded it.
pub fn write_export_line(
    mut sink: impl Write,
    entry: &Entry,
    model: &str,
) -> Result<(), MemoryError> {
    let experience = entry.experience.clone();
    if let Some(field) = non_finite_field(&experience) {
        // JSON would write `null`, and the file would not import as it was.
        return Err(MemoryError::Inconsistent(format!(
            "`{field}` of entry {} holds NaN or infinity",
            entry.id
        )));
    }
    let line = Line {
        format: Some(FORMAT),
        id: Some(entry.id),
        kind: Some(entry.kind),
        revision: Some(entry.revision),
        problem: Some(format!("{:016x}", experience.problem.0)),
        step: Some(experience.step),
        policy: Some(experience.policy),
        query: Some(experience.query),
        reasoning: Some(experience.reasoning),
        answer: Some(experience.answer),
        reference: Some(experience.reference),
        reward: Some(experience.reward),
        summary: experience.summary,
        model: Some(model.to_owned()),
        vectors: Some(experience.vectors),
    };
    let mut bytes = serde_json::to_vec(&line).map_err(std::io::Error::from)?;
    if bytes.len() > MAX_LINE_BYTES {
        return Err(MemoryError::TooLarge {
            what: format!("the line of entry {}", entry.id),
            size: bytes.len(),
            limit: MAX_LINE_BYTES,
        });
    }
    bytes.push(b'\n');
    Ok(sink.write_all(&bytes)?)
}

/// Reads an export in UTF-8, or in UTF-16 with a byte order mark, skipping blank lines.
///
/// Reading goes on after a bad line, so that a caller can report them all. It ends after a
/// failed read or a line longer than [`MAX_LINE_BYTES`].
pub fn read_export(source: impl Read) -> impl Iterator<Item = Result<Imported, MemoryError>> {
    // UTF-8 passes through undecoded, so that a bad byte is reported rather than replaced.
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    let mut source = Some(BufReader::new(decoded));
    (1..)
        .map_while(move |line| {
            let bytes = read_line(source.as_mut()?).transpose()?;
            if bytes.is_err() {
                source = None;
            }
            let imported = bytes.and_then(|bytes| parse(line, &bytes));
            Some(imported.map_err(|cause| MemoryError::Import { line, cause }))
        })
        .filter_map(Result::transpose)
}

fn read_line(source: &mut impl BufRead) -> Result<Option<Vec<u8>>, String> {
    let mut bytes = Vec::new();
    let read = source
        .take((MAX_LINE_BYTES + "\r\n".len()) as u64)
        .read_until(b'\n', &mut bytes)
        .map_err(|error| error.to_string())?;
    for ending in *b"\n\r" {
        bytes.pop_if(|last| *last == ending);
    }
    if bytes.len() > MAX_LINE_BYTES {
        return Err(format!(
            "it is longer than the limit of {} MiB; write one entry a line",
            MAX_LINE_BYTES >> 20
        ));
    }
    Ok((read > 0).then_some(bytes))
}

fn parse(number: usize, bytes: &[u8]) -> Result<Option<Imported>, String> {
    let text = str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'))
        .ok_or("it is not UTF-8 text; save the file as UTF-8")?;
    // Joining two files leaves the second one's byte order mark at the start of a line.
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Ok(None);
    }
    let line = deserialize(text)?;
    if line.summary.trim().is_empty() && line.vectors.as_ref().is_none_or(BTreeMap::is_empty) {
        // A model can write an empty summary, and its export must import: that has a vector.
        return Err("`summary` is empty".into());
    }
    let experience = Experience {
        problem: line.problem.as_deref().map_or(Ok(ProblemId(0)), problem)?,
        step: line.step.unwrap_or_default(),
        policy: line.policy.unwrap_or_default(),
        query: line.query.unwrap_or_default(),
        reasoning: line.reasoning.unwrap_or_default(),
        answer: line.answer.unwrap_or_default(),
        reference: line.reference.unwrap_or_default(),
        summary: line.summary,
        reward: line.reward.unwrap_or_default(),
        vectors: line.vectors.unwrap_or_default(),
    };
    if let Some(field) = non_finite_field(&experience) {
        return Err(format!("`{field}` is too large for a 32-bit float"));
    }
    Ok(Some(Imported { line: number, model: line.model, experience }))
}

fn deserialize(text: &str) -> Result<Line, String> {
    #[derive(Deserialize)]
    struct Stamp {
        format: Option<u32>,
    }

    if !text.trim_start().starts_with('{') {
        return Err(r#"expected one JSON object a line, such as {"summary": "..."}"#.into());
    }
    // The format is read first, since a later one may have fields that this one refuses.
    if let Ok(Stamp { format: Some(format) }) = serde_json::from_str(text)
        && format != FORMAT
    {
        return Err(format!("it has format {format} and this build reads format {FORMAT}"));
    }
    let mut json = serde_json::Deserializer::from_str(text);
    let line = serde_path_to_error::deserialize(&mut json).map_err(|error| {
        let cause = describe(error.inner());
        match error.path().to_string().as_str() {
            "." | "?" => cause,
            field => format!("`{field}`: {cause}"),
        }
    })?;
    json.end().map_err(|error| describe(&error))?;
    Ok(line)
}

/// The parser sees one line at a time, so its own line number would always be 1.
fn describe(error: &serde_json::Error) -> String {
    error.to_string().replace(" at line 1 column ", " at column ")
}

fn problem(hex: &str) -> Result<ProblemId, String> {
    u64::from_str_radix(hex, 16)
        .map(ProblemId)
        .map_err(|_| "`problem` must be 1 to 16 hexadecimal digits, or be left out".into())
}

fn non_finite_field(experience: &Experience) -> Option<String> {
    if !experience.reward.is_finite() {
        return Some("reward".into());
    }
    let mut vectors = experience.vectors.iter();
    let (name, _) = vectors.find(|(_, vector)| !vector.iter().all(|value| value.is_finite()))?;
    Some(format!("vectors.{name}"))
}
