//! Distances between a result and its independent answer. A NaN is never close to anything.

use expweaver_model::Parameters;

fn largest(values: impl Iterator<Item = f32>) -> f32 {
    values.map(|x| if x.is_nan() { f32::INFINITY } else { x.abs() }).fold(0.0, f32::max)
}

pub fn largest_gap(found: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(found.len(), expected.len(), "the lengths differ");
    largest(found.iter().zip(expected).map(|(a, b)| a - b))
}

/// `tolerance` is a share of the largest expected value.
#[track_caller]
pub fn assert_close(found: &[f32], expected: &[f32], tolerance: f32, what: &str) {
    let (gap, size) = (largest_gap(found, expected), largest(expected.iter().copied()));
    assert!(size.is_finite() && gap <= tolerance * size, "{what}: off by {gap:e} in {size:e}");
}

/// Each tensor is held to its own size, so a small one cannot hide behind a large one.
#[track_caller]
pub fn assert_tensors_close(found: &Parameters, expected: &Parameters, tolerance: f32, what: &str) {
    for ((name, found), (_, expected)) in found.values().zip(expected.values()) {
        assert_close(&found, &expected, tolerance, &format!("{what}, {name}"));
    }
}

pub fn dot(left: &[f32], right: &[f32]) -> f64 {
    left.iter().zip(right).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

pub fn flattened(parameters: &Parameters) -> Vec<f32> {
    parameters.values().flat_map(|(_, values)| values).collect()
}
