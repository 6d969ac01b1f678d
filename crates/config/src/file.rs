//! Finds and parses the settings file or preset.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use config::{FileFormat, Format};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::ConfigError;
use crate::layer::Layer;
use crate::presets::preset_text;

/// A file wins over a preset of the same name. A folder does not, since `--out quickstart`
/// makes one.
pub(crate) fn load(name: &str) -> Result<Layer, ConfigError> {
    let path = Path::new(name);
    match preset_text(name) {
        Some(text) if !path.is_file() => parse(text, &format!("the preset {name}")),
        _ => match read(path) {
            Ok(text) => parse(&text, name),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                Err(ConfigError::NotFound { name: name.into() })
            }
            Err(cause) => Err(ConfigError::Unreadable { path: path.into(), cause }),
        },
    }
}

fn read(path: &Path) -> io::Result<String> {
    let mut text = String::new();
    DecodeReaderBytesBuilder::new().build(File::open(path)?).read_to_string(&mut text)?;
    Ok(text)
}

fn parse(text: &str, origin: &str) -> Result<Layer, ConfigError> {
    let table = FileFormat::Toml.parse(None, text).map_err(|cause| ConfigError::Syntax {
        origin: origin.into(),
        cause: cause.to_string().trim_end().into(),
    })?;
    Layer::from_table(table, origin)
}
