//! Loads files written for one test.

use expweaver_tasks::{DataError, Dataset, Problem, Split, TaskKind};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn folder(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = format!("{}/{name}", self.folder());
        std::fs::write(&path, content).unwrap();
        path
    }
}

pub fn load_as(
    name: &str,
    content: impl AsRef<[u8]>,
    kind: Option<TaskKind>,
) -> Result<Dataset, DataError> {
    Dataset::load(&Scratch::new().write(name, content), kind, Split::All)
}

pub fn load(name: &str, content: impl AsRef<[u8]>) -> Dataset {
    load_as(name, content, None).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
pub fn assert_mentions(error: DataError, parts: &[&str]) {
    let message = error.to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

#[track_caller]
pub fn assert_refused(name: &str, content: impl AsRef<[u8]>, parts: &[&str]) {
    assert_mentions(load_as(name, content, None).unwrap_err(), &[&[name], parts].concat());
}

pub fn problem(row: Value) -> Problem {
    load("row.jsonl", row.to_string()).problems.remove(0)
}

pub fn exact(answer: &str) -> Problem {
    problem(json!({"prompt": "Say it.", "answer": answer}))
}

pub fn gsm8k(number: &str) -> Problem {
    problem(json!({"question": "How many?", "answer": format!("Count.\n#### {number}")}))
}

/// Each character of `labels` labels one text.
pub fn arc(labels: &str, texts: &[&str], key: &str) -> Problem {
    let labels: Vec<_> = labels.chars().collect();
    problem(
        json!({"question": "Which?", "choices": {"label": labels, "text": texts}, "answerKey": key}),
    )
}

#[track_caller]
pub fn assert_rewards(problem: &Problem, reward: f32, completions: &[impl AsRef<str>]) {
    let wrong: Vec<_> = completions
        .iter()
        .map(|completion| (completion.as_ref(), problem.score(completion.as_ref())))
        .filter(|(_, verdict)| verdict.reward != reward)
        .map(|(completion, verdict)| format!("{completion:?} read as {:?}", verdict.answer))
        .collect();
    assert!(wrong.is_empty(), "should score {reward}: {wrong:#?}");
}
