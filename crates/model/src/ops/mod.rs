//! The operations that the decoder is written in, each with its backward pass.

mod fused;
mod plain;
mod plain_attention;

use burn::tensor::Tensor;
use expweaver_kernels::{Heads, Pick, Span};

pub(crate) use fused::Fused;
pub(crate) use plain::Plain;

/// - `queries`: `[tokens, heads.query * heads.size]`, which `spans` cover in order
/// - `keys`, `values`: `[rows, heads.key_value * heads.size]`
pub struct Attention<'a> {
    pub queries: Tensor<2>,
    pub keys: Tensor<2>,
    pub values: Tensor<2>,
    pub heads: Heads,
    pub spans: &'a [Span],
}

/// Results are f32, whatever the type of the frozen weights.
pub trait Ops: Sync {
    /// `Σ left · right`. Either side may be a transposed view, and the right side may be bf16.
    fn product(&self, terms: Vec<(Tensor<2>, Tensor<2>)>) -> Tensor<2>;

    /// Normalises each run of `weight`'s width: a whole row, or one head of it.
    fn rms_norm(&self, input: Tensor<2>, weight: Tensor<2>, eps: f32) -> Tensor<2>;

    fn rms_norm_backward(
        &self,
        input: Tensor<2>,
        weight: Tensor<2>,
        eps: f32,
        upstream: Tensor<2>,
    ) -> Tensor<2>;

    fn swiglu(&self, gate: Tensor<2>, up: Tensor<2>) -> Tensor<2>;

    /// The gradients of `gate` and `up`.
    fn swiglu_backward(
        &self,
        gate: Tensor<2>,
        up: Tensor<2>,
        upstream: Tensor<2>,
    ) -> [Tensor<2>; 2];

    /// Rotary embedding, with `cos` and `sin` of `[tokens, head_size / 2]`. Its backward pass is
    /// the same call with `sin` negated.
    fn rotate(&self, input: Tensor<2>, cos: Tensor<2>, sin: Tensor<2>) -> Tensor<2>;

    fn attention(&self, input: Attention<'_>) -> Tensor<2>;

    /// The gradients of queries, keys and values.
    fn attention_backward(&self, input: Attention<'_>, upstream: Tensor<2>) -> [Tensor<2>; 3];

    /// Fills `rows` of `pool`, which must still be zero, in place.
    fn write_rows(&self, pool: Tensor<2>, rows: &[usize], values: Tensor<2>) -> Tensor<2>;

    /// Each pick's log-probability, and the probabilities that the backward pass needs.
    fn log_probs(
        &self,
        logits: Tensor<2>,
        picks: &[Pick<'_>],
        temperature: f32,
    ) -> (Vec<f32>, Tensor<2>);

    /// The gradient of the logits.
    fn log_probs_backward(
        &self,
        probabilities: Tensor<2>,
        picks: &[Pick<'_>],
        temperature: f32,
        upstream: &[f32],
    ) -> Tensor<2>;
}
