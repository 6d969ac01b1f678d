//! Attention as ordinary Burn operations.
//!
//! The single-token spans of a decoding step run as one padded batch. Longer spans run one at a
//! time, so only one span's scores exist at once.

use burn::tensor::activation::softmax;
use burn::tensor::{DType, IndexingUpdateOp, Int, Tensor};
use expweaver_kernels::Span;

use super::Attention;
use crate::device::index_tensor;

/// Spans with the same number of queries. Tensors are `[spans, key heads, rows, head size]`.
struct Batch<'a> {
    input: &'a Attention<'a>,
    spans: &'a [Span],
    tokens: usize,
    padded_keys: usize,
    key_rows: Tensor<1, Int>,
}

fn batches<'a>(input: &'a Attention<'a>) -> impl Iterator<Item = Batch<'a>> {
    input.spans.chunk_by(|a, b| a.queries.len() == 1 && b.queries.len() == 1).map(|spans| {
        let padded_keys = spans.iter().map(Span::key_count).max().unwrap_or_default();
        let rows = spans.iter().flat_map(|span| span.key_rows().cycle().take(padded_keys));
        let key_rows = index_tensor(rows, &input.keys.device());
        Batch { input, spans, tokens: spans[0].queries.len(), padded_keys, key_rows }
    })
}

impl Batch<'_> {
    fn split_heads(&self, rows: Tensor<2>, length: usize) -> Tensor<4> {
        let (spans, heads) = (self.spans.len(), self.input.heads);
        let stacked = rows.dims()[1] / (heads.key_value * heads.size);
        rows.reshape([spans, length, heads.key_value, stacked * heads.size])
            .swap_dims(1, 2)
            .reshape([spans, heads.key_value, length * stacked, heads.size])
            .cast(self.input.keys.dtype())
    }

    fn join_heads(&self, heads: Tensor<4>, length: usize) -> Tensor<2> {
        let [spans, count, rows, size] = heads.dims();
        let width = rows / length * size;
        let joined = heads.cast(DType::F32).reshape([spans, count, length, width]).swap_dims(1, 2);
        joined.reshape([spans * length, count * width])
    }

    fn query_side(&self, all: &Tensor<2>) -> Tensor<4> {
        let rows =
            all.clone().narrow(0, self.spans[0].queries.start, self.spans.len() * self.tokens);
        self.split_heads(rows, self.tokens)
    }

    fn key_side(&self, all: &Tensor<2>) -> Tensor<4> {
        self.split_heads(all.clone().select(0, self.key_rows.clone()), self.padded_keys)
    }

    fn probabilities(&self, queries: Tensor<4>, keys: Tensor<4>) -> Tensor<4> {
        let (heads, device) = (self.input.heads, queries.device());
        let rows = self.tokens * heads.group();
        let last_seen = self.spans.iter().flat_map(|span| {
            let earlier = span.key_count() - self.tokens;
            (0..rows).map(move |row| earlier + row / heads.group())
        });
        let scores = queries.matmul(keys.transpose()).cast(DType::F32).mul_scalar(heads.scale());
        let last_seen = index_tensor(last_seen, &device).reshape([self.spans.len(), 1, rows, 1]);
        let columns =
            index_tensor(0..self.padded_keys, &device).reshape([1, 1, 1, self.padded_keys]);
        let hidden = columns.expand(scores.dims()).greater(last_seen.expand(scores.dims()));
        softmax(scores.mask_fill(hidden, f32::NEG_INFINITY), 3)
    }
}

pub(super) fn forward(input: &Attention<'_>) -> Tensor<2> {
    let parts = batches(input).map(|batch| {
        let weights =
            batch.probabilities(batch.query_side(&input.queries), batch.key_side(&input.keys));
        let mixed = weights.cast(input.values.dtype()).matmul(batch.key_side(&input.values));
        batch.join_heads(mixed, batch.tokens)
    });
    Tensor::cat(parts.collect(), 0)
}

pub(super) fn backward(input: &Attention<'_>, upstream: &Tensor<2>) -> [Tensor<2>; 3] {
    let dtype = input.keys.dtype();
    let mut of_queries = Vec::new();
    let mut of_keys = Tensor::zeros(input.keys.dims(), (&upstream.device(), DType::F32));
    let mut of_values = of_keys.zeros_like();
    for batch in batches(input) {
        let [queries, upstream] = [&input.queries, upstream].map(|all| batch.query_side(all));
        let [keys, values] = [&input.keys, &input.values].map(|all| batch.key_side(all));
        let weights = batch.probabilities(queries.clone(), keys.clone());
        let of_weights = upstream.clone().matmul(values.transpose()).cast(DType::F32);
        let mean = (of_weights.clone() * weights.clone()).sum_dim(3);
        let of_scores = ((of_weights - mean) * weights.clone()).mul_scalar(input.heads.scale());
        let of_scores = of_scores.cast(dtype);

        // Padding has zero weight, so it adds exact zeros to the rows that it repeats.
        let add = |total: Tensor<2>, part: Tensor<4>| {
            let part = batch.join_heads(part, batch.padded_keys);
            total.select_assign(0, batch.key_rows.clone(), part, IndexingUpdateOp::Add)
        };
        of_queries.push(batch.join_heads(of_scores.clone().matmul(keys), batch.tokens));
        of_keys = add(of_keys, of_scores.transpose().matmul(queries));
        of_values = add(of_values, weights.cast(dtype).transpose().matmul(upstream));
    }
    [Tensor::cat(of_queries, 0), of_keys, of_values]
}
