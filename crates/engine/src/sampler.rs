//! Draws one token from a row of logits.

use expweaver_kernels::softmax;

use crate::{EngineError, Sampling};

/// The most tokens that top-p keeps when top-k is off. Kept tokens travel with the rollout, and
/// a flat distribution would otherwise send most of the vocabulary for every position.
pub const MAX_NUCLEUS: usize = 1024;

pub(crate) struct Drawn {
    pub(crate) token: u32,
    pub(crate) log_prob: f32,
    pub(crate) kept: Option<Vec<u32>>,
}

/// `chance` is uniform in `[0, 1)`, and `position` counts the answer's earlier tokens.
pub(crate) fn draw(
    logits: &mut [f32],
    sampling: &Sampling,
    position: usize,
    chance: f64,
) -> Result<Drawn, EngineError> {
    sampling.support(position, None).restrict(logits);
    if !softmax(logits, sampling.log_prob_temperature().recip()).is_finite() {
        return Err(EngineError::NotFinite);
    }
    let probabilities = &*logits;
    if sampling.temperature == 0.0 {
        let most = probabilities.iter().copied().fold(0.0, f32::max);
        let token = probabilities.iter().position(|&p| p == most).unwrap_or_default();
        return Ok(Drawn { token: token as u32, log_prob: most.ln(), kept: None });
    }
    if sampling.top_k == 0 && sampling.top_p >= 1.0 {
        let token = locate(probabilities, chance);
        return Ok(Drawn { token: token as u32, log_prob: probabilities[token].ln(), kept: None });
    }
    let kept = truncate(probabilities, sampling);
    let weights: Vec<f32> = kept.iter().map(|&token| probabilities[token as usize]).collect();
    let total = mass(&weights);
    let index = locate(&weights, chance * total);
    let log_prob = (f64::from(weights[index]) / total).ln() as f32;
    Ok(Drawn { token: kept[index], log_prob, kept: Some(kept) })
}

fn mass(weights: &[f32]) -> f64 {
    weights.iter().copied().map(f64::from).sum()
}

/// The index at which the running sum of `weights` passes `target`. Never one of zero weight.
fn locate(weights: &[f32], mut target: f64) -> usize {
    let passes = |&weight: &f32| {
        target -= f64::from(weight);
        target < 0.0
    };
    // Rounding can leave the total just short of the target.
    weights
        .iter()
        .position(passes)
        .or_else(|| weights.iter().rposition(|&w| w > 0.0))
        .unwrap_or_default()
}

/// Top-k, then top-p within it, most likely first.
fn truncate(probabilities: &[f32], sampling: &Sampling) -> Vec<u32> {
    let probability = |token: u32| probabilities[token as usize];
    let likelier = |a: &u32, b: &u32| probability(*b).total_cmp(&probability(*a)).then(a.cmp(b));
    let mut tokens: Vec<u32> =
        (0..probabilities.len() as u32).filter(|&t| probability(t) > 0.0).collect();
    let most = if sampling.top_k == 0 { MAX_NUCLEUS } else { sampling.top_k };
    if tokens.len() > most {
        tokens.select_nth_unstable_by(most, likelier);
        tokens.truncate(most);
    }
    tokens.sort_unstable_by(likelier);
    if sampling.top_p < 1.0 {
        let weights: Vec<f32> = tokens.iter().map(|&token| probability(token)).collect();
        let whole = if sampling.top_k == 0 { 1.0 } else { mass(&weights) };
        tokens.truncate(locate(&weights, f64::from(sampling.top_p) * whole) + 1);
    }
    tokens.shrink_to_fit();
    tokens
}
