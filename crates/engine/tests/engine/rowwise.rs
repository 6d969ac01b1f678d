//! The fused operations that work a row at a time, against the plain ones.

use burn::tensor::{DType, Tensor};
use expweaver_config::Precision;
use expweaver_model::{Ops, Pick, Support, to_vec};

use crate::compare::assert_close;
use crate::fixture::devices;
use crate::noise::Noise;
use crate::product::VIEWS;

/// Widths under, at and over a vector's, and sizes that need several tasks.
const SHAPES: [(usize, usize); 6] = [(1, 3), (3, 16), (7, 17), (5, 130), (2, 4099), (211, 97)];

/// `run` gets a source of matrices, which gives both kinds of operations the same values.
fn check<const N: usize>(
    what: &str,
    run: impl Fn(&dyn Ops, &mut dyn FnMut(usize, usize) -> Tensor<2>) -> [Tensor<2>; N],
) {
    for view in VIEWS {
        let [fused, plain] = devices(Precision::F32).map(|(_, device)| {
            let mut noise = Noise::new(0);
            run(device.ops(), &mut |rows, columns| view.draw(&mut noise, rows, columns, DType::F32))
        });
        for (index, (fused, plain)) in fused.into_iter().zip(plain).enumerate() {
            assert_eq!(fused.dims(), plain.dims());
            let what = format!("{what}, {view:?}, result {index}");
            assert_close(&to_vec(fused), &to_vec(plain), 1e-5, &what);
        }
    }
}

#[test]
fn rms_norm_agrees_over_rows_and_over_heads() {
    for (rows, width) in SHAPES {
        for heads in [1, 3] {
            check(&format!("{rows} × {heads} × {width}"), |ops, draw| {
                let (input, weight) = (draw(rows, heads * width), draw(1, width));
                [
                    ops.rms_norm(input.clone(), weight.clone(), 0.01),
                    ops.rms_norm_backward(input, weight, 0.01, draw(rows, heads * width)),
                ]
            });
        }
    }
}

#[test]
fn swiglu_agrees_even_where_its_exponential_overflows() {
    for (rows, width) in SHAPES {
        for size in [4.0, 200.0] {
            check(&format!("{rows} × {width}, gates to {size}"), |ops, draw| {
                let (gate, up) = (draw(rows, width).mul_scalar(size), draw(rows, width));
                let output = ops.swiglu(gate.clone(), up.clone());
                let [of_gate, of_up] = ops.swiglu_backward(gate, up, draw(rows, width));
                [output, of_gate, of_up]
            });
        }
    }
}

#[test]
fn rotation_agrees() {
    for (tokens, heads, half) in [(1, 1, 1), (3, 5, 3), (7, 2, 17), (150, 9, 32)] {
        check(&format!("{tokens} × {heads} × {half}"), |ops, draw| {
            [ops.rotate(draw(tokens, heads * 2 * half), draw(tokens, half), draw(tokens, half))]
        });
    }
}

#[test]
fn writing_rows_agrees_and_leaves_a_shared_pool_alone() {
    check("rows", |ops, draw| {
        let empty = draw(9, 7).zeros_like();
        let first = ops.write_rows(empty.clone(), &[8, 0, 3], draw(3, 7));
        [ops.write_rows(first.clone(), &[4], draw(1, 7)), first, empty]
    });
}

#[test]
fn log_probs_and_their_gradient_agree_under_every_kind_of_support() {
    let supports = [Support::Except(&[]), Support::Except(&[0, 2]), Support::Only(&[2, 1])];
    for (rows, width) in SHAPES {
        let pick = |row: usize| {
            let token = if row.is_multiple_of(3) { (width - 1 - row % width) as u32 } else { 1 };
            Pick { token, support: supports[row % 3] }
        };
        let picks: Vec<_> = (0..rows).map(pick).collect();
        for (temperature, size) in [(1.0, 3.0), (0.6, 3.0), (1.5, 60.0)] {
            check(&format!("{rows} × {width} at {temperature}"), |ops, draw| {
                let logits = draw(rows, width).mul_scalar(size);
                let (log_probs, probabilities) = ops.log_probs(logits, &picks, temperature);
                let upstream = to_vec(draw(1, rows));
                [
                    Tensor::<1>::from_data(&log_probs[..], &probabilities.device()).unsqueeze(),
                    probabilities.clone(),
                    ops.log_probs_backward(probabilities, &picks, temperature, &upstream),
                ]
            });
        }
    }
}
