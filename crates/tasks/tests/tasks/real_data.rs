//! Checks against the published data sets, in the `gsm8k` and `arc` folders of `REAL_DATA_DIR`.

use std::fs;

use expweaver_tasks::{Dataset, Problem, Split, TaskKind};
use serde_json::Value;

use crate::scratch::assert_rewards;

/// Each problem of a folder, beside its row as `serde_json` alone reads it.
fn problems_with_rows(name: &str, kind: TaskKind) -> Vec<(Problem, Value)> {
    let folder =
        format!("{}/{name}", std::env::var("REAL_DATA_DIR").expect("REAL_DATA_DIR is set"));
    let mut files: Vec<_> =
        fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "jsonl"));
    files.sort();
    let text: String = files.iter().map(|file| fs::read_to_string(file).unwrap() + "\n").collect();
    let rows: Vec<Value> =
        serde_json::Deserializer::from_str(&text).into_iter().map(Result::unwrap).collect();

    let dataset = Dataset::load(&folder, None, Split::All).unwrap();
    assert_eq!((dataset.kind, dataset.problems.len()), (kind, rows.len()));
    dataset.problems.into_iter().zip(rows).collect()
}

#[test]
#[ignore = "needs REAL_DATA_DIR"]
fn real_data_gsm8k_solutions_score_one_and_wrong_numbers_zero() {
    for (problem, row) in problems_with_rows("gsm8k", TaskKind::Gsm8k) {
        let solution = row["answer"].as_str().unwrap();
        let (working, number) = solution.rsplit_once("#### ").unwrap();
        let number: i64 = number.replace(',', "").parse().unwrap();
        assert_eq!(problem.reference, number.to_string());
        assert_rewards(&problem, 1.0, &[solution, &format!("{solution}\nThat took 3 steps.")]);
        assert_rewards(&problem, 0.0, &[format!("{working}#### {}", number + 1)]);
    }
}

#[test]
#[ignore = "needs REAL_DATA_DIR"]
fn real_data_arc_options_score_one_only_when_they_are_the_key() {
    for (problem, row) in problems_with_rows("arc", TaskKind::Arc) {
        for (choice, letter) in row["question"]["choices"].as_array().unwrap().iter().zip('A'..) {
            let text = choice["text"].as_str().unwrap();
            let completions = [
                letter.to_string(),
                text.to_string(),
                format!("{letter}. {text}"),
                format!("The answer is ({letter}) {text}\nI hope that helps."),
            ];
            assert_rewards(&problem, f32::from(choice["label"] == row["answerKey"]), &completions);
        }
    }
}
