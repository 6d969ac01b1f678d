//! One training step. With `train.max_staleness` above 0, later steps are sampled meanwhile.

use std::time::Instant;

use expweaver_engine::{Group, LossReport, Sampling};
use expweaver_proto::{Assignment, BankRef, Fault, Ring, Role, StepReport, Versions};
use futures::future::try_join_all;
use tokio_util::task::AbortOnDropHandle;

use crate::experience::attempts;
use crate::metrics::StepMetrics;
use crate::order::derived_seed;
use crate::recover::agreed;
use crate::run::Run;
use crate::sampling::{Sampled, sample};

/// A step whose sampling has begun.
pub(crate) struct Launched {
    /// The version that its rollouts retrieve from.
    bank: Option<BankRef>,
    task: AbortOnDropHandle<Result<Sampled, Fault>>,
}

impl Run<'_> {
    /// `None` if the job was stopped before the update began.
    pub(crate) async fn take_step(&mut self) -> Result<Option<StepMetrics>, Fault> {
        let (settings, control) = (&self.job.settings, &self.job.control);
        let (step, started) = (self.step + 1, Instant::now());
        // The current policy may sample this step and `max_staleness` more. That bounds both the
        // staleness and the rollouts in flight, whatever the speed of workers and learners.
        for next in step + self.ahead.len() as u64
            ..=settings.train.steps.min(step + settings.train.max_staleness)
        {
            let launched = self.launch(next);
            self.ahead.push_back(launched);
        }
        control.report(if self.workers.has(Role::Rollout) {
            "sampling"
        } else {
            "waiting for a rollout worker"
        });
        let Launched { bank, task } = self.ahead.pop_front().expect("this step was launched");
        let Some(sampled) = control.stop.run_until_cancelled(task).await else {
            return Ok(None);
        };
        let Sampled { assignments, groups, quarantined } = sampled.map_err(Fault::failed)??;
        self.state.quarantine(quarantined, self.job)?;
        let sample_seconds = started.elapsed().as_secs_f64();

        control.report("learning");
        let versions = Versions { bank, ..self.versions() };
        if self.bank.is_some() {
            let attempts = attempts(settings.summary.of, step, &assignments, &groups);
            self.pending.start(self.workers, settings, &versions, attempts);
        }
        let report = self.learn(&versions, &groups).await?;
        if report.loss.trained_tokens == 0 {
            tracing::info!("Step {step} left out every answer, so it made no update");
        } else if report.gradient_norm.is_none() {
            tracing::warn!("Step {step} had a gradient that is not finite, so it made no update");
        }
        if !groups.is_empty() {
            self.warnings.observe(settings.train.steps, &assignments, &groups);
        }
        let mut metrics = StepMetrics::new(step, &groups, &report);
        metrics.sample_seconds = sample_seconds;
        (self.step, self.state.weights_sha256) = (step, report.weights_sha256);
        Ok(Some(metrics))
    }

    fn launch(&mut self, step: u64) -> Launched {
        let settings = &self.job.settings;
        let prompts = settings.train.prompts_per_step as u64;
        let assignments: Vec<_> = ((step - 1) * prompts..step * prompts)
            .map(|position| Assignment {
                problem: self.job.data.train[self.order.at(position)].clone(),
                samples: settings.train.group_size,
                seed: derived_seed("rollout", &[settings.seed, position]),
                exclude_own: settings.memory.exclude_own_problem,
            })
            .filter(|assignment| !self.state.is_quarantined(assignment.problem.id))
            .collect();
        let groups_per_lease = (settings.sampling.batch_size / settings.train.group_size).max(1);
        let batches = assignments.chunks(groups_per_lease).map(<[_]>::to_vec).collect();
        let (workers, versions) = (self.workers.clone(), self.versions());
        let (bank, sampling) =
            (versions.bank.clone(), Sampling::new(&settings.sampling, &self.job.stop_tokens));
        let task =
            tokio::spawn(async move { sample(&workers, &versions, &sampling, batches).await });
        Launched { bank, task: AbortOnDropHandle::new(task) }
    }

    /// If any learner fails, the others' calls are dropped and the job recovers, so a step is taken
    /// by all of them or by none.
    async fn learn(&self, versions: &Versions, groups: &[Group]) -> Result<StepReport, Fault> {
        let addresses: Vec<String> =
            self.learners.iter().map(|learner| learner.address().to_owned()).collect();
        let ring = |rank| Ring { learners: addresses.clone(), rank };
        let steps: Vec<_> = self
            .learners
            .iter()
            .enumerate()
            .map(|(rank, learner)| learner.step(versions, ring(rank), groups))
            .collect();
        let reports = try_join_all(steps).await?;
        Ok(StepReport {
            weights_sha256: agreed(
                reports.iter().map(|report| report.weights_sha256.clone()).collect(),
            )?,
            loss: reports
                .iter()
                .map(|report| report.loss)
                .reduce(LossReport::joined)
                .unwrap_or_default(),
            ..reports[0].clone()
        })
    }
}
