//! The policy being trained, with its optimizer.

use expweaver_engine::Gradient;
use expweaver_memory::PolicyVersion;
use expweaver_model::{Optimizer, Policy, Update};
use expweaver_node::Host;
use expweaver_objective::rate_share;
use expweaver_proto::{Fault, Files, StepReport, names};
use serde::{Deserialize, Serialize};

pub(crate) struct Trainee {
    pub(crate) version: PolicyVersion,
    pub(crate) policy: Policy,
    optimizer: Optimizer,
}

#[derive(Serialize, Deserialize)]
struct OptimizerFile {
    updates: u64,
}

impl Trainee {
    /// With no files, the untrained policy of the job's seed.
    pub(crate) fn restore(
        host: &Host,
        version: PolicyVersion,
        files: &Files,
    ) -> Result<Self, Fault> {
        if files.is_empty() {
            let policy = Policy::init(&host.shape, host.settings.seed, host.decoder.device());
            return Ok(Self { version, optimizer: Optimizer::new(&policy), policy });
        }
        let read = |name| host.parameters(files.get(name)?);
        let OptimizerFile { updates } =
            serde_json::from_slice(files.get(names::OPTIMIZER)?).map_err(Fault::bad_input)?;
        let optimizer = Optimizer {
            first_moment: read(names::FIRST_MOMENT)?,
            second_moment: read(names::SECOND_MOMENT)?,
            updates,
        };
        Ok(Self { version, policy: Policy { weights: read(names::WEIGHTS)? }, optimizer })
    }

    pub(crate) fn save(&self) -> Result<Files, Fault> {
        let counters = serde_json::to_vec(&OptimizerFile { updates: self.optimizer.updates })
            .map_err(Fault::failed)?;
        Ok(Files::default()
            .with(names::WEIGHTS, self.policy.weights.to_safetensors())
            .with(names::FIRST_MOMENT, self.optimizer.first_moment.to_safetensors())
            .with(names::SECOND_MOMENT, self.optimizer.second_moment.to_safetensors())
            .with(names::OPTIMIZER, counters))
    }

    /// Makes and publishes the next version. With no token to learn from, or a gradient that is
    /// not finite, it has the same weights and moments.
    pub(crate) fn update(
        &mut self,
        host: &Host,
        gradient: Gradient,
        any_token: bool,
    ) -> StepReport {
        let settings = &host.settings.train;
        self.version.0 += 1;
        let share = rate_share(self.version.0, settings);
        let update = any_token
            .then(|| self.optimizer.step(&mut self.policy, gradient.parameters, settings, share));
        let gradient_norm = match update {
            Some(Update::Applied { gradient_norm }) => Some(gradient_norm),
            Some(Update::NotFinite) | None => None,
        };
        StepReport {
            weights_sha256: host.publish(self.version, self.policy.clone()),
            loss: gradient.report,
            gradient_norm,
            learning_rate: settings.learning_rate * share,
        }
    }
}
