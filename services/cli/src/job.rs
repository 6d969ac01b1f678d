//! `job`: the client of the control API.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;

use expweaver_proto::{Directive, Fault, JobState, JobStatus, Peer};
use futures::TryStreamExt;
use serde_json::{Value, json};

use crate::console::Console;
use crate::follow::{describe, outcome, report, until_stopped};
use crate::link::LinkOptions;
use crate::options::JobOptions;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    link: LinkOptions,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Queue a job; paths are those of the coordinator's --data and --models folders
    Submit {
        #[command(flatten)]
        job: JobOptions,
        /// The job's name, and its run folder's [default: the config's name]
        #[arg(long)]
        name: Option<String>,
        /// Follow the job to its end, as `job watch` does
        #[arg(long)]
        wait: bool,
    },
    /// Show all jobs
    List,
    /// Show one job
    Status { name: String },
    /// Follow a job until it stops; the job goes on if this command is ended
    Watch { name: String },
    /// Checkpoint a job and let the next one run
    Pause { name: String },
    /// Queue a paused or failed job again
    Resume { name: String },
    /// End a job at once and for good; its checkpoints are kept
    Cancel { name: String },
    /// Have a running job write a checkpoint at its next step
    Checkpoint { name: String },
    /// Copy a job's metrics and its last and best checkpoints, as a run folder
    Fetch {
        name: String,
        /// A new folder
        #[arg(long, value_name = "DIR")]
        to: PathBuf,
    },
}

pub(crate) fn run(
    Arguments { command, link }: Arguments,
    console: &Console,
) -> Result<ExitCode, Fault> {
    let network = link.network(false, false)?;
    crate::block_on(async {
        act(command, &network.peer(&link.coordinator)?, console).await.map_err(
            |fault| match fault {
                Fault::Unavailable(cause) => Fault::Failed(format!(
                    "no answer from the coordinator at {}: {cause}",
                    link.coordinator
                )),
                other => other,
            },
        )
    })
}

async fn act(command: Command, coordinator: &Peer, console: &Console) -> Result<ExitCode, Fault> {
    let job = match command {
        Command::Submit { job, name, wait } => {
            let name = name.unwrap_or_else(|| job.default_name().into());
            let submitted = coordinator
                .submit(&name, serde_json::to_string(&job.resolve()?).map_err(Fault::failed)?)
                .await?;
            if wait {
                return watch(coordinator, &name, console).await;
            }
            submitted
        }
        Command::List => {
            let jobs = coordinator.jobs().await?;
            let text = if jobs.is_empty() {
                "No jobs".into()
            } else {
                jobs.iter().map(line).collect::<Vec<_>>().join("\n")
            };
            console.result(&json!({ "jobs": jobs.iter().map(row).collect::<Vec<_>>() }), &text)?;
            return Ok(ExitCode::SUCCESS);
        }
        Command::Status { name } => coordinator.job(&name).await?,
        Command::Watch { name } => {
            return watch(coordinator, &coordinator.job(&name).await?.name, console).await;
        }
        Command::Resume { name } => coordinator.direct(&name, Directive::Resume).await?,
        Command::Pause { name } => direct_and_wait(coordinator, &name, Directive::Pause).await?,
        Command::Cancel { name } => direct_and_wait(coordinator, &name, Directive::Cancel).await?,
        Command::Checkpoint { name } => {
            direct_and_wait(coordinator, &name, Directive::Checkpoint).await?
        }
        Command::Fetch { name, to } => {
            fetch(coordinator, &name, &to).await?;
            console.result(
                &json!({ "run": to.display().to_string() }),
                &format!("Fetched job {name} into {}", to.display()),
            )?;
            return Ok(ExitCode::SUCCESS);
        }
    };
    console.result(&row(&job), &line(&job))?;
    Ok(ExitCode::SUCCESS)
}

async fn direct_and_wait(
    coordinator: &Peer,
    name: &str,
    directive: Directive,
) -> Result<JobStatus, Fault> {
    let mut job = coordinator.direct(name, directive).await?;
    let asked_at = job.progress.step;
    let saved = |job: &JobStatus| {
        directive == Directive::Checkpoint && job.progress.checkpoint_step >= Some(asked_at)
    };
    let mut changes = coordinator.watch(name).await?;
    while job.state == JobState::Running && !saved(&job) {
        job = changes.try_next().await?.ok_or_else(|| Fault::Unavailable("it stopped".into()))?;
    }
    Ok(job)
}

async fn watch(coordinator: &Peer, name: &str, console: &Console) -> Result<ExitCode, Fault> {
    let mut shown = None;
    let log = |job: &JobStatus| {
        if shown.replace((job.state, job.progress.step)) != shown {
            tracing::info!(target: "step", "{}", line(job));
        }
    };
    let job = until_stopped(coordinator, name, console, log).await?;
    report(&job, &format!("as job {name}"), &format!("Job {name} is {}.", job.state), console)
}

fn line(job: &JobStatus) -> String {
    let detail = job.failure.as_ref().map_or_else(|| describe(&job.progress), Fault::to_string);
    format!(
        "{:<24} {:<10} step {}/{}  {detail}",
        job.name, job.state, job.progress.step, job.progress.steps
    )
    .trim_end()
    .into()
}

fn row(job: &JobStatus) -> Value {
    let mut row = json!(job.progress);
    (row["name"], row["state"]) = (json!(job.name), json!(job.state));
    row["error"] = json!(job.failure.as_ref().map(Fault::to_string));
    let latest = outcome(job).ok().flatten().filter(|outcome| outcome.step == job.progress.step);
    row["weights_sha256"] = json!(latest.map(|outcome| outcome.state.weights_sha256));
    row
}

/// The folder appears whole or not at all.
async fn fetch(coordinator: &Peer, name: &str, to: &Path) -> Result<(), Fault> {
    if fs::read_dir(to).map_or(to.exists(), |mut entries| entries.next().is_some()) {
        return Err(Fault::BadInput(format!(
            "{} already exists; choose a new folder",
            to.display()
        )));
    }
    let cannot_write =
        |error: std::io::Error| Fault::Failed(format!("cannot write {}: {error}", to.display()));
    let mut pieces = coordinator.results(name).await?;
    let parent = std::path::absolute(to).map_err(cannot_write)?.with_file_name("");
    let draft = fs::create_dir_all(&parent)
        .and_then(|()| tempfile::tempdir_in(&parent))
        .map_err(cannot_write)?;
    let run = draft.path().join("run");
    while let Some((file, data)) = pieces.try_next().await? {
        if !Path::new(&file).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(Fault::Failed(format!(
                "the coordinator sent a file outside the run: {file:?}"
            )));
        }
        let path = run.join(file);
        path.parent().map_or(Ok(()), fs::create_dir_all).map_err(cannot_write)?;
        OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)
            .and_then(|mut file| file.write_all(&data))
            .map_err(cannot_write)?;
    }
    fs::rename(run, to).map_err(cannot_write)
}
