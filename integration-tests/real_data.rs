//! A pretrained model on the published files, in the `gsm8k` and `arc` folders of `REAL_DATA_DIR`.

use crate::process::Launch;
use crate::sandbox::Sandbox;

const SMALL: [&str; 8] = [
    "train.steps=2",
    "train.prompts_per_step=2",
    "train.group_size=2",
    "sampling.max_new_tokens=8",
    "summary.of=best",
    "summary.max_new_tokens=4",
    "memory.min_entries=1",
    "memory.top_k=1",
];

fn trains_and_is_scored(train: &str, test: &str) {
    let folder = std::env::var("REAL_DATA_DIR").expect("REAL_DATA_DIR is set");
    let folder = std::path::absolute(folder).unwrap();
    let sandbox = Sandbox::new();
    let mut command =
        sandbox.command("train --model HuggingFaceTB/SmolLM2-135M-Instruct --out run --data");
    let trained = command.arg(folder.join(train)).set(&SMALL).json();
    assert!(trained["steps"] == 2 && trained["bank_entries"] == 4, "{trained}");
    assert_eq!(sandbox.series("run", "retrieval_share"), [0.0, 1.0]);
    assert!(sandbox.series("run", "logprob_gap").iter().all(|&gap| gap < 1e-3));

    let scored = sandbox.command("eval --run run --limit 8 --data").arg(folder.join(test)).json();
    assert_eq!(scored["problems"], 8);
    assert!((0.0..=1.0).contains(&scored["score"].as_f64().unwrap()));
    assert!((1.0..=8.0).contains(&scored["tokens_per_problem"].as_f64().unwrap()));
}

#[test]
#[ignore = "needs REAL_DATA_DIR and a pretrained model"]
fn real_data_of_gsm8k_trains_and_is_scored() {
    trains_and_is_scored("gsm8k/train.jsonl", "gsm8k/test.jsonl");
}

#[test]
#[ignore = "needs REAL_DATA_DIR and a pretrained model"]
fn real_data_of_arc_trains_and_is_scored() {
    trains_and_is_scored("arc/ARC-Easy-Train.jsonl", "arc/ARC-Easy-Test.jsonl");
}
