//! Sampling runs ahead of learning, but never further than `train.max_staleness`.

use super::family::{Family, ROLES, with_workers};
use crate::process::Launch;
use crate::sandbox::Sandbox;

const STALE: &[&str] = &["train.max_staleness=2", "memory.capacity=10", "sampling.batch_size=32"];

#[track_caller]
fn assert_bounded_and_counted_once(sandbox: &Sandbox, steps: u64) {
    let staleness = sandbox.series("run", "staleness");
    assert_eq!(staleness.iter().copied().fold(0.0, f64::max), 2.0, "{staleness:?}");
    let numbers: Vec<_> = (1..=steps).map(|step| step as f64).collect();
    assert_eq!(sandbox.series("run", "step"), numbers);
    assert_eq!(sandbox.series("run", "trained_tokens"), vec![4.0 * 32.0; steps as usize]);
    // Each of a step's four groups adds one entry, and the newest ten are kept.
    let ids: Vec<_> = sandbox.bank("run").iter().map(|row| row["id"].as_u64().unwrap()).collect();
    assert_eq!(ids, Vec::from_iter(4 * steps - 9..=4 * steps));
}

#[test]
fn stale_rollouts_still_teach_and_the_bound_holds_across_a_resume_at_step_fifty() {
    let sandbox = Sandbox::new();
    for length in ["train.steps=50", "train.steps=56"] {
        with_workers(&sandbox, "run", 2, STALE).set(&[length, "train.checkpoint_every=25"]).json();
    }
    let rewards = sandbox.series("run", "reward_mean");
    assert!(rewards[0] < 0.1 && rewards[45..].iter().all(|&reward| reward > 0.5), "{rewards:?}");
    assert_eq!(sandbox.series("run", "staleness")[49..], [2.0, 0.0, 1.0, 2.0, 2.0, 2.0, 2.0]);
    assert_bounded_and_counted_once(&sandbox, 56);
}

#[test]
fn with_staleness_every_group_counts_once_whichever_role_is_killed() {
    let sandbox = Sandbox::new();
    let mut family = Family::start(&sandbox, STALE);
    for role in ROLES {
        family.strike(&[family.member(role)], libc::SIGKILL);
        family.advance(3);
    }
    let steps = family.interrupt()["steps"].as_u64().unwrap();
    assert_bounded_and_counted_once(&sandbox, steps);
}
