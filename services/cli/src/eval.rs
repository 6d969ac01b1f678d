use std::num::NonZeroUsize;

use expweaver_config::SamplingSettings;
use expweaver_coordinator::{Score, check_prompt_lengths, evaluation_leases};
use expweaver_proto::Fault;
use expweaver_tasks::Split;
use indicatif::HumanDuration;

use crate::console::Console;
use crate::options::TaskOption;
use crate::source::Source;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: Source,
    /// A file, or a data set's folder for its test split
    #[arg(long, value_name = "PATH")]
    data: String,
    /// Score only the first N problems
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    #[command(flatten)]
    task: TaskOption,
}

pub(crate) fn run(arguments: Arguments, console: &Console) -> Result<(), Fault> {
    let mut data = arguments.task.load(&arguments.data, Split::Test)?;
    data.problems.truncate(arguments.limit.map_or(usize::MAX, NonZeroUsize::get));
    let loaded = arguments.source.load(SamplingSettings::greedy)?;
    check_prompt_lengths(&loaded.host.chat, loaded.host.token_limit(), &data)?;

    let bar = console.bar(data.problems.len() as u64);
    let mut groups = Vec::new();
    for lease in evaluation_leases(&data.problems, &loaded.host.settings) {
        groups.extend(loaded.sampler().sample(&lease)?);
        bar.set_position(groups.len() as u64);
        bar.set_message(format!("{:#} left", HumanDuration(bar.eta())));
        tracing::info!(target: "step", "Scored {}/{} problems", groups.len(), data.problems.len());
    }
    drop(bar);
    let score = Score::of(&groups);
    console.result(&score, &format!("{score}, {:.1} tokens a problem", score.tokens_per_problem))
}
