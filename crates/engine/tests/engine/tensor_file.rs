//! A safetensors file that a test can edit.

use std::collections::BTreeMap;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

#[derive(Clone)]
pub struct Stored {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Stored {
    pub fn values(&self) -> Vec<f32> {
        let widen = |&[low, high]: &[u8; 2]| f32::from_le_bytes([0, 0, low, high]);
        match self.dtype {
            Dtype::F32 => {
                self.bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
            }
            Dtype::BF16 => self.bytes.as_chunks().0.iter().map(widen).collect(),
            other => panic!("no test reads {other}"),
        }
    }

    /// Leaves the tensor in f32.
    pub fn edit(&mut self, change: impl FnOnce(&mut [f32])) {
        let mut values = self.values();
        change(&mut values);
        self.dtype = Dtype::F32;
        self.bytes = values.into_iter().flat_map(f32::to_le_bytes).collect();
    }
}

#[derive(Clone)]
pub struct TensorFile(pub BTreeMap<String, Stored>);

impl TensorFile {
    pub fn parse(bytes: &[u8]) -> Self {
        let file = SafeTensors::deserialize(bytes).unwrap();
        let stored = |(name, view): (String, TensorView<'_>)| {
            let (dtype, shape) = (view.dtype(), view.shape().to_vec());
            (name, Stored { dtype, shape, bytes: view.data().to_vec() })
        };
        Self(file.tensors().into_iter().map(stored).collect())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let views = self.0.iter().map(|(name, stored)| {
            (name, TensorView::new(stored.dtype, stored.shape.clone(), &stored.bytes).unwrap())
        });
        safetensors::serialize(views, None).unwrap()
    }
}
