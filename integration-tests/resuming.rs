//! Stopping on purpose, and running the same command again.

use std::fs;

use crate::ending::Ending;
use crate::process::Launch;
use crate::sandbox::{ENDLESS, Sandbox, fixture, letter_prompt};

#[test]
fn resuming_from_every_step_gives_the_same_result_and_each_pass_covers_the_data() {
    let sandbox = Sandbox::new();
    let settings = [
        "train.checkpoint_every=1",
        "train.keep_checkpoints=6",
        "train.schedule=cosine",
        "memory.lag=2",
    ];
    let unbroken = Ending::reach(&sandbox, "run", &settings);
    for step in 1..6 {
        for later in step + 1..=6 {
            fs::remove_dir_all(sandbox.checkpoint("run", later)).unwrap();
        }
        Ending::reach(&sandbox, "run", &settings).assert_is(&unbroken, &format!("from {step}"));
    }

    let prompts: Vec<_> = unbroken.bank.iter().map(|row| row["query"].as_str().unwrap()).collect();
    assert_ne!(prompts[..10], prompts[10..20]);
    for pass in prompts.chunks_exact(10) {
        assert!((0..10).all(|n| pass.contains(&letter_prompt(n).as_str())), "{pass:?}");
    }
}

#[test]
fn ctrl_c_or_sigterm_saves_the_last_step_and_the_run_resumes_to_the_same_result() {
    let sandbox = Sandbox::new();
    let settings = ["memory.lag=3", "train.checkpoint_every=1000000"];
    for (run, signal) in [("interrupted", libc::SIGINT), ("terminated", libc::SIGTERM)] {
        let mut process = sandbox.train(run, &settings).set(&[ENDLESS]).start();
        process.wait_for_steps(3);
        let stopped = process.signal(signal);
        assert_eq!(stopped.status.code(), Some(130), "{}", stopped.stderr);
        assert_eq!(stopped.json()["finished"], false);
        let step = stopped.json()["steps"].as_u64().unwrap();
        assert_eq!(sandbox.checkpoints(run), [format!("step-{step:06}")]);
        assert_eq!(sandbox.metrics(run).len() as u64, step);

        let steps = format!("train.steps={}", step + 2);
        let settings = [settings[0], settings[1], &steps];
        let unbroken = Ending::reach(&sandbox, &format!("not {run}"), &settings);
        Ending::reach(&sandbox, run, &settings).assert_is(&unbroken, run);
    }
}

#[test]
fn a_finished_run_run_again_takes_no_step_and_reports_the_same() {
    let sandbox = Sandbox::new();
    let settings = ["train.steps=3", "memory.lag=2", "eval.every=2", "data.test=letters.jsonl"];
    let first = sandbox.train("run", &settings).json();
    let saved = || (sandbox.contents("run/checkpoints"), sandbox.metrics("run"));
    let before = saved();
    assert_eq!(sandbox.train("run", &settings).json(), first);
    assert_eq!(saved(), before);
}

#[test]
fn a_second_writer_is_refused_while_readers_and_the_first_go_on() {
    let sandbox = Sandbox::new();
    sandbox.write("none.jsonl", "");
    let mut first = sandbox.train("run", &[ENDLESS]).start();
    first.wait_for_steps(3);
    sandbox.train("run", &[ENDLESS]).finish().refused(&["another process", "run"]);
    let import = sandbox.command("bank import --run run --replace --from none.jsonl").finish();
    import.refused(&["another process"]);
    assert!(sandbox.command("bank stats --run run").json()["entries"].as_u64().unwrap() >= 8);
    first.wait_for_steps(first.steps_taken() + 2);
}

#[test]
fn a_resume_with_other_data_model_or_learning_settings_is_refused_and_harms_nothing() {
    let sandbox = Sandbox::new();
    sandbox.train("run", &["train.steps=2"]).json();
    let before = sandbox.contents("run");
    for assignment in ["train.learning_rate=0.1", "seed=1", "lora.rank=4", "memory.kind=none"] {
        let (key, _) = assignment.split_once('=').unwrap();
        sandbox.train("run", &[assignment]).finish().refused(&["cannot resume", key]);
    }
    let other_model = sandbox.train("run", &[]).arg("--model").arg(fixture("qwen3")).finish();
    other_model.refused(&["cannot resume", "model's files differ"]);
    let mut generate = sandbox.command("generate --run run --prompt Hello --model");
    generate.arg(fixture("qwen3")).finish().refused(&["differ"]);
    sandbox.write_problems("letters.jsonl", (0..10).map(|n| (letter_prompt(n), "f")));
    sandbox.train("run", &[]).finish().refused(&["training data differs", "letters.jsonl"]);

    let mut weights = fs::read(sandbox.path("model/model.safetensors")).unwrap();
    *weights.last_mut().unwrap() ^= 1;
    fs::write(sandbox.path("model/model.safetensors"), weights).unwrap();
    sandbox.train("run", &[]).finish().refused(&["model's files differ"]);
    assert_eq!(sandbox.contents("run"), before);
}

#[test]
fn a_run_whose_files_all_moved_takes_more_steps_to_the_same_result() {
    let sandbox = Sandbox::new();
    let unbroken = Ending::reach(&sandbox, "unbroken", &[]);
    sandbox.train("run", &["train.steps=3"]).json();
    for (from, to) in [("run", "moved"), ("model", "qwen"), ("letters.jsonl", "rows.jsonl")] {
        fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
    }
    let moved = Ending::reach(&sandbox, "moved", &["model.name=qwen", "data.train=rows.jsonl"]);
    moved.assert_is(&unbroken, "moved");
    assert_eq!(sandbox.answer("--run moved"), sandbox.answer("--run unbroken --model qwen"));
}
