//! The register-level loop of a matrix product.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use crate::matrix::Values;
use crate::product::Term;

/// Rows of a tile. With two vectors a row, the sums fill 12 of AVX2's 16 registers.
pub(crate) const STRIP: usize = 6;
const CACHE_LINE: usize = 64;

thread_local! {
    static SCRATCH: RefCell<Vec<f32>> = const { RefCell::new(Vec::new()) };
}

/// A matrix that several threads write, each to its own block.
pub(crate) struct Output<'a> {
    start: *mut f32,
    shape: [usize; 2],
    strides: [usize; 2],
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: the only way to write is `add_block`, whose callers keep their blocks apart.
unsafe impl Sync for Output<'_> {}

impl<'a> Output<'a> {
    pub(crate) fn new(values: &'a mut [f32], rows: usize, columns: usize) -> Self {
        assert_eq!(values.len(), rows * columns);
        Self {
            start: values.as_mut_ptr(),
            shape: [rows, columns],
            strides: [columns, 1],
            borrow: PhantomData,
        }
    }

    pub(crate) fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }
}

/// Columns of a tile on this processor.
pub(crate) fn panel_width() -> usize {
    struct Width;
    impl WithSimd for Width {
        type Output = usize;
        fn with_simd<S: Simd>(self, _: S) -> usize {
            2 * S::F32_LANES
        }
    }
    Arch::new().dispatch(Width)
}

/// Adds one block of `Σ left · right` to `output`.
///
/// # Safety
/// No other thread may use this block of `output` during the call.
pub(crate) unsafe fn add_block(
    output: &Output<'_>,
    terms: &[Term<'_>],
    rows: Range<usize>,
    columns: Range<usize>,
) {
    assert!(rows.end <= output.shape[0] && columns.end <= output.shape[1]);
    SCRATCH.with_borrow_mut(|scratch| {
        Arch::new().dispatch(Block { output, terms, rows, columns, scratch });
    });
}

struct Block<'a> {
    output: &'a Output<'a>,
    terms: &'a [Term<'a>],
    rows: Range<usize>,
    columns: Range<usize>,
    scratch: &'a mut Vec<f32>,
}

/// A strip of one left operand. Short strips repeat their last row, whose sums are dropped.
struct Strip {
    rows: [*const f32; STRIP],
    step: usize,
    depth: usize,
    /// Where the following strip starts, if rows lie back to back.
    next: *const u8,
}

impl WithSimd for Block<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { output, terms, rows, columns, scratch } = self;
        let width = 2 * S::F32_LANES;
        let depth: usize = terms.iter().map(|(left, _)| left.columns).sum();
        let panel_count = columns.len().div_ceil(width);
        let packed = panel_count * depth * width;
        scratch.resize(scratch.len().max(CACHE_LINE + packed + STRIP * depth), 0.0);
        let aligned = scratch.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<f32>();
        let (panels, widened) = scratch[aligned..].split_at_mut(packed);
        let panel_columns = |index: usize| {
            let first = columns.start + index * width;
            first..columns.end.min(first + width)
        };

        for (index, mut panel) in panels.chunks_exact_mut(depth * width).enumerate() {
            let columns = panel_columns(index);
            if columns.len() < width {
                panel.fill(0.0);
            }
            for (_, right) in terms {
                right.block(0..right.rows, columns.clone()).copy_into(panel, width);
                panel = &mut panel[right.rows * width..];
            }
        }

        let mut strips = Vec::with_capacity(terms.len());
        for first in rows.clone().step_by(STRIP) {
            let rows = first..rows.end.min(first + STRIP);
            strips.clear();
            let mut free = &mut *widened;
            for (left, _) in terms {
                let left = left.block(rows.clone(), 0..left.columns);
                let (values, row_stride, step): (&[f32], _, _) = match left.values {
                    Values::F32(values) => (values, left.row_stride, left.column_stride),
                    Values::Bf16(_) => {
                        let copy;
                        (copy, free) = free.split_at_mut(STRIP * left.columns);
                        left.copy_into(copy, left.columns);
                        (copy, left.columns, 1)
                    }
                };
                let row = |i: usize| values[i.min(left.rows - 1) * row_stride..].as_ptr();
                strips.push(Strip {
                    rows: std::array::from_fn(row),
                    step,
                    depth: left.columns,
                    next: values.as_ptr().wrapping_add(STRIP * row_stride).cast(),
                });
            }
            for (index, panel) in panels.chunks_exact(depth * width).enumerate() {
                let columns = panel_columns(index);
                let panel = S::as_simd_f32s(panel).0.as_chunks::<2>().0;
                let share = [index, panel_count];
                // SAFETY: each strip points into a `Matrix`, which checked its bounds, and
                // `add_block` checked that the tile lies in this task's part of the output.
                unsafe {
                    if columns.len() <= S::F32_LANES {
                        let sums = multiply::<S, 1>(simd, &strips, panel, share);
                        store(output, &sums, rows.clone(), columns);
                    } else {
                        let sums = multiply::<S, 2>(simd, &strips, panel, share);
                        store(output, &sums, rows.clone(), columns);
                    }
                }
            }
        }
    }
}

