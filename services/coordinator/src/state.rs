//! What a checkpoint's manifest says about the job.

use expweaver_config::Settings;
use expweaver_memory::BankVersion;
use expweaver_proto::{Fault, METRICS};
use serde::{Deserialize, Serialize};

use crate::Score;
use crate::data::DataIdentity;
use crate::job::Job;
use crate::sampling::Quarantined;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunState {
    pub settings: Settings,
    pub model_sha256: String,
    pub(crate) data: DataIdentity,
    pub weights_sha256: String,
    pub bank_version: BankVersion,
    pub bank_entries: usize,
    /// The last step whose experience is in the bank. Later steps' is in the pending file.
    pub(crate) stored_through: u64,
    pub dev: Vec<Scored>,
    pub test_before: Option<Scored>,
    pub test_after: Option<Scored>,
    #[serde(default)]
    pub quarantined: Vec<Quarantined>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scored {
    pub step: u64,
    #[serde(flatten)]
    pub score: Score,
}

impl RunState {
    pub(crate) fn fresh(job: &Job) -> Self {
        Self {
            settings: job.settings.clone(),
            model_sha256: job.spec.model_sha256.clone(),
            data: job.data.identity.clone(),
            weights_sha256: String::new(),
            bank_version: BankVersion::default(),
            bank_entries: 0,
            stored_through: 0,
            dev: Vec::new(),
            test_before: None,
            test_after: None,
            quarantined: Vec::new(),
        }
    }

    pub(crate) fn is_quarantined(&self, problem: u64) -> bool {
        self.quarantined.iter().any(|known| known.problem == problem)
    }

    /// Fails once so many problems crash workers that the cause is unlikely to be the problems.
    pub(crate) fn quarantine(&mut self, found: Vec<Quarantined>, job: &Job) -> Result<(), Fault> {
        for problem in found {
            if !self.is_quarantined(problem.problem) {
                tracing::warn!(
                    "The problem on line {} is left out from now on, as it crashed three workers: {}",
                    problem.line,
                    problem.cause
                );
                self.quarantined.push(problem);
            }
        }
        let (count, data) = (self.quarantined.len(), &job.data);
        METRICS.quarantined.set(count as i64);
        let total = data.train.len() + data.dev.len() + data.test.len();
        if count > 1 && count as f64 > job.settings.train.max_quarantined_share * total as f64 {
            return Err(Fault::Failed(format!(
                "{count} of {total} problems crash workers, which is above train.max_quarantined_share"
            )));
        }
        Ok(())
    }

    /// The earliest of the highest dev scores.
    pub fn best(&self) -> Option<Scored> {
        self.dev
            .iter()
            .copied()
            .reduce(|best, next| if next.score.score > best.score.score { next } else { best })
    }

    /// This state under `job`, unless that would change what the run is.
    pub(crate) fn resumed(self, job: &Job) -> Result<Self, Fault> {
        let (saved, data) = (&self.data, &job.data.identity);
        let was = |name: &Option<String>| name.clone().unwrap_or_default();
        let changed =
            |saved: &Option<String>, now: &Option<String>| saved.is_some() && saved != now;
        let sources = &self.settings.data;
        let differences = [
            (
                self.model_sha256 != job.spec.model_sha256,
                format!(
                    "the model's files differ from those of {}",
                    was(&self.settings.model.name)
                ),
            ),
            (
                saved.train != data.train,
                format!("the training data differs from what {} held", was(&sources.train)),
            ),
            (
                changed(&saved.dev, &data.dev),
                format!("the dev data differs from what {} held", was(&sources.dev)),
            ),
            (
                changed(&saved.test, &data.test),
                format!("the test data differs from what {} held", was(&sources.test)),
            ),
            (
                saved.train == data.train && saved.held_out != data.held_out,
                format!(
                    "eval.every and data.dev held out {} problems, now {}",
                    saved.held_out, data.held_out
                ),
            ),
        ];
        let mut causes: Vec<String> =
            differences.into_iter().filter_map(|(holds, cause)| holds.then_some(cause)).collect();
        causes.extend(job.settings.changes_that_alter_training(&self.settings));
        if !causes.is_empty() {
            return Err(Fault::BadInput(format!(
                "cannot resume the run in {}: {}. Undo the change, or choose another --out",
                job.folder.path().display(),
                causes.join("; ")
            )));
        }
        Ok(Self { settings: job.settings.clone(), data: data.clone(), ..self })
    }
}
