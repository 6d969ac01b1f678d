//! A frozen projection with a low-rank adapter: `xWᵀ + (xAᵀ)Bᵀ`.
//!
//! The adapter is never merged into `W`. In bf16 most of a small update would round away, and in
//! f32 each policy would need its own copy of the model.

use burn::tensor::Tensor;
use expweaver_pretrained::Architecture;

use crate::ops::Ops;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Projection {
    Query,
    Key,
    Value,
    Output,
    Gate,
    Up,
    Down,
}

impl Projection {
    pub(crate) const ALL: [Self; 7] =
        [Self::Query, Self::Key, Self::Value, Self::Output, Self::Gate, Self::Up, Self::Down];

    /// The module's name in Transformers.
    pub(crate) fn name(self, layer: usize) -> String {
        let module = match self {
            Self::Query => "self_attn.q_proj",
            Self::Key => "self_attn.k_proj",
            Self::Value => "self_attn.v_proj",
            Self::Output => "self_attn.o_proj",
            Self::Gate => "mlp.gate_proj",
            Self::Up => "mlp.up_proj",
            Self::Down => "mlp.down_proj",
        };
        format!("model.layers.{layer}.{module}")
    }

    /// `[outputs, inputs]`.
    pub(crate) fn shape(self, model: &Architecture) -> [usize; 2] {
        match self {
            Self::Query => [model.heads * model.head_dim, model.hidden_size],
            Self::Key | Self::Value => [model.kv_heads * model.head_dim, model.hidden_size],
            Self::Output => [model.hidden_size, model.heads * model.head_dim],
            Self::Gate | Self::Up => [model.intermediate_size, model.hidden_size],
            Self::Down => [model.hidden_size, model.intermediate_size],
        }
    }

    pub(crate) fn has_bias(self, model: &Architecture) -> bool {
        match self {
            Self::Query | Self::Key | Self::Value => model.qkv_bias,
            Self::Output => model.output_bias,
            Self::Gate | Self::Up | Self::Down => model.mlp_bias,
        }
    }
}

pub(crate) struct Linear {
    /// `[outputs, inputs]`
    pub(crate) weight: Tensor<2>,
    pub(crate) bias: Option<Tensor<2>>,
}

pub(crate) struct Lora {
    /// `[rank, inputs]`
    pub(crate) a: Tensor<2>,
    /// `[outputs, rank]`
    pub(crate) b: Tensor<2>,
    pub(crate) scale: f32,
}

pub(crate) struct LinearGradient {
    pub(crate) a: Tensor<2>,
    pub(crate) b: Tensor<2>,
    /// Left unmultiplied, so that projections of one input can be summed in a single product.
    pub(crate) input_terms: [(Tensor<2>, Tensor<2>); 2],
}

impl Linear {
    /// The output, and the adapter's `[tokens, rank]` activation.
    pub(crate) fn forward(
        &self,
        ops: &dyn Ops,
        input: &Tensor<2>,
        lora: Option<Lora>,
    ) -> (Tensor<2>, Option<Tensor<2>>) {
        let mut terms = vec![(input.clone(), self.weight.clone().transpose())];
        let low_rank = lora.map(|Lora { a, b, scale }| {
            let low_rank = ops.product(vec![(input.clone(), a.transpose())]).mul_scalar(scale);
            terms.push((low_rank.clone(), b.transpose()));
            low_rank
        });
        let output = self.bias.iter().cloned().fold(ops.product(terms), Tensor::add);
        (output, low_rank)
    }

    pub(crate) fn backward(
        &self,
        ops: &dyn Ops,
        input: &Tensor<2>,
        lora: Lora,
        low_rank: Tensor<2>,
        upstream: Tensor<2>,
    ) -> LinearGradient {
        let of_low_rank = ops.product(vec![(upstream.clone(), lora.b)]).mul_scalar(lora.scale);
        LinearGradient {
            a: ops.product(vec![(of_low_rank.clone().transpose(), input.clone())]),
            b: ops.product(vec![(upstream.clone().transpose(), low_rank)]),
            input_terms: [(upstream, self.weight.clone()), (of_low_rank, lora.a)],
        }
    }
}
