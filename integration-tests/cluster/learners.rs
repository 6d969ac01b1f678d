//! Several learners take the step that one would.

use std::fs;

use expweaver_proto::names;
use safetensors::SafeTensors;

use super::family::{Family, members, with_workers};
use super::job::{JOB, ending};
use crate::process::Launch;
use crate::sandbox::Sandbox;

fn floats(bytes: &[u8]) -> impl Iterator<Item = f64> {
    bytes.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value).into())
}

fn norm(values: impl Iterator<Item = f64>) -> f64 {
    values.map(|value| value * value).sum::<f64>().sqrt()
}

#[test]
fn two_and_three_learners_give_the_update_of_one_within_rounding() {
    let sandbox = Sandbox::new();
    // Three shared steps fill the bank and move the adapter, so that every tensor has a gradient.
    let [one, two, three] = [1, 2, 3].map(|learners| {
        let (run, count) = (learners.to_string(), format!("train.learners={learners}"));
        sandbox.train(&run, &["train.steps=3"]).json();
        with_workers(&sandbox, &run, 1, &["train.steps=4", &count]).json();
        let started = members(&sandbox, &run).into_iter().filter(|each| each.role == "learner");
        assert_eq!(started.count(), learners);
        let moment = fs::read(sandbox.checkpoint(&run, 4).join(names::FIRST_MOMENT)).unwrap();
        (moment, sandbox.metrics(&run).pop().unwrap())
    });
    assert!(one.1["gradient_norm"].as_f64().unwrap() > 0.0);
    for (moment, metrics) in [two, three] {
        let found = SafeTensors::deserialize(&moment).unwrap();
        for (name, expected) in SafeTensors::deserialize(&one.0).unwrap().iter() {
            let pairs = floats(expected.data()).zip(floats(found.tensor(name).unwrap().data()));
            let (gap, size) = (norm(pairs.map(|(a, b)| a - b)), norm(floats(expected.data())));
            assert!(gap < 1e-4 * size, "{name}: {gap} of {size}");
        }
        // Clipping would hide a gradient of the wrong scale from the moments.
        for name in ["gradient_norm", "loss", "trained_tokens"] {
            let [expected, found] = [&one.1, &metrics].map(|row| row[name].as_f64().unwrap());
            assert!((expected - found).abs() < 1e-6 + 1e-4 * expected.abs(), "{name}: {found}");
        }
    }
}

#[test]
fn losing_either_of_two_learners_changes_nothing() {
    let sandbox = Sandbox::new();
    let settings = ["train.learners=2"];
    let mut family = Family::start(&sandbox, &settings);
    for (rank, signal) in [(0, libc::SIGKILL), (1, libc::SIGKILL), (0, libc::SIGSTOP)] {
        let mut learners = family.members().into_iter().filter(|member| member.role == "learner");
        family.strike(&[learners.nth(rank).unwrap()], signal);
        family.advance(2);
    }
    let result = family.interrupt();
    let length = format!("train.steps={}", result["steps"]);
    let whole = with_workers(&sandbox, "whole", 1, JOB).set(&settings).set(&[&length]).json();
    ending(&sandbox, "run", &result).assert_is(&ending(&sandbox, "whole", &whole), "two learners");
}
