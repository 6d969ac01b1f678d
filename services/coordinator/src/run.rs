//! The training loop of one epoch.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::Instant;

use expweaver_checkpoint::Best;
use expweaver_engine::Sampling;
use expweaver_memory::PolicyVersion;
use expweaver_proto::{BankRef, Epoch, Fault, METRICS, Peer, PolicyRef, Versions};
use expweaver_tasks::Problem;

use crate::experience::Pending;
use crate::job::Job;
use crate::metrics::StepMetrics;
use crate::order::Order;
use crate::sampling::sample;
use crate::step::Launched;
use crate::warnings::Warnings;
use crate::workers::Workers;
use crate::{Outcome, RunState, Score, Scored, checkpoint_fault, evaluation_leases};

pub(crate) struct Run<'a> {
    pub(crate) job: &'a Job,
    pub(crate) workers: &'a Workers,

    pub(crate) epoch: Epoch,
    pub(crate) learners: Vec<Peer>,
    /// `None` for a job with no memory.
    pub(crate) bank: Option<Peer>,
    /// Steps taken, which is also the policy's version.
    pub(crate) step: u64,
    pub(crate) state: RunState,
    pub(crate) pending: Pending,
    /// The next steps, whose sampling has begun.
    pub(crate) ahead: VecDeque<Launched>,
    pub(crate) order: Order,
    pub(crate) warnings: Warnings,
    pub(crate) checkpoint: Option<String>,
}

