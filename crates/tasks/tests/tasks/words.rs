use std::collections::HashSet;

use expweaver_tasks::{Dataset, Split, TaskKind};

use crate::scratch::assert_mentions;

fn words(name: &str) -> Dataset {
    Dataset::load(&format!("builtin:words/{name}"), None, Split::Train).unwrap()
}

#[test]
fn the_word_lists_are_disjoint_and_take_the_classes_in_turn() {
    let mut seen = HashSet::new();
    for (name, count) in [("train", 120), ("dev", 40), ("test", 80)] {
        let dataset = words(name);
        assert_eq!((dataset.kind, dataset.problems.len()), (TaskKind::Exact, count));
        for (problem, class) in
            dataset.problems.iter().zip(["Animal", "Food", "Tool", "Place"].iter().cycle())
        {
            assert_eq!(problem.reference, *class);
            assert!(seen.insert(problem.id), "repeated: {}", problem.prompt);
        }
    }
}

#[test]
fn a_word_problem_has_the_quick_start_prompt() {
    let dataset = words("train");
    assert_eq!(
        dataset.problems[0].prompt,
        "Reply with one word: Animal, Food, Tool or Place.\n\nWord: dog"
    );
    assert_eq!(dataset.locate(1), "builtin:words/train:2");
}

#[test]
fn an_unknown_built_in_name_lists_the_known_ones() {
    let error = Dataset::load("builtin:word", None, Split::Train).unwrap_err();
    assert_mentions(error, &["builtin:word:", "builtin:words/test"]);
}
