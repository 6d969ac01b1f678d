//! From a source's name to the files that it stands for.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::rows::{self, Format, Visit};
use crate::{DataError, words};

/// Which of a folder's files to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    Train,
    Dev,
    Test,
    /// Every data file directly in the folder.
    All,
}

const SPLIT_WORDS: [(&str, Split); 8] = [
    ("train", Split::Train),
    ("training", Split::Train),
    ("dev", Split::Dev),
    ("val", Split::Dev),
    ("valid", Split::Dev),
    ("validation", Split::Dev),
    ("test", Split::Test),
    ("testing", Split::Test),
];

/// Hugging Face writes these beside the data; they hold no rows.
const METADATA_FILES: [&str; 4] =
    ["dataset_dict.json", "dataset_info.json", "dataset_infos.json", "state.json"];

/// One run of rows.
pub(crate) enum Part {
    File(PathBuf),
    Words(&'static words::List),
}

impl Part {
    pub(crate) fn path(&self) -> &Path {
        match self {
            Self::File(path) => path,
            Self::Words(list) => Path::new(list.source),
        }
    }

    pub(crate) fn read(&self, columns: &[&str], visit: Visit) -> Result<(), DataError> {
        match self {
            Self::File(path) => rows::read(path, columns, visit),
            Self::Words(list) => list.rows().try_for_each(|row| row.send(self.path(), visit)),
        }
    }
}

pub(crate) fn resolve(source: &str, split: Split) -> Result<Vec<Part>, DataError> {
    let path = Path::new(source);
    if source.starts_with("builtin:") {
        let list = words::LISTS.iter().find(|list| list.source == source).ok_or_else(|| {
            let known = words::LISTS.each_ref().map(|list| list.source).join(", ");
            DataError::whole(path, format!("no such built-in data set; there are {known}"))
        })?;
        Ok(vec![Part::Words(list)])
    } else if path.is_dir() {
        Ok(split_files(path, split)?.into_iter().map(Part::File).collect())
    } else {
        Ok(vec![Part::File(path.into())])
    }
}

fn split_files(folder: &Path, split: Split) -> Result<Vec<PathBuf>, DataError> {
    let files = data_files(folder)?;
    if files.is_empty() {
        let cause = "no .jsonl, .json, .csv or .tsv file is directly in this folder";
        return Err(DataError::whole(folder, cause));
    }
    if split == Split::All {
        return Ok(files);
    }

    let mut chosen = Vec::new();
    let mut stems = HashMap::new();
    for file in &files {
        let (stem, _) = rows::stem_and_extension(file);
        let named = splits_named(&stem);
        if !named.contains(&split) {
            continue;
        }
        // Guessing here could train on the test set, or count each problem twice.
        if named.iter().any(|other| *other != split) {
            let cause =
                "its name holds the words of two splits; rename it, or name the file itself";
            return Err(DataError::whole(file, cause));
        }
        if let Some(twin) = stems.insert(stem, file) {
            let (twin, file) = (file_name(twin), file_name(file));
            let cause = format!("{twin} and {file} look like the same rows twice; name one file");
            return Err(DataError::whole(folder, cause));
        }
        chosen.push(file.clone());
    }
    if chosen.is_empty() {
        return Err(missing_split(folder, split, &files));
    }
    Ok(chosen)
}

/// Sorted, because the order of a directory listing differs between machines.
fn data_files(folder: &Path) -> Result<Vec<PathBuf>, DataError> {
    let unreadable = |cause| DataError::io(folder, cause);
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let path = entry.map_err(unreadable)?.path();
        let name = file_name(&path);
        let ignored = name.starts_with('.') || METADATA_FILES.contains(&name.as_str());
        if !ignored && Format::from_name(&path).is_some() && !path.is_dir() {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

fn splits_named(stem: &str) -> Vec<Split> {
    stem.split(|c: char| !c.is_alphabetic())
        .filter_map(|word| SPLIT_WORDS.iter().find(|(name, _)| *name == word))
        .map(|(_, split)| *split)
        .collect()
}

fn missing_split(folder: &Path, split: Split, files: &[PathBuf]) -> DataError {
    const MAX_LISTED: usize = 8;
    let words: Vec<_> = SPLIT_WORDS
        .iter()
        .filter(|(_, named)| *named == split)
        .map(|(word, _)| format!("`{word}`"))
        .collect();
    let mut names: Vec<_> = files.iter().take(MAX_LISTED).map(|file| file_name(file)).collect();
    if files.len() > MAX_LISTED {
        names.push("...".into());
    }
    let (words, names) = (words.join(" or "), names.join(", "));
    let cause = format!("no data file has {words} in its name; name one of its files: {names}");
    DataError::whole(folder, cause)
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
