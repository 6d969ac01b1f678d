//! Checks each setting against its bounds, then the rules that bounds cannot state.

use crate::{ConfigError, Settings};

impl Settings {
    /// Reports the first setting that is out of range or at odds with another.
    pub fn validate(&self) -> Result<(), ConfigError> {
        self.validate_from(|_| None)
    }

    /// `origin_of` names the layer that set a key.
    pub(crate) fn validate_from(
        &self,
        origin_of: impl Fn(&str) -> Option<String>,
    ) -> Result<(), ConfigError> {
        let invalid = |key: &str, value: String, problem: String| ConfigError::Invalid {
            key: key.into(),
            value,
            origin: origin_of(key),
            problem,
        };
        for field in self.clone().fields() {
            if let Some(Err(problem)) = field.value.number().map(|n| field.bounds.check(n)) {
                return Err(invalid(field.key, field.value.show(), problem));
            }
        }

        let ordered_pairs = [
            (
                ("sampling.min_new_tokens", self.sampling.min_new_tokens),
                ("sampling.max_new_tokens", self.sampling.max_new_tokens),
            ),
            (
                ("summary.min_new_tokens", self.summary.min_new_tokens),
                ("summary.max_new_tokens", self.summary.max_new_tokens),
            ),
            (("memory.top_k", self.memory.top_k), ("memory.capacity", self.memory.capacity)),
        ];
        for ((low_key, low), (high_key, high)) in ordered_pairs {
            if low > high {
                let from = origin_of(high_key).map_or(String::new(), |o| format!(" (from {o})"));
                let problem = format!("must not be above {high_key} = {high}{from}");
                return Err(invalid(low_key, low.to_string(), problem));
            }
        }
        Ok(())
    }
}
