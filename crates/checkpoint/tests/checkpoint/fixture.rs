//! Small runs whose contents follow from the step number.

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use expweaver_checkpoint::{Best, Checkpoint, RunFolder, Which};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub position: u64,
    pub score: f64,
}

pub fn state(step: u64) -> State {
    State { position: step * 8, score: 0.1 + step as f64 / 3.0 }
}

pub fn weights(step: u64) -> Vec<u8> {
    format!("weights of step {step};").repeat(20).into_bytes()
}

pub fn new_run() -> (TempDir, RunFolder) {
    let dir = TempDir::new().unwrap();
    let run = RunFolder::open(dir.path()).unwrap();
    (dir, run)
}

/// Publishes `weights` and `optimizer`, keeping two checkpoints.
pub fn save(run: &RunFolder, step: u64, best: Best) -> PathBuf {
    let mut draft = run.begin(step).unwrap();
    for (name, bytes) in [("weights", weights(step)), ("optimizer", b"abc".to_vec())] {
        let mut file = draft.file(name).unwrap();
        file.write_all(&bytes).unwrap();
        draft.add(file).unwrap();
    }
    run.publish(draft, &state(step), best, 2).unwrap()
}

pub fn find(dir: &Path, which: Which) -> Option<Checkpoint<State>> {
    Checkpoint::find(dir, which).unwrap()
}

#[track_caller]
pub fn assert_intact(checkpoint: &Checkpoint<State>) {
    checkpoint.verify().unwrap();
    let mut bytes = Vec::new();
    checkpoint.open("weights").unwrap().read_to_end(&mut bytes).unwrap();
    assert_eq!(bytes, weights(checkpoint.step));
    assert_eq!(checkpoint.state, state(checkpoint.step));
}

#[track_caller]
pub fn assert_says(error: &impl ToString, parts: &[&str]) {
    let message = error.to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

pub fn entries(dir: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

pub fn checkpoints(run: &Path) -> Vec<String> {
    entries(&run.join("checkpoints"))
}

pub fn metric_steps(run: &Path) -> Vec<u64> {
    fs::read_to_string(run.join("metrics.jsonl"))
        .unwrap_or_default()
        .lines()
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap())
        .map(|row| row["step"].as_u64().unwrap())
        .collect()
}
