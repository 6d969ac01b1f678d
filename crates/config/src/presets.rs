//! The files of `configs/`, built in so that the binary works from any folder.

const PRESETS: [(&str, &str); 2] = [
    ("quickstart", include_str!("../../../configs/quickstart.toml")),
    ("paper", include_str!("../../../configs/paper.toml")),
];

/// The names that can be given in place of a settings file.
pub fn preset_names() -> Vec<&'static str> {
    PRESETS.iter().map(|(name, _)| *name).collect()
}

pub(crate) fn preset_text(name: &str) -> Option<&'static str> {
    PRESETS.iter().find(|(preset, _)| *preset == name).map(|(_, text)| *text)
}
