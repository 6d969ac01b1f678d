//! AdamW over adapter and head together, clipped by the global norm.

use burn::optim::{AdamWConfig, AdamWState, AdaptiveMomentumState, Optimizer as _};
use expweaver_config::TrainSettings;

use crate::{Parameters, Policy};

const EPSILON: f32 = 1e-8;

/// Everything that a resumed run needs to take the same next step.
#[derive(Clone)]
pub struct Optimizer {
    pub first_moment: Parameters,
    pub second_moment: Parameters,
    pub updates: u64,
}

pub enum Update {
    /// The norm is the gradient's before clipping.
    Applied { gradient_norm: f64 },
    /// Weights and moments are untouched.
    NotFinite,
}

impl Optimizer {
    pub fn new(policy: &Policy) -> Self {
        let zeros = || policy.weights.zeros_like();
        Self { first_moment: zeros(), second_moment: zeros(), updates: 0 }
    }

    /// `rate_share` is the schedule's factor on both learning rates.
    pub fn step(
        &mut self,
        policy: &mut Policy,
        gradient: Parameters,
        settings: &TrainSettings,
        rate_share: f64,
    ) -> Update {
        let gradient_norm = gradient.norm();
        if !gradient_norm.is_finite() {
            return Update::NotFinite;
        }
        let clip = (settings.max_grad_norm / (gradient_norm + 1e-6)).min(1.0);
        let adam = AdamWConfig::new()
            .with_epsilon(EPSILON)
            .with_weight_decay(settings.weight_decay as f32)
            .build();
        for (slot, part) in gradient.tensors.into_iter().enumerate() {
            let in_head = slot >= gradient.shape.first_head_slot;
            let rate = if in_head { settings.head_learning_rate } else { settings.learning_rate };
            let [first, second] =
                [&mut self.first_moment, &mut self.second_moment].map(|m| &mut m.tensors[slot]);
            let momentum = AdaptiveMomentumState::new(
                self.updates as usize,
                first.extract(),
                second.extract(),
            );
            policy.weights.tensors[slot].inplace(|weight| {
                let state = Some(AdamWState::new(momentum));
                let (weight, state) =
                    adam.step(rate * rate_share, weight, part.mul_scalar(clip), state);
                let momentum = state.expect("AdamW returns its state").momentum;
                (*first, *second) = (momentum.moment_1, momentum.moment_2);
                weight
            });
        }
        self.updates += 1;
        Update::Applied { gradient_norm }
    }
}