/// One tile's sums. Meanwhile it prefetches its share of the next strip, so that memory is read
/// at an even rate.
///
/// # Safety
/// Every strip must be readable for `depth` steps from each of its rows.
#[inline(always)]
unsafe fn multiply<S: Simd, const VECTORS: usize>(
    simd: S,
    strips: &[Strip],
    mut panel: &[[S::f32s; 2]],
    [share, shares]: [usize; 2],
) -> [[S::f32s; VECTORS]; STRIP] {
    let mut sums = [[simd.splat_f32s(0.0); VECTORS]; STRIP];
    let stride = (STRIP * size_of::<f32>()).div_ceil(shares);
    for strip in strips {
        let part;
        (part, panel) = panel.split_at(strip.depth);
        let mut ahead = strip.next.wrapping_add(share * stride * strip.depth);
        let mut offset = 0;
        for right in part {
            prefetch(ahead);
            ahead = ahead.wrapping_add(stride);
            for (row, sums) in strip.rows.iter().zip(&mut sums) {
                // SAFETY: `offset` is fewer than `depth` steps.
                let left = simd.splat_f32s(unsafe { *row.add(offset) });
                for (sum, right) in sums.iter_mut().zip(right) {
                    *sum = simd.mul_add_e_f32s(left, *right, *sum);
                }
            }
            offset += strip.step;
        }
    }
    sums
}

/// # Safety
/// The tile must lie inside `output`, and belong to this thread.
#[inline(always)]
unsafe fn store<V: bytemuck::Pod, const VECTORS: usize>(
    output: &Output<'_>,
    sums: &[[V; VECTORS]; STRIP],
    rows: Range<usize>,
    columns: Range<usize>,
) {
    let [row_stride, column_stride] = output.strides;
    let sums: [&[f32]; STRIP] = std::array::from_fn(|row| bytemuck::cast_slice(&sums[row]));
    // SAFETY: every index below is that of an element of the tile.
    unsafe {
        let corner = output.start.add(rows.start * row_stride + columns.start * column_stride);
        if row_stride == 1 && rows.len() == STRIP {
            for column in 0..columns.len().min(sums[0].len()) {
                let target = &mut *corner.add(column * column_stride).cast::<[f32; STRIP]>();
                for (target, sums) in target.iter_mut().zip(sums) {
                    *target += sums[column];
                }
            }
            return;
        }
        for (row, sums) in sums.into_iter().enumerate().take(rows.len()) {
            let first = corner.add(row * row_stride);
            if column_stride == 1 && columns.len() == sums.len() {
                let target = std::slice::from_raw_parts_mut(first, sums.len());
                target.iter_mut().zip(sums).for_each(|(target, sum)| *target += sum);
            } else {
                for (column, sum) in sums.iter().enumerate().take(columns.len()) {
                    *first.add(column * column_stride) += sum;
                }
            }
        }
    }
}

#[inline(always)]
fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}
