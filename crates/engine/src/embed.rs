use expweaver_model::{Decoder, Policy, to_vec};

use crate::prefix::prefill;
use crate::{EngineError, Watch};

/// Each text's key: its last token's final state under `policy`, at unit length.
pub fn embed(
    decoder: &Decoder,
    policy: Option<&Policy>,
    texts: &[Vec<u32>],
    watch: &Watch,
) -> Result<Vec<Vec<f32>>, EngineError> {
    if texts.is_empty() {
        return Ok(Vec::new());
    }
    let model = decoder.architecture();
    let texts: Vec<&[u32]> =
        texts.iter().map(|text| &text[..text.len().min(model.max_positions)]).collect();
    let states = to_vec(prefill(decoder, policy, &texts, 0, watch)?.states);
    let unit = |state: &[f32]| {
        let length = state.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt().max(1e-12);
        let key = state.iter().map(|&x| (f64::from(x) / length) as f32).collect();
        if length.is_finite() && !state.iter().any(|x| x.is_nan()) {
            Ok(key)
        } else {
            Err(EngineError::NotFinite)
        }
    };
    states.chunks(model.hidden_size).map(unit).collect()
}
