//! What each command prints, and where.

use std::ffi::OsStr;
use std::fs;

use serde_json::{Value, json};

use crate::process::{Launch, json_lines};
use crate::sandbox::{FAMILIES, Sandbox, fixture};

#[test]
fn train_prints_only_its_result_and_logs_each_step() {
    let sandbox = Sandbox::new();
    let words = "train --model model --data letters.jsonl --out run";
    let settings = ["train.steps=2", "sampling.max_new_tokens=3", "sampling.min_new_tokens=3"];
    let mut train = sandbox.command(words);
    let finished = train.set(&settings).set(&["summary.max_new_tokens=2"]).finish().succeeded();
    let result = finished.json();
    assert_eq!(result["steps"], 2);
    let sha256 = result["weights_sha256"].as_str().unwrap();
    assert!(sha256.len() == 64 && sha256.chars().all(|digit| digit.is_ascii_hexdigit()));
    for word in ["Step 2/2", "reward", "tokens/s", "left"] {
        assert!(finished.stderr.contains(word), "{}", finished.stderr);
    }

    assert_eq!(sandbox.series("run", "step"), [1.0, 2.0]);
    assert_eq!(sandbox.series("run", "generated_tokens"), [8.0 * 4.0 * 3.0; 2]);
    assert_eq!(sandbox.series("run", "bank_entries"), [32.0, 64.0]);
    assert!(sandbox.series("run", "loss").iter().all(|loss| loss.is_finite()));
    assert!(sandbox.series("run", "step_seconds").iter().all(|&seconds| seconds > 0.0));
    for name in ["reward_mean", "kl", "logprob_gap"] {
        assert!(sandbox.series("run", name).iter().all(|value| (0.0..=1.0).contains(value)));
    }
}

#[test]
fn without_json_train_prints_a_summary_and_names_its_folder_after_the_config() {
    let sandbox = Sandbox::new();
    let finished = sandbox.plain("train letters.toml").set(&["train.steps=1"]).finish().succeeded();
    assert!(finished.stdout.starts_with("Trained 1 step"), "{}", finished.stdout);
    assert!(finished.stdout.contains("weights_sha256") && !finished.stdout.contains("tokens/s"));
    assert_eq!(sandbox.checkpoints("runs/letters"), ["step-000001"]);
}

#[test]
fn greedy_generation_matches_transformers_in_every_family() {
    let sandbox = Sandbox::new();
    for family in FAMILIES {
        let expected = fs::read(fixture(family).join("expected.json")).unwrap();
        let expected: Value = serde_json::from_slice(&expected).unwrap();
        let prompts = &expected["prompts"].as_array().unwrap()[..4];
        let rows = prompts.iter().map(|prompt| json!({ "prompt": prompt["text"] }));
        sandbox.write_rows("prompts.jsonl", rows);
        let generate = |input: [&str; 2]| {
            let mut command = sandbox.command("generate");
            command.arg("--model").arg(fixture(family)).args(input);
            let settings =
                ["sampling.temperature=0", "sampling.max_new_tokens=16", "model.device=cpu"];
            json_lines(&command.set(&settings).finish().succeeded().stdout)
        };
        let alone = generate(["--prompt", prompts[0]["text"].as_str().unwrap()]);
        let together = generate(["--data", "prompts.jsonl"]);
        assert_eq!((alone.len(), together.len()), (1, 4));
        assert_eq!(alone[0]["token_ids"], expected["greedy"], "{family}");
        assert_eq!(together[0]["token_ids"], expected["greedy"], "{family}");
        assert!(alone[0]["text"].as_str().is_some_and(|text| !text.is_empty()));
        for (row, prompt) in together.iter().zip(prompts) {
            assert_eq!(row["prompt_ids"], prompt["ids"], "{family}");
        }
    }
}

