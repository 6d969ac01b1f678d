//! A short run through every role, on a tiny model that is built into the binary.

use std::fs;
use std::path::Path;

use expweaver_config::{DeviceChoice, Precision, Schedule, Settings, SummaryOf};
use expweaver_proto::Fault;
use serde_json::json;

use super::Check;
use crate::console::Console;
use crate::train::train;

macro_rules! fixture {
    ($($name:literal),*) => {
        [$(($name, include_bytes!(concat!("../../../../oracles/fixtures/qwen2/", $name)).as_slice())),*]
    };
}

const MODEL: [(&str, &[u8]); 5] = fixture!(
    "config.json",
    "generation_config.json",
    "model.safetensors",
    "tokenizer.json",
    "tokenizer_config.json"
);

pub(super) fn compare(device: DeviceChoice, console: &Console) -> Result<Vec<Check>, Fault> {
    let scratch = tempfile::tempdir().map_err(Fault::failed)?;
    let mut settings = prepare(scratch.path()).map_err(Fault::failed)?;
    let mut score = |device, precision, name| {
        (settings.model.device, settings.model.precision) = (device, precision);
        let state = train(settings.clone(), &scratch.path().join(name), console)?.state;
        Ok::<_, Fault>(
            [state.test_before, state.test_after]
                .map(|scored| scored.map_or(f64::NAN, |scored| scored.score.score)),
        )
    };
    let [before, on_cpu] = score(DeviceChoice::Cpu, Precision::F32, "reference")?;
    let [_, on_device] = score(device, Precision::Bf16, "candidate")?;
    let check = |name: &str, measured, at_most| Check {
        name: format!("training: {name}"),
        measured,
        at_most,
    };
    Ok(vec![
        check("share right at the start", before, 0.2),
        check("share wrong at the end, cpu, f32", 1.0 - on_cpu, 0.2),
        check(&format!("share wrong at the end, {device}, bf16"), 1.0 - on_device, 0.2),
    ])
}

/// The task is to answer every prompt with one letter, which a random model does by chance.
fn prepare(folder: &Path) -> std::io::Result<Settings> {
    MODEL.iter().try_for_each(|(name, bytes)| fs::write(folder.join(name), bytes))?;
    let data = folder.join("letters.jsonl");
    let row = |number| {
        format!("{}\n", json!({ "prompt": format!("Name a letter for {number}."), "answer": "e" }))
    };
    fs::write(&data, (0..16).map(row).collect::<String>())?;

    let mut settings = Settings::default();
    settings.model.name = Some(folder.display().to_string());
    settings.data.train = Some(data.display().to_string());
    settings.data.test.clone_from(&settings.data.train);
    (settings.train.steps, settings.train.group_size, settings.train.checkpoint_every) =
        (30, 64, 30);
    (settings.train.learning_rate, settings.train.schedule) = (3e-3, Schedule::Constant);
    (settings.sampling.max_new_tokens, settings.sampling.batch_size) = (1, 512);
    (settings.summary.of, settings.summary.max_new_tokens) = (SummaryOf::Best, 4);
    Ok(settings)
}
