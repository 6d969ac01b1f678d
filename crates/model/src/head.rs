//! The experience head: cross-attention over retrieved vectors, then a gate. Always f32.

use burn::tensor::Tensor;
use burn::tensor::activation::{sigmoid, softmax, softplus};
use expweaver_config::MemorySettings;

use crate::device::mask_tensor;
use crate::policy::{Slot, Start};
use crate::{ModelError, Parameters};

/// The constant `c` in `a = exp(-c · softplus(-λ) · r)`.
const SHARPNESS: f64 = 8.0;
const MAX_RETENTION: f64 = 0.999;
const LAYER_NORM_EPS: f32 = 1e-5;
/// Keeps square roots away from zero, where their gradient is infinite.
const FLOOR: f32 = 1e-12;

const QUERY: usize = 0;
const RECURRENCE_GATE: usize = 1;
const INPUT_GATE: usize = 2;
const LAMBDA: usize = 3;
const KEY: usize = 4;
const VALUE: usize = 5;
const OUTPUT: usize = 6;

/// The head's tensors, in the order of the constants above.
pub(crate) fn slots(width: usize, settings: &MemorySettings) -> Result<Vec<Slot>, ModelError> {
    if !width.is_multiple_of(settings.heads) {
        return Err(ModelError::HeadCount { heads: settings.heads, width });
    }
    let vector =
        |name: &str, start| Slot { name: format!("head.{name}"), shape: vec![width], start };
    let matrix = |name: &str, start| Slot {
        name: format!("head.{name}.weight"),
        shape: vec![width; 2],
        start,
    };
    let mut slots = vec![
        vector("query", Start::Linear),
        matrix("recurrence_gate", Start::Linear),
        matrix("input_gate", Start::Linear),
        vector("lambda", Start::Retention(settings.min_retention)),
    ];
    if settings.projections {
        slots.push(matrix("k_proj", Start::Linear));
        slots.extend(["v_proj", "o_proj"].map(|name| matrix(name, Start::Identity)));
    }
    Ok(slots)
}

/// The λ whose retention at `r = 1` lies `share` of the way from `least` to the maximum.
pub(crate) fn lambda_for(least: f64, share: f64) -> f32 {
    let retention = least + share * (MAX_RETENTION - least);
    -(-retention.ln() / SHARPNESS).exp_m1().ln() as f32
}

/// The neighbours of a batch of states.
pub struct Retrieved {
    /// `[tokens, top_k, d_model]`
    pub vectors: Tensor<3>,
    /// Tokens that retrieved nothing pass through unchanged; their vectors are ignored.
    pub skipped: Vec<bool>,
}

pub struct Head {
    tensors: Vec<Tensor<2>>,
    attention_heads: usize,
}

/// A forward pass of the head, recorded by Burn's autodiff.
pub struct HeadTape {
    head: Head,
    hidden: Tensor<2>,
    output: Tensor<2>,
}

impl Head {
    pub(crate) fn new(tensors: Vec<Tensor<2>>, attention_heads: usize) -> Self {
        Self { tensors, attention_heads }
    }

    /// Mixes retrieved experience into the decoder's final states, `[tokens, d_model]`.
    pub fn forward(&self, hidden: Tensor<2>, retrieved: Retrieved) -> Tensor<2> {
        let experience = self.attend(retrieved.vectors);
        let experience = experience.clone() * (norm(hidden.clone()) / norm(experience));

        let recurrence = sigmoid(self.project(RECURRENCE_GATE, hidden.clone()));
        let input = sigmoid(self.project(INPUT_GATE, hidden.clone()));
        let decay =
            softplus(self.tensors[LAMBDA].clone().neg(), 1.0).mul_scalar(SHARPNESS) * recurrence;
        // 1 - a² for a = exp(-decay). Taken directly it cancels to zero as `a` nears 1.
        let tanh = decay.clone().tanh();
        let rest = tanh.clone().mul_scalar(2.0) / tanh.add_scalar(1.0);
        let mixed =
            decay.neg().exp() * hidden.clone() + rest.clamp_min(FLOOR).sqrt() * input * experience;

        if !retrieved.skipped.contains(&true) {
            return mixed;
        }
        let shape = hidden.dims();
        let skipped = mask_tensor(retrieved.skipped, [shape[0], 1], &hidden.device());
        mixed.mask_where(skipped.expand(shape), hidden)
    }

    /// As [`Self::forward`], for training. Bank vectors get no gradient.
    pub fn forward_with_tape(
        self,
        hidden: Tensor<2>,
        retrieved: Retrieved,
    ) -> (Tensor<2>, HeadTape) {
        let track = |tensor: Tensor<2>| tensor.autodiff().require_grad();
        let head = Self { tensors: self.tensors.into_iter().map(track).collect(), ..self };
        let hidden = track(hidden);
        let retrieved = Retrieved { vectors: retrieved.vectors.autodiff(), ..retrieved };
        let output = head.forward(hidden.clone(), retrieved);
        (output.clone().inner(), HeadTape { head, hidden, output })
    }

    /// The layer-normalised summary of each token's neighbours, `[tokens, d_model]`.
    fn attend(&self, neighbours: Tensor<3>) -> Tensor<2> {
        let [tokens, top_k, width] = neighbours.dims();
        let (heads, size) = (self.attention_heads, width / self.attention_heads);
        let neighbours = neighbours.reshape([tokens * top_k, width]);
        let [keys, values] = [KEY, VALUE].map(|slot| {
            self.project(slot, neighbours.clone()).reshape([tokens, top_k, heads, size])
        });
        let query = self.tensors[QUERY].clone().reshape([1, 1, heads, size]);
        let weights = softmax((keys * query).sum_dim(3).div_scalar((size as f32).sqrt()), 1);
        let mixed = self.project(OUTPUT, (values * weights).sum_dim(1).reshape([tokens, width]));
        let centred = mixed.clone() - mixed.mean_dim(1);
        centred.clone() / centred.square().mean_dim(1).add_scalar(LAYER_NORM_EPS).sqrt()
    }

    /// A head without projections has no tensor in their slots, and passes the input through.
    fn project(&self, slot: usize, input: Tensor<2>) -> Tensor<2> {
        match self.tensors.get(slot) {
            Some(weight) => input.matmul(weight.clone().transpose()),
            None => input,
        }
    }
}

fn norm(rows: Tensor<2>) -> Tensor<2> {
    rows.square().sum_dim(1).clamp_min(FLOOR).sqrt()
}

impl HeadTape {
    /// Adds the head's gradient to `gradient`, and returns that of the states.
    pub fn backward(self, upstream: Tensor<2>, gradient: &mut Parameters) -> Tensor<2> {
        let mut found = (self.output * upstream.autodiff()).sum().backward();
        let mut take =
            |leaf: &Tensor<2>| leaf.grad_remove(&mut found).expect("every leaf shapes the output");
        for (index, tensor) in self.head.tensors.iter().enumerate() {
            gradient.add(gradient.shape.first_head_slot + index, take(tensor));
        }
        take(&self.hidden)
    }
}
