//! One transformer block, forwards and backwards.
//!
//! The backward pass is written out, because it then decides what is kept: norms, the activation
//! and attention scores are recomputed, and frozen weights get no gradient.

use burn::tensor::{DType, Tensor};
use expweaver_kernels::Heads;
use expweaver_pretrained::Architecture;

use crate::cache::LayerCache;
use crate::linear::Linear;
use crate::linear::Projection::{self, Down, Gate, Key, Output, Query, Up, Value};
use crate::ops::{Attention, Ops};
use crate::weights::Loader;
use crate::{ModelError, Packed, Parameters, Policy};

pub(crate) struct Layer {
    index: usize,
    attention_norm: Tensor<2>,
    mlp_norm: Tensor<2>,
    /// Per-head norms of queries and keys, as in Qwen3.
    head_norms: Option<[Tensor<2>; 2]>,
    linears: Vec<Linear>,
}

/// What all layers share during one pass.
pub(crate) struct Pass<'a> {
    pub(crate) ops: &'a dyn Ops,
    pub(crate) batch: &'a Packed,
    pub(crate) policy: Option<&'a Policy>,
    pub(crate) heads: Heads,
    pub(crate) eps: f32,
    pub(crate) cache_type: DType,
    pub(crate) cos: Tensor<2>,
    pub(crate) sin: Tensor<2>,
}

impl Pass<'_> {
    fn attention(&self, [queries, keys, values]: [Tensor<2>; 3]) -> Attention<'_> {
        Attention { queries, keys, values, heads: self.heads, spans: &self.batch.spans }
    }

    fn norm(&self, input: &Tensor<2>, weight: &Tensor<2>) -> Tensor<2> {
        self.ops.rms_norm(input.clone(), weight.clone(), self.eps)
    }

    fn norm_backward(
        &self,
        input: Tensor<2>,
        weight: &Tensor<2>,
        upstream: Tensor<2>,
    ) -> Tensor<2> {
        self.ops.rms_norm_backward(input, weight.clone(), self.eps, upstream)
    }
}

/// The activations that the backward pass reads.
pub(crate) struct LayerTape {
    pub(crate) input: Tensor<2>,
    before_head_norms: Option<[Tensor<2>; 2]>,
    attention_inputs: [Tensor<2>; 3],
    attended: Tensor<2>,
    after_attention: Tensor<2>,
    gate: Tensor<2>,
    up: Tensor<2>,
    low_rank: [Option<Tensor<2>>; 7],
}

impl Layer {
    pub(crate) fn load(
        loader: &Loader<'_>,
        model: &Architecture,
        index: usize,
    ) -> Result<Self, ModelError> {
        let norm = |name: &str, width| {
            loader.vector(&format!("model.layers.{index}.{name}.weight"), width)
        };
        let linear = |projection: Projection| {
            let (name, [outputs, inputs]) = (projection.name(index), projection.shape(model));
            let bias =
                projection.has_bias(model).then(|| loader.vector(&format!("{name}.bias"), outputs));
            Ok(Linear {
                weight: loader.matrix(&format!("{name}.weight"), outputs, inputs)?,
                bias: bias.transpose()?,
            })
        };
        let head_norms = match model.qk_norm {
            true => Some([
                norm("self_attn.q_norm", model.head_dim)?,
                norm("self_attn.k_norm", model.head_dim)?,
            ]),
            false => None,
        };
        Ok(Self {
            index,
            attention_norm: norm("input_layernorm", model.hidden_size)?,
            mlp_norm: norm("post_attention_layernorm", model.hidden_size)?,
            head_norms,
            linears: Projection::ALL.into_iter().map(linear).collect::<Result<_, ModelError>>()?,
        })
    }

