use std::collections::HashSet;

use expweaver_bank::{Bank, embed_texts};
use expweaver_checkpoint::Checkpoint;
use expweaver_config::MemoryKind;
use expweaver_coordinator::RunState;
use expweaver_engine::Watch;
use expweaver_memory::Entry;
use expweaver_proto::Fault;
use expweaver_store::EmbeddedStore;
use serde_json::{Value, json};

use super::{Embedder, Saved};
use crate::console::Console;
use crate::source::{open_bank_file, read_bank, read_policy};

pub(super) fn stats(saved: &Checkpoint<RunState>, console: &Console) -> Result<(), Fault> {
    let RunState { bank_entries: entries, bank_version: version, settings, .. } = &saved.state;
    let (mut reward, mut problems) = (0.0, HashSet::new());
    if settings.memory.kind != MemoryKind::None {
        for entry in read_bank(saved)?.1 {
            let experience = entry?.experience;
            reward += f64::from(experience.reward);
            problems.insert(experience.problem);
        }
    }
    let (capacity, problems) = (settings.memory.capacity, problems.len());
    let reward_mean = (*entries > 0).then(|| reward / *entries as f64);
    let result = json!({
        "entries": entries,
        "version": version,
        "capacity": capacity,
        "step": saved.step,
        "problems": problems,
        "reward_mean": reward_mean,
    });
    let detail = reward_mean
        .map(|mean| format!(", from {problems} problems, mean reward {mean:.2}"))
        .unwrap_or_default();
    console.result(
        &result,
        &format!(
            "{entries} of {capacity} entries{detail} (version {version}, step {})",
            saved.step
        ),
    )
}

#[derive(clap::Args)]
pub(crate) struct ListArguments {
    #[command(flatten)]
    saved: Saved,
    /// Show at most N entries
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Skip the first N entries
    #[arg(long, value_name = "N", default_value_t = 0)]
    offset: usize,
}

pub(super) fn list(arguments: ListArguments, console: &Console) -> Result<(), Fault> {
    let saved = arguments.saved.find()?;
    let entries =
        read_bank(&saved)?.1.skip(arguments.offset).take(arguments.limit.unwrap_or(usize::MAX));
    show(&entries.map(|entry| Ok((None, entry?))).collect::<Result<Vec<_>, Fault>>()?, console)
}

#[derive(clap::Args)]
pub(crate) struct SearchArguments {
    /// The text, which is embedded as a summary would be
    query: String,
    #[command(flatten)]
    saved: Saved,
    /// Show at most N entries
    #[arg(long, value_name = "N", default_value_t = 5)]
    limit: usize,
    #[command(flatten)]
    embedder: Embedder,
}

pub(super) fn search(arguments: SearchArguments, console: &Console) -> Result<(), Fault> {
    let saved = arguments.saved.find()?;
    let snapshot = open_bank_file(&saved)?;
    let host = arguments.embedder.open(&saved)?;
    let keys =
        embed_texts(&host, &read_policy(&host, &saved)?, &[&arguments.query], &Watch::default())?;
    // The run's own store may be in use, or ahead of the checkpoint.
    let scratch = tempfile::tempdir().map_err(Fault::failed)?;
    let bank = Bank::restore(
        Box::new(EmbeddedStore::at(scratch.path())),
        snapshot,
        host.settings.memory.capacity,
    )?;
    let found = bank.search(&keys[0], arguments.limit.min(saved.state.bank_entries))?;
    show(
        &found.into_iter().map(|(similarity, entry)| (Some(similarity), entry)).collect::<Vec<_>>(),
        console,
    )
}

fn show(entries: &[(Option<f32>, Entry)], console: &Console) -> Result<(), Fault> {
    let row = |(similarity, Entry { id, experience, .. }): &(Option<f32>, Entry)| {
        let mut row = json!({
            "id": id,
            "step": experience.step,
            "reward": experience.reward,
            "query": experience.query,
            "reasoning": experience.reasoning,
            "answer": experience.answer,
            "reference": experience.reference,
            "summary": experience.summary,
        });
        if let Some(similarity) = similarity {
            row["similarity"] = json!(similarity);
        }
        row
    };
    let paragraph = |(similarity, Entry { id, experience, .. }): &(Option<f32>, Entry)| {
        let similarity =
            similarity.map(|value| format!(", similarity {value:.3}")).unwrap_or_default();
        let [query, answer, summary] =
            [&experience.query, &experience.answer, &experience.summary].map(|text| one_line(text));
        let (step, reward) = (experience.step, experience.reward);
        format!(
            "#{id}: step {step}, reward {reward}{similarity}\n  query    {query}\n  answer   {answer}\n  summary  {summary}"
        )
    };
    let text = if entries.is_empty() {
        "No entries".into()
    } else {
        entries.iter().map(paragraph).collect::<Vec<_>>().join("\n")
    };
    console.result(&json!({ "entries": entries.iter().map(row).collect::<Vec<Value>>() }), &text)
}

fn one_line(text: &str) -> String {
    const SHOWN: usize = 200;
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(SHOWN) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line,
    }
}
