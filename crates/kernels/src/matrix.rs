use std::ops::Range;

use half::bf16;

/// The storage behind a [`Matrix`]. Arithmetic is always in f32.
#[derive(Clone, Copy)]
pub enum Values<'a> {
    F32(&'a [f32]),
    Bf16(&'a [bf16]),
}

/// A strided view whose every element is known to lie inside its storage.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub(crate) values: Values<'a>,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) row_stride: usize,
    pub(crate) column_stride: usize,
}

impl<'a> Matrix<'a> {
    /// # Panics
    /// If the view is empty or reaches past the end of `values`.
    pub fn new(values: Values<'a>, [rows, columns]: [usize; 2], strides: [usize; 2]) -> Self {
        let [row_stride, column_stride] = strides;
        let stored = match values {
            Values::F32(values) => values.len(),
            Values::Bf16(values) => values.len(),
        };
        assert!(rows > 0 && columns > 0, "a matrix cannot be empty");
        let reach = |count: usize, stride: usize| (count - 1).saturating_mul(stride);
        let last = reach(rows, row_stride).saturating_add(reach(columns, column_stride));
        assert!(last < stored, "the view reaches past its storage");
        Self { values, rows, columns, row_stride, column_stride }
    }

    pub fn row_major(values: &'a [f32], columns: usize) -> Self {
        Self::new(Values::F32(values), [values.len() / columns, columns], [columns, 1])
    }

    pub fn transposed(self) -> Self {
        Self::new(self.values, [self.columns, self.rows], [self.column_stride, self.row_stride])
    }

    #[inline]
    pub(crate) fn block(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        let offset = rows.start * self.row_stride + columns.start * self.column_stride;
        let values = match self.values {
            Values::F32(values) => Values::F32(&values[offset..]),
            Values::Bf16(values) => Values::Bf16(&values[offset..]),
        };
        Self::new(values, [rows.len(), columns.len()], [self.row_stride, self.column_stride])
    }

    /// Writes the view as f32 rows that start `pitch` apart.
    #[inline(always)]
    pub(crate) fn copy_into(self, target: &mut [f32], pitch: usize) {
        match self.values {
            Values::F32(values) => self.convert_into(values, target, pitch, |x| x),
            Values::Bf16(values) => self.convert_into(values, target, pitch, |x| {
                f32::from_bits(u32::from(x.to_bits()) << 16)
            }),
        }
    }

    #[inline(always)]
    fn convert_into<T: Copy>(
        self,
        values: &[T],
        target: &mut [f32],
        pitch: usize,
        widen: impl Fn(T) -> f32,
    ) {
        const GROUP: usize = 8;
        let whole = self.columns / GROUP * GROUP;
        let target = &mut target[..self.rows * pitch];
        if self.column_stride == 1 {
            for (row, to) in target.chunks_exact_mut(pitch).enumerate() {
                let from = &values[row * self.row_stride..][..self.columns];
                let groups = to[..whole].as_chunks_mut::<GROUP>().0;
                for (to, from) in groups.iter_mut().zip(from.as_chunks::<GROUP>().0) {
                    *to = from.map(&widen);
                }
                for column in whole..self.columns {
                    to[column] = widen(from[column]);
                }
            }
            return;
        }
        let transposed = if self.row_stride == 1 { whole } else { 0 };
        for first in (0..transposed).step_by(GROUP) {
            let from: [&[T]; GROUP] =
                std::array::from_fn(|i| &values[(first + i) * self.column_stride..][..self.rows]);
            for (row, to) in (0..self.rows).zip(target.chunks_exact_mut(pitch)) {
                let to = &mut to[first..first + GROUP];
                for i in 0..GROUP {
                    to[i] = widen(from[i][row]);
                }
            }
        }
        for column in transposed..self.columns {
            for (row, to) in target.chunks_exact_mut(pitch).enumerate() {
                to[column] = widen(values[row * self.row_stride + column * self.column_stride]);
            }
        }
    }
}
