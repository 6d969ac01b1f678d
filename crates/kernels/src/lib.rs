//! Vectorised, threaded CPU kernels on plain slices.
//!
//! The instruction set (AVX-512, AVX2 or NEON) is chosen at run time. Work is spread over the
//! current rayon pool, and every sum runs in an order that does not depend on the thread count.

mod attention;
mod lanes;
mod matrix;
mod product;
mod rowwise;
mod softmax;
mod tile;

pub use attention::{Attention, Heads, Span};
pub use matrix::{Matrix, Values};
pub use product::product;
pub use rowwise::{rms_norm, rms_norm_backward, rotate, swiglu, swiglu_backward};
pub use softmax::{Pick, Support, log_probs, log_probs_backward, softmax};
