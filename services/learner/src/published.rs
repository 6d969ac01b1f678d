use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use expweaver_model::Policy;
use expweaver_proto::{Fault, Files, names};

/// The latest policies, kept outside the actor so that workers can fetch one during a step.
pub(crate) struct Published {
    versions: Mutex<VecDeque<(String, Files)>>,
    kept: usize,
}

impl Published {
    /// A step's experience is written with that step's policy for up to `lag` more steps.
    pub(crate) fn new(lag: u64) -> Self {
        Self { versions: Mutex::default(), kept: lag as usize + 1 }
    }

    /// Returns the weights' hash.
    pub(crate) fn publish(&self, policy: &Policy) -> String {
        let sha256 = policy.weights.sha256();
        let files = Files::default().with(names::WEIGHTS, policy.weights.to_safetensors());
        let mut versions = self.versions.lock().unwrap_or_else(PoisonError::into_inner);
        versions.push_front((sha256.clone(), files));
        versions.truncate(self.kept);
        sha256
    }

    pub(crate) fn get(&self, sha256: &str) -> Result<Files, Fault> {
        let versions = self.versions.lock().unwrap_or_else(PoisonError::into_inner);
        let found =
            versions.iter().find(|(known, _)| known == sha256).map(|(_, files)| files.clone());
        found.ok_or_else(|| Fault::Unavailable("the learner no longer holds those weights".into()))
    }
}
