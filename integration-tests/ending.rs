//! Everything that two runs must share to count as the same run.

use std::fs;

use expweaver_proto::names;
use serde_json::Value;

use crate::process::Launch;
use crate::sandbox::Sandbox;

pub struct Ending {
    pub weights_sha256: String,
    learner_files: [Vec<u8>; 4],
    pub bank: Vec<Value>,
    metrics: Vec<Value>,
}

impl Ending {
    /// Trains `run` to its end, from wherever it stands.
    #[track_caller]
    pub fn reach(sandbox: &Sandbox, run: &str, settings: &[&str]) -> Self {
        let result = sandbox.train(run, settings).json();
        Self::read(sandbox, run, result["weights_sha256"].as_str().unwrap())
    }

    pub fn read(sandbox: &Sandbox, run: &str, weights_sha256: &str) -> Self {
        let last = sandbox.checkpoints(run).pop().unwrap();
        let last = sandbox.path(run).join("checkpoints").join(last);
        let has_bank = last.join(names::BANK).exists();
        let mut metrics = sandbox.metrics(run);
        for row in &mut metrics {
            row.as_object_mut().unwrap().retain(|name, _| !name.ends_with("_seconds"));
        }
        Self {
            weights_sha256: weights_sha256.to_owned(),
            learner_files: names::LEARNER.map(|name| fs::read(last.join(name)).unwrap()),
            bank: if has_bank { sandbox.bank(run) } else { Vec::new() },
            metrics,
        }
    }

    #[track_caller]
    pub fn assert_is(&self, unbroken: &Self, case: &str) {
        let learned = |row: &Value| row["gradient_norm"].as_f64().is_some_and(|norm| norm > 0.0);
        assert!(unbroken.metrics.iter().any(learned), "{case}: untrained runs always agree");
        assert_eq!(self.metrics, unbroken.metrics, "{case}");
        assert_eq!(self.weights_sha256, unbroken.weights_sha256, "{case}");
        for (index, name) in names::LEARNER.iter().enumerate() {
            assert!(self.learner_files[index] == unbroken.learner_files[index], "{case}: {name}");
        }
        assert!(self.bank == unbroken.bank, "{case}: the banks differ");
    }
}
