//! Flags that several commands share.

use expweaver_config::{Layers, Settings};
use expweaver_proto::Fault;
use expweaver_tasks::{Dataset, Split, TaskKind};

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
