//! The decoder, its LoRA adapter and the experience head.
//!
//! One implementation serves sampler, learner, summarizer and embedder. It is written against
//! [`Ops`], which runs fused kernels on the CPU and plain Burn operations on any device.

mod cache;
mod decoder;
mod device;
mod error;
mod head;
mod layer;
mod linear;
mod ops;
mod optimizer;
mod packed;
mod parameters;
mod policy;
mod random;
mod weights;

pub use cache::KvCache;
pub use decoder::{Decoder, DecoderTape};
pub use device::{Device, to_vec};
pub use error::ModelError;
pub use expweaver_kernels::{Heads, Pick, Span, Support};
pub use head::{Head, HeadTape, Retrieved};
pub use ops::{Attention, Ops};
pub use optimizer::{Optimizer, Update};
pub use packed::Packed;
pub use parameters::Parameters;
pub use policy::{Policy, PolicyShape};
pub use random::random_stream;
