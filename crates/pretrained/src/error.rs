use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

pub type Result<T, E = PretrainedError> = std::result::Result<T, E>;

/// Why a model could not be opened, or a text could not be turned into tokens.
#[derive(Debug, thiserror::Error)]
pub enum PretrainedError {
    #[error(
        "there is no folder `{0}`; give the folder that holds the model's config.json, \
         or a Hub name of the form owner/name"
    )]
    NoSuchFolder(String),

    #[error(
        "`{0}` is neither a folder here nor a model on the Hub; check the spelling, \
         or set HF_TOKEN if the model is private"
    )]
    NoSuchModel(String),

    #[error(
        "`{0}` is gated; accept its terms on its Hub page, then set HF_TOKEN to a token of \
         that account"
    )]
    Gated(String),

    #[error(
        "`{0}` is not a folder here, and the Hub refused access to it; check the spelling, \
         and that HF_TOKEN may read the model"
    )]
    AccessDenied(String),

    #[error(
        "HF_HUB_OFFLINE is set, and `{model}` is neither a folder nor complete in the cache at \
         {cache}: {reason}; unset HF_HUB_OFFLINE to download it"
    )]
    NotCached { model: String, cache: PathBuf, reason: String },

    #[error(
        "could not download {file} of `{model}`: {reason}; check the network and HF_ENDPOINT, \
         or give a folder that holds the model"
    )]
    Download { model: String, file: String, reason: String },

    #[error("`{model}` has no {file}")]
    MissingFile { model: String, file: String },

    #[error(
        "`{0}` has only PyTorch .bin weights, and safetensors are needed; convert them with \
         Transformers' from_pretrained and save_pretrained"
    )]
    PickledWeights(String),

    #[error(
        "`{0}` has no chat template in chat_template.jinja or tokenizer_config.json; use an \
         instruction-tuned model, or add a chat_template.jinja to a copy of its folder"
    )]
    NoChatTemplate(String),

    #[error("unsupported {option} in the model's config.json; {supported}")]
    Unsupported { option: String, supported: &'static str },

    #[error("the model's {file} is invalid: {reason}")]
    Invalid { file: String, reason: String },

    #[error("the model's chat template failed: {0}")]
    Template(String),

    #[error("the model's tokenizer failed: {0}")]
    Tokenizer(String),

    #[error("could not access {path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
}

impl PretrainedError {
    /// Whether the user must change what they asked for, as opposed to a network or disk fault.
    pub fn is_bad_input(&self) -> bool {
        !matches!(self, Self::Download { .. } | Self::Io { .. })
    }

    /// Whether fetching more of the model's files could cure this.
    pub(crate) fn is_absence(&self) -> bool {
        matches!(self, Self::MissingFile { .. } | Self::PickledWeights(_) | Self::NoChatTemplate(_))
    }

    pub(crate) fn unsupported(option: impl Into<String>, supported: &'static str) -> Self {
        Self::Unsupported { option: option.into(), supported }
    }

    pub(crate) fn invalid(file: &str, reason: impl Display) -> Self {
        Self::Invalid { file: file.to_owned(), reason: reason.to_string() }
    }

    pub(crate) fn io(path: &Path, cause: io::Error) -> Self {
        Self::Io { path: path.to_owned(), cause }
    }
}
