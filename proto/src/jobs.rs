//! Jobs, as the control API and the processes that run them see them.

use serde::{Deserialize, Serialize};

use crate::{Fault, Role};

/// What a process needs in order to take part in a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobSpec {
    /// Never 0.
    pub id: u64,
    /// The same for every start of one run.
    pub run: String,
    pub settings_json: String,
    pub model_sha256: String,
}

/// A process's heartbeat.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Offer {
    pub roles: Vec<Role>,
    pub address: String,
    /// The job that it has loaded, or failed to; 0 for none.
    pub job: u64,
    pub failure: Option<Fault>,
    pub leaving: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Queued,
    Running,
    Paused,
    Cancelled,
    Finished,
    Failed,
}

impl JobState {
    /// Whether the job will go on with no word from its owner.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

impl std::fmt::Display for JobState {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Directive {
    Pause,
    Resume,
    Cancel,
    Checkpoint,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobStatus {
    pub name: String,
    pub state: JobState,
    pub progress: Progress,
    pub failure: Option<Fault>,
    pub outcome_json: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub step: u64,
    pub steps: u64,
    pub activity: String,
    pub checkpoint_step: Option<u64>,
    pub reward: Option<f64>,
    pub tokens_per_second: Option<f64>,
    pub seconds_left: Option<f64>,
}
