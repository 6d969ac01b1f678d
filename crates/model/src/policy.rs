//! Everything that training changes: the adapter and the experience head.

use std::sync::Arc;

use expweaver_config::{MemoryKind, Settings};
use expweaver_pretrained::Architecture;
use rand::RngExt;

use crate::head::{self, Head};
use crate::linear::{Lora, Projection};
use crate::{Device, ModelError, Parameters, random_stream};

/// The names and shapes of a policy's tensors.
pub struct PolicyShape {
    pub(crate) slots: Vec<Slot>,
    /// Where the adapter's slots end and the head's begin.
    pub(crate) first_head_slot: usize,
    lora_scale: f32,
    attention_heads: usize,
}

pub(crate) struct Slot {
    pub(crate) name: String,
    pub(crate) shape: Vec<usize>,
    pub(crate) start: Start,
}

/// A tensor's initial values.
pub(crate) enum Start {
    Zero,
    Identity,
    /// Uniform within `±1 / √inputs`, as PyTorch starts a linear layer.
    Linear,
    /// The gate's λ, for a retention that is uniform from this value up.
    Retention(f64),
}

impl Slot {
    pub(crate) fn columns(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }

    fn initial_values(&self, seed: u64) -> Vec<f32> {
        let mut stream = random_stream(&self.name, &[seed]);
        let columns = self.columns();
        let bound = (columns as f32).sqrt().recip();
        let value = |index: usize| match self.start {
            Start::Zero => 0.0,
            Start::Identity => f32::from(index / columns == index % columns),
            Start::Linear => stream.random_range(-bound..bound),
            Start::Retention(least) => head::lambda_for(least, stream.random()),
        };
        (0..self.shape.iter().product()).map(value).collect()
    }
}

impl PolicyShape {
    pub fn new(model: &Architecture, settings: &Settings) -> Result<Arc<Self>, ModelError> {
        let rank = settings.lora.rank;
        let mut slots = Vec::new();
        for layer in 0..model.layers {
            for projection in Projection::ALL {
                let (module, [outputs, inputs]) = (projection.name(layer), projection.shape(model));
                let slot = |part, shape, start| Slot {
                    name: format!("{module}.lora_{part}.weight"),
                    shape,
                    start,
                };
                slots.push(slot("A", vec![rank, inputs], Start::Linear));
                slots.push(slot("B", vec![outputs, rank], Start::Zero));
            }
        }
        let first_head_slot = slots.len();
        if settings.memory.kind == MemoryKind::Latent {
            slots.extend(head::slots(model.hidden_size, &settings.memory)?);
        }
        Ok(Arc::new(Self {
            slots,
            first_head_slot,
            lora_scale: (settings.lora.alpha / rank as f64) as f32,
            attention_heads: settings.memory.heads,
        }))
    }

    /// Whether `name` is a tensor of this policy's adapter or head that has no slot. Dropping it
    /// would silently change the model. A policy with no head does drop a stored one, as that is
    /// how memory is switched off.
    pub(crate) fn lacks(&self, name: &str) -> bool {
        let has_head = self.slots.len() > self.first_head_slot;
        let belongs = name.starts_with("model.") || (has_head && name.starts_with("head."));
        belongs && self.slots.iter().all(|slot| slot.name != name)
    }

    /// How many values are trained.
    pub fn size(&self) -> usize {
        self.slots.iter().map(|slot| slot.shape.iter().product::<usize>()).sum()
    }
}

#[derive(Clone)]
pub struct Policy {
    pub weights: Parameters,
}

impl Policy {
    /// A policy whose adapter changes nothing yet.
    pub fn init(shape: &Arc<PolicyShape>, seed: u64, device: &Device) -> Self {
        let tensor = |slot: &Slot| device.matrix(slot.initial_values(seed), slot.columns());
        Self {
            weights: Parameters {
                shape: Arc::clone(shape),
                tensors: shape.slots.iter().map(tensor).collect(),
            },
        }
    }

    /// `None` without latent memory.
    pub fn head(&self) -> Option<Head> {
        let shape = &self.weights.shape;
        let tensors = &self.weights.tensors[shape.first_head_slot..];
        (!tensors.is_empty()).then(|| Head::new(tensors.to_vec(), shape.attention_heads))
    }

    /// The slot of an adapter's A. Its B follows.
    pub(crate) fn lora_index(layer: usize, projection: Projection) -> usize {
        2 * (layer * Projection::ALL.len() + projection as usize)
    }

    pub(crate) fn lora(&self, layer: usize, projection: Projection) -> Lora {
        let pair = &self.weights.tensors[Self::lora_index(layer, projection)..];
        Lora { a: pair[0].clone(), b: pair[1].clone(), scale: self.weights.shape.lora_scale }
    }
}
