//! Scoring a model or a run, and keeping the best checkpoint.

use crate::ending::Ending;
use crate::process::Launch;
use crate::sandbox::{Sandbox, letter_prompt};

#[test]
fn eval_reports_the_share_right_with_its_interval_and_leaves_the_run_alone() {
    let sandbox = Sandbox::new();
    sandbox.train("run", &["train.steps=8"]).json();
    let half = (0..10).map(|n| (letter_prompt(n), if n < 5 { "e" } else { "zebra" }));
    sandbox.write_problems("half.jsonl", half);
    let before = sandbox.contents("run");

    let all = sandbox.command("eval --run run --data half.jsonl").json();
    assert_eq!(all["problems"], 10);
    assert_eq!(all["score"], 0.5);
    assert_eq!(all["tokens_per_problem"], 1.0);
    // Wilson's interval for 5 of 10.
    for (end, expected) in [0.2366, 0.7634].into_iter().enumerate() {
        assert!((all["interval"][end].as_f64().unwrap() - expected).abs() < 1e-4, "{all}");
    }
    let first = sandbox.command("eval --run run --data half.jsonl --limit 4").json();
    assert!(first["problems"] == 4 && first["score"] == 1.0, "{first}");
    assert_eq!(sandbox.contents("run"), before);
}

#[test]
fn scoring_during_training_changes_neither_the_weights_nor_the_bank() {
    let sandbox = Sandbox::new();
    sandbox.write_problems("unseen.jsonl", (10..15).map(|n| (letter_prompt(n), "e")));
    let scoring = ["eval.every=1", "data.dev=unseen.jsonl", "data.test=unseen.jsonl"];
    let scored = Ending::reach(&sandbox, "scored", &scoring);
    let unscored = Ending::reach(&sandbox, "unscored", &[]);
    assert_eq!(sandbox.series("scored", "dev_score").len(), 6);
    assert_eq!(scored.weights_sha256, unscored.weights_sha256);
    assert!(scored.bank == unscored.bank);
    sandbox
        .command("bank stats --run unscored --checkpoint best")
        .finish()
        .refused(&["eval.every"]);
}

#[test]
fn the_best_checkpoint_outlives_pruning_and_can_be_chosen() {
    let sandbox = Sandbox::new();
    sandbox.write_problems("dev.jsonl", (10..15).map(|n| (letter_prompt(n), "e")));
    let result =
        sandbox.train("run", &["train.steps=10", "eval.every=1", "data.dev=dev.jsonl"]).json();
    let scores = sandbox.series("run", "dev_score");
    let highest = scores.iter().copied().fold(0.0, f64::max);
    let best = scores.iter().position(|&score| score == highest).unwrap() + 1;
    assert!(best > 1 && best < 8, "{scores:?}");
    assert_eq!(result["best_dev"]["step"], best);
    assert_eq!(sandbox.checkpoints("run"), [best, 8, 10].map(|step| format!("step-{step:06}")));

    let eval = sandbox.command("eval --run run --checkpoint best --data dev.jsonl").json();
    assert_eq!(eval["score"], highest);
    assert_eq!(sandbox.command("bank stats --run run --checkpoint best").json()["step"], best);
    sandbox.train("short", &[&format!("train.steps={best}")]).json();
    let chosen = sandbox.answer("--run run --checkpoint best");
    assert_eq!(chosen, sandbox.answer("--run short"));
    assert_ne!(chosen, sandbox.answer("--run run"));
}

#[test]
fn rows_held_out_for_a_dev_set_are_never_trained_on() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.train("run", &["eval.every=3"]).json()["best_dev"]["problems"], 1);
    assert_eq!(sandbox.command("bank stats --run run").json()["problems"], 9);
}
