//! Loads what a command runs on: a pretrained model, or a run's checkpoint on top of one.

use std::path::{Path, PathBuf};
use std::time::Duration;

use expweaver_checkpoint::{Checkpoint, Which};
use expweaver_config::{MemoryKind, SamplingSettings, Settings};
use expweaver_coordinator::{RunState, checkpoint_fault, read_file};
use expweaver_engine::{Replica, Sampling, Watch};
use expweaver_memory::{BankHeader, Delta, Entry, PolicyVersion, SnapshotReader};
use expweaver_model::Policy;
use expweaver_node::Host;

use expweaver_proto::{Fault, Network, Security, names};
use expweaver_rollout::Sampler;

use crate::options::Overrides;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub(crate) enum Choice {
    #[default]
    Last,
    /// The one with the highest dev score
    Best,
}

#[derive(clap::Args)]
pub(crate) struct Source {
    /// A Hub name or a folder; with --run, where that run's model is now
    #[arg(long, value_name = "NAME_OR_DIR", required_unless_present = "run")]
    model: Option<String>,
    /// A run's folder: its adapter, head, bank and settings are used
    #[arg(long, value_name = "DIR")]
    run: Option<PathBuf>,
    /// Which of the run's checkpoints [default: last]
    #[arg(long, value_enum, requires = "run")]
    checkpoint: Option<Choice>,
    #[command(flatten)]
    overrides: Overrides,
}

pub(crate) struct Loaded {
    pub(crate) host: Host,
    policy: Option<Policy>,
    version: PolicyVersion,
    bank: Replica,
    sampling: Sampling,
    watch: Watch,
}

impl Source {
    /// `decoding` adjusts the sampling defaults, before the user's own settings apply.
    pub(crate) fn load(
        self,
        decoding: fn(&SamplingSettings) -> SamplingSettings,
    ) -> Result<Loaded, Fault> {
        let saved = self
            .run
            .map(|run| find_checkpoint(&run, self.checkpoint.unwrap_or_default()))
            .transpose()?;
        let mut base = match &saved {
            Some(saved) => saved_settings(saved),
            None => Settings::default(),
        };
        base.sampling = decoding(&base.sampling);
        let mut settings = self.overrides.resolve(Some(base), None)?;
        if saved.is_none() {
            settings.memory.kind = MemoryKind::None;
        }
        settings.model.name = self.model.or(settings.model.name);
        let host = open_host(settings, saved.as_ref())?;

        let mut bank = Replica::new(host.decoder.device(), host.decoder.architecture().hidden_size);
        let policy = saved.as_ref().map(|saved| read_policy(&host, saved)).transpose()?;
        if let Some(saved) =
            saved.as_ref().filter(|_| host.settings.memory.kind != MemoryKind::None)
        {
            let (header, entries) = read_bank(saved)?;
            let added = entries.map(|entry| Ok(entry?.to_key())).collect::<Result<_, Fault>>()?;
            bank.apply(Delta { version: header.version, reset: true, removed: Vec::new(), added })?;
        }
        let version = PolicyVersion(saved.map_or(0, |saved| saved.step));
        Ok(Loaded {
            sampling: host.sampling(),
            host,
            policy,
            version,
            bank,
            watch: Watch::default(),
        })
    }
}

impl Loaded {
    pub(crate) fn sampler(&self) -> Sampler<'_> {
        Sampler {
            host: &self.host,
            policy: self.policy.as_ref(),
            policy_version: self.version,
            bank: &self.bank,
            sampling: &self.sampling,
            watch: &self.watch,
        }
    }
}

pub(crate) fn find_checkpoint(run: &Path, choice: Choice) -> Result<Checkpoint<RunState>, Fault> {
    let (which, missing) = match choice {
        Choice::Last => (Which::Last, "no checkpoint yet"),
        Choice::Best => {
            (Which::Best, "no best checkpoint: train with eval.every or data.dev to keep one")
        }
    };
    let found = Checkpoint::find(run, which).map_err(checkpoint_fault)?;
    found.ok_or_else(|| Fault::BadInput(format!("the run in {} has {missing}", run.display())))
}

/// A run's settings, less those that describe the machine that trained it.
pub(crate) fn saved_settings(saved: &Checkpoint<RunState>) -> Settings {
    let (mut settings, defaults) = (saved.state.settings.clone(), Settings::default().model);
    (settings.model.device, settings.model.threads) = (defaults.device, defaults.threads);
    settings
}

/// Refuses a model that is not the one that `saved` was trained on.
pub(crate) fn open_host(
    settings: Settings,
    saved: Option<&Checkpoint<RunState>>,
) -> Result<Host, Fault> {
    let unused = Network::new(Security::default(), Duration::ZERO)?;
    Host::open(settings, saved.map(|saved| saved.state.model_sha256.as_str()), unused)
}

pub(crate) fn read_policy(host: &Host, saved: &Checkpoint<RunState>) -> Result<Policy, Fault> {
    Ok(Policy { weights: host.parameters(&read_file(saved, names::WEIGHTS)?)? })
}

pub(crate) fn open_bank_file(saved: &Checkpoint<RunState>) -> Result<std::fs::File, Fault> {
    if saved.state.settings.memory.kind == MemoryKind::None {
        return Err(Fault::BadInput(format!(
            "{} has no bank: it was trained with memory.kind=none",
            saved.path().display()
        )));
    }
    saved.open(names::BANK).map_err(checkpoint_fault)
}

pub(crate) fn read_bank(
    saved: &Checkpoint<RunState>,
) -> Result<(BankHeader, impl Iterator<Item = Result<Entry, Fault>>), Fault> {
    let reader = SnapshotReader::new(open_bank_file(saved)?).map_err(Fault::bad_input)?;
    Ok((reader.header(), reader.map(|entry| entry.map_err(Fault::bad_input))))
}
