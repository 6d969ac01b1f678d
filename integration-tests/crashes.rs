//! `kill -9` at any moment loses nothing.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::ending::Ending;
use crate::process::{Launch, Process, wait_until};
use crate::sandbox::Sandbox;

const KILLS_OF_EACH_KIND: usize = 8;

#[derive(Clone, Copy, Debug)]
enum Moment {
    StartUp,
    MidStep,
    MidCheckpoint,
}

fn is_saving(sandbox: &Sandbox, run: &str) -> bool {
    sandbox.checkpoints(run).iter().any(|name| name.starts_with(".draft"))
}

fn wait_for(moment: Moment, process: &mut Process, saving: impl Fn() -> bool, random: &mut StdRng) {
    let longest_delay = match moment {
        Moment::StartUp => 80_000,
        Moment::MidStep => {
            let steps = random.random_range(1..=3);
            wait_until("a step ends", || process.steps_taken() >= steps || process.has_ended());
            30_000
        }
        Moment::MidCheckpoint => {
            // By its first step, a process has cleared the draft that an earlier kill left.
            let is_due = |process: &Process| process.steps_taken() > 0 && saving();
            wait_until("a checkpoint begins", || is_due(process) || process.has_ended());
            5_000
        }
    };
    std::thread::sleep(Duration::from_micros(random.random_range(0..longest_delay)));
}

/// Kills run after run until enough kills have landed, and compares each with an unbroken one.
fn kills_change_nothing(lag: u64) {
    let sandbox = Sandbox::new();
    let mut random = StdRng::seed_from_u64(lag);
    let lagging = format!("memory.lag={lag}");
    let settings = [
        &lagging,
        "memory.capacity=10",
        "train.steps=10",
        "train.schedule=cosine",
        "eval.every=3",
        "data.dev=letters.jsonl",
    ];
    let unbroken = Ending::reach(&sandbox, "unbroken", &settings);
    assert_eq!(unbroken.bank[0]["id"], 31, "the first thirty entries are evicted");

    let mut due = [Moment::StartUp, Moment::MidStep, Moment::MidCheckpoint]
        .repeat(KILLS_OF_EACH_KIND)
        .into_iter()
        .peekable();
    for attempt in 0..200 {
        let (run, mut history) = (format!("run-{attempt}"), Vec::new());
        while let Some(&moment) = due.peek() {
            let mut process = sandbox.train(&run, &settings).start();
            wait_for(moment, &mut process, || is_saving(&sandbox, &run), &mut random);
            let finished = process.signal(libc::SIGKILL);
            if finished.status.signal() != Some(libc::SIGKILL) {
                finished.succeeded();
                break;
            }
            history.push((moment, sandbox.checkpoints(&run)));
            if !matches!(moment, Moment::MidCheckpoint) || is_saving(&sandbox, &run) {
                due.next();
            }
        }
        Ending::reach(&sandbox, &run, &settings).assert_is(&unbroken, &format!("{history:?}"));
        assert!(sandbox.checkpoints(&run).iter().all(|name| name.starts_with("step-")));
        if due.peek().is_none() {
            return;
        }
        std::fs::remove_dir_all(sandbox.path(run)).unwrap();
    }
    panic!("the runs kept ending before they could be killed");
}

#[test]
fn a_run_killed_again_and_again_ends_as_an_unbroken_one() {
    kills_change_nothing(1);
}

#[test]
fn a_run_killed_with_experience_still_waiting_ends_as_an_unbroken_one() {
    kills_change_nothing(3);
}
