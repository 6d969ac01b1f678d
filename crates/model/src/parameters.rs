use std::collections::HashMap;
use std::sync::Arc;

use burn::tensor::Tensor;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use sha2::{Digest, Sha256};

use crate::{Device, ModelError, PolicyShape, to_vec};

const FORMAT_KEY: &str = "expweaver_format";
const FORMAT: &str = "1";

/// One f32 tensor for each trainable tensor of a policy: its weights, a gradient or a moment.
///
/// Vectors are held as `[1, length]` and stored as `[length]`.
#[derive(Clone)]
pub struct Parameters {
    pub(crate) shape: Arc<PolicyShape>,
    pub(crate) tensors: Vec<Tensor<2>>,
}

impl Parameters {
    pub fn zeros_like(&self) -> Self {
        Self {
            shape: Arc::clone(&self.shape),
            tensors: self.tensors.iter().map(Tensor::zeros_like).collect(),
        }
    }

    pub(crate) fn add(&mut self, index: usize, part: Tensor<2>) {
        self.tensors[index].inplace(|total| total + part);
    }

    /// Each tensor's name and values.
    pub fn values(&self) -> impl Iterator<Item = (&str, Vec<f32>)> {
        let names = self.shape.slots.iter().map(|slot| slot.name.as_str());
        names.zip(self.tensors.iter().cloned().map(to_vec))
    }

    /// All values in one vector, in the order of [`Self::values`].
    pub fn to_flat(&self) -> Vec<f32> {
        let mut flat = Vec::with_capacity(self.shape.size());
        self.values().for_each(|(_, values)| flat.extend(values));
        flat
    }

    /// The inverse of [`Self::to_flat`].
    pub fn from_flat(shape: &Arc<PolicyShape>, mut flat: &[f32], device: &Device) -> Self {
        let tensors = shape.slots.iter().map(|slot| {
            let values;
            (values, flat) = flat.split_at(slot.shape.iter().product());
            device.matrix(values.to_vec(), slot.columns())
        });
        Self { shape: Arc::clone(shape), tensors: tensors.collect() }
    }

    /// The Euclidean norm of all values together.
    pub fn norm(&self) -> f64 {
        let rows = self.tensors.iter().map(|tensor| tensor.clone().square().sum_dim(1));
        to_vec(Tensor::cat(rows.collect(), 0)).into_iter().map(f64::from).sum::<f64>().sqrt()
    }

    /// SHA-256 of the values alone, as little-endian f32 in layer order with the head last.
    pub fn sha256(&self) -> String {
        let mut hash = Sha256::new();
        self.values().for_each(|(_, values)| hash.update(bytemuck::cast_slice::<f32, u8>(&values)));
        hex::encode(hash.finalize())
    }

    pub fn to_safetensors(&self) -> Vec<u8> {
        let data: Vec<_> = self.tensors.iter().map(Tensor::to_data).collect();
        let views = self.shape.slots.iter().zip(&data).map(|(slot, data)| {
            let view = TensorView::new(Dtype::F32, slot.shape.clone(), data.as_bytes());
            (slot.name.as_str(), view.expect("a tensor has its slot's shape"))
        });
        let metadata = HashMap::from([(FORMAT_KEY.to_owned(), FORMAT.to_owned())]);
        safetensors::serialize(views, Some(metadata)).expect("valid views always serialise")
    }

    pub fn from_safetensors(
        shape: &Arc<PolicyShape>,
        bytes: &[u8],
        device: &Device,
    ) -> Result<Self, ModelError> {
        let unreadable =
            |error: safetensors::SafeTensorError| ModelError::Parameters(error.to_string());
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
        let format = header.metadata().as_ref().and_then(|metadata| metadata.get(FORMAT_KEY));
        if let Some(format) = format.filter(|format| *format != FORMAT) {
            return Err(ModelError::Parameters(format!("format {format} needs a newer ExpWeaver")));
        }
        let file = SafeTensors::deserialize(bytes).map_err(unreadable)?;
        if let Some(name) = file.names().into_iter().filter(|name| shape.lacks(name)).min() {
            return Err(ModelError::Parameters(format!(
                "they include `{name}`, which the model and settings have no place for"
            )));
        }
        let tensors = shape.slots.iter().map(|slot| {
            let view = file.tensor(&slot.name).map_err(unreadable)?;
            if view.dtype() != Dtype::F32 || view.shape() != slot.shape {
                let (name, found) = (&slot.name, view.shape());
                return Err(ModelError::Parameters(format!(
                    "`{name}` is {} {found:?}, but the model and settings need F32 {:?}",
                    view.dtype(),
                    slot.shape
                )));
            }
            Ok(device.matrix(bytemuck::pod_collect_to_vec(view.data()), slot.columns()))
        });
        Ok(Self { shape: Arc::clone(shape), tensors: tensors.collect::<Result<_, _>>()? })
    }
}
