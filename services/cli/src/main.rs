//! The `expweaver` command.

mod bank;
mod console;
mod data;
mod eval;
mod generate;
mod gpu_check;
mod options;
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
    /// Print the result as JSON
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
    /// Compare CUDA with the CPU on logits, gradients and a short training run
    GpuCheck(gpu_check::Arguments),
}

fn main() -> ExitCode {
    let Arguments { json, command } = Arguments::parse();
    let console = Console::start(json);
    let done = |()| ExitCode::SUCCESS;
    let outcome = match command {
        Command::Train(arguments) => train::run(arguments, &console),
        Command::Eval(arguments) => eval::run(arguments, &console).map(done),
        Command::Generate(arguments) => generate::run(arguments, &console).map(done),
        Command::Data(command) => data::run(command, &console).map(done),
        Command::Score(arguments) => data::score(arguments, &console).map(done),
        Command::Bank(command) => bank::run(command, &console).map(done),
        Command::GpuCheck(arguments) => gpu_check::run(arguments, &console),
    };
    outcome.unwrap_or_else(|fault| {
        console.fail(&fault);
        if matches!(fault, Fault::BadInput(_)) { BAD_INPUT.into() } else { ExitCode::FAILURE }
    })
}
