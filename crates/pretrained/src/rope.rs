use std::f64::consts::TAU;

use crate::json::JsonObject;
use crate::{PretrainedError, Result};

const ORIGINAL_POSITIONS: &str = "original_max_position_embeddings";

/// Rotary position embedding, with the model's scaling already applied.
#[derive(Clone, Debug, PartialEq)]
pub struct Rope {
    /// Radians per position, for each of a head's `head_dim / 2` pairs.
    pub inverse_frequencies: Vec<f32>,
    /// Multiplies both cosine and sine.
    pub attention_factor: f32,
}

impl Rope {
    pub(crate) fn from_config(
        config: &JsonObject,
        head_dim: usize,
        max_positions: usize,
    ) -> Result<Self> {
        // When a config has both layouts, Transformers lets the older one win.
        let mut parameters = config.object("rope_scaling")?;
        if parameters.is_empty() {
            parameters = config.object("rope_parameters")?;
        }
        refuse_unsupported_options(config, &parameters)?;

        let theta = positive(&parameters, "rope_theta")?
            .or(positive(config, "rope_theta")?)
            .unwrap_or(10_000.0);
        let original_positions = positive(config, ORIGINAL_POSITIONS)?
            .or(positive(&parameters, ORIGINAL_POSITIONS)?)
            .unwrap_or(max_positions as f64);
        let kind: Option<String> = parameters.get("rope_type")?.or(parameters.get("type")?);

        let mut rope = Self::unscaled(theta, head_dim);
        match kind.as_deref().unwrap_or("default") {
            "default" => {}
            "linear" => rope.slow_down(required(&parameters, "factor")?, |_, _| 1.0),
            "llama3" => rope.apply_llama3(&parameters, original_positions)?,
            "yarn" => rope.apply_yarn(&parameters, theta, original_positions, max_positions)?,
            other => {
                return Err(PretrainedError::unsupported(
                    format!("RoPE type `{other}`"),
                    "default, linear, llama3 and yarn are implemented",
                ));
            }
        }
        let frequencies = rope.inverse_frequencies.iter();
        if !frequencies.chain([&rope.attention_factor]).all(|value| value.is_finite()) {
            return Err(config.invalid("the RoPE settings give values that are not finite"));
        }
        Ok(rope)
    }

    /// In f32 like Transformers, because a long position multiplies any difference in rounding.
    fn unscaled(theta: f64, head_dim: usize) -> Self {
        let frequency = |pair| (theta as f32).powf((2 * pair) as f32 / head_dim as f32).recip();
        Self {
            inverse_frequencies: (0..head_dim / 2).map(frequency).collect(),
            attention_factor: 1.0,
        }
    }

    /// Moves each frequency towards `frequency / factor`, by `share(pair, frequency)` of the way.
    fn slow_down(&mut self, factor: f64, share: impl Fn(f64, f64) -> f64) {
        for (pair, slot) in self.inverse_frequencies.iter_mut().enumerate() {
            let frequency = f64::from(*slot);
            let share = share(pair as f64, frequency).clamp(0.0, 1.0);
            *slot = (frequency * (1.0 - share) + frequency / factor * share) as f32;
        }
    }

    /// Slows the pairs that turn only a few times within the original context.
    fn apply_llama3(&mut self, parameters: &JsonObject, original_positions: f64) -> Result<()> {
        let low = required(parameters, "low_freq_factor")?;
        let high = required(parameters, "high_freq_factor")?;
        if high < low {
            return Err(parameters.invalid("high_freq_factor is below low_freq_factor"));
        }
        self.slow_down(required(parameters, "factor")?, |_, frequency| {
            let turns = original_positions * frequency / TAU;
            (high - turns) / (high - low)
        });
        Ok(())
    }

    /// Like llama3, but the blend is linear in the pair's index and attention is sharpened.
    fn apply_yarn(
        &mut self,
        parameters: &JsonObject,
        theta: f64,
        original_positions: f64,
        max_positions: usize,
    ) -> Result<()> {
        // Transformers reads a zero in these as unset.
        let nonzero =
            |key| -> Result<Option<f64>> { Ok(parameters.get(key)?.filter(|value| *value != 0.0)) };
        let factor =
            positive(parameters, "factor")?.unwrap_or(max_positions as f64 / original_positions);
        let pairs = self.inverse_frequencies.len() as f64;
        let pair_that_turns =
            |turns: f64| pairs * (original_positions / (turns * TAU)).ln() / theta.ln();

        let mut first = pair_that_turns(nonzero("beta_fast")?.unwrap_or(32.0));
        let mut last = pair_that_turns(nonzero("beta_slow")?.unwrap_or(1.0));
        if parameters.get("truncate")?.unwrap_or(true) {
            (first, last) = (first.floor(), last.ceil());
        }
        let (first, last) = (first.max(0.0), last.min(2.0 * pairs - 1.0));
        let width = if first == last { 0.001 } else { last - first };
        self.slow_down(factor, |pair, _| (pair - first) / width);

        let magnitude = |weight: f64| 1.0 + 0.1 * weight * factor.max(1.0).ln();
        let implied = match (nonzero("mscale")?, nonzero("mscale_all_dim")?) {
            (Some(weight), Some(all_dims)) => magnitude(weight) / magnitude(all_dims),
            _ => magnitude(1.0),
        };
        self.attention_factor = positive(parameters, "attention_factor")?.unwrap_or(implied) as f32;
        Ok(())
    }
}

fn refuse_unsupported_options(config: &JsonObject, parameters: &JsonObject) -> Result<()> {
    if let Some((layer_type, _)) = parameters.entries().find(|(_, value)| value.is_object()) {
        return Err(PretrainedError::unsupported(
            format!("rope_parameters for the layer type `{layer_type}`"),
            "every layer must share one RoPE",
        ));
    }
    const PARTIAL: &str = "partial_rotary_factor";
    match parameters.get::<f64>(PARTIAL)?.or(config.get(PARTIAL)?) {
        Some(share) if share != 1.0 => Err(PretrainedError::unsupported(
            format!("{PARTIAL} {share}"),
            "RoPE must cover the whole head",
        )),
        _ => Ok(()),
    }
}

fn positive(object: &JsonObject, key: &str) -> Result<Option<f64>> {
    match object.get::<f64>(key)? {
        Some(value) if value <= 0.0 => {
            Err(object.invalid(format!("{key} is {value}; it must be positive")))
        }
        value => Ok(value),
    }
}

fn required(parameters: &JsonObject, key: &str) -> Result<f64> {
    positive(parameters, key)?
        .ok_or_else(|| parameters.invalid(format!("the RoPE scaling has no {key}")))
}
