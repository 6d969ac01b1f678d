//! `bank`: a run's experience, as of a checkpoint. Reading takes no lock, so it works during training.

mod export;
mod import;
mod inspect;

use std::path::PathBuf;

use expweaver_checkpoint::Checkpoint;
use expweaver_coordinator::RunState;
use expweaver_node::Host;
use expweaver_proto::Fault;

use crate::console::Console;
use crate::options::Overrides;
use crate::source::{Choice, find_checkpoint, open_host, saved_settings};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Count the entries
    Stats(Saved),
    /// Show entries, oldest first
    List(inspect::ListArguments),
    /// Show the entries nearest a text
    Search(inspect::SearchArguments),
    /// Write every entry as JSON Lines
    Export(export::Arguments),
    /// Add exported entries to the run, as a new checkpoint
    Import(import::Arguments),
}

#[derive(clap::Args)]
pub(crate) struct Saved {
    /// The run's folder
    #[arg(long, value_name = "DIR")]
    run: PathBuf,
    /// Which of the run's checkpoints
    #[arg(long, value_enum, default_value_t)]
    checkpoint: Choice,
}

impl Saved {
    fn find(&self) -> Result<Checkpoint<RunState>, Fault> {
        find_checkpoint(&self.run, self.checkpoint)
    }
}

/// For the commands that embed text.
#[derive(clap::Args)]
struct Embedder {
    /// Where the run's model is now, if it has moved
    #[arg(long, value_name = "NAME_OR_DIR")]
    model: Option<String>,
    #[command(flatten)]
    overrides: Overrides,
}

impl Embedder {
    fn open(self, saved: &Checkpoint<RunState>) -> Result<Host, Fault> {
        let mut settings = self.overrides.resolve(Some(saved_settings(saved)), None)?;
        settings.model.name = self.model.or(settings.model.name);
        open_host(settings, Some(saved))
    }
}

pub(crate) fn run(command: Command, console: &Console) -> Result<(), Fault> {
    match command {
        Command::Stats(saved) => inspect::stats(&saved.find()?, console),
        Command::List(arguments) => inspect::list(arguments, console),
        Command::Search(arguments) => inspect::search(arguments, console),
        Command::Export(arguments) => export::run(arguments, console),
        Command::Import(arguments) => import::run(arguments, console),
    }
}