#[test]
fn a_sampled_stop_token_closes_the_ids_but_is_not_in_the_text() {
    const EOS: u64 = 398;
    let sandbox = Sandbox::new();
    let mut generate = sandbox.command("generate --model model --data letters.jsonl");
    let rows = json_lines(&generate.finish().succeeded().stdout);
    let stopped: Vec<_> = rows.iter().filter(|row| row["finish"] == "stop").collect();
    assert!(stopped.iter().any(|row| row["token_ids"].as_array().unwrap().last().unwrap() == EOS));
    for row in stopped {
        assert!(!row["text"].as_str().unwrap().contains("<|im_end|>"), "{row}");
    }
}

#[test]
fn data_check_names_the_task_of_a_file_or_a_folder() {
    let sandbox = Sandbox::new();
    let sum = |n: u32| json!({ "question": format!("{n} + 1?"), "answer": format!("Add.\n#### {}", n + 1) });
    fs::create_dir(sandbox.path("sums")).unwrap();
    sandbox.write_rows("sums/train.jsonl", (0..3).map(sum));
    sandbox.write_rows("sums/test.jsonl", (3..5).map(sum));
    let choices = json!([{ "label": "A", "text": "ice" }, { "label": "B", "text": "steam" }]);
    let question = json!({ "stem": "Which is colder?", "choices": choices });
    sandbox.write_rows("science.jsonl", [json!({ "question": question, "answerKey": "A" })]);
    for (path, task, problems) in [
        ("letters.jsonl", "exact", 10),
        ("sums/test.jsonl", "gsm8k", 2),
        ("sums", "gsm8k", 5),
        ("science.jsonl", "arc", 1),
    ] {
        let result = sandbox.command("data check").arg(path).json();
        assert_eq!((&result["task"], &result["problems"]), (&json!(task), &json!(problems)));
    }
}

#[test]
fn score_ignores_case_space_and_end_punctuation_but_not_hedging() {
    let sandbox = Sandbox::new();
    let completions = ["Paris", "  PARIS. ", "Lyon", "", "Paris or Lyon"];
    sandbox.write_problems("capitals.jsonl", (0..5).map(|n| (format!("Capital {n}?"), "Paris")));
    sandbox.write_rows("said.jsonl", completions.map(|text| json!({ "completion": text })));
    let result = sandbox.command("score --data capitals.jsonl --completions said.jsonl").json();
    assert_eq!(result["rewards"], json!([1.0, 1.0, 0.0, 0.0, 0.0]));
}

fn trains_resumes_and_is_read_in(run: &OsStr) {
    let sandbox = Sandbox::new();
    sandbox.train(run, &["train.steps=1"]).json();
    assert_eq!(sandbox.train(run, &["train.steps=2"]).json()["steps"], 2);
    assert_eq!(sandbox.command("bank stats --run").arg(run).json()["entries"], 8);
    assert_eq!(sandbox.command("eval --data letters.jsonl --run").arg(run).json()["problems"], 10);
}

#[test]
fn a_run_folder_may_have_spaces_in_its_name() {
    trains_resumes_and_is_read_in("my runs/first try".as_ref());
}

/// Other systems' file systems refuse such a name.
#[cfg(target_os = "linux")]
#[test]
fn a_run_folder_may_have_a_name_that_is_not_utf8() {
    trains_resumes_and_is_read_in(std::os::unix::ffi::OsStrExt::from_bytes(b"caf\xe9"));
}

#[test]
fn the_gpu_check_passes_its_rehearsal() {
    let result = Sandbox::new().command("gpu-check --rehearse").json();
    assert_eq!((&result["passed"], &result["used_gpu"]), (&json!(true), &json!(false)));
    let checks = result["checks"].as_array().unwrap();
    for subject in ["logits", "gradient", "training"] {
        assert!(checks.iter().any(|check| check["name"].as_str().unwrap().contains(subject)));
    }
    // A side that is compared with itself has no error at all, and could never fail.
    for check in checks.iter().filter(|check| check["name"].as_str().unwrap().contains("relative"))
    {
        assert!(check["measured"].as_f64().unwrap() > 0.0, "{check}");
    }
}
