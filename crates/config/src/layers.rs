//! Stacks the sources of settings and reads the result.

use std::collections::HashMap;

use config::{Config, Value, ValueKind};

use crate::layer::Layer;
use crate::{ConfigError, Settings, file};

/// The sources of settings. Each field overrides the ones above it.
#[derive(Clone, Default)]
pub struct Layers {
    /// A run's saved settings, in place of the defaults.
    pub base: Option<Settings>,
    /// The path of a TOML file, or the name of a preset.
    pub config: Option<String>,
    /// The process's variables. Only those named `EXPWEAVER_*` are read.
    pub env: Vec<(String, String)>,
    /// The `key=value` arguments of `--set`.
    pub overrides: Vec<String>,
}

impl Layers {
    /// Merges the layers into validated settings.
    pub fn resolve(self) -> Result<Settings, ConfigError> {
        let file = self.config.as_deref().map(file::load).transpose()?;
        let merged = Config::builder()
            .add_source(file.unwrap_or_default())
            .add_source(Layer::from_variables(self.env)?)
            .add_source(Layer::from_overrides(self.overrides)?)
            .build()
            .expect("a layer holds only known keys, and those are valid paths");

        let base_origin = self.base.is_some().then(|| "the run's saved settings".to_owned());
        let mut settings = self.base.unwrap_or_default();
        let mut origins = HashMap::new();
        for field in settings.fields() {
            let Some(given) = lookup(&merged.cache, field.key) else {
                continue;
            };
            let origin = given.origin().map(str::to_owned);
            if let Err(problem) = field.value.assign(&given.kind) {
                return Err(ConfigError::Invalid {
                    key: field.key.into(),
                    value: describe(&given.kind),
                    origin,
                    problem,
                });
            }
            origins.insert(field.key, origin);
        }
        settings.validate_from(|key| origins.get(key).unwrap_or(&base_origin).clone())?;
        Ok(settings)
    }
}

/// `Config::get` deserializes, which drops the value's origin.
fn lookup<'a>(root: &'a Value, key: &str) -> Option<&'a Value> {
    key.split('.').try_fold(root, |value, part| match &value.kind {
        ValueKind::Table(table) => table.get(part),
        _ => None,
    })
}

fn describe(given: &ValueKind) -> String {
    match given {
        ValueKind::String(text) => format!("{text:?}"),
        ValueKind::Float(number) => format!("{number:?}"),
        ValueKind::Array(_) => "a list".into(),
        ValueKind::Table(_) => "a table".into(),
        other => other.to_string(),
    }
}
