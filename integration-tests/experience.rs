//! What enters the bank during training, and when the policy sees it.

use serde_json::Value;

use crate::process::Launch;
use crate::sandbox::Sandbox;

fn column(entries: &[Value], name: &str) -> Vec<f64> {
    entries.iter().map(|entry| entry[name].as_f64().unwrap()).collect()
}

#[test]
fn retrieval_waits_until_the_bank_holds_enough() {
    let sandbox = Sandbox::new();
    sandbox.train("cold", &["train.steps=5", "memory.min_entries=12"]).json();
    assert_eq!(sandbox.series("cold", "bank_entries"), [4.0, 8.0, 12.0, 16.0, 20.0]);
    assert_eq!(sandbox.series("cold", "retrieval_share"), [0.0, 0.0, 0.0, 1.0, 1.0]);

    sandbox.train("plain", &["train.steps=3", "memory.kind=none"]).json();
    assert_eq!(sandbox.series("cold", "reward_mean")[..3], sandbox.series("plain", "reward_mean"));
}

#[test]
fn a_full_bank_evicts_its_oldest_entries_and_never_retrieves_them() {
    let sandbox = Sandbox::new();
    sandbox.train("run", &["train.steps=4", "memory.capacity=6"]).json();
    assert_eq!(sandbox.series("run", "bank_entries"), [4.0, 6.0, 6.0, 6.0]);
    let bank = sandbox.bank("run");
    assert_eq!(column(&bank, "id"), [11.0, 12.0, 13.0, 14.0, 15.0, 16.0]);
    assert_eq!(column(&bank, "step"), [3.0, 3.0, 4.0, 4.0, 4.0, 4.0]);
    let retrieved = sandbox.answer("--run run")["retrieved"].take();
    let retrieved = serde_json::from_value::<Vec<Vec<u64>>>(retrieved).unwrap().concat();
    assert!(!retrieved.is_empty() && retrieved.iter().all(|id| (11..=16).contains(id)));
}

#[test]
fn summaries_are_of_every_rollout_the_best_of_each_group_or_the_successes() {
    let sandbox = Sandbox::new();
    let [every, best, successes] = ["every", "best", "successes"].map(|of| {
        sandbox.train(of, &["train.steps=1", &format!("summary.of={of}")]).json();
        column(&sandbox.bank(of), "reward")
    });
    assert_eq!(every.len(), 4 * 32);
    let right = every.iter().sum::<f64>();
    assert_eq!(sandbox.series("every", "reward_mean"), [right / 128.0]);
    let highest = every.chunks(32).map(|group| group.iter().copied().fold(0.0, f64::max));
    assert_eq!(best, highest.collect::<Vec<_>>());
    assert!(right > 0.0);
    assert_eq!(successes, vec![1.0; right as usize]);
}

#[test]
fn a_run_with_no_successes_to_summarize_ends_with_an_empty_bank() {
    let sandbox = Sandbox::new();
    let settings = ["train.steps=2", "summary.of=successes", "sampling.temperature=0"];
    assert_eq!(sandbox.train("run", &settings).json()["bank_entries"], 0);
    assert_eq!(sandbox.series("run", "reward_mean"), [0.0; 2]);
}

#[test]
fn experience_is_seen_after_its_lag_and_keyed_by_the_policy_that_sampled_it() {
    let sandbox = Sandbox::new();
    for (lag, entries, retrieval) in [
        ("1", [4.0, 8.0, 12.0, 16.0, 20.0], [0.0, 1.0, 1.0, 1.0, 1.0]),
        // The last step stores all that is still waiting.
        ("3", [0.0, 0.0, 4.0, 8.0, 20.0], [0.0, 0.0, 0.0, 1.0, 1.0]),
    ] {
        sandbox.train(lag, &["train.steps=5", &format!("memory.lag={lag}")]).json();
        assert_eq!(sandbox.series(lag, "bank_entries"), entries);
        assert_eq!(sandbox.series(lag, "retrieval_share"), retrieval);
        for entry in sandbox.bank(lag) {
            assert_eq!(entry["step"], entry["policy"].as_u64().unwrap() + 1);
        }
    }
}
