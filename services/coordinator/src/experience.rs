//! Turns each step's rollouts into experience, beside the learner's update.
//!
//! Step t's are summarized and embedded with the policy that sampled them, in fixed batches, and
//! wait here until they are due in the bank. Timing therefore changes nothing.

use std::collections::VecDeque;

use expweaver_config::{Settings, SummaryOf};
use expweaver_engine::{Group, Rollout};
use expweaver_memory::{
    BankHeader, BankVersion, Entry, EntryId, EntryKind, Experience, MemoryError, SnapshotReader,
    SnapshotWriter,
};
use expweaver_proto::{Assignment, Fault, Peer, Role, Versions};
use tokio_util::task::AbortOnDropHandle;

use crate::leases;
use crate::order::derived_seed;
use crate::workers::Workers;

enum Batch {
    Writing(AbortOnDropHandle<Result<Vec<Experience>, Fault>>),
    Written(Vec<Experience>),
}

impl Batch {
    async fn written(&mut self) -> Result<&mut Vec<Experience>, Fault> {
        loop {
            match self {
                Self::Writing(task) => *self = Self::Written(task.await.map_err(Fault::failed)??),
                Self::Written(experiences) => return Ok(experiences),
            }
        }
    }
}

/// One batch for each step that the bank does not hold yet, oldest first.
#[derive(Default)]
pub(crate) struct Pending(VecDeque<Batch>);

impl Pending {
    pub(crate) fn len(&self) -> u64 {
        self.0.len() as u64
    }

    pub(crate) fn start(
        &mut self,
        workers: &Workers,
        settings: &Settings,
        versions: &Versions,
        attempts: Vec<Experience>,
    ) {
        let (workers, versions) = (workers.clone(), versions.clone());
        let (seed, size) = (settings.seed, settings.summary.batch_size);
        let task = tokio::spawn(async move {
            let leases = attempts.chunks(size).zip(0..).map(|(batch, index)| {
                let seed = derived_seed("summarize", &[seed, versions.policy.version.0, index]);
                write(&workers, &versions, seed, batch)
            });
            let leases: Vec<_> = leases.collect();
            Ok(leases::all(leases).await?.concat())
        });
        self.0.push_back(Batch::Writing(AbortOnDropHandle::new(task)));
    }

    /// The oldest step's experiences, once they are written.
    pub(crate) async fn take(&mut self) -> Result<Vec<Experience>, Fault> {
        match self.0.pop_front() {
            Some(mut batch) => Ok(std::mem::take(batch.written().await?)),
            None => Ok(Vec::new()),
        }
    }

    /// Waits for all writing, so that a checkpoint needs no weights but its own.
    pub(crate) async fn save(&mut self, dimensions: usize) -> Result<Vec<u8>, Fault> {
        let mut all = Vec::new();
        for batch in &mut self.0 {
            all.extend(batch.written().await?.iter().cloned());
        }
        let (version, entries) = (BankVersion::default(), all.len());
        let header =
            BankHeader { version, next_id: EntryId(entries as u64 + 1), dimensions, entries };
        let write = || -> Result<_, MemoryError> {
            let mut writer = SnapshotWriter::new(Vec::new(), &header)?;
            for (id, experience) in (1..).map(EntryId).zip(all) {
                writer.push(&Entry {
                    id,
                    kind: EntryKind::Latent,
                    revision: 0,
                    added: version,
                    experience,
                })?;
            }
            writer.finish()
        };
        write().map_err(Fault::failed)
    }

    pub(crate) fn restore(
        saved: &[u8],
        steps: std::ops::RangeInclusive<u64>,
    ) -> Result<Self, Fault> {
        let entries = SnapshotReader::new(saved).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let mut experiences =
            entries.map_err(Fault::bad_input)?.into_iter().map(|entry| entry.experience).peekable();
        let batch = |step| {
            Batch::Written(
                std::iter::from_fn(|| experiences.next_if(|next| next.step == step)).collect(),
            )
        };
        Ok(Self(steps.map(batch).collect()))
    }
}

async fn write(
    workers: &Workers,
    versions: &Versions,
    seed: u64,
    batch: &[Experience],
) -> Result<Vec<Experience>, Fault> {
    let summarize = |peer: Peer, versions: Versions| async move {
        peer.summarize(&versions, seed, batch).await
    };
    let summarized = &workers.lease(Role::Summarizer, versions, summarize).await?;
    workers
        .lease(Role::Bank, versions, |peer, versions| async move {
            peer.embed(&versions, summarized).await
        })
        .await
}

/// The rollouts that get a summary, as experiences that lack it and their key.
pub(crate) fn attempts(
    of: SummaryOf,
    step: u64,
    assignments: &[Assignment],
    groups: &[Group],
) -> Vec<Experience> {
    let mut attempts = Vec::new();
    for (Assignment { problem, .. }, group) in assignments.iter().zip(groups) {
        let all = group.rollouts.iter();
        let chosen: Vec<&Rollout> = match of {
            SummaryOf::Every => all.collect(),
            SummaryOf::Successes => all.filter(|rollout| rollout.reward > 0.0).collect(),
            SummaryOf::Best => all
                .reduce(|best, next| if next.reward > best.reward { next } else { best })
                .into_iter()
                .collect(),
        };
        attempts.extend(chosen.into_iter().map(|rollout| Experience {
            problem: group.problem,
            step,
            policy: group.policy,
            query: problem.prompt.clone(),
            reasoning: rollout.text.clone(),
            answer: rollout.answer.clone().unwrap_or_default(),
            reference: problem.reference.clone(),
            summary: String::new(),
            reward: rollout.reward,
            vectors: Default::default(),
        }));
    }
    attempts
}
