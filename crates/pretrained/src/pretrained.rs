use std::fmt;
use std::path::{Path, PathBuf};

use crate::architecture::CONFIG;
use crate::chat::{GENERATION_CONFIG, TOKENIZER_CONFIG};
use crate::fingerprint::Fingerprint;
use crate::json::JsonObject;
use crate::source::{CachedRepo, Folder, HubRepo, Source};
use crate::weights::weight_files;
use crate::{Architecture, Chat, HubOptions, PretrainedError, Result};

/// A supported model whose files are all on this machine. Its weights are not yet read.
pub struct Pretrained {
    pub architecture: Architecture,
    pub chat: Chat,
    pub weight_files: Vec<PathBuf>,
    /// Covers all but the weights, as they were when parsed.
    settings: Fingerprint,
}

impl Pretrained {
    /// Opens a folder, or else a Hub name, downloading what the cache lacks.
    ///
    /// This blocks, so call it outside any Tokio runtime.
    pub fn open(name_or_dir: &str) -> Result<Self> {
        Self::open_with(name_or_dir, &HubOptions::from_env())
    }

    /// [`open`](Self::open), with the Hub's settings given instead of read from the environment.
    pub fn open_with(name_or_dir: &str, hub: &HubOptions) -> Result<Self> {
        let (model, path) = (name_or_dir, Path::new(name_or_dir));
        if path.is_dir() {
            Self::load(&Folder { model, path })
        } else if HubRepo::is_name(model) && !path.exists() {
            Self::open_by_name(model, hub)
        } else {
            Err(PretrainedError::NoSuchFolder(model.to_owned()))
        }
    }

    /// SHA-256, in hex, of the config, tokenizer, template, stop tokens and weights.
    ///
    /// It depends on content only, not on where the model lies. It reads every weight file.
    pub fn fingerprint(&self) -> Result<String> {
        let mut fingerprint = self.settings.clone();
        for path in &self.weight_files {
            fingerprint.add_file(path).map_err(|cause| PretrainedError::io(path, cause))?;
        }
        Ok(fingerprint.finish())
    }

    /// The cache comes first, so that a push to the Hub cannot change the model under a run.
    fn open_by_name(model: &str, hub: &HubOptions) -> Result<Self> {
        let mut reason = "it has never been downloaded".to_owned();
        // A model loads without these but may then miss a stop token or its BOS, so the Hub is
        // asked unless the cache can tell whether they exist.
        let optional = [GENERATION_CONFIG, TOKENIZER_CONFIG];
        if let Some(cached) = CachedRepo::find(&hub.cache_dir, model)
            && (hub.offline || optional.iter().all(|file| cached.knows(file)))
        {
            let path = &cached.snapshot();
            match Self::load(&Folder { model, path }) {
                Err(error) if error.is_absence() => reason = error.to_string(),
                settled => return settled,
            }
        }
        if hub.offline {
            return Err(PretrainedError::NotCached {
                model: model.to_owned(),
                cache: hub.cache_dir.clone(),
                reason,
            });
        }
        Self::load(&HubRepo::connect(model, hub)?)
    }

    /// The weights come last, so a model that must be refused costs only small downloads.
    fn load(source: &dyn Source) -> Result<Self> {
        let mut settings = Fingerprint::default();
        let config = source.read_required(CONFIG)?;
        settings.add(&config);
        let config = JsonObject::parse(CONFIG, &config)?;
        let architecture = Architecture::from_config(&config)?;
        let chat = Chat::load(source, &config, architecture.vocab_size, &mut settings)?;
        Ok(Self { architecture, chat, weight_files: weight_files(source)?, settings })
    }
}

impl fmt::Debug for Pretrained {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pretrained")
            .field("architecture", &self.architecture)
            .field("weight_files", &self.weight_files)
            .finish_non_exhaustive()
    }
}