impl Run<'_> {
    /// Each turn closes the step just taken, or the one restored, and then takes the next. What is
    /// still due at a step is read from the state, so a stop in the middle of it loses nothing.
    pub(crate) async fn train(&mut self) -> Result<Outcome, Fault> {
        let settings = &self.job.settings.train;
        let mut metrics: Option<StepMetrics> = None;
        let mut unsaved = self.checkpoint.is_none() && settings.steps == 0;
        let (mut last_commit, mut seconds, mut steps_timed) = (Instant::now(), 0.0, 0);
        loop {
            let last = self.step >= settings.steps;
            unsaved |= self.store_due_experience(last).await?;
            let dev = self.score_dev(last).await?;
            unsaved |= dev.is_some() | (self.score_test(last).await? && last);
            let stopped = self.job.control.stop.is_cancelled();

            if let Some(mut metrics) = metrics.take() {
                metrics.step_seconds =
                    std::mem::replace(&mut last_commit, Instant::now()).elapsed().as_secs_f64();
                metrics.bank_entries = self.state.bank_entries;
                metrics.dev_score = dev.map(|dev| dev.score);
                self.job.folder.append_metrics(&metrics).map_err(checkpoint_fault)?;
                (seconds, steps_timed) = (seconds + metrics.step_seconds, steps_timed + 1);
                self.report_step(&metrics, seconds / f64::from(steps_timed));
            } else {
                last_commit = Instant::now();
            }
            let is_best =
                dev.is_some() && self.state.best().is_some_and(|best| best.step == self.step);
            let asked = self.job.control.checkpoint.load(Ordering::Relaxed);
            if unsaved
                && (asked
                    || last
                    || stopped
                    || is_best
                    || self.step.is_multiple_of(settings.checkpoint_every))
            {
                self.save(if is_best { Best::This } else { Best::Unchanged }).await?;
                self.job.control.checkpoint.store(false, Ordering::Relaxed);
                unsaved = false;
            }
            if last || stopped {
                let (state, checkpoint) = (self.state.clone(), self.checkpoint.clone());
                return Ok(Outcome {
                    step: self.step,
                    finished: last && !stopped,
                    state,
                    checkpoint,
                });
            }
            metrics = self.take_step().await?;
            unsaved |= metrics.is_some();
        }
    }

    /// Commits what the next step must see, and after the last step all that is left.
    async fn store_due_experience(&mut self, last: bool) -> Result<bool, Fault> {
        let may_wait = if last { 0 } else { self.job.settings.memory.lag - 1 };
        let before = self.state.stored_through;
        while let Some(bank) = self.bank.as_ref().filter(|_| self.pending.len() > may_wait) {
            self.job.control.report("summarizing");
            let stored = bank
                .commit(self.epoch, self.state.bank_version, self.pending.take().await?)
                .await?;
            (self.state.bank_version, self.state.bank_entries) = (stored.version, stored.entries);
            self.state.stored_through += 1;
        }
        Ok(self.state.stored_through > before)
    }

    async fn score_dev(&mut self, last: bool) -> Result<Option<Score>, Fault> {
        let scheduled =
            last || (self.step > 0 && self.step.is_multiple_of(self.job.settings.eval.every));
        if !scheduled || self.state.dev.last().is_some_and(|scored| scored.step == self.step) {
            return Ok(None);
        }
        let scored = self.evaluate("Dev", &self.job.data.dev).await?;
        self.state.dev.extend(scored);
        Ok(scored.map(|scored| scored.score))
    }

    /// Scores the test set before the first step and after the last. Returns whether it did.
    async fn score_test(&mut self, last: bool) -> Result<bool, Fault> {
        let before = self.step == 0 && self.state.test_before.is_none();
        let after = last && self.state.test_after.is_none_or(|scored| scored.step != self.step);
        let scored =
            if before || after { self.evaluate("Test", &self.job.data.test).await? } else { None };
        if before {
            self.state.test_before = scored;
        }
        if after {
            self.state.test_after = scored;
        }
        Ok(scored.is_some())
    }

    /// Greedy, and with the bank only read. `None` if there is no such set, or the job was stopped.
    async fn evaluate(&mut self, set: &str, problems: &[Problem]) -> Result<Option<Scored>, Fault> {
        if problems.is_empty() {
            return Ok(None);
        }
        self.job.control.report("evaluating");
        let sampling = Sampling::new(&self.job.settings.sampling.greedy(), &self.job.stop_tokens);
        let mut leases = evaluation_leases(problems, &self.job.settings);
        leases
            .iter_mut()
            .for_each(|batch| batch.retain(|each| !self.state.is_quarantined(each.problem.id)));
        let versions = self.versions();
        let Some(sampled) = self
            .job
            .control
            .stop
            .run_until_cancelled(sample(self.workers, &versions, &sampling, leases))
            .await
            .transpose()?
        else {
            return Ok(None);
        };
        self.state.quarantine(sampled.quarantined, self.job)?;
        Ok((!sampled.groups.is_empty()).then(|| {
            let score = Score::of(&sampled.groups);
            tracing::info!("{set} score at step {}: {score}", self.step);
            Scored { step: self.step, score }
        }))
    }

    pub(crate) fn versions(&self) -> Versions {
        Versions {
            epoch: self.epoch,
            policy: PolicyRef {
                version: PolicyVersion(self.step),
                sha256: self.state.weights_sha256.clone(),
                sources: vec![self.learners[0].address().to_owned()],
            },
            bank: self.bank.as_ref().map(|bank| BankRef {
                version: self.state.bank_version,
                source: bank.address().to_owned(),
            }),
        }
    }

    fn report_step(&self, metrics: &StepMetrics, mean_seconds: f64) {
        let steps = self.job.settings.train.steps;
        let rate = metrics.generated_tokens as f64 / metrics.step_seconds;
        let left = mean_seconds * (steps - metrics.step) as f64;
        tracing::info!(
            target: "step",
            "Step {}/{steps}: reward {:.3}, {rate:.1} tokens/s, {} bank entries, {left:.0} s left",
            metrics.step,
            metrics.reward_mean,
            metrics.bank_entries
        );
        METRICS.step.set(metrics.step as i64);
        METRICS.reward.set(metrics.reward_mean);
        METRICS.bank_entries.set(metrics.bank_entries as i64);
        self.job.control.progress.send_modify(|progress| {
            progress.step = metrics.step;
            progress.reward = Some(metrics.reward_mean).filter(|reward| reward.is_finite());
            progress.tokens_per_second = Some(rate);
            progress.seconds_left = Some(left);
        });
    }
}
