use std::fs::File;
use std::path::{Path, PathBuf};

use expweaver_bank::{Bank, embed_experiences};
use expweaver_checkpoint::{Best, Checkpoint, RunFolder};
use expweaver_coordinator::{RunState, checkpoint_fault, read_file, write_file};
use expweaver_engine::Watch;
use expweaver_memory::{Experience, Imported, PolicyVersion, read_export};
use expweaver_node::Host;
use expweaver_proto::{Fault, names};
use expweaver_store::EmbeddedStore;
use serde_json::json;

use super::Embedder;
use crate::console::Console;
use crate::source::{Choice, find_checkpoint, open_bank_file, read_policy};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The run's folder
    #[arg(long, value_name = "DIR")]
    run: PathBuf,
    /// JSON Lines from `bank export`, or rows that each have at least a "summary"
    #[arg(long, value_name = "FILE")]
    from: PathBuf,
    /// Drop the entries that the bank holds now
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    embedder: Embedder,
}

pub(super) fn run(
    Arguments { run, from, replace, embedder }: Arguments,
    console: &Console,
) -> Result<(), Fault> {
    let in_file =
        |cause: &dyn std::fmt::Display| Fault::BadInput(format!("{}: {cause}", from.display()));
    let file = File::open(&from).map_err(|error| in_file(&error))?;
    let rows = read_export(file).collect::<Result<Vec<_>, _>>().map_err(|error| in_file(&error))?;
    // Opening a folder for writing would make a run of it, so first see that it is one.
    find_checkpoint(&run, Choice::Last)?;
    let folder = RunFolder::open(&run).map_err(checkpoint_fault)?;
    let saved = find_checkpoint(&run, Choice::Last)?;
    let snapshot = open_bank_file(&saved)?;
    let mut state = saved.state.clone();
    let (imported, capacity) = (rows.len(), state.settings.memory.capacity);

    let experiences = with_keys(&embedder.open(&saved)?, &saved, rows, &from)?;
    let mut bank =
        Bank::restore(Box::new(EmbeddedStore::at(&folder.store_dir())), snapshot, capacity)?;
    if replace {
        bank.clear()?;
    }
    let held = bank.state().entries;
    let now = bank.commit(experiences)?;
    (state.bank_version, state.bank_entries) = (now.version, now.entries);

    let mut draft = folder.begin(saved.step).map_err(checkpoint_fault)?;
    for name in names::LEARNER.into_iter().chain([names::PENDING]) {
        write_file(&mut draft, name, &read_file(&saved, name)?)?;
    }
    write_file(&mut draft, names::BANK, &bank.snapshot()?)?;
    folder.roll_back_metrics(Some(&saved)).map_err(checkpoint_fault)?;
    folder
        .publish(draft, &state, Best::Unchanged, state.settings.train.keep_checkpoints)
        .map_err(checkpoint_fault)?;

    let evicted = held + imported - now.entries;
    let result = json!({ "entries": now.entries, "version": now.version, "imported": imported, "evicted": evicted });
    let text = format!(
        "Imported {imported} entries, evicting {evicted}. The bank holds {} of {capacity}.",
        now.entries
    );
    console.result(&result, &text)
}

/// A key from the same model is kept as it is. Any other row is embedded by the run's policy.
fn with_keys(
    host: &Host,
    saved: &Checkpoint<RunState>,
    mut rows: Vec<Imported>,
    from: &Path,
) -> Result<Vec<Experience>, Fault> {
    let width = host.decoder.architecture().hidden_size;
    let mut keyless = Vec::new();
    for Imported { line, model, experience } in &mut rows {
        if model.as_ref() != Some(&saved.state.model_sha256) || experience.key().is_none() {
            keyless.push(experience);
            continue;
        }
        let refuse = |cause: String| {
            Fault::BadInput(format!("{}: line {line}: the key {cause}", from.display()))
        };
        let key = experience.checked_key(width).map_err(|fault| refuse(fault.to_string()))?;
        let length = key.iter().map(|x| x * x).sum::<f32>().sqrt();
        if (length - 1.0).abs() > 1e-2 {
            return Err(refuse(format!(
                "has length {length}, not 1; remove `vectors` to have it embedded again"
            )));
        }
    }
    let policy = read_policy(host, saved)?;
    for batch in keyless.chunks_mut(host.settings.summary.batch_size) {
        embed_experiences(host, &policy, PolicyVersion(saved.step), batch, &Watch::default())?;
    }
    Ok(rows.into_iter().map(|row| row.experience).collect())
}
