//! What must hold for every task.

use std::time::{Duration, Instant};

use expweaver_tasks::Problem;
use serde_json::json;

use crate::scratch::{arc, assert_refused, assert_rewards, exact, gsm8k};

/// A problem of each task, with its right answer and a wrong one.
fn cases() -> [(Problem, &'static str, &'static str); 4] {
    let texts = ["ice", "rain", "steam"];
    [
        (exact("Paris"), "Paris", "Lyon"),
        (gsm8k("18"), "18", "19"),
        (arc("ABC", &texts, "B"), "B", "A"),
        (arc("ABC", &texts, "B"), "rain", "steam"),
    ]
}

fn fill(forms: &[&str], x: &str, y: &str) -> Vec<String> {
    forms.iter().map(|form| form.replace('X', x).replace('Y', y)).collect()
}

#[test]
fn bad_references_are_refused_at_load_with_their_line() {
    let plain = |answer| json!({"prompt": "P", "answer": answer});
    let maths = |answer| json!({"question": "Q", "answer": answer});
    let keyed = |key| json!({"question": "Q", "choices": {"label": ["A", "B"], "text": ["x", "y"]}, "answerKey": key});
    for (good, bad, cause) in [
        (plain(json!("a")), plain(json!(" ")), "`answer` is empty"),
        (plain(json!("a")), plain(json!(null)), "`answer` is null"),
        (plain(json!("a")), plain(json!(["a"])), "`answer` is a list"),
        (plain(json!("a")), plain(json!("...")), "only punctuation"),
        (plain(json!("a")), plain(json!("#REF!")), "error value"),
        (plain(json!("a")), plain(json!("2+2=4\n#### 4")), "--task gsm8k"),
        (plain(json!("a")), json!({"prompt": "P"}), "`answer` is missing"),
        (maths("#### 1"), maths("Work.\n####"), "not a number"),
        (maths("#### 1"), maths("#### many"), "\"many\""),
        (maths("#### 1"), maths("#### 1,5"), "\"1,5\""),
        (maths("#### 1"), maths("#### 3 or 4"), "\"3 or 4\""),
        (maths("#### 1"), maths("It is 4."), "has no `####`"),
        (keyed("A"), keyed("C"), "the labels are A, B"),
        (keyed("A"), keyed(""), "`answerKey` is empty"),
    ] {
        assert_refused("rows.jsonl", format!("{good}\n\n{bad}\n"), &["line 3", cause]);
    }
}

#[test]
fn empty_answers_score_nothing() {
    for (problem, _, _) in cases() {
        for completion in ["", " \n", ".", "Answer:", "####", r"\boxed{}", "<think></think>"] {
            assert_rewards(&problem, 0.0, &[completion]);
        }
        assert_eq!(problem.score("").answer, None);
    }
}

#[test]
fn hedged_answers_score_nothing_in_either_order() {
    let forms = [
        "X or Y",
        "X, Y",
        "X/Y",
        "X and Y",
        "X\nY",
        "Either X or Y.",
        "Answer: X or Y",
        "#### X or Y",
        "Answer: X, or maybe Y.",
        "Answer: X (or Y)",
        "Answer: **X** or **Y**",
        "The answer is X. Or perhaps Y.",
        "The answer is X. It could also be Y.",
        "The answer is either X or Y.",
        "The answer is X or the answer is Y.",
        r"\boxed{X or Y}",
        r"\boxed{X} or \boxed{Y}",
        r"$\boxed{X}$, $\boxed{Y}$",
        r"\boxed{X} or Y",
        r"X or \boxed{Y}",
    ];
    for (problem, right, wrong) in cases() {
        assert_rewards(&problem, 0.0, &fill(&forms, right, wrong));
        assert_rewards(&problem, 0.0, &fill(&forms, wrong, right));
    }
    let listed = [
        "A. ice\nB. rain\nC. steam",
        "A B C",
        "A. ice. B. rain. C. steam.",
        "(A) or (B)",
        "A. ice or B. rain",
        "A, B and C are right",
    ];
    for key in ["A", "B", "C"] {
        assert_rewards(&arc("ABC", &["ice", "rain", "steam"], key), 0.0, &listed);
    }
}

#[test]
fn trailing_prose_does_not_change_a_score() {
    let forms =
        ["X.", "Answer: X.", "So the answer is X.", "Some work.\n#### X.", r"Thus \boxed{X}."];
    let long = "That is how such problems are usually solved. ".repeat(200);
    let afterwords = [
        "Thanks!",
        "I hope the answer is helpful.",
        "Let me know if you have 2 or 3 more questions.",
        "A quick check took 4 steps, and nothing changed in any of them.",
        "This answer is based on page 7.",
        "Maybe you would like another example?",
        "Explanation: see chapter 12.",
        "It is",
        &long,
    ];
    for (problem, right, wrong) in cases() {
        for (answer, reward) in [(right, 1.0), (wrong, 0.0)] {
            let mut completions = fill(&forms, answer, "");
            for form in fill(&forms, answer, "") {
                for afterword in afterwords {
                    completions.push(format!("{form} {afterword}"));
                    completions.push(format!("{}\n\n{afterword}", form.trim_end_matches('.')));
                }
            }
            assert_rewards(&problem, reward, &completions);
        }
    }
    assert_rewards(
        &gsm8k("18"),
        1.0,
        &["She earns $18. Let me know if you have 2 more questions."],
    );
}

#[test]
fn thinking_is_not_the_answer() {
    let answered =
        ["<think>Answer: Y</think>X", "The answer is Y.</think>\nX", "X<think>Answer: Y"];
    let unanswered = ["<think>Answer: X</think>", "<think>The answer is X", "<think>X</think>Y"];
    for (problem, right, wrong) in cases() {
        assert_rewards(&problem, 1.0, &fill(&answered, right, wrong));
        assert_rewards(&problem, 0.0, &fill(&unanswered, right, wrong));
    }
}

#[test]
fn a_model_stuck_in_a_loop_is_scored_quickly() {
    let started = Instant::now();
    for (problem, _, _) in cases() {
        for unit in
            [r"\boxed{", "Answer: ", "the answer is é ", "<think>", "7 ", "(C) ", "\"", "or "]
        {
            assert_eq!(problem.score(&unit.repeat(10_000)).reward, 0.0);
        }
    }
    // Quadratic work would take many minutes.
    assert!(started.elapsed() < Duration::from_secs(60));
}
