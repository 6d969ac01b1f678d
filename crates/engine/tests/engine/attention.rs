//! Fused attention against the plain one.

use std::ops::Range;

use expweaver_config::Precision;
use expweaver_model::{Attention, Heads, Span, to_vec};

use crate::compare::assert_close;
use crate::fixture::devices;
use crate::noise::Noise;

const HEADS: [Heads; 3] = [
    Heads { query: 1, key_value: 1, size: 2 },
    Heads { query: 6, key_value: 2, size: 10 },
    Heads { query: 3, key_value: 3, size: 34 },
];

fn span(queries: Range<usize>, keys: &[(usize, usize)]) -> Span {
    Span { queries, keys: keys.iter().map(|&(start, end)| start..end).collect() }
}

fn check(heads: Heads, spans: &[Span]) {
    let tokens = spans.iter().map(|span| span.queries.len()).sum();
    let rows = spans.iter().flat_map(Span::key_rows).max().unwrap() + 1;
    let [fused, plain] = devices(Precision::F32).map(|(_, device)| {
        let mut noise = Noise::new(0);
        let [queries, upstream] =
            [4.0, 1.0].map(|size| noise.matrix(tokens, heads.query * heads.size).mul_scalar(size));
        let [keys, values] = [(); 2].map(|()| noise.matrix(rows, heads.key_value * heads.size));
        let input = || {
            let (queries, keys, values) = (queries.clone(), keys.clone(), values.clone());
            Attention { queries, keys, values, heads, spans }
        };
        let [of_queries, of_keys, of_values] = device.ops().attention_backward(input(), upstream);
        [device.ops().attention(input()), of_queries, of_keys, of_values].map(to_vec)
    });
    let parts = ["output", "queries", "keys", "values"];
    for ((fused, plain), part) in fused.iter().zip(&plain).zip(parts) {
        assert_close(fused, plain, 1e-5, &format!("{heads:?}, {tokens} tokens, {part}"));
    }
}

#[test]
fn attention_agrees_on_both_sides_of_a_query_blocks_edge() {
    for heads in HEADS {
        for length in [2, 31, 32, 33, 64, 65, 150] {
            check(heads, &[span(0..length, &[(0, length)])]);
        }
    }
}

#[test]
fn attention_agrees_on_a_tree_of_shared_prefixes() {
    let spans = [
        span(0..35, &[(0, 35)]),
        span(35..36, &[(0, 35), (35, 36)]),
        span(36..37, &[(0, 35), (35, 36), (36, 37)]),
        span(37..107, &[(0, 35), (35, 36), (37, 107)]),
        span(107..112, &[(0, 35), (107, 112)]),
        span(112..113, &[(0, 35), (107, 112), (112, 113)]),
        span(113..116, &[(0, 0), (113, 116)]),
    ];
    HEADS.into_iter().for_each(|heads| check(heads, &spans));
}

#[test]
fn attention_agrees_on_a_ragged_decoding_step_over_scattered_cache_rows() {
    let spans = [
        span(0..1, &[(0, 9), (9, 12), (70, 75)]),
        span(1..2, &[(0, 9), (20, 61), (90, 91)]),
        span(2..3, &[(99, 100)]),
        span(3..4, &[(0, 9), (9, 12), (62, 64)]),
    ];
    HEADS.into_iter().for_each(|heads| check(heads, &spans));
}

#[test]
fn attention_agrees_over_more_keys_than_one_pass_of_a_product_holds() {
    let spans = [span(0..40, &[(0, 1700), (1700, 1740)]), span(40..41, &[(0, 1700), (1750, 1751)])];
    check(HEADS[1], &spans);
}
