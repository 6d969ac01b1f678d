//! Bad input exits 2, and the message says where the fault is.

use serde_json::json;

use crate::process::Launch;
use crate::sandbox::Sandbox;

const READERS: [&str; 4] = [
    "data check",
    "train letters.toml --out run --data",
    "eval --model model --data",
    "score --completions said.jsonl --data",
];

#[test]
fn a_bad_row_is_named_by_file_and_line_before_any_work() {
    let sandbox = Sandbox::new();
    let good = json!({ "prompt": "Say e.", "answer": "e" });
    sandbox.write("said.jsonl", "");
    sandbox.write("torn.jsonl", &format!("{good}\n{good}\n{{\"prompt\": \"Say\n"));
    sandbox.write_rows("short.jsonl", [good, json!({ "prompt": "Say f." })]);
    for reader in READERS {
        sandbox.command(reader).arg("torn.jsonl").finish().refused(&["torn.jsonl", "line 3"]);
        let missing = ["short.jsonl", "line 2", "answer"];
        sandbox.command(reader).arg("short.jsonl").finish().refused(&missing);
        sandbox.command(reader).arg("absent.jsonl").finish().refused(&["absent.jsonl"]);
    }
    assert!(!sandbox.path("run").exists());
}

#[test]
fn completions_must_be_well_formed_and_one_for_each_problem() {
    let sandbox = Sandbox::new();
    let score = || sandbox.command("score --data letters.jsonl --completions said.jsonl").finish();
    sandbox.write_rows("said.jsonl", [json!({ "completion": "e" })]);
    score().refused(&["said.jsonl", "1 completion", "10 problems"]);
    sandbox.write_rows("said.jsonl", [json!({ "completion": "e" }), json!({ "reply": "e" })]);
    score().refused(&["said.jsonl", "line 2", "completion"]);
}

#[test]
fn a_prompt_longer_than_the_context_is_refused_and_never_cut() {
    let sandbox = Sandbox::new();
    let long = "7 ".repeat(2000);
    sandbox.write_problems("long.jsonl", [("Say e.".into(), "e"), (long.clone(), "e")].into_iter());
    for words in ["train letters.toml --out run", "eval --model model"] {
        let finished = sandbox.command(words).args(["--data", "long.jsonl"]).finish();
        finished.refused(&["long.jsonl:2", "2048"]);
    }
    let generate = |input| sandbox.command("generate --model model").args(input).finish();
    generate(["--data", "long.jsonl"]).refused(&["long.jsonl", "prompt 2", "2048"]);
    generate(["--prompt", &long]).refused(&["no room", "2048"]);
}

#[test]
fn asking_for_a_gpu_that_is_not_there_says_how_to_go_on() {
    let sandbox = Sandbox::new();
    let device = if cfg!(feature = "cuda") { "model.device=cuda:99" } else { "model.device=cuda" };
    for words in [
        "train letters.toml --out run",
        "eval --model model --data letters.jsonl",
        "generate --model model --prompt Hello",
    ] {
        sandbox.command(words).set(&[device]).finish().refused(&["CUDA", "model.device=cpu"]);
    }
    sandbox.command("gpu-check --gpu 99").finish().refused(&["CUDA"]);
    assert!(!sandbox.path("run").exists());
}

#[test]
fn an_unsupported_architecture_is_refused_by_name() {
    let sandbox = Sandbox::new();
    let config = std::fs::read_to_string(sandbox.path("model/config.json")).unwrap();
    sandbox.write("model/config.json", &config.replace("\"qwen2\"", "\"mamba\""));
    sandbox.train("run", &[]).finish().refused(&["config.json", "mamba"]);
}

#[test]
fn a_missing_model_or_data_set_names_the_flag_to_pass() {
    let sandbox = Sandbox::new();
    sandbox.command("train --data letters.jsonl").finish().refused(&["--model"]);
    sandbox.command("train --model model").finish().refused(&["--data"]);
    sandbox.command("eval --data letters.jsonl").finish().refused(&["--model"]);
}

#[test]
fn a_folder_that_is_not_a_run_is_refused_and_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("none.jsonl", "");
    let before = sandbox.contents("model");
    for words in ["eval --data letters.jsonl", "bank stats", "bank import --from none.jsonl"] {
        sandbox.command(words).args(["--run", "model"]).finish().refused(&["model", "not a run"]);
    }
    assert_eq!(sandbox.contents("model"), before);
    sandbox.train("letters.jsonl", &[]).finish().refused(&["letters.jsonl", "a file"]);
}
