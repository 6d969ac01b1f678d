use serde_json::json;

use crate::scratch::{assert_rewards, gsm8k, problem};

#[test]
fn the_prompt_is_the_question_and_an_instruction() {
    let problem = problem(
        json!({"question": "How far? ", "answer": "2*600=<<2*600=1200>>1,200\n#### 1,200"}),
    );
    assert_eq!(
        problem.prompt,
        "How far?\n\nSolve it step by step, then end with \"Answer:\" and the final number."
    );
    assert_eq!(problem.reference, "1200");
}

#[test]
fn every_spelling_of_the_number_is_accepted() {
    assert_rewards(
        &gsm8k("1,200"),
        1.0,
        &[
            "1200",
            "#### 1,200",
            "Answer: $1,200.00",
            "**Answer:** **1200** dollars",
            "The answer is 1,200.",
            r"\boxed{\$1{,}200}",
            r"The final answer is $\boxed{1,\!200 \text{ dollars}}$",
        ],
    );
    assert_rewards(&gsm8k("-10"), 1.0, &["-10", "Answer: −10", "It falls to -$10.", "#### $-10.0"]);
    assert_rewards(&gsm8k("0.5"), 1.0, &[".5", "Answer: 0.50"]);
    assert_rewards(&gsm8k("0"), 1.0, &["0", "Answer: -0.0"]);
}

#[test]
fn near_misses_score_nothing() {
    assert_rewards(
        &gsm8k("18"),
        0.0,
        &[
            "180",
            "-18",
            "1.8",
            "18.5",
            "0.18",
            "18,000",
            "1/18",
            "Answer: 18/5",
            "Answer: 18e3",
            "Answer: 18 + 2",
            "Answer: 2 * 18",
            r"\boxed{\frac{18}{5}}",
            "The answer is not 18.",
            "She has 18 eggs.\nAnswer: 20",
        ],
    );
    assert_rewards(&gsm8k("9007199254740993"), 0.0, &["9007199254740992"]);
}

#[test]
fn working_is_read_for_its_result() {
    assert_rewards(
        &gsm8k("18"),
        1.0,
        &[
            "She sells 16-7=9 eggs, and earns 9 * 2 = 18 dollars.",
            "Answer: 9 * 2 = 18",
            "She earns **$18** in 1 day.",
            "The answer is 18, 2 for each egg.",
            "Answer: 9 eggs * $2 = $18",
            "Answer: She has 16 eggs and sells 9. So she earns $18.",
            "1. She sells 9 eggs.\n2. She earns $18.",
            "#### 1. Count the eggs\nThere are 9.\n#### 2. Price them\nThat makes $18.",
            "She has 16 eggs. Note that 7 are used. So 9 * 2 = 18.",
            "The answer is 20. No, wait: the answer is 18.",
            "Answer: 18\n\n1. She has 16 eggs.\n2. She sells 9.",
            "Answer: 18\n\nQuestion: What is 2 + 2?\nAnswer: 4",
        ],
    );
}

#[test]
fn the_verdict_holds_the_number_in_plain_digits() {
    assert_eq!(gsm8k("7").score("Answer: $01,250.50").answer.as_deref(), Some("1250.5"));
    assert_eq!(gsm8k("7").score("I cannot tell.").answer, None);
}
