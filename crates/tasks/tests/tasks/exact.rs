use crate::scratch::{assert_rewards, exact};

#[test]
fn case_space_and_end_punctuation_are_ignored() {
    let completions = [
        "New York",
        "new york",
        "  NEW YORK \n",
        "New York.",
        "New  York!",
        "**New York**",
        "\"New York.\"",
        "`New York`",
    ];
    assert_rewards(&exact("New York"), 1.0, &completions);
    assert_rewards(&exact(" new york. "), 1.0, &completions);
}

#[test]
fn a_marked_answer_is_found_after_any_working() {
    assert_rewards(
        &exact("Paris"),
        1.0,
        &[
            "Not Lyon.\nAnswer: Paris",
            "It lies on the Seine, so the answer is Paris.",
            "**Final Answer:** Paris",
            "**Answer**: *Paris*",
            "Answer:\n\nParis",
            "Thinking.\n## Answer\nParis",
            r"The answer is $\boxed{\text{Paris}}$.",
            "Hmm.\n#### Paris",
            "<answer>Paris</answer>",
            "The answer is \"Paris\", because it is the capital.",
            "Maybe the answer is Paris.",
            "That is why the answer is Paris.",
            "The answer is Lyon. No, wait. The answer is Paris.",
        ],
    );
}

#[test]
fn containing_the_reference_is_not_enough() {
    assert_rewards(
        &exact("Paris"),
        0.0,
        &[
            "Parisian",
            "Not Paris",
            "Paris is wrong",
            "Lyon. Paris is bigger.",
            "The answer is not Paris.",
            "Answer: Paris\nAnswer: Lyon",
        ],
    );
    assert_rewards(&exact("5"), 0.0, &["-5", "5.5", "15", ".5", "5 - 3", "5 (x + 2)", "5,000"]);
    assert_rewards(&exact("C"), 0.0, &["C++", "C#"]);
}

#[test]
fn a_list_of_the_options_scores_for_none_of_them() {
    for class in ["Animal", "Food", "Tool", "Place"] {
        assert_rewards(
            &exact(class),
            0.0,
            &[
                "Animal, Food, Tool or Place.",
                "Animal Food Tool Place",
                "Animal\nFood\nTool\nPlace",
                "Animal. Food. Tool. Place.",
                "Animal; Food; Tool; Place",
                "Answer: Animal/Food/Tool/Place",
                "Answer: Animal (Food, Tool or Place)",
                r"\boxed{Animal}, \boxed{Food}, \boxed{Tool}, \boxed{Place}",
            ],
        );
    }
}

#[test]
fn a_reference_may_hold_sentence_breaks_and_marker_words() {
    for reference in
        ["St. Louis", "to be or not to be", "f (x)", "a\nb", "*", "No, it is not.", "東京"]
    {
        let completions = [reference.into(), format!("Answer: {reference}\nThat is all I know.")];
        assert_rewards(&exact(reference), 1.0, &completions);
    }
    assert_rewards(&exact("The answer is 42"), 1.0, &["the answer is 42."]);
    assert_rewards(&exact(r"\frac{1}{2}"), 1.0, &[r"So \boxed{\frac{1}{2}} it is."]);
}

#[test]
fn digits_are_text_except_for_a_whole_number_written_with_a_point() {
    assert_rewards(&exact("18.0"), 1.0, &["18", "18.0", "18."]);
    assert_rewards(&exact("007"), 0.0, &["7"]);
    assert_rewards(&exact("3.10"), 0.0, &["3.1"]);
    assert_rewards(&exact("1.000"), 0.0, &["1"]);
}

#[test]
fn the_verdict_holds_the_normalised_answer() {
    assert_eq!(exact("Food").score("Answer: **Tool**.").answer.as_deref(), Some("tool"));
    assert_eq!(exact("Food").score(" . ").answer, None);
}
