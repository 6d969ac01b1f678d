//! Flags that several commands share.

use expweaver_config::{Layers, Settings};
use expweaver_proto::Fault;
use expweaver_tasks::{Dataset, Split, TaskKind};

/// Variables that configure a process and not a job.
const PROCESS_VARIABLES: [&str; 3] =
    ["EXPWEAVER_TOKEN", "EXPWEAVER_COORDINATOR", "EXPWEAVER_RUN_SETTINGS"];

/// What a job is, for `train` and `job submit`.
#[derive(clap::Args)]
pub(crate) struct JobOptions {
    /// A TOML file, or a preset: quickstart or paper
    config: Option<String>,
    /// A Hub name or a folder
    #[arg(long, value_name = "NAME_OR_DIR")]
    model: Option<String>,
    /// The training problems: a file, or a data set's folder
    #[arg(long, value_name = "PATH")]
    data: Option<String>,
    #[command(flatten)]
    task: TaskOption,
    #[command(flatten)]
    overrides: Overrides,
}

impl JobOptions {
    /// The config's name, for a run that is given none.
    pub(crate) fn default_name(&self) -> &str {
        let stem = self
            .config
            .as_deref()
            .and_then(|config| std::path::Path::new(config).file_stem()?.to_str());
        stem.unwrap_or("default")
    }

    pub(crate) fn resolve(self) -> Result<Settings, Fault> {
        let mut settings = self.overrides.resolve(None, self.config)?;
        settings.model.name = self.model.or(settings.model.name);
        settings.data.task = self.task.kind.map(|kind| kind.to_string()).or(settings.data.task);
        if let Some(data) = self.data {
            // A preset's own dev and test sets say nothing about other data.
            if !data.starts_with("builtin:") {
                for set in [&mut settings.data.dev, &mut settings.data.test] {
                    set.take_if(|source| source.starts_with("builtin:"));
                }
            }
            settings.data.train = Some(data);
        }
        Ok(settings)
    }
}

#[derive(clap::Args, Default)]
pub(crate) struct Overrides {
    /// Change a setting, such as sampling.max_new_tokens=64; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    assignments: Vec<String>,
}

impl Overrides {
    /// Layers `config`, the environment and `--set` over `base`, or over the defaults.
    pub(crate) fn resolve(
        &self,
        base: Option<Settings>,
        config: Option<String>,
    ) -> Result<Settings, Fault> {
        let variables = std::env::vars_os();
        let env = variables
            .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()))
            .filter(|(name, _): &(String, String)| !PROCESS_VARIABLES.contains(&name.as_str()))
            .collect();
        Layers { base, config, env, overrides: self.assignments.clone() }
            .resolve()
            .map_err(Fault::bad_input)
    }
}

#[derive(clap::Args)]
pub(crate) struct TaskOption {
    /// exact, gsm8k or arc; needed only where the data's fields leave it open
    #[arg(long = "task", value_name = "KIND")]
    pub(crate) kind: Option<TaskKind>,
}

impl TaskOption {
    pub(crate) fn load(&self, source: &str, split: Split) -> Result<Dataset, Fault> {
        Dataset::load(source, self.kind, split).map_err(Fault::bad_input)
    }
}
