use expweaver_tasks::{DataError, Dataset, Split};

use crate::scratch::{Scratch, assert_mentions};

/// Each file holds one row, whose prompt is the file's name.
fn folder(names: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    for name in names {
        scratch.write(name, format!("\n{{\"prompt\": \"{name}\", \"answer\": 1}}"));
    }
    scratch
}

fn files_read(scratch: &Scratch, split: Split) -> Result<Vec<String>, DataError> {
    let dataset = Dataset::load(scratch.folder(), None, split)?;
    Ok(dataset.problems.into_iter().map(|problem| problem.prompt).collect())
}

#[test]
fn a_split_is_the_files_with_its_word_in_their_names() {
    let scratch = folder(&[
        "Hard-Train.jsonl",
        "Easy-Train.jsonl",
        "validation-00000.json",
        "test.jsonl",
        "latest.jsonl",
        "README.md",
        "._test.jsonl",
        "dataset_info.json",
    ]);
    assert_eq!(
        files_read(&scratch, Split::Train).unwrap(),
        ["Easy-Train.jsonl", "Hard-Train.jsonl"]
    );
    assert_eq!(files_read(&scratch, Split::Dev).unwrap(), ["validation-00000.json"]);
    assert_eq!(files_read(&scratch, Split::Test).unwrap(), ["test.jsonl"]);
    assert_eq!(files_read(&scratch, Split::All).unwrap().len(), 5);
}

#[test]
fn a_named_file_is_read_whatever_the_split() {
    let scratch = folder(&["test.jsonl"]);
    let path = format!("{}/test.jsonl", scratch.folder());
    assert_eq!(Dataset::load(&path, None, Split::Train).unwrap().problems.len(), 1);
}

#[test]
fn a_problem_is_located_in_its_own_file() {
    let scratch = folder(&["a.jsonl", "b.jsonl"]);
    let dataset = Dataset::load(scratch.folder(), None, Split::All).unwrap();
    assert_eq!(dataset.locate(0), format!("{}/a.jsonl:2", scratch.folder()));
    assert_eq!(dataset.locate(1), format!("{}/b.jsonl:2", scratch.folder()));
}

#[test]
fn a_folder_that_leaves_the_split_in_doubt_is_refused() {
    let refusal = |names: &[&str], split| files_read(&folder(names), split).unwrap_err();
    assert_mentions(
        refusal(&["train.jsonl"], Split::Dev),
        &["`dev`", "`validation`", "train.jsonl"],
    );
    assert_mentions(refusal(&["notes.md"], Split::All), &["no .jsonl"]);
    assert_mentions(
        refusal(&["train_test.jsonl"], Split::Train),
        &["train_test.jsonl", "two splits"],
    );
    assert_mentions(
        refusal(&["train.json", "train.jsonl"], Split::Train),
        &["train.json and train.jsonl"],
    );
    assert_mentions(refusal(&["train.parquet"], Split::Train), &["train.parquet", "Parquet"]);
}

#[test]
fn a_folder_of_different_tasks_is_refused() {
    let scratch = folder(&["a.jsonl"]);
    scratch.write("b.csv", "question,answer\nHow many?,#### 3");
    assert_mentions(files_read(&scratch, Split::All).unwrap_err(), &["b.csv", "gsm8k", "exact"]);
}
