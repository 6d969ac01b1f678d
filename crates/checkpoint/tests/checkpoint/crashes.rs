//! Each test runs itself again as a child process, which plays the trainer.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use expweaver_checkpoint::{Best, RunFolder, Which};
use serde_json::json;
use tempfile::TempDir;

use crate::fixture::*;

const CHILD_RUN: &str = "CHECKPOINT_TEST_RUN";

fn run_given_to_child() -> Option<PathBuf> {
    env::var_os(CHILD_RUN).map(PathBuf::from)
}

/// The current test as a command, run after the shell commands in `setup`.
fn this_test(run: &Path, setup: &str) -> Command {
    let mut command = Command::new("sh");
    command
        .args(["-c", &format!("{setup}\nexec \"$@\""), "sh"])
        .arg(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
        .env(CHILD_RUN, run)
        .stdout(Stdio::piped());
    command
}

/// Ends only when killed, or when printing fails because the parent has gone.
fn train(dir: &Path) {
    let run = RunFolder::open(dir).unwrap();
    let last = find(dir, Which::Last);
    run.roll_back_metrics(last.as_ref()).unwrap();
    for step in last.map_or(1, |last| last.step + 1).. {
        run.raise_epoch().unwrap();
        run.append_metrics(&json!({"step": step})).unwrap();
        save(&run, step, if step % 4 == 1 { Best::This } else { Best::Unchanged });
        println!("published");
    }
}

#[test]
fn a_trainer_killed_at_any_moment_leaves_a_whole_run_and_no_lock() {
    if let Some(dir) = run_given_to_child() {
        return train(&dir);
    }
    let dir = TempDir::new().unwrap();
    let dir = dir.path();
    let (mut step, mut epoch) = (0, 0);
    for round in 0..25 {
        let mut child = this_test(dir, "").spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let started = lines.any(|line| line.unwrap().ends_with("published"));
        let second_writer = RunFolder::open(dir);
        thread::sleep(Duration::from_micros(round * 430));
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(started);
        assert_says(&second_writer.unwrap_err(), &["another process"]);

        let run = RunFolder::open(dir).unwrap();
        let (last, best) = (find(dir, Which::Last).unwrap(), find(dir, Which::Best).unwrap());
        assert_intact(&last);
        assert_intact(&best);
        assert_eq!(best.step, last.step - (last.step - 1) % 4);
        for name in checkpoints(dir) {
            assert!(name.starts_with("step-"), "{name} was left behind");
            let files = entries(&dir.join("checkpoints").join(name));
            assert_eq!(files, ["manifest.json", "optimizer", "weights"]);
        }
        run.roll_back_metrics(Some(&last)).unwrap();
        assert_eq!(metric_steps(dir), Vec::from_iter(1..=last.step));

        let raised = run.raise_epoch().unwrap();
        assert!(last.step > step && raised > epoch + (last.step - step));
        (step, epoch) = (last.step, raised);
    }
}

#[test]
fn running_out_of_room_names_the_file_and_spares_the_last_checkpoint() {
    if let Some(dir) = run_given_to_child() {
        let run = RunFolder::open(&dir).unwrap();
        let mut draft = run.begin(2).unwrap();
        let mut large = draft.file("large").unwrap();
        println!("{}", large.write_all(&[0; 1 << 20]).unwrap_err());
        // This one fits the buffer, so it fails only when it is added.
        let mut small = draft.file("small").unwrap();
        small.write_all(&[0; 1 << 14]).unwrap();
        println!("{}", draft.add(small).unwrap_err());
        println!("{}", run.append_metrics(&"x".repeat(1 << 14)).unwrap_err());
        return;
    }
    let (dir, run) = new_run();
    run.append_metrics(&json!({"step": 1})).unwrap();
    save(&run, 1, Best::Unchanged);
    drop(run);

    // A file size limit stands in for a full disk, which would need privileges to mount.
    let output = this_test(dir.path(), "trap '' XFSZ; ulimit -f 4").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let printed = String::from_utf8(output.stdout).unwrap();
    for file in ["/large:", "/small:", "/metrics.jsonl:"] {
        let line = printed.lines().find(|line| line.contains(file)).unwrap();
        assert_says(&line, &["disk is full", "last checkpoint is intact"]);
    }
    assert_eq!(checkpoints(dir.path()), ["step-000001"]);
    assert_eq!(metric_steps(dir.path()), [1]);
    assert_intact(&find(dir.path(), Which::Last).unwrap());
}
