//! Settings by file, variable and `--set`.

use crate::process::Launch;
use crate::sandbox::Sandbox;

#[test]
fn a_variable_overrides_the_file_and_set_overrides_both() {
    let sandbox = Sandbox::new();
    let train = |run| sandbox.train(run, &["memory.kind=none"]);
    assert_eq!(train("file").json()["steps"], 6);
    assert_eq!(train("variable").env("EXPWEAVER_TRAIN__STEPS", "2").json()["steps"], 2);
    let mut both = train("both");
    assert_eq!(both.env("EXPWEAVER_TRAIN_STEPS", "2").set(&["train.steps=1"]).json()["steps"], 1);
}

#[test]
fn an_unknown_key_in_any_layer_is_refused_with_the_nearest_one() {
    let sandbox = Sandbox::new();
    sandbox.train("run", &["train.stpes=1"]).finish().refused(&["train.stpes", "train.steps"]);
    let by_variable = sandbox.train("run", &[]).env("EXPWEAVER_TRAIN__STPES", "1").finish();
    by_variable.refused(&["EXPWEAVER_TRAIN__STPES", "did you mean"]);
    sandbox.write("typo.toml", "[train]\nstpes = 1\n");
    let by_file = sandbox.command("train typo.toml").finish();
    by_file.refused(&["typo.toml", "train.stpes", "train.steps"]);
}

#[test]
fn a_bad_value_is_refused_by_key_and_bad_syntax_by_line() {
    let sandbox = Sandbox::new();
    for assignment in ["train.group_size=1", "train.steps=many", "train.schedule=linear"] {
        let (key, value) = assignment.split_once('=').unwrap();
        sandbox.train("run", &[assignment]).finish().refused(&[key, value]);
    }
    sandbox.write("torn.toml", "seed = 1\n[train\n");
    sandbox.command("train torn.toml").finish().refused(&["torn.toml", "line 2"]);
}

#[test]
fn a_preset_runs_on_another_model_and_data_without_its_own_test_set() {
    let sandbox = Sandbox::new();
    let mut train = sandbox.command("train quickstart --model model --data letters.jsonl");
    let result = train.set(&["train.steps=1"]).json();
    assert_eq!(result["bank_entries"], 8);
    assert!(result["test_after"].is_null(), "{result}");
}
