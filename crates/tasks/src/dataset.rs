//! Loading a source's problems.

use std::path::PathBuf;

use sha2::{Digest, Sha256};

use crate::rows::Row;
use crate::source::{self, Split};
use crate::{DataError, Problem, TaskKind, task};

/// The problems of one task, in the order of their files and rows.
#[derive(Clone, Debug)]
pub struct Dataset {
    pub kind: TaskKind,
    pub problems: Vec<Problem>,
    /// Each file, after the index of its first problem.
    files: Vec<(usize, PathBuf)>,
}

impl Dataset {
    /// Reads a file, a data set's folder or a `builtin:` name. The result is never empty.
    ///
    /// Without `kind`, the fields decide the task. `split` picks among a folder's files, and is
    /// ignored otherwise.
    pub fn load(source: &str, kind: Option<TaskKind>, split: Split) -> Result<Self, DataError> {
        let Loaded { kind, items, files } = load_rows(source, kind, split, task::problem)?;
        Ok(Self { kind, problems: items, files })
    }

    /// SHA-256, in hex, of the problems in order. Their path, format and line endings play no part.
    pub fn fingerprint(&self) -> String {
        let mut hasher = Sha256::new();
        // Lengths go in too, so that text moved from one field to the next changes the hash.
        let mut add = |text: &str| {
            hasher.update((text.len() as u64).to_le_bytes());
            hasher.update(text);
        };
        for problem in &self.problems {
            add(&problem.kind.to_string());
            add(&problem.prompt);
            add(&problem.reference);
            add(&problem.choices.len().to_string());
            for choice in &problem.choices {
                add(&choice.label);
                add(&choice.text);
            }
        }
        hex::encode(hasher.finalize())
    }

    /// `file:line` of a problem, for messages. `problems` may have been cut short, not reordered.
    pub fn locate(&self, index: usize) -> String {
        let file = self.files.iter().rfind(|(first, _)| *first <= index);
        match (file, self.problems.get(index)) {
            (Some((_, path)), Some(problem)) => format!("{}:{}", path.display(), problem.line),
            _ => format!("problem {index}"),
        }
    }
}

/// Reads the prompts that [`Dataset::load`] would, from rows that need not hold answers.
///
/// A folder gives its test split.
pub fn read_prompts(source: &str, kind: Option<TaskKind>) -> Result<Vec<String>, DataError> {
    Ok(load_rows(source, kind, Split::Test, task::prompt)?.items)
}

struct Loaded<T> {
    kind: TaskKind,
    items: Vec<T>,
    files: Vec<(usize, PathBuf)>,
}

fn load_rows<T>(
    source: &str,
    given: Option<TaskKind>,
    split: Split,
    convert: fn(TaskKind, &Row) -> Result<T, String>,
) -> Result<Loaded<T>, DataError> {
    let mut items = Vec::new();
    let mut files = Vec::new();
    let mut source_kind = given;
    for part in source::resolve(source, split)? {
        let first = items.len();
        let mut file_kind = given;
        part.read(task::COLUMNS, &mut |row| {
            let kind = match file_kind {
                Some(kind) => kind,
                None => *file_kind.insert(task::detect(&row.fields)?),
            };
            let expected = *source_kind.get_or_insert(kind);
            if kind != expected {
                return Err(format!(
                    "this file's task is {kind}, but the folder's earlier files are {expected}; \
                     name one file"
                ));
            }
            items.push(convert(kind, &row)?);
            Ok(())
        })?;
        if items.len() == first {
            return Err(DataError::whole(part.path(), "holds no rows"));
        }
        files.push((first, part.path().to_owned()));
    }
    let kind = source_kind.ok_or_else(|| DataError::whole(source.as_ref(), "holds no rows"))?;
    Ok(Loaded { kind, items, files })
}
