use std::path::PathBuf;

use expweaver_checkpoint::RunFolder;
use expweaver_config::Settings;
use expweaver_proto::{Fault, Progress, Role};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::run::Run;
use crate::workers::Workers;
use crate::{JobData, RunState};

/// Recoveries in a row that may fail to reach a new checkpoint before the job ends.
const MAX_RECOVERIES: u32 = 3;

pub struct Job {
    pub settings: Settings,
    pub folder: RunFolder,
    pub data: JobData,
    pub model_sha256: String,
    pub stop_tokens: Vec<u32>,
    /// The model's hidden size, which is also that of a key.
    pub width: usize,
    /// Ends the job at the next step boundary, with a checkpoint.
    pub stop: CancellationToken,
}

pub struct Outcome {
    pub step: u64,
    /// False if the job was stopped first.
    pub finished: bool,
    pub state: RunState,
    /// `None` if it was stopped before its first step.
    pub checkpoint: Option<PathBuf>,
}

impl Job {
    pub(crate) async fn run(
        &self,
        workers: &Workers,
        progress: &watch::Sender<Progress>,
    ) -> Result<Outcome, Fault> {
        let (mut recoveries, mut reached) = (0, None);
        loop {
            let outcome = match Run::recover(self, workers, progress).await {
                Ok(mut run) => {
                    let outcome = run.train().await;
                    if run.checkpoint != reached {
                        (recoveries, reached) = (0, run.checkpoint);
                    }
                    outcome
                }
                Err(fault) => Err(fault),
            };
            match outcome {
                Err(Fault::Unavailable(cause)) if recoveries < MAX_RECOVERIES => {
                    tracing::warn!("Going back to the last checkpoint: {cause}");
                    recoveries += 1;
                    // Calls to a dead role fail at once, and would use up every recovery before
                    // its replacement has started.
                    workers.forget(Role::Learner);
                    workers.forget(Role::Bank);
                }
                outcome => return outcome,
            }
        }
    }
}
