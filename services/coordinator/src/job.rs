use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use expweaver_checkpoint::RunFolder;
use expweaver_config::{MemoryKind, Settings};
use expweaver_engine::Sampling;
use expweaver_node::{model_fault, open_model};
use expweaver_proto::{Fault, JobSpec, METRICS, Progress, Role};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::data::{JobData, Sources};
use crate::queue::Record;
use crate::run::Run;
use crate::workers::Workers;
use crate::{Jobs, RunState, check_prompt_lengths, checkpoint_fault};

/// Recoveries in a row that may get no further than before. The pause between them doubles, up to
/// the timeout.
const MAX_RECOVERIES: u32 = 16;

/// How the actor follows and steers a running job.
pub(crate) struct Control {
    /// Ends the job at the next step boundary, with a checkpoint.
    pub(crate) stop: CancellationToken,
    /// Asks for a checkpoint at the next step boundary.
    pub(crate) checkpoint: AtomicBool,
    pub(crate) progress: watch::Sender<Progress>,
}

impl Control {
    pub(crate) fn new(progress: Progress) -> Self {
        let progress = watch::Sender::new(Progress { activity: "preparing".into(), ..progress });
        Self { stop: CancellationToken::new(), checkpoint: AtomicBool::new(false), progress }
    }

    pub(crate) fn report(&self, activity: &str) {
        self.progress.send_modify(|progress| activity.clone_into(&mut progress.activity));
    }
}

pub(crate) struct Job {
    pub(crate) spec: JobSpec,
    pub(crate) settings: Settings,
    pub(crate) folder: RunFolder,
    pub(crate) data: JobData,
    pub(crate) stop_tokens: Vec<u32>,
    /// The model's hidden size, which is also that of a key.
    pub(crate) width: usize,
    pub(crate) control: Arc<Control>,
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub step: u64,
    /// False if the job was stopped first.
    pub finished: bool,
    pub state: RunState,
    /// `None` if it was stopped before its first step.
    pub checkpoint: Option<String>,
}

fn digest(parts: &[&[u8]]) -> u64 {
    let hash: [u8; 32] = Sha256::digest(parts.join(&0)).into();
    u64::from_le_bytes(hash.as_chunks().0[0])
}

/// Tells a run from any other that may share its Qdrant server: a copy, or one on another machine.
fn identity(dir: &Path) -> Result<u64, Fault> {
    let path = dir.join("run.id");
    let read = || {
        if !path.exists() {
            fs::write(&path, format!("{:032x}\n", rand::random::<u128>()))?;
        }
        std::io::Result::Ok(digest(&[
            dir.canonicalize()?.as_os_str().as_bytes(),
            &fs::read(&path)?,
        ]))
    };
    read().map_err(|error| Fault::Failed(format!("cannot use {}: {error}", path.display())))
}

impl Job {
    /// Reads the data and the model's files, and takes the run folder. It blocks.
    pub(crate) fn prepare(
        jobs: &Jobs,
        record: &Record,
        control: Arc<Control>,
    ) -> Result<Self, Fault> {
        let name = &record.status.name;
        let settings = match jobs {
            Jobs::One { .. } => record.settings.clone(),
            Jobs::Queue(folders) => folders.confine(name, record.settings.clone())?,
        };
        let sources = Sources::load(&settings)?;
        let model = open_model(&settings)?;
        let stop_tokens = model.chat.stop_tokens().to_vec();
        let limit = Sampling::new(&settings.sampling, &stop_tokens)
            .total_limit(model.architecture.max_positions);
        sources.datasets().try_for_each(|data| check_prompt_lengths(&model.chat, limit, data))?;
        let data = sources.divide(&settings)?;
        if settings.memory.kind != MemoryKind::None
            && settings.memory.min_entries > settings.memory.capacity
        {
            tracing::warn!(
                "memory.min_entries is above memory.capacity, so nothing will ever be retrieved"
            );
        }

        let folder = RunFolder::open(&jobs.folder_of(name)).map_err(checkpoint_fault)?;
        let run = format!("{name}-{:016x}", identity(folder.path())?);
        let settings_json = serde_json::to_string(&settings).map_err(Fault::failed)?;
        let model_sha256 = model.fingerprint().map_err(model_fault)?;
        let id = digest(&[&run, &settings_json, &model_sha256].map(String::as_bytes)).max(1);
        let spec = JobSpec { id, run, settings_json, model_sha256 };
        Ok(Self {
            spec,
            settings,
            folder,
            data,
            stop_tokens,
            width: model.architecture.hidden_size,
            control,
        })
    }

    /// Ends once the job is asked to stop but cannot be saved, because no summarizer is left.
    async fn deserted(&self, workers: &Workers) {
        self.control.stop.cancelled().await;
        let mut misses = 0;
        while misses < 4 {
            tokio::time::sleep(workers.timeout() / 4).await;
            let served = self.settings.memory.kind == MemoryKind::None
                || (workers.has(Role::Summarizer) && workers.has(Role::Bank));
            misses = if served { 0 } else { misses + 1 };
        }
        tracing::warn!("No summarizer or bank is left, so the job stops at its last checkpoint");
    }

    /// `None` if it was stopped with nothing new to save.
    pub(crate) async fn run(&self, workers: &Workers) -> Result<Option<Outcome>, Fault> {
        let (mut recoveries, mut furthest) = (0, 0);
        loop {
            let recover = async {
                let pause = workers.heartbeat() * ((1 << recoveries) - 1) / 4;
                tokio::time::sleep(pause.min(workers.timeout())).await;
                Run::recover(self, workers).await
            };
            let outcome = match self.control.stop.run_until_cancelled(recover).await {
                None => return Ok(None),
                Some(Err(fault)) => Err(fault),
                Some(Ok(mut run)) => {
                    let outcome = tokio::select! {
                        outcome = run.train() => outcome,
                        () = self.deserted(workers) => return Ok(None),
                    };
                    if run.step > furthest {
                        (recoveries, furthest) = (0, run.step);
                    }
                    outcome
                }
            };
            match outcome {
                Err(Fault::Unavailable(cause) | Fault::StateLost(cause))
                    if recoveries < MAX_RECOVERIES =>
                {
                    tracing::warn!("Going back to the last checkpoint: {cause}");
                    METRICS.recoveries.inc();
                    recoveries += 1;
                }
                outcome => return outcome.map(Some),
            }
        }
    }
}
