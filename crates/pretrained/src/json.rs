use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{PretrainedError, Result};

/// A JSON object from one of a model's files, whose errors name the file and the key.
pub(crate) struct JsonObject {
    file: &'static str,
    fields: Map<String, Value>,
}

impl JsonObject {
    pub fn parse(file: &'static str, text: &str) -> Result<Self> {
        let fields =
            serde_json::from_str(text).map_err(|error| PretrainedError::invalid(file, error))?;
        Ok(Self { file, fields })
    }

    /// The value at `key`. Transformers writes `null` for an unset option, so that is `None` too.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let Some(value) = self.fields.get(key) else {
            return Ok(None);
        };
        serde::Deserialize::deserialize(value)
            .map_err(|error| self.invalid(format!("{key}: {error}")))
    }

    pub fn require<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.get(key)?.ok_or_else(|| self.invalid(format!("{key} is missing")))
    }

    /// The object at `key`, which is empty if the key is unset.
    pub fn object(&self, key: &str) -> Result<Self> {
        Ok(Self { file: self.file, fields: self.get(key)?.unwrap_or_default() })
    }

    /// Whether `key` is written at all, even as `null`.
    pub fn mentions(&self, key: &str) -> bool {
        self.fields.contains_key(key)
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    pub fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.fields.iter()
    }

    pub fn invalid(&self, reason: impl std::fmt::Display) -> PretrainedError {
        PretrainedError::invalid(self.file, reason)
    }
}
