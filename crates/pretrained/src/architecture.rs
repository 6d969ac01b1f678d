use crate::json::JsonObject;
use crate::{PretrainedError, Result, Rope};

pub(crate) const CONFIG: &str = "config.json";

/// Far above any real size. It keeps a typo from overflowing a product or exhausting memory.
const MAX_SIZE: usize = 1 << 26;

/// The shape of a decoder. The three families differ only in these fields.
#[derive(Clone, Debug, PartialEq)]
pub struct Architecture {
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub layers: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_dim: usize,
    pub max_positions: usize,
    pub norm_eps: f32,
    /// The output layer reuses the embedding matrix.
    pub tied_embeddings: bool,
    /// `q_proj`, `k_proj` and `v_proj` have biases.
    pub qkv_bias: bool,
    /// `o_proj` has a bias.
    pub output_bias: bool,
    /// `gate_proj`, `up_proj` and `down_proj` have biases.
    pub mlp_bias: bool,
    /// Each head's query and key are RMS-normalised before they are rotated.
    pub qk_norm: bool,
    pub rope: Rope,
}

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Llama,
    Qwen2,
    Qwen3,
}

impl Architecture {
    /// Reads a `config.json`. Absent keys take the defaults that Transformers gives the family.
    pub fn from_json(text: &str) -> Result<Self> {
        Self::from_config(&JsonObject::parse(CONFIG, text)?)
    }

    pub(crate) fn from_config(config: &JsonObject) -> Result<Self> {
        let family = family(config)?;
        let size = |key, default| size(config, key, default);
        let flag = |key| config.get(key).map(Option::unwrap_or_default);

        let (vocab_size, intermediate_size, max_positions) = match family {
            Family::Llama => (32_000, 11_008, 2048),
            Family::Qwen2 | Family::Qwen3 => (151_936, 22_016, 32_768),
        };
        let hidden_size = size("hidden_size", 4096)?;
        let layers = size("num_hidden_layers", 32)?;
        let heads = size("num_attention_heads", 32)?;
        let max_positions = size("max_position_embeddings", max_positions)?;
        let kv_heads = kv_heads(config, family, heads)?;
        let head_dim = head_dim(config, family, hidden_size, heads)?;

        refuse_unsupported_options(config)?;
        if family != Family::Llama {
            refuse_sliding_window(config, layers)?;
        }

        let norm_eps: f32 = config.get("rms_norm_eps")?.unwrap_or(1e-6);
        if !(norm_eps.is_finite() && norm_eps > 0.0) {
            return Err(config.invalid(format!("rms_norm_eps is {norm_eps}; it must be positive")));
        }
        let attention_bias: bool = flag("attention_bias")?;
        Ok(Self {
            vocab_size: size("vocab_size", vocab_size)?,
            hidden_size,
            intermediate_size: size("intermediate_size", intermediate_size)?,
            layers,
            heads,
            kv_heads,
            head_dim,
            max_positions,
            norm_eps,
            tied_embeddings: flag("tie_word_embeddings")?,
            qkv_bias: family == Family::Qwen2 || attention_bias,
            output_bias: family != Family::Qwen2 && attention_bias,
            mlp_bias: family == Family::Llama && flag("mlp_bias")?,
            qk_norm: family == Family::Qwen3,
            rope: Rope::from_config(config, head_dim, max_positions)?,
        })
    }
}

fn family(config: &JsonObject) -> Result<Family> {
    match config.require::<String>("model_type")?.as_str() {
        "llama" => Ok(Family::Llama),
        "qwen2" => Ok(Family::Qwen2),
        "qwen3" => Ok(Family::Qwen3),
        other => Err(PretrainedError::unsupported(
            format!("model_type `{other}`"),
            "use a llama, qwen2 or qwen3 model",
        )),
    }
}

fn size(config: &JsonObject, key: &str, default: usize) -> Result<usize> {
    match config.get(key)?.unwrap_or(default) {
        size @ 1..=MAX_SIZE => Ok(size),
        size => Err(config.invalid(format!("{key} is {size}; it must be from 1 to {MAX_SIZE}"))),
    }
}

fn kv_heads(config: &JsonObject, family: Family, heads: usize) -> Result<usize> {
    const KEY: &str = "num_key_value_heads";
    // Qwen reads an absent key as 32 but a null as one per query head.
    let one_per_head = family == Family::Llama || config.mentions(KEY);
    let kv_heads = size(config, KEY, if one_per_head { heads } else { 32 })?;
    if !heads.is_multiple_of(kv_heads) {
        return Err(config.invalid(format!(
            "num_attention_heads ({heads}) is not a multiple of {KEY} ({kv_heads})"
        )));
    }
    Ok(kv_heads)
}

fn head_dim(config: &JsonObject, family: Family, hidden: usize, heads: usize) -> Result<usize> {
    let default = match family {
        Family::Qwen3 => 128,
        Family::Llama | Family::Qwen2 => {
            if config.get::<usize>("head_dim")?.is_none() && !hidden.is_multiple_of(heads) {
                return Err(config.invalid(format!(
                    "hidden_size ({hidden}) is not a multiple of num_attention_heads ({heads})"
                )));
            }
            hidden / heads
        }
    };
    let head_dim = size(config, "head_dim", default)?;
    if !head_dim.is_multiple_of(2) {
        return Err(config.invalid(format!("head_dim is {head_dim}; RoPE needs an even size")));
    }
    Ok(head_dim)
}

fn refuse_unsupported_options(config: &JsonObject) -> Result<()> {
    if !config.object("quantization_config")?.is_empty() {
        return Err(PretrainedError::unsupported(
            "quantization_config",
            "use the model's unquantized weights",
        ));
    }
    if let Some(activation) = config.get::<String>("hidden_act")?
        && !matches!(activation.as_str(), "silu" | "swish")
    {
        return Err(PretrainedError::unsupported(
            format!("hidden_act `{activation}`"),
            "only silu is implemented",
        ));
    }
    // A reward model or classifier shares its family's model_type but has no output layer.
    let classes: Vec<String> = config.get("architectures")?.unwrap_or_default();
    let other_head = |class: &&String| class.contains("For") && !class.ends_with("ForCausalLM");
    if let Some(class) = classes.iter().find(other_head) {
        return Err(PretrainedError::unsupported(
            format!("architecture `{class}`"),
            "use a causal language model",
        ));
    }
    Ok(())
}

/// Qwen configs name a window even when no layer uses it, so only a window in use is refused.
fn refuse_sliding_window(config: &JsonObject, layers: usize) -> Result<()> {
    const SUPPORTED: &str = "every layer must use full attention";
    if let Some(kinds) = config.get::<Vec<String>>("layer_types")? {
        return match kinds.iter().find(|kind| *kind != "full_attention") {
            Some(kind) => {
                Err(PretrainedError::unsupported(format!("layer_types entry `{kind}`"), SUPPORTED))
            }
            None => Ok(()),
        };
    }
    let has_window =
        !config.mentions("sliding_window") || config.get::<usize>("sliding_window")?.is_some();
    let first_sliding_layer: usize = config.get("max_window_layers")?.unwrap_or(28);
    if config.get("use_sliding_window")? == Some(true) && has_window && first_sliding_layer < layers
    {
        return Err(PretrainedError::unsupported("use_sliding_window", SUPPORTED));
    }
    Ok(())
}
