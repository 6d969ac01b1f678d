use serde_json::json;

use crate::scratch::{arc, assert_refused, assert_rewards, problem};

const MATTER: [&str; 4] = ["a solid", "a liquid.", "gas", "hot plasma"];

#[test]
fn both_layouts_give_one_problem_with_digits_shown_as_letters() {
    let publisher = problem(json!({
        "id": "x",
        "question": {"stem": "Which?", "choices": [{"text": "ice", "label": "1"}, {"text": "rain", "label": "2"}]},
        "answerKey": 2,
    }));
    assert_eq!(publisher, arc("12", &["ice", "rain"], "2"));
    assert_eq!(
        publisher.prompt,
        "Which?\n\nA. ice\nB. rain\n\nEnd your reply with \"Answer:\" and the letter of the correct option."
    );
    assert_eq!(publisher.reference, "B");
}

#[test]
fn an_option_may_be_named_in_any_usual_way() {
    let completions = [
        "B",
        "b",
        "B.",
        "(B)",
        "B)",
        "[B]",
        "**B**",
        "Answer: B",
        "answer: (b)",
        "Option B",
        "B. a liquid",
        "B) A liquid.",
        "B - it flows",
        "B because it flows",
        "The answer is B\nA, C and D do not pour.",
        "a liquid",
        "A liquid.",
        "The answer is a liquid.",
        "The correct option is B.",
        r"\boxed{\text{B}}",
        "A is wrong. B is correct.",
        "It flows, so I choose B.",
        "It flows.\n\nB. a liquid",
        "It is not (A), so it must be (B).",
        "A puddle flows. Answer: B",
        "A. a solid is rigid\nC. gas is thin\nAnswer: B",
        "Answer: B\nA is wrong, as is C.",
    ];
    assert_rewards(&arc("ABCD", &MATTER, "B"), 1.0, &completions);
    for other in ["A", "C", "D"] {
        assert_rewards(&arc("ABCD", &MATTER, other), 0.0, &completions);
    }
}

#[test]
fn a_numeric_label_counts_only_where_the_file_had_one() {
    assert_rewards(&arc("1234", &MATTER, "2"), 1.0, &["2", "Answer: (2)", "2. a liquid", "B"]);
    assert_rewards(&arc("1234", &MATTER, "2"), 0.0, &["2.5", "20", "2 states exist", "2 or 3"]);
    assert_rewards(&arc("ABCD", &MATTER, "B"), 0.0, &["2"]);
}

#[test]
fn the_article_a_is_not_a_choice() {
    let problem = arc("ABCD", &MATTER, "A");
    assert_rewards(
        &problem,
        0.0,
        &["A puddle is wet.", "A gas.", "Answer: A puddle", "The answer is a mystery."],
    );
    assert_rewards(
        &problem,
        1.0,
        &[
            "A",
            "A.",
            "A solid",
            "A is correct.",
            "Answer: A as it is rigid",
            "Answer: A because it is rigid",
        ],
    );
}

#[test]
fn texts_that_look_like_labels_or_like_each_other_are_told_apart() {
    let picked = |labels, texts: &[&str], completion| {
        arc(labels, texts, &labels[..1]).score(completion).answer
    };
    assert_eq!(
        picked("ABCDE", &["E. coli", "yeast", "moss", "fern", "oak"], "E. coli").unwrap(),
        "A"
    );
    assert_eq!(picked("ABC", &["O", "A", "B"], "B").unwrap(), "B");
    assert_eq!(picked("123", &["3", "2", "1"], "3").unwrap(), "A");
    assert_eq!(picked("ABC", &["rr", "Rr", "RR"], "Rr").unwrap(), "B");
    assert_eq!(picked("ABC", &["rr", "Rr", "RR"], "rR"), None);
    assert_eq!(picked("ABC", &["salt", "salt, water", "sand"], "salt, water").unwrap(), "B");
    assert_eq!(picked("ABCD", &MATTER, "B. gas"), None);
    assert_eq!(picked("ABCD", &MATTER, "E"), None);
}

#[test]
fn malformed_choices_are_refused() {
    for (labels, texts, cause) in [
        (json!(["A", "B"]), json!(["x"]), "2 labels for 1 texts"),
        (json!(["A"]), json!(["x"]), "fewer than two"),
        (json!(["A", "1"]), json!(["x", "y"]), "labelled A"),
        (json!(["A", "BB"]), json!(["x", "y"]), "\"BB\""),
        (json!(["A", "B"]), json!(["x", " "]), "`text` is empty"),
    ] {
        let row =
            json!({"question": "Q", "choices": {"label": labels, "text": texts}, "answerKey": "A"});
        assert_refused("arc.jsonl", row.to_string(), &["line 1", cause]);
    }
}
