//! What can be wrong with settings. Every case is bad input.

use std::io;
use std::path::PathBuf;

use crate::preset_names;

/// `origin` names a layer: a file, a preset, a variable or `--set`.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("{name} is neither a settings file nor a preset; the presets are {}", preset_names().join(", "))]
    NotFound { name: String },

    #[error("cannot read the settings file {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },

    /// `cause` gives the line and column.
    #[error("{origin} is not valid TOML: {cause}")]
    Syntax { origin: String, cause: String },

    #[error("--set {text}: expected key=value, such as train.steps=10")]
    MalformedOverride { text: String },

    #[error("unknown setting {key} (from {origin}); did you mean {nearest}?")]
    UnknownKey { key: String, origin: String, nearest: String },

    #[error(
        "{key} (from {origin}) is a section, not a setting; set one of its keys, such as {example}"
    )]
    SectionAsValue { key: String, origin: String, example: String },

    /// `origin` is `None` for a default, and for settings that were built in code.
    #[error("{key} = {value}{}: {problem}", origin.as_ref().map(|o| format!(" (from {o})")).unwrap_or_default())]
    Invalid { key: String, value: String, origin: Option<String>, problem: String },
}
