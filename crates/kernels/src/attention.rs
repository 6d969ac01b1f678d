//! Causal grouped-query attention over packed tokens, with no padding.

use std::ops::Range;

use rayon::prelude::*;

use crate::lanes::{dot, vectorised};
use crate::matrix::Matrix;
use crate::product::add_product;
use crate::softmax::softmax;

/// Tokens whose scores exist at one time, per task.
const QUERY_BLOCK: usize = 32;

#[derive(Clone, Copy, Debug)]
pub struct Heads {
    pub query: usize,
    pub key_value: usize,
    pub size: usize,
}

impl Heads {
    /// Query heads that share one key head.
    pub fn group(self) -> usize {
        self.query / self.key_value
    }

    pub fn scale(self) -> f32 {
        (self.size as f32).sqrt().recip()
    }
}

/// Consecutive tokens of one sequence, and the key rows that they attend to.
///
/// `keys` lists the sequence from its start and ends with the queries' own rows. Sequences share
/// a prefix by naming the same rows.
#[derive(Clone, Debug)]
pub struct Span {
    pub queries: Range<usize>,
    pub keys: Vec<Range<usize>>,
}

impl Span {
    pub fn key_rows(&self) -> impl Iterator<Item = usize> + Clone + '_ {
        self.keys.iter().cloned().flatten()
    }

    pub fn key_count(&self) -> usize {
        self.keys.iter().map(Range::len).sum()
    }
}

/// - `queries`: `[tokens, heads.query * heads.size]`
/// - `keys`, `values`: `[rows, heads.key_value * heads.size]`
pub struct Attention<'a> {
    pub queries: &'a [f32],
    pub keys: &'a [f32],
    pub values: &'a [f32],
    pub heads: Heads,
    pub spans: &'a [Span],
}

impl Attention<'_> {
    /// Returns `[tokens, heads.query * heads.size]`.
    pub fn forward(&self) -> Vec<f32> {
        let parts: Vec<Vec<f32>> = self.each_task(|task| match task.span.queries.len() {
            1 => task.attend_one(),
            _ => task.attend(),
        });
        let mut output = vec![0.0; self.queries.len()];
        for (task, part) in self.tasks().zip(parts) {
            task.scatter(&mut output, task.span.queries.clone(), self.heads.group(), &part);
        }
        output
    }

    /// The gradients of queries, keys and values. Scores are recomputed, never stored.
    pub fn backward(&self, upstream: &[f32]) -> [Vec<f32>; 3] {
        let parts = self.each_task(|task| task.differentiate(upstream));
        let [mut of_queries, mut of_keys, mut of_values] =
            [self.queries, self.keys, self.values].map(|input| vec![0.0; input.len()]);
        for (task, [queries, keys, values]) in self.tasks().zip(parts) {
            task.scatter(&mut of_queries, task.span.queries.clone(), self.heads.group(), &queries);
            task.scatter(&mut of_keys, task.span.key_rows(), 1, &keys);
            task.scatter(&mut of_values, task.span.key_rows(), 1, &values);
        }
        [of_queries, of_keys, of_values]
    }

    fn tasks(&self) -> impl Iterator<Item = Task<'_>> {
        self.spans.iter().flat_map(move |span| {
            (0..self.heads.key_value).map(move |head| Task { input: self, span, head })
        })
    }

    fn each_task<T: Send>(&self, work: impl Fn(&Task<'_>) -> T + Sync + Send) -> Vec<T> {
        self.tasks().collect::<Vec<_>>().par_iter().map(work).collect()
    }
}

/// One span and one key head, with the query heads that share it stacked as rows.
struct Task<'a> {
    input: &'a Attention<'a>,
    span: &'a Span,
    head: usize,
}

