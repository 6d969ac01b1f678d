//! `train`: starts every role in this process, on loopback gRPC, and follows the job.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use expweaver_checkpoint::RunFolder;
use expweaver_config::{MemoryKind, Settings};
use expweaver_coordinator::{Job, Outcome, Sources, checkpoint_fault};
use expweaver_node::Host;
use expweaver_proto::{Fault, Peer, Role};
use expweaver_store::EmbeddedStore;
use indicatif::{HumanCount, HumanDuration, ProgressBar};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::console::Console;
use crate::options::{Overrides, TaskOption};
use crate::source::{check_prompt_lengths, model_fault, open_model};

/// What a shell reports for Ctrl-C, so that `train && next` does not go on.
const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A TOML file, or a preset: quickstart or paper
    config: Option<String>,
    /// A Hub name or a folder
    #[arg(long, value_name = "NAME_OR_DIR")]
    model: Option<String>,
    /// The training problems: a file, or a data set's folder
    #[arg(long, value_name = "PATH")]
    data: Option<String>,
    /// The run's folder [default: runs/ and the config's name]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    task: TaskOption,
    #[command(flatten)]
    overrides: Overrides,
}

pub(crate) fn run(arguments: Arguments, console: &Console) -> Result<ExitCode, Fault> {
    let Arguments { config, model, data, out, task, overrides } = arguments;
    let name = config.as_deref().and_then(|config| Path::new(config).file_stem());
    let out = out.unwrap_or_else(|| Path::new("runs").join(name.unwrap_or("default".as_ref())));
    let mut settings = overrides.resolve(None, config)?;
    settings.model.name = model.or(settings.model.name);
    settings.data.task = task.kind.map(|kind| kind.to_string()).or(settings.data.task);
    if let Some(data) = data {
        // A preset's own dev and test sets say nothing about other data.
        if !data.starts_with("builtin:") {
            for set in [&mut settings.data.dev, &mut settings.data.test] {
                set.take_if(|source| source.starts_with("builtin:"));
            }
        }
        settings.data.train = Some(data);
    }
    let outcome = train(settings, &out, console)?;
    report(&outcome, &out, console)?;
    Ok(if outcome.finished { ExitCode::SUCCESS } else { INTERRUPTED.into() })
}

pub(crate) fn train(
    mut settings: Settings,
    out: &Path,
    console: &Console,
) -> Result<Outcome, Fault> {
    let sources = Sources::load(&settings)?;
    // Later commands find a local model from any working folder.
    if let Some(name) = &mut settings.model.name
        && let Some(whole) = Path::new(name)
            .canonicalize()
            .ok()
            .and_then(|path| path.into_os_string().into_string().ok())
    {
        *name = whole;
    }
    let (model, device) = open_model(&settings)?;
    let folder = RunFolder::open(out).map_err(checkpoint_fault)?;
    let model_sha256 = model.fingerprint().map_err(model_fault)?;
    let host = Arc::new(Host::load(settings.clone(), model, &device)?);
    sources.datasets().try_for_each(|data| check_prompt_lengths(&host, data))?;
    tracing::info!(
        "Training {} ({device}; {} trained values) in {}",
        settings.model.name.as_deref().unwrap_or_default(),
        HumanCount(host.shape.size() as u64),
        out.display()
    );
    let job = Job {
        data: sources.divide(&settings)?,
        settings,
        folder,
        model_sha256,
        stop_tokens: host.chat.stop_tokens().to_vec(),
        width: host.decoder.architecture().hidden_size,
        stop: CancellationToken::new(),
    };
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .map_err(Fault::failed)?;
    let outcome = runtime.block_on(run_roles(&host, job, console));
    // Cancelled work may still be winding down, and nothing depends on it.
    runtime.shutdown_background();
    outcome
}

async fn run_roles(host: &Arc<Host>, job: Job, console: &Console) -> Result<Outcome, Fault> {
    stop_on_signals(job.stop.clone()).map_err(Fault::failed)?;
    let store_dir = job.folder.store_dir();
    let (coordinator, mut ended) = expweaver_coordinator::start(job, &host.network).await?;
    let peer = host.network.peer(coordinator.address())?;
    let mut roles = vec![
        expweaver_learner::start(host).await?.announced(Role::Learner, peer.clone()),
        expweaver_rollout::start(host).await?.announced(Role::Rollout, peer.clone()),
    ];
    if host.settings.memory.kind != MemoryKind::None {
        let store: expweaver_bank::OpenStore =
            Arc::new(move || Ok(Box::new(EmbeddedStore::at(&store_dir))));
        roles.push(
            expweaver_summarizer::start(host).await?.announced(Role::Summarizer, peer.clone()),
        );
        roles.push(expweaver_bank::start(host, store).await?.announced(Role::Bank, peer.clone()));
    }
    let bar = console.bar(host.settings.train.steps);
    loop {
        tokio::select! {
            outcome = ended.recv() => return outcome.unwrap_or_else(|| Err(Fault::failed("the coordinator stopped"))),
            () = refresh(&bar, &peer), if !bar.is_hidden() => {}
        }
    }
}

async fn refresh(bar: &ProgressBar, coordinator: &Peer) {
    if let Ok(progress) = coordinator.progress().await {
        bar.set_position(progress.step);
        bar.set_message(
            match (progress.reward, progress.tokens_per_second, progress.seconds_left) {
                (Some(reward), Some(rate), Some(left)) => {
                    let left = HumanDuration(Duration::from_secs(left as u64));
                    format!(
                        "reward {reward:.2}, {rate:.0} tokens/s, {left:#} left, {}",
                        progress.activity
                    )
                }
                _ => progress.activity,
            },
        );
    }
    tokio::time::sleep(Duration::from_millis(250)).await;
}

/// The first Ctrl-C or SIGTERM stops at a step boundary. A second one ends the process at once.
fn stop_on_signals(stop: CancellationToken) -> std::io::Result<()> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if stop.is_cancelled() {
                std::process::exit(INTERRUPTED.into());
            }
            tracing::info!(
                "Stopping: an update under way is finished and saved first. Press Ctrl-C again to quit at once"
            );
            stop.cancel();
        }
    });
    Ok(())
}

fn report(outcome: &Outcome, out: &Path, console: &Console) -> Result<(), Fault> {
    let Outcome { step, finished, state, checkpoint } = outcome;
    let after = state.test_after.filter(|scored| scored.step == *step);
    let mut text = match finished {
        true => format!("Trained {step} steps in {}\n", out.display()),
        false => format!("Stopped after step {step}. Run the same command to resume.\n"),
    };
    let mut line = |label: &str, value: String| text += &format!("\n{label:<16}{value}");
    if let Some(before) = state.test_before {
        line("test, before", before.score.to_string());
    }
    if let Some(after) = after {
        line("test, after", after.score.to_string());
    }
    if let Some(best) = state.best() {
        line("best dev", format!("{}, at step {}", best.score, best.step));
    }
    if state.settings.memory.kind != MemoryKind::None {
        line("bank", format!("{} experiences", state.bank_entries));
    }
    line("weights_sha256", state.weights_sha256.clone());
    let result = json!({
        "steps": step,
        "finished": finished,
        "weights_sha256": state.weights_sha256,
        "bank_entries": state.bank_entries,
        "checkpoint": checkpoint.as_ref().map(|path| path.display().to_string()),
        "test_before": state.test_before,
        "test_after": after,
        "best_dev": state.best(),
    });
    console.result(&result, &text)
}
