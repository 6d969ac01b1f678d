const EPSILON: f64 = 1e-4;

/// Whether a group's rewards are all equal, so that it cannot say which answer was better.
pub fn is_constant(rewards: &[f32]) -> bool {
    rewards.windows(2).all(|pair| pair[0] == pair[1])
}

/// Scores each rollout against the others that answered the same problem.
///
/// A constant group gets exact zeros. Dividing its rounding error by ε would invent a signal.
pub fn group_advantages(rewards: &[f32]) -> Vec<f32> {
    if is_constant(rewards) {
        return vec![0.0; rewards.len()];
    }
    let count = rewards.len() as f64;
    let mean = rewards.iter().copied().map(f64::from).sum::<f64>() / count;
    let centred = rewards.iter().map(|&reward| f64::from(reward) - mean);
    let deviation = (centred.clone().map(|x| x * x).sum::<f64>() / (count - 1.0)).sqrt();
    centred.map(|x| (x / (deviation + EPSILON)) as f32).collect()
}
