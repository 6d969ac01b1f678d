//! Short ways to resolve settings and to list them.

use expweaver_config::{ConfigError, Layers, Settings};
use serde_json::Value;
use tempfile::TempDir;

pub fn with_overrides(overrides: &[&str]) -> Result<Settings, ConfigError> {
    Layers { overrides: overrides.iter().map(|&text| text.into()).collect(), ..Layers::default() }
        .resolve()
}

pub fn variables(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

pub fn with_variables(pairs: &[(&str, &str)]) -> Result<Settings, ConfigError> {
    Layers { env: variables(pairs), ..Layers::default() }.resolve()
}

pub fn with_config(name: &str) -> Result<Settings, ConfigError> {
    Layers { config: Some(name.into()), ..Layers::default() }.resolve()
}

/// Resolves `layers` with a file called `mine.toml` that holds `content`.
pub fn with_file_and(content: impl AsRef<[u8]>, layers: Layers) -> Result<Settings, ConfigError> {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("mine.toml");
    std::fs::write(&path, content).unwrap();
    Layers { config: Some(path.to_str().unwrap().into()), ..layers }.resolve()
}

pub fn with_file(content: impl AsRef<[u8]>) -> Result<Settings, ConfigError> {
    with_file_and(content, Layers::default())
}

#[track_caller]
pub fn assert_refused(result: Result<Settings, ConfigError>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

/// Every key and its default as serde sees them, which is independent of the crate's own list.
pub fn defaults() -> Vec<(String, Value)> {
    let root = serde_json::to_value(Settings::default()).unwrap();
    let mut leaves = Vec::new();
    for (name, value) in root.as_object().unwrap() {
        match value.as_object() {
            Some(section) => leaves.extend(
                section.iter().map(|(key, value)| (format!("{name}.{key}"), value.clone())),
            ),
            None => leaves.push((name.clone(), value.clone())),
        }
    }
    leaves
}

/// A valid value for `key` other than its default.
pub fn another_value(key: &str, default: &Value) -> String {
    match (key, default) {
        ("model.device", _) => "cuda:1".into(),
        ("model.precision", _) => "bf16".into(),
        ("train.schedule", _) => "constant".into(),
        ("train.loss_mode", _) => "token".into(),
        ("memory.kind", _) => "none".into(),
        ("summary.of", _) => "successes".into(),
        (_, Value::Bool(on)) => (!on).to_string(),
        (_, Value::Number(count)) if count.is_u64() => (count.as_u64().unwrap() + 1).to_string(),
        (_, Value::Number(real)) => (real.as_f64().unwrap() * 0.75 + 0.125).to_string(),
        _ => "text".into(),
    }
}
