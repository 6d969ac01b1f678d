//! A pretrained model's files, architecture, tokenizer and chat template.
//!
//! Nothing here holds a tensor, so data checks and prompt building need no backend.

mod architecture;
mod chat;
mod error;
mod fingerprint;
mod json;
mod pretrained;
mod rope;
mod source;
mod weights;

pub use architecture::Architecture;
pub use chat::{Chat, Message};
pub use error::{PretrainedError, Result};
pub use pretrained::Pretrained;
pub use rope::Rope;
pub use source::HubOptions;
