//! The `expweaver` command.

mod bank;
mod console;
mod data;
mod eval;
mod follow;
mod generate;
mod gpu_check;
mod job;
mod link;
mod options;
mod service;
mod signals;
mod source;
mod train;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use expweaver_proto::Fault;

use crate::console::Console;

/// It keeps freed pages, which a training step would otherwise fault in again and again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BAD_INPUT: u8 = 2;

/// Trains LLM agents to learn from their own experience.
#[derive(Parser)]
#[command(version, after_help = "Start with: expweaver train quickstart")]
struct Arguments {
    /// Print the result as JSON, or for `service` the log
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Train a model; run the same command again to resume
    Train(train::Arguments),
    /// Score a model or a run on a data set
    Eval(eval::Arguments),
    /// Answer prompts with a model or a run
    Generate(generate::Arguments),
    /// Inspect a data set
    #[command(subcommand)]
    Data(data::Command),
    /// Score saved completions against a data set
    Score(data::ScoreArguments),
    /// Inspect, export or import a run's experience
    #[command(subcommand)]
    Bank(bank::Command),
    /// Run roles as one process of a cluster
    Service(Box<service::Arguments>),
    /// Submit and steer jobs on a cluster
    Job(job::Arguments),
    /// Compare CUDA with the CPU on logits, gradients and a short training run
    GpuCheck(gpu_check::Arguments),
}

/// Runs a command's async part. Tensor work has threads of its own, so two are enough here.
fn block_on<T>(work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .map_err(Fault::failed)?;
    let outcome = runtime.block_on(work);
    // Cancelled work may still be winding down, and nothing depends on it.
    runtime.shutdown_background();
    outcome
}

fn main() -> ExitCode {
    let Arguments { json, command } = Arguments::parse();
    let console = Console::start(json, matches!(command, Command::Service(_)));
    let done = |()| ExitCode::SUCCESS;
    let outcome = match command {
        Command::Train(arguments) => train::run(arguments, &console),
        Command::Eval(arguments) => eval::run(arguments, &console).map(done),
        Command::Generate(arguments) => generate::run(arguments, &console).map(done),
        Command::Data(command) => data::run(command, &console).map(done),
        Command::Score(arguments) => data::score(arguments, &console).map(done),
        Command::Bank(command) => bank::run(command, &console).map(done),
        Command::Service(arguments) => service::run(*arguments, &console).map(done),
        Command::Job(arguments) => job::run(arguments, &console),
        Command::GpuCheck(arguments) => gpu_check::run(arguments, &console),
    };
    outcome.unwrap_or_else(|fault| {
        console.fail(&fault);
        if matches!(fault, Fault::BadInput(_)) { BAD_INPUT.into() } else { ExitCode::FAILURE }
    })
}
