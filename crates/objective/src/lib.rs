//! Advantages and the GRPO loss, on plain numbers.

mod advantage;
mod loss;
mod schedule;

pub use advantage::{group_advantages, is_constant};
pub use loss::{TokenInput, TokenLoss, token_loss, token_weights};
pub use schedule::rate_share;
