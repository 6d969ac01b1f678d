use std::error::Error;
use std::path::PathBuf;

use hf_hub::{HFClient, HFError, HFRepositorySync, RepoTypeModel};

use super::{CachedRepo, Source};
use crate::architecture::CONFIG;
use crate::{PretrainedError, Result};

/// How to reach the Hub. The token always comes from `HF_TOKEN` or the saved login.
#[derive(Clone, Debug)]
pub struct HubOptions {
    pub cache_dir: PathBuf,
    pub endpoint: String,
    /// Use the cache only, and fail if the model is not in it.
    pub offline: bool,
}

impl HubOptions {
    /// Reads `HF_HOME`, `HF_HUB_CACHE`, `HF_ENDPOINT` and `HF_HUB_OFFLINE` as Python does.
    pub fn from_env() -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let is_true = |value: String| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase());
        Self {
            cache_dir: hf_hub::resolve_cache_dir(),
            endpoint: variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            offline: variable("HF_HUB_OFFLINE").is_some_and(is_true),
        }
    }
}

/// A model on the Hub, held at one commit so that its files belong together.
pub(crate) struct HubRepo<'a> {
    remote: Remote<'a>,
    cached: CachedRepo,
}

impl<'a> HubRepo<'a> {
    /// Whether `text` has the form `owner/name`. Anything else can only be meant as a path.
    pub fn is_name(text: &str) -> bool {
        let is_part = |part: &str| {
            let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            !part.is_empty() && !part.starts_with('.') && part.chars().all(allowed)
        };
        text.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
    }

    /// Fetches `config.json` from `main`, which proves access and settles the commit.
    pub fn connect(model: &'a str, options: &'a HubOptions) -> Result<Self> {
        tracing::info!("downloading {model} to {}", options.cache_dir.display());
        let remote = Remote::new(model, options)?;
        if remote.download(CONFIG, "main")?.is_none() {
            return Err(match CachedRepo::find(&options.cache_dir, model) {
                // Only a repository that exists has a commit to record.
                Some(cached) if cached.is_absent(CONFIG) => PretrainedError::MissingFile {
                    model: model.to_owned(),
                    file: CONFIG.to_owned(),
                },
                _ => PretrainedError::NoSuchModel(model.to_owned()),
            });
        }
        let cached = CachedRepo::find(&options.cache_dir, model).ok_or_else(|| {
            PretrainedError::io(&options.cache_dir, std::io::ErrorKind::NotFound.into())
        })?;
        Ok(Self { remote, cached })
    }
}

impl Source for HubRepo<'_> {
    fn model(&self) -> &str {
        self.remote.model
    }

    fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        if self.cached.is_absent(file) {
            return Ok(None);
        }
        let path = self.remote.download(file, &self.cached.commit)?;
        if path.is_none() {
            self.cached.mark_absent(file);
        }
        Ok(path)
    }

    fn has(&self, file: &str) -> Result<bool> {
        Ok(self.remote.has(file, &self.cached.commit))
    }
}

/// The requests themselves, with the client's errors put in the user's terms.
struct Remote<'a> {
    model: &'a str,
    options: &'a HubOptions,
    repo: HFRepositorySync<RepoTypeModel>,
}

impl<'a> Remote<'a> {
    fn new(model: &'a str, options: &'a HubOptions) -> Result<Self> {
        let client = HFClient::builder()
            .endpoint(&options.endpoint)
            .cache_dir(&options.cache_dir)
            .build_sync()
            .map_err(|error| explain(error, model, CONFIG, options))?;
        let (owner, name) = hf_hub::split_id(model);
        Ok(Self { model, options, repo: client.model(owner, name) })
    }

    fn download(&self, file: &str, revision: &str) -> Result<Option<PathBuf>> {
        loop {
            let request = self.repo.download_file().filename(file).revision(revision);
            match request.send() {
                Ok(path) => return Ok(Some(path)),
                Err(HFError::EntryNotFound { .. }) => return Ok(None),
                // The client waits ten seconds for the lock; weights take longer than that.
                Err(HFError::CacheLockTimeout { .. }) => {
                    tracing::info!("waiting for another process that is downloading {file}");
                }
                Err(error) => return Err(explain(error, self.model, file, self.options)),
            }
        }
    }

    fn has(&self, file: &str, revision: &str) -> bool {
        let request = self.repo.file_exists().filename(file).revision(revision);
        // After a 404 the client confirms the revision through an API that mirrors may lack.
        request.send().unwrap_or(false)
    }
}

fn explain(error: HFError, model: &str, file: &str, options: &HubOptions) -> PretrainedError {
    let model = model.to_owned();
    match error {
        HFError::AuthRequired { context } | HFError::Forbidden { context } => {
            match context.error_code.as_deref() {
                Some("GatedRepo") => PretrainedError::Gated(model),
                // The Hub answers 401 for a missing repository, so as not to reveal private ones.
                Some("RepoNotFound") => PretrainedError::NoSuchModel(model),
                _ => PretrainedError::AccessDenied(model),
            }
        }
        HFError::RepoNotFound { .. } => PretrainedError::NoSuchModel(model),
        HFError::Io(cause) => PretrainedError::io(&options.cache_dir, cause),
        error => {
            // The outer layers say only that a request failed; the innermost says why.
            let mut cause: &dyn Error = &error;
            while let Some(inner) = cause.source() {
                cause = inner;
            }
            PretrainedError::Download {
                model,
                file: file.to_owned(),
                reason: format!("{}: {cause}", options.endpoint),
            }
        }
    }
}
