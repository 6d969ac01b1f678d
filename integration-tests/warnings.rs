//! A run that cannot learn says so, with advice that fits.

use crate::process::{Launch, json_lines};
use crate::sandbox::{Sandbox, letter_prompt};

/// Three steps of a frozen, greedy model, so that every group is constant.
const STUCK: [&str; 5] = [
    "train.steps=3",
    "train.group_size=2",
    "train.learning_rate=0",
    "sampling.temperature=0",
    "memory.kind=none",
];

/// The one warning of a stuck run that holds `subject`.
#[track_caller]
fn warning(sandbox: &Sandbox, run: &str, settings: &[&str], subject: &str) -> String {
    let finished = sandbox.train(run, &STUCK).set(settings).finish().succeeded();
    let mut warnings = finished.warnings();
    warnings.retain(|warning| warning.contains(subject));
    assert_eq!(warnings.len(), 1, "{}", finished.stderr);
    warnings[0].to_owned()
}

/// A prompt, and the word that the untrained model answers it with.
fn solved_problem(sandbox: &Sandbox) -> (String, String) {
    sandbox.write_problems("trials.jsonl", (0..40).map(|n| (format!("{n}{n} {n}?"), "e")));
    let mut generate = sandbox.command("generate --model model --data trials.jsonl");
    generate.set(&["sampling.temperature=0", "sampling.max_new_tokens=1", "model.device=cpu"]);
    let rows = json_lines(&generate.finish().succeeded().stdout);
    let texts = rows.iter().map(|row| row["text"].as_str().unwrap().trim());
    let is_word = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric());
    let (n, text) = texts.enumerate().find(|(_, text)| is_word(text)).unwrap();
    (format!("{n}{n} {n}?"), text.to_owned())
}

#[test]
fn an_all_constant_data_set_warns_once_logs_its_share_and_ends() {
    let sandbox = Sandbox::new();
    sandbox.write_problems("letters.jsonl", (0..10).map(|n| (letter_prompt(n), "a striped zebra")));
    for (skip, trained_tokens) in [("false", 8.0), ("true", 0.0)] {
        let skipping = format!("train.skip_constant_groups={skip}");
        let settings = ["train.steps=5", "sampling.temperature=1", &skipping];
        assert!(warning(&sandbox, skip, &settings, "variance").contains("No answer is right"));
        assert_eq!(sandbox.series(skip, "constant_group_share"), [1.0; 5]);
        assert_eq!(sandbox.series(skip, "trained_tokens"), [trained_tokens; 5]);
    }
}

#[test]
fn the_token_limit_is_blamed_only_where_the_length_was_left_free() {
    let sandbox = Sandbox::new();
    let blamed = |run, settings| warning(&sandbox, run, settings, "variance").contains("cut off");
    assert!(blamed("free", &["sampling.max_new_tokens=3"]));
    assert!(!blamed("single", &["sampling.max_new_tokens=1"]));
    assert!(!blamed("fixed", &["sampling.max_new_tokens=3", "sampling.min_new_tokens=3"]));
}

#[test]
fn the_advice_holds_for_every_step_that_it_speaks_of() {
    let sandbox = Sandbox::new();
    let (prompt, answer) = solved_problem(&sandbox);
    // One problem a step, so the right answer comes first, second and last in turn.
    for solved in 0..3 {
        let row = |n| match n == solved {
            true => (prompt.clone(), answer.as_str()),
            false => (letter_prompt(n), "zebra"),
        };
        sandbox.write_problems("letters.jsonl", (0..3).map(row));
        let run = format!("run-{solved}");
        let advice = warning(&sandbox, &run, &["train.prompts_per_step=1"], "variance");
        assert!(advice.contains("Some problems are always answered right"), "{advice}");
    }
    sandbox.write_problems("letters.jsonl", [(prompt, answer.as_str())].into_iter());
    assert!(warning(&sandbox, "easy", &[], "variance").contains("Every answer is right"));
}

#[test]
fn one_answer_to_every_problem_is_a_collapse_only_if_the_right_answers_differ() {
    let sandbox = Sandbox::new();
    let (prompt, answer) = solved_problem(&sandbox);
    let rows =
        |answers: [&'static str; 3]| answers.map(|right| (prompt.clone(), right)).into_iter();
    sandbox.write_problems("letters.jsonl", rows(["zebra", "otter", "heron"]));
    for prompts in ["1", "3"] {
        let setting = format!("train.prompts_per_step={prompts}");
        let warning = warning(&sandbox, prompts, &[&setting], "collapsed").to_lowercase();
        assert!(warning.contains(&format!("{:?}", answer.to_lowercase())), "{warning}");
    }
    sandbox.write_problems("letters.jsonl", rows(["zebra"; 3]));
    assert!(!sandbox.train("alike", &STUCK).finish().succeeded().stderr.contains("collapsed"));
}
