//! The job that cluster tests disturb, and the answer that it must still give.

use std::fs;

use serde_json::Value;

use crate::ending::Ending;
use crate::sandbox::Sandbox;

/// Four rollout leases and two summary leases a step. It learns so slowly that rewards stay mixed,
/// so a lost or repeated step shows however long the run is.
pub const JOB: &[&str] = &[
    "sampling.batch_size=32",
    "summary.batch_size=2",
    "train.learning_rate=1e-5",
    "train.head_learning_rate=1e-4",
];

/// Short enough that a freeze is soon noticed.
pub const TIMEOUT: &str = "--timeout=3";

/// The steps on record. A recovery takes back those after its checkpoint.
pub fn steps_logged(sandbox: &Sandbox, run: &str) -> usize {
    let metrics = fs::read_to_string(sandbox.path(run).join("metrics.jsonl"));
    metrics.unwrap_or_default().matches('\n').count()
}

/// `result` is what a command printed about `run`.
pub fn ending(sandbox: &Sandbox, run: &str, result: &Value) -> Ending {
    let hash = result["weights_sha256"].as_str().unwrap_or_else(|| panic!("no hash in {result}"));
    Ending::read(sandbox, run, hash)
}

/// Compares `run` with as many steps of [`JOB`] in one undisturbed process.
#[track_caller]
pub fn assert_unbroken(sandbox: &Sandbox, run: &str, result: &Value, settings: &[&str]) {
    let steps = steps_logged(sandbox, run);
    let length = format!("train.steps={steps}");
    let settings = [JOB, settings, &[&length]].concat();
    let unbroken = Ending::reach(sandbox, &format!("unbroken-{steps}"), &settings);
    ending(sandbox, run, result).assert_is(&unbroken, run);
}
