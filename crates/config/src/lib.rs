//! Typed, layered settings and the built-in presets.
//!
//! [`Settings`] declares every setting with its default and bounds. [`Layers`] builds one from
//! a TOML file or preset, `EXPWEAVER_*` variables and `key=value` overrides.

mod bounds;
mod choices;
mod device;
mod error;
mod file;
mod layer;
mod layers;
mod presets;
mod resume;
mod section;
mod settings;
mod validate;
mod value;

pub use choices::{LossMode, MemoryKind, Precision, Schedule, SummaryOf};
pub use device::DeviceChoice;
pub use error::ConfigError;
pub use layers::Layers;
pub use presets::preset_names;
pub use settings::{
    DataSettings, EvalSettings, LoraSettings, MemorySettings, ModelSettings, SamplingSettings,
    Settings, SummarySettings, TrainSettings,
};