    /// `input` and the output are `[tokens, d_model]`.
    pub(crate) fn forward(
        &self,
        pass: &Pass<'_>,
        input: Tensor<2>,
        cache: Option<&mut LayerCache>,
    ) -> (Tensor<2>, LayerTape) {
        let ops = pass.ops;
        let mut low_rank: [Option<Tensor<2>>; 7] = Default::default();
        let mut project = |projection: Projection, input: &Tensor<2>| {
            let lora = pass.policy.map(|policy| policy.lora(self.index, projection));
            let (output, kept) = self.linears[projection as usize].forward(ops, input, lora);
            low_rank[projection as usize] = kept;
            output
        };

        let normed = pass.norm(&input, &self.attention_norm);
        let [mut queries, mut keys, values] =
            [Query, Key, Value].map(|part| project(part, &normed));
        let before_head_norms = self.head_norms.as_ref().map(|[query_norm, key_norm]| {
            let before = [queries.clone(), keys.clone()];
            (queries, keys) = (pass.norm(&queries, query_norm), pass.norm(&keys, key_norm));
            before
        });
        let [queries, keys] =
            [queries, keys].map(|x| ops.rotate(x, pass.cos.clone(), pass.sin.clone()));
        let new = [keys, values].map(|x| x.cast(pass.cache_type));
        let [keys, values] = match cache {
            Some(cache) => cache.write(ops, &pass.batch.key_rows, new),
            None => new,
        };
        let attention_inputs = [queries, keys, values];
        let attended = ops.attention(pass.attention(attention_inputs.clone()));
        let after_attention = project(Output, &attended) + input.clone();

        let normed = pass.norm(&after_attention, &self.mlp_norm);
        let [gate, up] = [Gate, Up].map(|part| project(part, &normed));
        let output = project(Down, &ops.swiglu(gate.clone(), up.clone())) + after_attention.clone();
        let tape = LayerTape {
            input,
            before_head_norms,
            attention_inputs,
            attended,
            after_attention,
            gate,
            up,
            low_rank,
        };
        (output, tape)
    }

    /// Adds the adapter's gradient to `gradient`, and returns the input's.
    pub(crate) fn backward(
        &self,
        pass: &Pass<'_>,
        policy: &Policy,
        mut tape: LayerTape,
        upstream: Tensor<2>,
        gradient: &mut Parameters,
    ) -> Tensor<2> {
        let ops = pass.ops;
        let mut unproject = |input: Tensor<2>, outputs: Vec<(Projection, Tensor<2>)>| {
            let terms = outputs.into_iter().flat_map(|(projection, upstream)| {
                let lora = policy.lora(self.index, projection);
                let kept =
                    tape.low_rank[projection as usize].take().expect("the pass had an adapter");
                let found =
                    self.linears[projection as usize].backward(ops, &input, lora, kept, upstream);
                let first = Policy::lora_index(self.index, projection);
                gradient.add(first, found.a);
                gradient.add(first + 1, found.b);
                found.input_terms
            });
            ops.product(terms.collect())
        };

        let activation = ops.swiglu(tape.gate.clone(), tape.up.clone());
        let of_activation = unproject(activation, vec![(Down, upstream.clone())]);
        let [of_gate, of_up] = ops.swiglu_backward(tape.gate, tape.up, of_activation);
        let normed = pass.norm(&tape.after_attention, &self.mlp_norm);
        let of_normed = unproject(normed, vec![(Gate, of_gate), (Up, of_up)]);
        let upstream =
            pass.norm_backward(tape.after_attention, &self.mlp_norm, of_normed) + upstream;

        let of_attended = unproject(tape.attended, vec![(Output, upstream.clone())]);
        let [of_queries, of_keys, of_values] =
            ops.attention_backward(pass.attention(tape.attention_inputs), of_attended);
        let [mut of_queries, mut of_keys] =
            [of_queries, of_keys].map(|x| ops.rotate(x, pass.cos.clone(), pass.sin.clone().neg()));
        if let Some(([query_norm, key_norm], [queries, keys])) =
            self.head_norms.as_ref().zip(tape.before_head_norms)
        {
            of_queries = pass.norm_backward(queries, query_norm, of_queries);
            of_keys = pass.norm_backward(keys, key_norm, of_keys);
        }
        let normed = pass.norm(&tape.input, &self.attention_norm);
        let of_normed =
            unproject(normed, vec![(Query, of_queries), (Key, of_keys), (Value, of_values)]);
        pass.norm_backward(tape.input, &self.attention_norm, of_normed) + upstream
    }
}
