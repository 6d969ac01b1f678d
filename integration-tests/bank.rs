//! The `bank` commands.

use std::fs;

use serde_json::{Value, json};

use crate::process::{Launch, json_lines};
use crate::sandbox::Sandbox;

/// A run of three steps, with twelve entries.
fn trained() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.train("run", &["train.steps=3"]).json();
    sandbox
}

fn entries(sandbox: &Sandbox, words: &str) -> Vec<Value> {
    serde_json::from_value(sandbox.command(words).json()["entries"].take()).unwrap()
}

#[test]
fn stats_list_and_export_describe_the_same_entries() {
    let sandbox = trained();
    let stats = sandbox.command("bank stats --run run").json();
    assert_eq!((&stats["entries"], &stats["version"]), (&json!(12), &json!(3)));
    assert_eq!(sandbox.command("bank export --run run --to all.jsonl").json()["entries"], 12);
    let exported = json_lines(&fs::read_to_string(sandbox.path("all.jsonl")).unwrap());
    assert_eq!(exported, sandbox.bank("run"));
    let listed = entries(&sandbox, "bank list --run run");
    assert_eq!(listed.len(), 12);
    for (listed, exported) in listed.iter().zip(&exported) {
        for name in ["id", "step", "query", "answer", "reward", "summary"] {
            assert!(!listed[name].is_null() && listed[name] == exported[name], "{name}");
        }
    }
    assert_eq!(entries(&sandbox, "bank list --run run --offset 2 --limit 3"), listed[2..5]);
}

#[test]
fn search_finds_an_imported_note_first_and_ranks_the_rest_as_brute_force_does() {
    let sandbox = trained();
    sandbox.write_rows("notes.jsonl", [json!({ "summary": "Vowels" })]);
    assert_eq!(sandbox.command("bank import --run run --from notes.jsonl").json()["entries"], 13);
    let found = entries(&sandbox, "bank search Vowels --run run --limit 4");
    assert_eq!((found.len(), &found[0]["summary"]), (4, &json!("Vowels")));

    let key = |entry: &Value| serde_json::from_value(entry["vectors"]["key"].clone()).unwrap();
    let keys: Vec<Vec<f64>> = sandbox.bank("run").iter().map(key).collect();
    let cosine = |key: &Vec<f64>| key.iter().zip(&keys[12]).map(|(a, b)| a * b).sum();
    let mut cosines: Vec<f64> = keys.iter().map(cosine).collect();
    cosines.sort_by(|a, b| b.total_cmp(a));
    for (entry, expected) in found.iter().zip(cosines) {
        assert!((entry["similarity"].as_f64().unwrap() - expected).abs() < 1e-4, "{entry}");
    }
}

#[test]
fn emptying_the_bank_changes_the_log_probs_and_importing_its_export_restores_them() {
    let sandbox = trained();
    let log_probs = || sandbox.answer("--run run")["logprobs"].take();
    let replace = |file| sandbox.command("bank import --run run --replace --from").arg(file).json();
    let full = log_probs();
    sandbox.command("bank export --run run --to all.jsonl").json();

    sandbox.write("none.jsonl", "");
    assert_eq!(replace("none.jsonl")["entries"], 0);
    assert!((log_probs()[0].as_f64().unwrap() - full[0].as_f64().unwrap()).abs() > 1e-4);
    assert_eq!(entries(&sandbox, "bank search Vowels --run run").len(), 0);

    assert_eq!(replace("all.jsonl")["entries"], 12);
    assert_eq!(log_probs(), full);
}

#[test]
fn training_goes_on_from_an_imported_bank() {
    let sandbox = Sandbox::new();
    sandbox.train("run", &["train.steps=0"]).json();
    sandbox.write_rows("notes.jsonl", (0..5).map(|n| json!({ "summary": format!("Note {n}") })));
    sandbox.command("bank import --run run --from notes.jsonl").json();
    sandbox.train("run", &["train.steps=2"]).json();
    assert_eq!(sandbox.series("run", "bank_entries"), [9.0, 13.0]);
    assert_eq!(sandbox.series("run", "retrieval_share"), [1.0, 1.0]);
}

#[test]
fn an_import_with_a_bad_line_changes_nothing() {
    let sandbox = trained();
    let before = sandbox.contents("run");
    let mut narrow = sandbox.bank("run").remove(0);
    narrow["vectors"]["key"] = json!([1.0]);
    for bad in [json!({ "sumary": "Typo" }), narrow] {
        sandbox.write_rows("notes.jsonl", [json!({ "summary": "Fine" }), bad]);
        let import = sandbox.command("bank import --run run --replace --from notes.jsonl").finish();
        import.refused(&["notes.jsonl", "line 2"]);
    }
    assert_eq!(sandbox.contents("run"), before);
}
