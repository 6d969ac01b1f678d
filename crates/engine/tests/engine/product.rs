//! The fused matrix product against Burn's.

use burn::tensor::{DType, Tensor};
use expweaver_config::Precision;
use expweaver_model::{Device, to_vec};

use crate::compare::assert_close;
use crate::noise::Noise;

#[derive(Clone, Copy, Debug)]
pub enum View {
    Whole,
    Transposed,
    /// A block from the middle of a larger matrix.
    Offset,
    OffsetTransposed,
}

pub const VIEWS: [View; 4] = [View::Whole, View::Transposed, View::Offset, View::OffsetTransposed];

impl View {
    pub fn draw(self, noise: &mut Noise, rows: usize, columns: usize, dtype: DType) -> Tensor<2> {
        match self {
            Self::Whole => noise.matrix(rows, columns).cast(dtype),
            Self::Offset => {
                let larger = Self::Whole.draw(noise, rows + 3, columns + 5, dtype);
                larger.narrow(0, 2, rows).narrow(1, 3, columns)
            }
            Self::Transposed => Self::Whole.draw(noise, columns, rows, dtype).transpose(),
            Self::OffsetTransposed => Self::Offset.draw(noise, columns, rows, dtype).transpose(),
        }
    }
}

/// Checks one term for each of `depths` in every pair of layouts. The first has `weights` on its
/// right, as a frozen projection does.
fn check(rows: usize, depths: &[usize], columns: usize, weights: DType) {
    let device = Device::cpu(Precision::F32);
    let mut noise = Noise::new(0);
    for (left, right) in VIEWS.into_iter().flat_map(|left| VIEWS.map(|right| (left, right))) {
        let term = |(index, &depth): (usize, &usize)| {
            let right = VIEWS[(right as usize + index) % VIEWS.len()];
            let dtype = if index == 0 { weights } else { DType::F32 };
            (
                left.draw(&mut noise, rows, depth, DType::F32),
                right.draw(&mut noise, depth, columns, dtype),
            )
        };
        let terms: Vec<_> = depths.iter().enumerate().map(term).collect();
        // The fused product only stores in bf16, so it owes the f32 result of the widened values.
        let widened = terms.iter().cloned().map(|(a, b)| (a, b.cast(DType::F32))).collect();
        let mut expected = to_vec(device.clone().with_plain_ops().ops().product(widened));
        let mut found = to_vec(device.ops().product(terms));
        // A lone sum can cancel to nearly nothing, while its rounding error does not.
        let typical = (depths.iter().sum::<usize>() as f32).sqrt();
        [&mut found, &mut expected].into_iter().for_each(|values| values.push(typical));
        let what = format!("{rows} × {depths:?} × {columns}, {left:?} by {right:?} {weights:?}");
        assert_close(&found, &expected, 1e-5, &what);
    }
}

#[test]
fn products_are_right_on_both_sides_of_every_strip_and_panel_edge() {
    for weights in [DType::F32, DType::BF16] {
        for rows in [1, 5, 6, 7, 13, 17, 33] {
            for columns in [1, 4, 6, 8, 9, 15, 16, 17, 31, 32, 33, 65] {
                [1, 8, 19].into_iter().for_each(|depth| check(rows, &[depth], columns, weights));
            }
        }
    }
}

#[test]
fn products_are_right_across_passes_over_the_inner_dimension() {
    for weights in [DType::F32, DType::BF16] {
        for depth in [1663, 1664, 1665, 3331] {
            check(7, &[depth], 35, weights);
        }
    }
}

#[test]
fn products_are_right_when_the_output_is_cut_into_blocks() {
    for weights in [DType::F32, DType::BF16] {
        for (rows, depth, columns) in [(131, 900, 203), (1, 300, 1001), (1001, 300, 3)] {
            check(rows, &[depth], columns, weights);
        }
    }
}

#[test]
fn terms_of_different_depths_layouts_and_types_add_up() {
    for weights in [DType::F32, DType::BF16] {
        for depths in [&[37, 3][..], &[1660, 4, 1], &[900, 4, 900, 4], &[5, 1700, 1, 8, 30, 2]] {
            check(13, depths, 41, weights);
        }
    }
}

#[test]
fn a_rows_product_has_the_same_bits_in_any_batch() {
    let (ops, mut noise) = (Device::cpu(Precision::F32).ops(), Noise::new(0));
    let (input, weight) = (noise.matrix(37, 1700), noise.matrix(50, 1700).transpose());
    let whole = to_vec(ops.product(vec![(input.clone(), weight.clone())]));
    for (first, rows) in [(0, 1), (36, 1), (3, 9), (5, 17)] {
        let part = ops.product(vec![(input.clone().narrow(0, first, rows), weight.clone())]);
        assert_eq!(to_vec(part), whole[first * 50..][..rows * 50]);
    }
}
