use expweaver_config::{Schedule, TrainSettings};

/// The share of the full learning rate at `step`, counted from 1.
///
/// Neither the first step nor the last has a rate of zero, so every step learns.
pub fn rate_share(step: u64, settings: &TrainSettings) -> f64 {
    let warmup = (settings.steps as f64 * settings.warmup_share).ceil();
    let (step, steps) = (step as f64, settings.steps as f64);
    match settings.schedule {
        Schedule::Constant => 1.0,
        Schedule::Cosine if step <= warmup => step / warmup,
        Schedule::Cosine => {
            let progress = (step - 1.0 - warmup) / (steps - warmup);
            0.5 * (1.0 + (std::f64::consts::PI * progress).cos())
        }
    }
}
