//! The commit point: writing a checkpoint, and putting every role back to one.

use std::io::{Read, Write};

use expweaver_checkpoint::{Best, Checkpoint, CheckpointError, Draft, Which};
use expweaver_config::MemoryKind;
use expweaver_memory::PolicyVersion;
use expweaver_proto::{Epoch, Fault, Files, Progress, Role, names};
use futures::future::try_join_all;
use tokio::task::block_in_place;

use crate::RunState;
use crate::experience::Pending;
use crate::job::Job;
use crate::order::Order;
use crate::run::Run;
use crate::workers::Workers;

pub fn checkpoint_fault(error: CheckpointError) -> Fault {
    if error.is_bad_input() { Fault::bad_input(error) } else { Fault::failed(error) }
}

/// One file of a checkpoint, checked against its hash.
pub fn read_file(checkpoint: &Checkpoint<RunState>, name: &str) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::new();
    let read = checkpoint.open(name).map_err(checkpoint_fault)?.read_to_end(&mut bytes);
    read.map_err(|error| {
        Fault::Failed(format!("cannot read {}: {error}", checkpoint.path().join(name).display()))
    })?;
    Ok(bytes)
}

pub fn write_file(draft: &mut Draft, name: &str, bytes: &[u8]) -> Result<(), Fault> {
    let mut file = draft.file(name).map_err(checkpoint_fault)?;
    file.write_all(bytes).map_err(Fault::failed)?;
    draft.add(file).map_err(checkpoint_fault)
}

/// Empty with no checkpoint, which tells a role to start afresh.
fn read_files(checkpoint: Option<&Checkpoint<RunState>>, names: &[&str]) -> Result<Files, Fault> {
    let Some(checkpoint) = checkpoint else { return Ok(Files::default()) };
    block_in_place(|| {
        names.iter().try_fold(Files::default(), |files, name| {
            Ok(files.with(name, read_file(checkpoint, name)?))
        })
    })
}

/// The one hash that all learners report. A step counts only if they all made the same weights.
pub(crate) fn agreed(mut hashes: Vec<String>) -> Result<String, Fault> {
    hashes.dedup();
    let [hash] =
        hashes.try_into().map_err(|_| Fault::StateLost("the learners' weights differ".into()))?;
    Ok(hash)
}

impl<'a> Run<'a> {
    /// Starts a new epoch from the last checkpoint. Nothing in the folder changes until that
    /// checkpoint has been found whole and to belong to this job.
    pub(crate) async fn recover(job: &'a Job, workers: &'a Workers) -> Result<Self, Fault> {
        let saved = Checkpoint::<RunState>::find(job.folder.path(), Which::Last)
            .map_err(checkpoint_fault)?;
        let saved = saved.as_ref();
        let step = saved.map_or(0, |saved| saved.step);
        let mut state = saved
            .map_or_else(|| Ok(RunState::fresh(job)), |saved| saved.state.clone().resumed(job))?;
        job.control.progress.send_replace(Progress {
            checkpoint_step: saved.map(|saved| saved.step),
            step,
            steps: job.settings.train.steps,
            activity: "starting".into(),
            ..Progress::default()
        });

        let has_memory = job.settings.memory.kind != MemoryKind::None;
        let learner_files = read_files(saved, &names::LEARNER)?;
        let bank_files = read_files(saved.filter(|_| has_memory), &[names::BANK])?;
        let pending = match saved.filter(|_| has_memory) {
            Some(saved) => Pending::restore(
                &read_file(saved, names::PENDING)?,
                state.stored_through + 1..=step,
            )?,
            None => Pending::default(),
        };

        let epoch = Epoch(block_in_place(|| job.folder.raise_epoch()).map_err(checkpoint_fault)?);
        block_in_place(|| job.folder.roll_back_metrics(saved)).map_err(checkpoint_fault)?;
        workers.forget_relays();
        job.control.report("waiting for learners");
        let learners = workers.choose(Role::Learner, job.settings.train.learners).await;
        let restores = learners.iter().map(|learner| {
            learner.restore_learner(epoch, PolicyVersion(step), learner_files.clone())
        });
        state.weights_sha256 = agreed(try_join_all(restores.collect::<Vec<_>>()).await?)?;
        drop(learner_files);
        job.control.report("waiting for a bank");
        let bank = if has_memory { workers.choose(Role::Bank, 1).await.pop() } else { None };
        if let Some(bank) = &bank {
            bank.restore_bank(epoch, bank_files).await?;
        }
        if step > 0 {
            tracing::info!("Resuming from the checkpoint of step {step}");
        }
        Ok(Self {
            job,
            workers,
            epoch,
            learners,
            ahead: Default::default(),
            bank,
            step,
            state,
            pending,
            order: Order::new(job.settings.seed, job.data.train.len()),
            warnings: Default::default(),
            checkpoint: saved.map(|saved| saved.path().display().to_string()),
        })
    }

    pub(crate) async fn save(&mut self, best: Best) -> Result<(), Fault> {
        self.job.control.report("saving");
        let mut draft = self.job.folder.begin(self.step).map_err(checkpoint_fault)?;
        let mut write =
            |name: &str, bytes: &[u8]| block_in_place(|| write_file(&mut draft, name, bytes));
        let files = self.learners[0].save_learner(self.epoch).await?;
        names::LEARNER.iter().try_for_each(|name| write(name, files.get(name)?))?;
        drop(files);
        if let Some(bank) = &self.bank {
            write(names::BANK, bank.save_bank(self.epoch).await?.get(names::BANK)?)?;
            write(names::PENDING, &self.pending.save(self.job.width).await?)?;
        }
        let keep = self.job.settings.train.keep_checkpoints;
        let published = block_in_place(|| self.job.folder.publish(draft, &self.state, best, keep));
        self.checkpoint = Some(published.map_err(checkpoint_fault)?.display().to_string());
        self.job
            .control
            .progress
            .send_modify(|progress| progress.checkpoint_step = Some(self.step));
        Ok(())
    }
}
