//! Batched sampling, retrieval and the training pass.

mod embed;
mod error;
mod generate;
mod learn;
mod micro_batch;
mod prefix;
mod replica;
mod rollout;
mod sampler;
mod score;
mod watch;

pub use embed::embed;
pub use error::EngineError;
pub use generate::{Generator, Request};
pub use learn::{Gradient, LossReport, Share, gradient, has_samples};
pub use replica::{Memory, Replica};
pub use rollout::{Completion, Finish, Group, Rollout, Sampling};
pub use sampler::MAX_NUCLEUS;
pub use watch::Watch;
