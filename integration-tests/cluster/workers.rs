//! `train --workers` gives one process's result, whichever of its children is lost.

use super::family::{Family, Member, ROLES, members, with_workers};
use super::job::{JOB, assert_unbroken, ending};
use crate::ending::Ending;
use crate::process::{Launch, wait_until};
use crate::sandbox::Sandbox;

#[test]
fn one_process_one_worker_and_three_workers_end_alike() {
    let sandbox = Sandbox::new();
    let more = ["memory.lag=2", "memory.capacity=10", "eval.every=3", "data.dev=letters.jsonl"];
    let settings = [JOB, &more].concat();
    let alone = Ending::reach(&sandbox, "alone", &settings);
    assert_eq!(alone.bank.len(), 10);
    for (run, workers) in [("one", 1), ("three", 3)] {
        let result = with_workers(&sandbox, run, workers, &settings).json();
        ending(&sandbox, run, &result).assert_is(&alone, run);
    }
}

#[test]
fn every_child_is_listed_and_none_outlives_a_killed_parent() {
    let sandbox = Sandbox::new();
    let family = Family::start(&sandbox, &[]);
    wait_until("all children are listed", || family.members().len() == 6);
    let children = family.members();
    let roles: Vec<_> = children.iter().map(|child| child.role.as_str()).collect();
    assert_eq!(roles, ["coordinator", "learner", "rollout", "rollout", "summarizer", "bank"]);
    assert!(children.iter().all(|child| child.address.starts_with("127.0.0.1:")));
    assert!(children.iter().all(Member::is_running));
    with_workers(&sandbox, "run", 1, JOB).finish().refused(&["another process is using the run"]);

    family.signal(libc::SIGKILL);
    wait_until("the children end", || !children.iter().any(Member::is_running));
}

#[test]
fn ctrl_c_saves_the_run_and_ends_the_children_and_the_run_resumes() {
    let sandbox = Sandbox::new();
    let settings = ["memory.lag=2", "train.checkpoint_every=1000000"];
    let stopped = Family::start(&sandbox, &settings).interrupt();
    let step = stopped["steps"].as_u64().unwrap();
    assert_eq!(stopped["finished"], false);
    assert_eq!(sandbox.checkpoints("run"), [format!("step-{step:06}")]);
    wait_until("the children end", || !members(&sandbox, "run").iter().any(Member::is_running));

    let length = format!("train.steps={}", step + 2);
    let result = with_workers(&sandbox, "run", 1, JOB).set(&settings).set(&[&length]).json();
    assert_eq!(result["steps"], step + 2);
    assert_unbroken(&sandbox, "run", &result, &settings);
}

fn losing_each_role_in_turn_changes_nothing(signal: libc::c_int) {
    let sandbox = Sandbox::new();
    let settings = ["train.checkpoint_every=3"];
    let mut family = Family::start(&sandbox, &settings);
    for role in ROLES {
        family.strike(&[family.member(role)], signal);
        family.advance(2);
    }
    assert_unbroken(&sandbox, "run", &family.interrupt(), &settings);
}

#[test]
fn killing_each_role_in_turn_changes_nothing() {
    losing_each_role_in_turn_changes_nothing(libc::SIGKILL);
}

#[test]
fn freezing_each_role_in_turn_changes_nothing() {
    losing_each_role_in_turn_changes_nothing(libc::SIGSTOP);
}
