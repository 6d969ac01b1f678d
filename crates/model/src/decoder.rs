//! The frozen model: Llama, Qwen2 or Qwen3.

use std::path::PathBuf;

use burn::tensor::{DType, IndexingUpdateOp, Tensor};
use expweaver_kernels::Heads;
use expweaver_pretrained::Architecture;

use crate::cache::{KvCache, LayerCache};
use crate::layer::{Layer, LayerTape, Pass};
use crate::weights::{Loader, Shard, Source};
use crate::{Device, ModelError, Packed, Parameters, Policy};

pub struct Decoder {
    architecture: Architecture,
    device: Device,
    embedding: Tensor<2>,
    layers: Vec<Layer>,
    final_norm: Tensor<2>,
    /// `[vocabulary, d_model]`. With tied embeddings it shares their storage.
    output: Tensor<2>,
}

/// A forward pass, kept for its backward pass.
pub struct DecoderTape<'a> {
    decoder: &'a Decoder,
    policy: &'a Policy,
    pass: Pass<'a>,
    layers: Vec<Kept>,
    before_final_norm: Tensor<2>,
}

enum Kept {
    Activations(Box<LayerTape>),
    Input(Box<Tensor<2>>),
}

impl Decoder {
    pub fn load(
        architecture: &Architecture,
        files: &[PathBuf],
        device: &Device,
    ) -> Result<Self, ModelError> {
        let shards = files.iter().map(|path| Shard::open(path)).collect::<Result<_, _>>()?;
        Self::build(architecture, &Loader { source: Source::Files(shards), device })
    }

    /// A model of any shape with no download, for checks and benchmarks.
    pub fn random(
        architecture: &Architecture,
        seed: u64,
        device: &Device,
    ) -> Result<Self, ModelError> {
        Self::build(architecture, &Loader { source: Source::Random { seed }, device })
    }

    fn build(model: &Architecture, loader: &Loader<'_>) -> Result<Self, ModelError> {
        let table = |name| loader.matrix(name, model.vocab_size, model.hidden_size);
        let embedding = table("model.embed_tokens.weight")?;
        Ok(Self {
            architecture: model.clone(),
            device: loader.device.clone(),
            output: if model.tied_embeddings {
                embedding.clone()
            } else {
                table("lm_head.weight")?
            },
            embedding,
            layers: (0..model.layers)
                .map(|index| Layer::load(loader, model, index))
                .collect::<Result<_, _>>()?,
            final_norm: loader.vector("model.norm.weight", model.hidden_size)?,
        })
    }

    pub fn architecture(&self) -> &Architecture {
        &self.architecture
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn new_cache(&self, rows: usize) -> KvCache {
        let shape = [rows, self.architecture.kv_heads * self.architecture.head_dim];
        let pool = |()| self.device.zeros(shape, self.device.cache_type());
        KvCache { layers: self.layers.iter().map(|_| LayerCache([(); 2].map(pool))).collect() }
    }

    /// The wanted rows' states after the final norm, `[wanted, d_model]`, or `None` if the pass
    /// only fills the cache. With no `policy` this is the reference model.
    pub fn states(
        &self,
        batch: &Packed,
        policy: Option<&Policy>,
        cache: Option<&mut KvCache>,
    ) -> Option<Tensor<2>> {
        let pass = self.pass(batch, policy);
        let mut caches = cache.into_iter().flat_map(|cache| &mut cache.layers);
        let mut hidden = self.embed(batch);
        for layer in &self.layers {
            hidden = layer.forward(&pass, hidden, caches.next()).0;
        }
        (!batch.wanted.is_empty()).then(|| self.finish(&pass, hidden).0)
    }

    /// As [`Self::states`], for training. With `recompute`, a layer keeps only its input and runs
    /// again in the backward pass.
    pub fn states_with_tape<'a>(
        &'a self,
        batch: &'a Packed,
        policy: &'a Policy,
        recompute: bool,
    ) -> (Tensor<2>, DecoderTape<'a>) {
        let pass = self.pass(batch, Some(policy));
        let mut hidden = self.embed(batch);
        let mut layers = Vec::new();
        for layer in &self.layers {
            let tape;
            (hidden, tape) = layer.forward(&pass, hidden, None);
            layers.push(match recompute {
                true => Kept::Input(Box::new(tape.input)),
                false => Kept::Activations(Box::new(tape)),
            });
        }
        let (states, before_final_norm) = self.finish(&pass, hidden);
        (states, DecoderTape { decoder: self, policy, pass, layers, before_final_norm })
    }

    /// `[rows, d_model]` to `[rows, vocabulary]`.
    pub fn logits(&self, states: Tensor<2>) -> Tensor<2> {
        self.device.ops().product(vec![(states, self.output.clone().transpose())])
    }

    /// The gradient of [`Self::logits`]' input.
    pub fn logits_backward(&self, upstream: Tensor<2>) -> Tensor<2> {
        self.device.ops().product(vec![(upstream, self.output.clone())])
    }

    fn embed(&self, batch: &Packed) -> Tensor<2> {
        let tokens = self.device.indices(batch.tokens.iter().map(|&token| token as usize));
        self.embedding.clone().select(0, tokens).cast(DType::F32)
    }

    /// The wanted rows after and before the final norm.
    fn finish(&self, pass: &Pass<'_>, hidden: Tensor<2>) -> (Tensor<2>, Tensor<2>) {
        let rows = hidden.select(0, self.device.indices(pass.batch.wanted.iter().copied()));
        (pass.ops.rms_norm(rows.clone(), self.final_norm.clone(), pass.eps), rows)
    }

    fn pass<'a>(&self, batch: &'a Packed, policy: Option<&'a Policy>) -> Pass<'a> {
        let model = &self.architecture;
        let frequencies = &model.rope.inverse_frequencies;
        let table = |wave: fn(f32) -> f32| {
            let angles = batch
                .positions
                .iter()
                .flat_map(|&at| frequencies.iter().map(move |f| at as f32 * f));
            let values = angles.map(|angle| wave(angle) * model.rope.attention_factor);
            self.device.matrix(values.collect(), frequencies.len())
        };
        Pass {
            ops: self.device.ops(),
            batch,
            policy,
            heads: Heads { query: model.heads, key_value: model.kv_heads, size: model.head_dim },
            eps: model.norm_eps,
            cache_type: self.device.cache_type(),
            cos: table(f32::cos),
            sin: table(f32::sin),
        }
    }
}

impl DecoderTape<'_> {
    /// Adds the adapter's gradient to `gradient`, given that of the wanted states.
    pub fn backward(self, upstream: Tensor<2>, gradient: &mut Parameters) {
        let Self { decoder, policy, pass, layers, before_final_norm } = self;
        let norm = decoder.final_norm.clone();
        let of_wanted = pass.ops.rms_norm_backward(before_final_norm, norm, pass.eps, upstream);
        let wanted = decoder.device.indices(pass.batch.wanted.iter().copied());
        let mut upstream = decoder
            .device
            .zeros([pass.batch.len(), decoder.architecture.hidden_size], DType::F32)
            .select_assign(0, wanted, of_wanted, IndexingUpdateOp::Add);
        for (layer, kept) in decoder.layers.iter().zip(layers).rev() {
            let tape = match kept {
                Kept::Activations(tape) => *tape,
                Kept::Input(input) => layer.forward(&pass, *input, None).1,
            };
            upstream = layer.backward(&pass, policy, tape, upstream, gradient);
        }
    }
}
