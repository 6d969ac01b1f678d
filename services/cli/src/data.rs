//! `data check` and `score`, which need no model.

use std::path::PathBuf;

use expweaver_proto::Fault;
use expweaver_tasks::{Split, read_completions};
use serde_json::json;

use crate::console::Console;
use crate::options::TaskOption;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Read a file or a data set's folder, and say what it holds
    Check {
        path: String,
        #[command(flatten)]
        task: TaskOption,
    },
}

pub(crate) fn run(Command::Check { path, task }: Command, console: &Console) -> Result<(), Fault> {
    let data = task.load(&path, Split::All)?;
    let (count, first) = (data.problems.len(), &data.problems[0]);
    let result = json!({
        "task": data.kind,
        "problems": count,
        "sha256": data.fingerprint(),
        "first": { "prompt": first.prompt, "reference": first.reference },
    });
    let text = format!(
        "{count} problems of task {}. The first:\n\n{}\n\nReference: {}",
        data.kind, first.prompt, first.reference
    );
    console.result(&result, &text)
}

#[derive(clap::Args)]
pub(crate) struct ScoreArguments {
    /// The problems: a file, or a data set's folder for its test split
    #[arg(long, value_name = "PATH")]
    data: String,
    /// One {"completion": ...} a line, in the order of the problems
    #[arg(long, value_name = "FILE")]
    completions: PathBuf,
    #[command(flatten)]
    task: TaskOption,
}

pub(crate) fn score(arguments: ScoreArguments, console: &Console) -> Result<(), Fault> {
    let data = arguments.task.load(&arguments.data, Split::Test)?;
    let completions = read_completions(&arguments.completions).map_err(Fault::bad_input)?;
    if completions.len() != data.problems.len() {
        return Err(Fault::BadInput(format!(
            "{} has {} completions, but {} has {} problems; each problem needs one, in order",
            arguments.completions.display(),
            completions.len(),
            arguments.data,
            data.problems.len()
        )));
    }
    let verdicts = data
        .problems
        .iter()
        .zip(&completions)
        .map(|(problem, completion)| problem.score(completion));
    let (rewards, answers): (Vec<f32>, Vec<_>) =
        verdicts.map(|verdict| (verdict.reward, verdict.answer)).unzip();
    let score = rewards.iter().copied().map(f64::from).sum::<f64>() / rewards.len() as f64;
    let text = format!("{:.1}% of {} completions", 100.0 * score, rewards.len());
    console.result(&json!({ "rewards": rewards, "answers": answers, "score": score }), &text)
}
