//! The GRPO loss is a weighted sum over tokens, so each token's gradient is known as soon as its
//! log-probability is. That lets the learner drop each chunk of logits at once.

use expweaver_config::{LossMode, TrainSettings};

/// Log-ratios are capped here before any exponential, as a larger one would overflow a gradient.
const MAX_LOG_RATIO: f32 = 20.0;

/// One token's log-probabilities, all under the distribution that it was sampled from.
#[derive(Clone, Copy, Debug)]
pub struct TokenInput {
    pub policy: f32,
    /// The learner's own, before the update.
    pub before_update: f32,
    pub sampler: f32,
    /// The base model's, with adapter and memory off. Not computed when β is 0.
    pub reference: Option<f32>,
    pub advantage: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct TokenLoss {
    pub loss: f32,
    /// With respect to [`TokenInput::policy`].
    pub gradient: f32,
    /// The k3 estimate of KL(policy ‖ reference).
    pub kl: f32,
}

pub fn token_loss(token: TokenInput, settings: &TrainSettings) -> TokenLoss {
    let (beta, clip) = (settings.beta as f32, settings.clip as f32);
    let importance =
        (token.before_update - token.sampler).exp().min(settings.importance_cap as f32);
    let (ratio, ratio_slope) = capped_exp(token.policy - token.before_update);
    let free = ratio * token.advantage;
    let clipped = ratio.clamp(1.0 - clip, 1.0 + clip) * token.advantage;
    let gain_slope = if free <= clipped { ratio_slope * token.advantage } else { 0.0 };

    let gap = token.reference.map_or(0.0, |reference| reference - token.policy);
    let (kl, kl_slope) = match gap > MAX_LOG_RATIO {
        true => (MAX_LOG_RATIO.exp_m1() - MAX_LOG_RATIO, 0.0),
        false => (gap.exp_m1() - gap, -gap.exp_m1()),
    };
    TokenLoss {
        loss: beta * kl - importance * free.min(clipped),
        gradient: beta * kl_slope - importance * gain_slope,
        kl,
    }
}

/// The value and its slope.
fn capped_exp(x: f32) -> (f32, f32) {
    if x > MAX_LOG_RATIO { (MAX_LOG_RATIO.exp(), 0.0) } else { (x.exp(), x.exp()) }
}

/// What one token of each sequence counts for in the loss.
///
/// `lengths` covers the whole step, so no split into micro-batches can change a weight.
pub fn token_weights(lengths: &[usize], mode: LossMode) -> Vec<f32> {
    let total: usize = lengths.iter().sum();
    let divisor = |length: usize| match mode {
        LossMode::Sequence => length * lengths.len(),
        LossMode::Token => total,
    };
    lengths.iter().map(|&length| (divisor(length) as f32).recip()).collect()
}