impl Task<'_> {
    /// Where this task's `heads` heads lie in a row.
    #[inline(always)]
    fn place(&self, row: usize, heads: usize) -> Range<usize> {
        let width = heads * self.input.heads.size;
        let start = (row * self.input.heads.key_value + self.head) * width;
        start..start + width
    }

    fn gather(&self, from: &[f32], rows: impl Iterator<Item = usize>, heads: usize) -> Vec<f32> {
        rows.map(|row| &from[self.place(row, heads)]).collect::<Vec<_>>().concat()
    }

    fn scatter(
        &self,
        to: &mut [f32],
        rows: impl Iterator<Item = usize>,
        heads: usize,
        part: &[f32],
    ) {
        for (row, part) in rows.zip(part.chunks_exact(heads * self.input.heads.size)) {
            to[self.place(row, heads)].iter_mut().zip(part).for_each(|(sum, x)| *sum += x);
        }
    }

    fn operands(&self) -> [Vec<f32>; 3] {
        let Attention { queries, keys, values, heads, .. } = *self.input;
        [
            self.gather(queries, self.span.queries.clone(), heads.group()),
            self.gather(keys, self.span.key_rows(), 1),
            self.gather(values, self.span.key_rows(), 1),
        ]
    }

    /// For each block of queries: its place in the gathered queries, how many keys its last token
    /// sees, and its attention probabilities.
    fn blocks<'a>(
        &'a self,
        queries: &'a [f32],
        keys: &'a [f32],
    ) -> impl Iterator<Item = (Range<usize>, usize, Vec<f32>)> + 'a {
        let heads = self.input.heads;
        let tokens = self.span.queries.len();
        let earlier = self.span.key_count() - tokens;
        (0..tokens).step_by(QUERY_BLOCK).map(move |first| {
            let end = tokens.min(first + QUERY_BLOCK);
            let width = heads.group() * heads.size;
            let (place, seen) = (first * width..end * width, earlier + end);
            let mut scores = vec![0.0; (end - first) * heads.group() * seen];
            let block = Matrix::row_major(&queries[place.clone()], heads.size);
            let keys = Matrix::row_major(&keys[..seen * heads.size], heads.size);
            add_product(&mut scores, &[(block, keys.transposed())], 1);
            for (index, row) in scores.chunks_exact_mut(seen).enumerate() {
                let (past, future) = row.split_at_mut(earlier + first + index / heads.group() + 1);
                softmax(past, heads.scale());
                future.fill(0.0);
            }
            (place, seen, scores)
        })
    }

    fn attend(&self) -> Vec<f32> {
        let size = self.input.heads.size;
        let [queries, keys, values] = self.operands();
        let mut output = vec![0.0; queries.len()];
        for (place, seen, probabilities) in self.blocks(&queries, &keys) {
            let values = Matrix::row_major(&values[..seen * size], size);
            add_product(
                &mut output[place],
                &[(Matrix::row_major(&probabilities, seen), values)],
                1,
            );
        }
        output
    }

    /// A decoding step reads the cache in place, as copying it would cost more than the sums.
    fn attend_one(&self) -> Vec<f32> {
        let Attention { queries, keys, values, heads, .. } = *self.input;
        let queries = &queries[self.place(self.span.queries.start, heads.group())];
        let seen = self.span.key_count();
        let mut scores = vec![0.0; heads.group() * seen];
        vectorised!(for (index, row) in self.span.key_rows().enumerate() {
            let key = &keys[self.place(row, 1)];
            for (head, query) in queries.chunks_exact(heads.size).enumerate() {
                scores[head * seen + index] = dot(query, key);
            }
        });
        for row in scores.chunks_exact_mut(seen) {
            softmax(row, heads.scale());
        }
        let mut output = vec![0.0; queries.len()];
        vectorised!(for (index, row) in self.span.key_rows().enumerate() {
            let value = &values[self.place(row, 1)];
            for (head, output) in output.chunks_exact_mut(heads.size).enumerate() {
                let weight = scores[head * seen + index];
                for (sum, value) in output.iter_mut().zip(value) {
                    *sum += weight * value;
                }
            }
        });
        output
    }

    fn differentiate(&self, upstream: &[f32]) -> [Vec<f32>; 3] {
        let heads = self.input.heads;
        let [queries, keys, values] = self.operands();
        let upstream = self.gather(upstream, self.span.queries.clone(), heads.group());
        let [mut of_queries, mut of_keys, mut of_values] =
            [&queries, &keys, &values].map(|input| vec![0.0; input.len()]);
        for (place, seen, probabilities) in self.blocks(&queries, &keys) {
            let visible = ..seen * heads.size;
            let [queries, keys, values, upstream] = [
                &queries[place.clone()],
                &keys[visible],
                &values[visible],
                &upstream[place.clone()],
            ]
            .map(|rows| Matrix::row_major(rows, heads.size));
            let mut of_scores = vec![0.0; probabilities.len()];
            add_product(&mut of_scores, &[(upstream, values.transposed())], 1);
            let rows = of_scores.chunks_exact_mut(seen).zip(probabilities.chunks_exact(seen));
            vectorised!(for (gradient, probabilities) in rows {
                let mean = dot(gradient, probabilities);
                for (g, p) in gradient.iter_mut().zip(probabilities) {
                    *g = p * (*g - mean) * heads.scale();
                }
            });
            let of_scores = Matrix::row_major(&of_scores, seen);
            let probabilities = Matrix::row_major(&probabilities, seen);
            add_product(&mut of_queries[place], &[(of_scores, keys)], 1);
            add_product(&mut of_keys[visible], &[(of_scores.transposed(), queries)], 1);
            add_product(&mut of_values[visible], &[(probabilities.transposed(), upstream)], 1);
        }
        [of_queries, of_keys, of_values]
    }
}
