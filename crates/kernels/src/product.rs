//! Sums of matrix products.
//!
//! One operand is read where it lies and the other is packed into cache-sized panels. The choice
//! leaves `[out, in]` weights unpacked in a forward pass, so a decoding step reads each weight
//! once, in order, and no second copy of the model is kept.

use std::ops::Range;

use rayon::prelude::*;

use crate::matrix::Matrix;
use crate::tile::{self, Output, STRIP};

/// The most inner dimension handled between two visits to the output.
const PASS_DEPTH: usize = 1664;
/// The packed panels of one task should stay in the second-level cache.
const PANEL_FLOATS: usize = 56 * 1024;
/// Below this many multiplications, waking a thread costs more than it saves.
const PARALLEL_WORK: usize = 400_000;

pub(crate) type Term<'a> = (Matrix<'a>, Matrix<'a>);

/// `Σ left · right` over `terms`, row-major.
///
/// An element's value depends only on its own row and column, never on the rest of the batch.
///
/// # Panics
/// If there are no terms, or their shapes disagree.
pub fn product(terms: &[(Matrix<'_>, Matrix<'_>)]) -> Vec<f32> {
    let mut result = vec![0.0; terms[0].0.rows * terms[0].1.columns];
    add_product(&mut result, terms, rayon::current_num_threads());
    result
}

/// Adds `Σ left · right` to the row-major `result`.
pub(crate) fn add_product(result: &mut [f32], terms: &[Term<'_>], threads: usize) {
    let (left, right) = terms[0];
    for (a, b) in terms {
        assert!(
            a.rows == left.rows && b.columns == right.columns && a.columns == b.rows,
            "the terms of a product must agree in shape"
        );
    }
    let mut output = Output::new(result, left.rows, right.columns);
    let mut terms = terms.to_vec();
    let weights_on_the_right = right.row_stride == 1 && right.column_stride != 1;
    let right_is_thinner = left.column_stride != 1 && right.columns < left.rows;
    if weights_on_the_right || right_is_thinner {
        output = output.transposed();
        for (a, b) in &mut terms {
            (*a, *b) = (b.transposed(), a.transposed());
        }
    }

    let (rows, columns) = (terms[0].0.rows, terms[0].1.columns);
    let depth: usize = terms.iter().map(|(a, _)| a.columns).sum();
    let threads = if rows * depth * columns.max(8) < PARALLEL_WORK { 1 } else { threads };
    let passes = passes(&terms);
    let run = |(rows, columns): (Range<usize>, Range<usize>)| {
        for pass in &passes {
            // SAFETY: `blocks` gives each task its own part of the output.
            unsafe { tile::add_block(&output, pass, rows.clone(), columns.clone()) };
        }
    };
    let blocks = blocks(rows, columns, depth.min(PASS_DEPTH), threads);
    if threads == 1 {
        blocks.into_iter().for_each(run);
    } else {
        blocks.into_par_iter().with_max_len(1).for_each(run);
    }
}

/// Cuts the inner dimension of all terms into passes of at most [`PASS_DEPTH`].
fn passes<'a>(terms: &[Term<'a>]) -> Vec<Vec<Term<'a>>> {
    let mut passes: Vec<Vec<Term<'a>>> = Vec::new();
    let mut filled = 0;
    for (left, right) in terms {
        for part in split(left.columns, left.columns.div_ceil(PASS_DEPTH), 1) {
            let piece = (
                left.block(0..left.rows, part.clone()),
                right.block(part.clone(), 0..right.columns),
            );
            filled += part.len();
            match passes.last_mut() {
                Some(pass) if filled <= PASS_DEPTH => pass.push(piece),
                _ => {
                    passes.push(vec![piece]);
                    filled = part.len();
                }
            }
        }
    }
    passes
}

/// Disjoint blocks that cover the output and divide evenly among the threads.
fn blocks(
    rows: usize,
    columns: usize,
    depth: usize,
    threads: usize,
) -> Vec<(Range<usize>, Range<usize>)> {
    let panel = tile::panel_width();
    let per_block = (PANEL_FLOATS / (depth * panel)).max(1);
    let needed = columns.div_ceil(panel).div_ceil(per_block);
    let (row_parts, column_parts) = if needed < threads {
        (threads.div_ceil(needed), needed)
    } else {
        (1, needed.next_multiple_of(threads))
    };
    split(columns, column_parts, panel)
        .flat_map(|columns| split(rows, row_parts, STRIP).map(move |rows| (rows, columns.clone())))
        .collect()
}

/// At most `parts` non-empty ranges of near-equal size that start on multiples of `unit`.
fn split(length: usize, parts: usize, unit: usize) -> impl Iterator<Item = Range<usize>> {
    let edge = move |part: usize| (length.div_ceil(unit) * part / parts * unit).min(length);
    (0..parts).map(move |part| edge(part)..edge(part + 1)).filter(|range| !range.is_empty())
}
