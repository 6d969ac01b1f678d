//! Training changes the model for the better, and only when there is something to learn.

use std::fs;

use expweaver_proto::names;
use safetensors::SafeTensors;

use crate::ending::Ending;
use crate::process::Launch;
use crate::sandbox::{FAMILIES, Sandbox, fixture};

#[track_caller]
fn assert_reward_rises(sandbox: &Sandbox, run: &str) {
    let rewards = sandbox.series(run, "reward_mean");
    assert!(rewards[0] < 0.1 && rewards[rewards.len() - 1] > 0.5, "{run}: {rewards:?}");
}

#[test]
fn reward_rises_and_the_trained_run_scores_better_than_its_model() {
    let sandbox = Sandbox::new();
    let finished = sandbox.train("run", &["train.steps=8"]).finish().succeeded();
    assert_eq!(finished.warnings(), [""; 0]);
    assert_reward_rises(&sandbox, "run");
    let score = |source| {
        let mut eval = sandbox.command(&format!("eval {source} --data letters.jsonl"));
        eval.set(&["sampling.max_new_tokens=1"]).json()["score"].as_f64().unwrap()
    };
    assert!(score("--model model") <= 0.2 && score("--run run") >= 0.8);
}

#[test]
fn reward_rises_in_bf16_and_without_memory() {
    let sandbox = Sandbox::new();
    let bf16 = sandbox.train("bf16", &["train.steps=8", "model.precision=bf16"]).finish();
    assert!(bf16.succeeded().stderr.contains("cpu, bf16"));
    assert_reward_rises(&sandbox, "bf16");
    sandbox.train("plain", &["train.steps=8", "memory.kind=none"]).json();
    assert_reward_rises(&sandbox, "plain");
}

#[test]
fn every_tensor_of_the_head_and_the_adapter_moves() {
    let sandbox = Sandbox::new();
    let [before, after] = [("before", 0), ("after", 4)].map(|(run, steps)| {
        sandbox.train(run, &[&format!("train.steps={steps}")]).json();
        fs::read(sandbox.checkpoint(run, steps).join(names::WEIGHTS)).unwrap()
    });
    let [before, after] = [&before, &after].map(|file| SafeTensors::deserialize(file).unwrap());
    assert!(before.names().iter().any(|name| name.starts_with("head.")));
    for (name, tensor) in before.iter() {
        assert!(tensor.data() != after.tensor(name).unwrap().data(), "{name} did not move");
    }
}

#[test]
fn sampler_and_learner_agree_under_top_p_in_every_family() {
    let sandbox = Sandbox::new();
    let settings = [
        "train.steps=3",
        "train.group_size=8",
        "sampling.max_new_tokens=8",
        "sampling.top_p=0.9",
        "sampling.temperature=0.8",
    ];
    for family in FAMILIES {
        sandbox.train(family, &settings).arg("--model").arg(fixture(family)).json();
        assert_eq!(sandbox.series(family, "retrieval_share"), [0.0, 1.0, 1.0]);
        assert_eq!(
            sandbox.series(family, "trained_tokens"),
            sandbox.series(family, "generated_tokens")
        );
        let gaps = sandbox.series(family, "logprob_gap");
        assert!(gaps.iter().all(|&gap| gap < 1e-3), "{family}: {gaps:?}");
    }
}

#[test]
fn the_seed_changes_the_result_and_the_thread_count_does_not() {
    let sandbox = Sandbox::new();
    let reach = |run, setting| Ending::reach(&sandbox, run, &["train.steps=3", setting]);
    let one = reach("one", "model.threads=1");
    reach("three", "model.threads=3").assert_is(&one, "three threads");
    assert_ne!(reach("reseeded", "seed=1").weights_sha256, one.weights_sha256);
}

#[test]
fn a_step_with_nothing_left_changes_no_weight_and_no_moment() {
    let sandbox = Sandbox::new();
    sandbox.train("untrained", &["train.steps=0"]).json();
    // Weight decay would show an update even from a gradient of zero.
    let settings = ["train.steps=2", "train.weight_decay=0.1"];
    let masked = ["train.mask_truncated=true", "sampling.min_new_tokens=1"];
    let skipped = ["train.skip_constant_groups=true", "sampling.temperature=0"];
    for (run, cause) in [("masked", masked), ("skipped", skipped)] {
        sandbox.train(run, &settings).set(&cause).json();
        assert_eq!(sandbox.series(run, "trained_tokens"), [0.0; 2]);
        for name in names::LEARNER {
            let read = |run, step| fs::read(sandbox.checkpoint(run, step).join(name)).unwrap();
            assert!(read(run, 2) == read("untrained", 0), "{run}: {name} changed");
        }
    }
}

#[test]
fn an_untrained_run_without_memory_answers_as_its_model_and_has_no_bank() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.train("run", &["memory.kind=none", "train.steps=0"]).json()["steps"], 0);
    assert_eq!(sandbox.answer("--run run"), sandbox.answer("--model model"));
    assert_eq!(sandbox.command("bank stats --run run").json()["entries"], 0);
    sandbox.command("bank list --run run").finish().refused(&["memory.kind=none"]);
    assert!(!sandbox.path("run/bank").exists());
    let unbroken = Ending::reach(&sandbox, "unbroken", &["memory.kind=none"]);
    Ending::reach(&sandbox, "run", &["memory.kind=none"]).assert_is(&unbroken, "from step 0");
}
