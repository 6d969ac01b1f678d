//! One source of settings. A layer holds known keys only, and each value remembers its origin.

use config::{Map, Source, Value, ValueKind};

use crate::{ConfigError, Settings};

const VARIABLE_PREFIX: &str = "EXPWEAVER_";

#[derive(Clone, Debug, Default)]
pub(crate) struct Layer {
    values: Map<String, Value>,
}

impl Layer {
    pub fn from_table(table: Map<String, Value>, origin: &str) -> Result<Self, ConfigError> {
        let mut layer = Self::default();
        layer.insert_table("", table, origin)?;
        Ok(layer)
    }

    /// Takes the `EXPWEAVER_*` variables and ignores the rest.
    pub fn from_variables(mut variables: Vec<(String, String)>) -> Result<Self, ConfigError> {
        // When a key is spelled both ways, `__` wins whatever the environment's order.
        variables.sort_by_key(|(name, _)| (name.contains("__"), name.clone()));
        let keys = Settings::keys();
        let mut layer = Self::default();
        for (name, text) in variables {
            let Some(rest) = name.strip_prefix(VARIABLE_PREFIX) else {
                continue;
            };
            let spelled = rest.to_lowercase().replace("__", ".");
            let key = keys.iter().copied().find(|key| key.replace('.', "_") == spelled);
            let origin = format!("the variable {name}");
            layer.insert(key.unwrap_or(&spelled), text.into(), &origin)?;
        }
        Ok(layer)
    }

    /// Takes `key=value` pairs, of which the last for a key wins.
    pub fn from_overrides(overrides: Vec<String>) -> Result<Self, ConfigError> {
        let mut layer = Self::default();
        for text in overrides {
            match text.split_once('=') {
                Some((key, value)) if !key.trim().is_empty() => {
                    layer.insert(key.trim(), value.into(), "--set")?;
                }
                _ => return Err(ConfigError::MalformedOverride { text }),
            }
        }
        Ok(layer)
    }

    fn insert_table(
        &mut self,
        prefix: &str,
        table: Map<String, Value>,
        origin: &str,
    ) -> Result<(), ConfigError> {
        // Sorted, so that a file with two mistakes reports the same one every time.
        let mut entries: Vec<_> = table.into_iter().collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        for (name, value) in entries {
            let key = format!("{prefix}{name}");
            match value.kind {
                ValueKind::Table(inner) if holds_settings(&key, &inner) => {
                    self.insert_table(&format!("{key}."), inner, origin)?;
                }
                given => self.insert(&key, given, origin)?,
            }
        }
        Ok(())
    }

    fn insert(&mut self, key: &str, given: ValueKind, origin: &str) -> Result<(), ConfigError> {
        let origin = origin.to_owned();
        if Settings::keys().contains(&key) {
            self.values.insert(key.into(), Value::new(Some(&origin), given));
            return Ok(());
        }
        Err(match first_key_in(key) {
            Some(example) => {
                ConfigError::SectionAsValue { key: key.into(), origin, example: example.into() }
            }
            None => ConfigError::UnknownKey {
                key: key.into(),
                origin,
                nearest: nearest_key(key).into(),
            },
        })
    }
}

impl Source for Layer {
    fn clone_into_box(&self) -> Box<dyn Source + Send + Sync> {
        Box::new(self.clone())
    }

    fn collect(&self) -> Result<Map<String, Value>, config::ConfigError> {
        Ok(self.values.clone())
    }
}

/// Whether to look inside a table. A misspelled section is entered too, because its keys make
/// for a better suggestion than its name alone.
fn holds_settings(key: &str, table: &Map<String, Value>) -> bool {
    first_key_in(key).is_some() || !(table.is_empty() || Settings::keys().contains(&key))
}

fn first_key_in(section: &str) -> Option<&'static str> {
    let prefix = format!("{section}.");
    Settings::keys().into_iter().find(|key| key.starts_with(&prefix))
}

/// A right name under a wrong or missing section is a common slip, so the last parts count
/// as much as the whole keys.
fn nearest_key(unknown: &str) -> &'static str {
    fn last_part(key: &str) -> &str {
        key.rsplit_once('.').map_or(key, |(_, name)| name)
    }
    let unknown = unknown.to_lowercase();
    let likeness = |key: &str| {
        strsim::normalized_damerau_levenshtein(&unknown, key)
            + strsim::normalized_damerau_levenshtein(last_part(&unknown), last_part(key))
    };
    Settings::keys()
        .into_iter()
        .min_by(|a, b| likeness(b).total_cmp(&likeness(a)))
        .expect("there are settings")
}
