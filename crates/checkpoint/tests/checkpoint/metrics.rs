use std::fs;
use std::ops::RangeInclusive;

use expweaver_checkpoint::{Best, RunFolder, Which};
use serde_json::json;

use crate::fixture::*;

fn log(run: &RunFolder, steps: RangeInclusive<u64>) {
    for step in steps {
        run.append_metrics(&json!({"step": step, "note": "two\nlines"})).unwrap();
    }
}

fn resume(run: &RunFolder) {
    run.roll_back_metrics(find(run.path(), Which::Last).as_ref()).unwrap();
}

#[test]
fn rolling_back_drops_later_lines_and_a_torn_one() {
    let (dir, run) = new_run();
    log(&run, 1..=2);
    save(&run, 2, Best::Unchanged);
    run.append_metrics(&json!({"step": 2, "written": "after the checkpoint"})).unwrap();
    log(&run, 3..=4);
    let path = dir.path().join("metrics.jsonl");
    fs::write(&path, fs::read_to_string(&path).unwrap() + r#"{"ste"#).unwrap();
    resume(&run);
    log(&run, 3..=3);
    assert_eq!(metric_steps(dir.path()), [1, 2, 3]);
}

#[test]
fn without_a_checkpoint_every_line_goes() {
    let (dir, run) = new_run();
    log(&run, 0..=2);
    resume(&run);
    assert!(metric_steps(dir.path()).is_empty());
}

#[test]
fn a_file_cut_short_keeps_its_whole_lines_and_is_not_padded() {
    let (dir, run) = new_run();
    log(&run, 1..=3);
    save(&run, 3, Best::Unchanged);
    let path = dir.path().join("metrics.jsonl");
    let bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..bytes.len() / 2]).unwrap();
    resume(&run);
    log(&run, 4..=4);
    assert_eq!(metric_steps(dir.path()), [1, 4]);
}

#[test]
fn a_deleted_file_starts_again_and_repeats_no_step() {
    let (dir, run) = new_run();
    log(&run, 1..=5);
    save(&run, 5, Best::Unchanged);
    fs::remove_file(dir.path().join("metrics.jsonl")).unwrap();
    resume(&run);
    log(&run, 6..=7);
    resume(&run);
    log(&run, 6..=6);
    assert_eq!(metric_steps(dir.path()), [6]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_reported_in_plain_words() {
    let (dir, run) = new_run();
    std::os::unix::fs::symlink("/dev/full", dir.path().join("metrics.jsonl")).unwrap();
    let error = run.append_metrics(&json!({"step": 1})).unwrap_err();
    assert!(!error.is_bad_input());
    assert_says(&error, &["metrics.jsonl", "disk is full", "last checkpoint is intact"]);
}
