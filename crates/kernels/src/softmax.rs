//! Probabilities over a vocabulary.

use rayon::prelude::*;

use crate::lanes::{exp, fold, rows_per_task, vectorised};
use crate::rowwise::each_row;

/// The tokens that could have been sampled at one position.
#[derive(Clone, Copy, Debug)]
pub enum Support<'a> {
    Except(&'a [u32]),
    Only(&'a [u32]),
}

impl Support<'_> {
    pub fn contains(self, token: u32) -> bool {
        match self {
            Self::Except(banned) => !banned.contains(&token),
            Self::Only(allowed) => allowed.contains(&token),
        }
    }

    /// Sets the logits of all other tokens to minus infinity.
    pub fn restrict(self, logits: &mut [f32]) {
        match self {
            Self::Except(banned) => {
                banned.iter().for_each(|&token| logits[token as usize] = f32::NEG_INFINITY);
            }
            Self::Only(allowed) => {
                let kept: Vec<f32> = allowed.iter().map(|&token| logits[token as usize]).collect();
                logits.fill(f32::NEG_INFINITY);
                for (&token, logit) in allowed.iter().zip(kept) {
                    logits[token as usize] = logit;
                }
            }
        }
    }
}

/// A token, and what it was sampled from.
#[derive(Clone, Copy, Debug)]
pub struct Pick<'a> {
    pub token: u32,
    pub support: Support<'a>,
}

/// Replaces `row` by `softmax(row * scale)`, and returns the log of the normaliser.
pub fn softmax(row: &mut [f32], scale: f32) -> f64 {
    vectorised!({
        let largest = fold(row, f32::NEG_INFINITY, |a, b| if b > a { b } else { a });
        for x in row.iter_mut() {
            *x = exp((*x - largest) * scale);
        }
        let total = fold(row, 0.0, |a, b| a + b);
        let share = total.recip();
        for x in row.iter_mut() {
            *x *= share;
        }
        f64::from(largest) * f64::from(scale) + f64::from(total).ln()
    })
}

/// Each pick's log-probability. `logits`, one row a pick, is left holding probabilities.
pub fn log_probs(logits: &mut [f32], picks: &[Pick<'_>], temperature: f32) -> Vec<f32> {
    let width = logits.len() / picks.len();
    let scale = temperature.recip();
    let rows = logits.par_chunks_mut(width).zip(picks).with_min_len(rows_per_task(width));
    rows.map(|(row, pick)| {
        pick.support.restrict(row);
        let picked = f64::from(row[pick.token as usize]) * f64::from(scale);
        (picked - softmax(row, scale)) as f32
    })
    .collect()
}

/// Turns the probabilities left by [`log_probs`] into the gradient of the logits.
pub fn log_probs_backward(
    probabilities: &mut [f32],
    picks: &[Pick<'_>],
    temperature: f32,
    upstream: &[f32],
) {
    each_row(probabilities, probabilities.len() / picks.len(), |index, row| {
        let weight = upstream[index] / temperature;
        row[picks[index].token as usize] -= 1.0;
        vectorised!(for p in row.iter_mut() {
            *p *= -weight;
        });
    });
}
