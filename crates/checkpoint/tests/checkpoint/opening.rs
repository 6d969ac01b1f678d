use std::fs;

use expweaver_checkpoint::{Best, Checkpoint, RunFolder, Which};
use tempfile::TempDir;

use crate::fixture::*;

#[test]
fn a_new_run_is_created_with_its_parents_and_has_no_checkpoint() {
    let parent = TempDir::new().unwrap();
    let dir = parent.path().join("runs/first try");
    let run = RunFolder::open(&dir).unwrap();
    assert_eq!(run.path(), dir);
    assert_eq!(run.store_dir(), dir.join("bank"));
    assert!(find(&dir, Which::Last).is_none());
    assert!(find(&dir, Which::Best).is_none());
}

#[test]
fn a_second_writer_is_refused_and_leaves_the_first_ones_draft_alone() {
    let (dir, run) = new_run();
    let draft = run.begin(1).unwrap();
    let error = RunFolder::open(dir.path()).unwrap_err();
    assert!(error.is_bad_input());
    assert_says(&error, &["another process", dir.path().to_str().unwrap()]);
    run.publish(draft, &state(1), Best::Unchanged, 2).unwrap();
    drop(run);
    RunFolder::open(dir.path()).unwrap();
}

#[test]
fn someone_elses_folder_is_refused_and_untouched() {
    for entry in ["checkpoints", "bank", "metrics.jsonl", "run.json"] {
        let dir = TempDir::new().unwrap();
        fs::write(dir.path().join(entry), r#"{"format": 1}"#).unwrap();
        let error = RunFolder::open(dir.path()).unwrap_err();
        assert!(error.is_bad_input());
        assert_says(&error, &[entry, "another folder"]);
        assert_eq!(entries(dir.path()), [entry]);
    }
}

#[test]
fn a_file_or_an_empty_path_cannot_be_a_run() {
    let dir = TempDir::new().unwrap();
    let file = dir.path().join("notes.txt");
    fs::write(&file, "mine").unwrap();
    for path in [file.join("run"), file, "".into()] {
        let error = RunFolder::open(&path).unwrap_err();
        assert!(error.is_bad_input(), "{error}");
    }
}

#[test]
fn reading_a_folder_that_is_not_a_run_is_an_error_and_writes_nothing() {
    let dir = TempDir::new().unwrap();
    for (path, reason) in
        [(dir.path().to_owned(), "no run.json"), (dir.path().join("typo"), "does not exist")]
    {
        let error = Checkpoint::<State>::find(&path, Which::Last).unwrap_err();
        assert!(error.is_bad_input());
        assert_says(&error, &["not a run folder", reason]);
    }
    assert!(entries(dir.path()).is_empty());
}

#[test]
fn a_newer_marker_or_manifest_is_refused_by_writers_and_readers() {
    for (file, text) in [
        ("run.json", r#"{"expweaver_run_format": 2}"#),
        ("checkpoints/step-000001/manifest.json", r#"{"format": 2, "shape": "new"}"#),
    ] {
        let (dir, run) = new_run();
        save(&run, 1, Best::Unchanged);
        drop(run);
        fs::write(dir.path().join(file), text).unwrap();
        for error in [
            RunFolder::open(dir.path()).unwrap_err(),
            Checkpoint::<State>::find(dir.path(), Which::Last).unwrap_err(),
        ] {
            assert!(error.is_bad_input());
            assert_says(&error, &[file, "format 2", "upgrade"]);
        }
    }
}

#[test]
fn opening_clears_interrupted_writes_and_keeps_the_users_files() {
    let (dir, run) = new_run();
    save(&run, 1, Best::Unchanged);
    let draft = run.begin(2).unwrap();
    draft.file("weights").unwrap();
    std::mem::forget(draft);
    drop(run);
    for folder in [".pruned-step-000000", "step-000009.bak"] {
        fs::create_dir(dir.path().join("checkpoints").join(folder)).unwrap();
    }
    for file in [".run.json.draft", "notes.txt"] {
        fs::write(dir.path().join(file), "text").unwrap();
    }

    RunFolder::open(dir.path()).unwrap();
    assert_eq!(checkpoints(dir.path()), ["step-000001", "step-000009.bak"]);
    assert_eq!(entries(dir.path()), ["checkpoints", "notes.txt", "run.json", "run.lock"]);
    assert_eq!(find(dir.path(), Which::Last).unwrap().step, 1);
}

#[test]
fn epochs_rise_across_threads_and_reopenings() {
    let (dir, run) = new_run();
    let mut epochs = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| run.raise_epoch().unwrap()))
            .map(|thread| thread.join().unwrap())
    });
    epochs.sort();
    assert_eq!(epochs, [1, 2, 3, 4]);
    drop(run);
    assert_eq!(RunFolder::open(dir.path()).unwrap().raise_epoch().unwrap(), 5);
}
