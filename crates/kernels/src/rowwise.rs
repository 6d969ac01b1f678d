//! RMSNorm, SwiGLU and rotary embeddings, each in one pass over memory.

use rayon::prelude::*;

use crate::lanes::{dot, exp, rows_per_task, vectorised};

/// Calls `kernel` with each row's index and its part of `values`.
#[inline(always)]
pub(crate) fn each_row(
    values: &mut [f32],
    width: usize,
    kernel: impl Fn(usize, &mut [f32]) + Sync,
) {
    let rows = rows_per_task(width);
    values.par_chunks_mut(rows * width).enumerate().for_each(|(task, chunk)| {
        for (index, row) in chunk.chunks_mut(width).enumerate() {
            kernel(task * rows + index, row);
        }
    });
}

#[inline(always)]
fn inverse_rms(row: &[f32], eps: f32) -> f32 {
    (dot(row, row) / row.len() as f32 + eps).sqrt().recip()
}

/// Normalises every run of `weight.len()` values.
pub fn rms_norm(input: &[f32], weight: &[f32], eps: f32) -> Vec<f32> {
    let width = weight.len();
    let mut output = vec![0.0; input.len()];
    each_row(&mut output, width, |row, output| {
        vectorised!({
            let input = &input[row * width..][..width];
            let scale = inverse_rms(input, eps);
            for ((y, x), w) in output.iter_mut().zip(input).zip(weight) {
                *y = x * scale * w;
            }
        });
    });
    output
}

/// The gradient of [`rms_norm`]'s input, given that of its output.
pub fn rms_norm_backward(input: &[f32], weight: &[f32], eps: f32, upstream: &[f32]) -> Vec<f32> {
    let width = weight.len();
    let mut gradient = vec![0.0; input.len()];
    each_row(&mut gradient, width, |row, gradient| {
        vectorised!({
            let input = &input[row * width..][..width];
            for ((g, dy), w) in gradient.iter_mut().zip(&upstream[row * width..]).zip(weight) {
                *g = dy * w;
            }
            let scale = inverse_rms(input, eps);
            let along = dot(gradient, input) * scale * scale / width as f32;
            for (g, x) in gradient.iter_mut().zip(input) {
                *g = (*g - x * along) * scale;
            }
        });
    });
    gradient
}

const RUN: usize = 4096;

#[inline(always)]
fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

/// `silu(gate) * up`.
pub fn swiglu(gate: &[f32], up: &[f32]) -> Vec<f32> {
    let mut output = vec![0.0; gate.len()];
    each_row(&mut output, RUN, |run, output| {
        vectorised!(for ((y, g), u) in
            output.iter_mut().zip(&gate[run * RUN..]).zip(&up[run * RUN..])
        {
            *y = g * sigmoid(*g) * u;
        });
    });
    output
}

/// The gradients of [`swiglu`]'s `gate` and `up`.
pub fn swiglu_backward(gate: &[f32], up: &[f32], upstream: &[f32]) -> [Vec<f32>; 2] {
    let [mut of_gate, mut of_up] = [(); 2].map(|()| vec![0.0; gate.len()]);
    let runs = of_gate.par_chunks_mut(RUN).zip(of_up.par_chunks_mut(RUN)).enumerate();
    runs.with_min_len(rows_per_task(RUN)).for_each(|(run, (of_gate, of_up))| {
        let length = of_gate.len();
        let [gate, up, upstream] = [gate, up, upstream].map(|all| &all[run * RUN..][..length]);
        let of_up = &mut of_up[..length];
        vectorised!({
            let inputs = gate.iter().zip(up).zip(upstream);
            for ((of_gate, of_up), ((g, u), dy)) in of_gate.iter_mut().zip(of_up).zip(inputs) {
                let s = sigmoid(*g);
                *of_gate = dy * u * s * (1.0 + g * (1.0 - s));
                *of_up = dy * g * s;
            }
        });
    });
    [of_gate, of_up]
}

/// Turns each head's `(i, i + half)` pairs by its token's angles.
///
/// - `input`: `[tokens, heads * 2 * half]`
/// - `cos`, `sin`: `[tokens, half]`
pub fn rotate(input: &[f32], cos: &[f32], sin: &[f32], half: usize) -> Vec<f32> {
    let width = input.len() / (cos.len() / half);
    let mut output = vec![0.0; input.len()];
    each_row(&mut output, width, |token, output| {
        vectorised!({
            let (cos, sin) = (&cos[token * half..][..half], &sin[token * half..][..half]);
            let heads = input[token * width..].chunks_exact(2 * half);
            for (output, input) in output.chunks_exact_mut(2 * half).zip(heads) {
                let (low, high) = output.split_at_mut(half);
                let (x, y) = input.split_at(half);
                for i in 0..half {
                    low[i] = x[i] * cos[i] - y[i] * sin[i];
                    high[i] = y[i] * cos[i] + x[i] * sin[i];
                }
            }
        });
    });
    output
}
