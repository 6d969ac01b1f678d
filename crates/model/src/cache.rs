use burn::tensor::Tensor;

use crate::ops::Ops;

/// A pool of key and value rows for every layer. Sequences own rows by naming them, so sharing a
/// prompt or leaving the batch copies nothing. Each row is written once.
pub struct KvCache {
    pub(crate) layers: Vec<LayerCache>,
}

pub(crate) struct LayerCache(pub(crate) [Tensor<2>; 2]);

impl LayerCache {
    /// Stores new keys and values, and returns the whole pools.
    pub(crate) fn write(
        &mut self,
        ops: &dyn Ops,
        rows: &[usize],
        new: [Tensor<2>; 2],
    ) -> [Tensor<2>; 2] {
        for (pool, values) in self.0.iter_mut().zip(new) {
            pool.inplace(|pool| ops.write_rows(pool, rows, values));
        }
        self.0.clone()
    }
}
