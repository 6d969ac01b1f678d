//! The file that holds a policy's weights or an optimizer's moments.

use expweaver_config::{MemoryKind, Precision, Settings};
use expweaver_model::{Device, ModelError, Parameters, Policy, PolicyShape};
use expweaver_pretrained::Architecture;
use safetensors::Dtype;

use crate::tensor_file::TensorFile;
use crate::toy::{Toy, WIDTH, architecture};

fn read(bytes: &[u8], model: &Architecture, settings: &Settings) -> Result<Parameters, ModelError> {
    let shape = PolicyShape::new(model, settings).unwrap();
    Parameters::from_safetensors(&shape, bytes, &Device::cpu(Precision::F32))
}

#[track_caller]
fn assert_refused(bytes: &[u8], model: &Architecture, settings: &Settings, words: &str) {
    let error = read(bytes, model, settings).err().unwrap_or_else(|| panic!("accepted: {words}"));
    assert!(error.to_string().contains(words), "`{error}` does not say `{words}`");
}

#[test]
fn weights_survive_a_round_trip_exactly_from_any_alignment() {
    let toy = Toy::fused();
    let bytes = toy.policy.weights.to_safetensors();
    let file = TensorFile::parse(&bytes);
    assert_eq!(file.0["head.lambda"].shape, [WIDTH]);
    assert_eq!(file.0.values().map(|one| one.values().len()).sum::<usize>(), toy.shape.size());
    for (name, values) in toy.policy.weights.values() {
        assert_eq!(file.0[name].values(), values);
    }
    let shifted = [&[0], &bytes[..]].concat();
    let copy = read(&shifted[1..], &architecture(), &toy.settings).unwrap();
    assert_eq!(copy.to_safetensors(), bytes);
}

#[test]
fn the_hash_follows_the_seed_and_the_last_bit_of_any_tensor() {
    let toy = Toy::fused();
    let hash = |seed| Policy::init(&toy.shape, seed, toy.decoder.device()).weights.sha256();
    assert_eq!(hash(1), hash(1));
    assert_ne!(hash(1), hash(2));
    for (tensor, _) in toy.policy.weights.values() {
        let nudged = toy.edited(&toy.policy.weights, |name, values| {
            if name == tensor {
                values[1] = values[1].next_up();
            }
        });
        assert_ne!(nudged.sha256(), toy.policy.weights.sha256(), "{tensor}");
    }
}

#[test]
fn weights_trained_for_another_model_or_other_settings_are_refused_by_name() {
    let bytes = Toy::fused().policy.weights.to_safetensors();
    let (model, settings) = (architecture(), Toy::settings());
    for (layers, words) in [(3, "model.layers.2."), (1, "model.layers.1.")] {
        assert_refused(&bytes, &Architecture { layers, ..architecture() }, &settings, words);
    }
    let [mut other_rank, mut no_projections] = [settings.clone(), settings];
    other_rank.lora.rank = 4;
    assert_refused(&bytes, &model, &other_rank, "q_proj.lora_A.weight` is F32 [3, 32]");
    no_projections.memory.projections = false;
    assert_refused(&bytes, &model, &no_projections, "head.k_proj.weight");
}

#[test]
fn with_memory_off_the_adapter_loads_without_its_head() {
    let mut toy = Toy::fused();
    toy.settings.memory.kind = MemoryKind::None;
    let weights = &toy.policy.weights;
    let adapter = read(&weights.to_safetensors(), &architecture(), &toy.settings).unwrap();
    assert!(adapter.values().eq(weights.values().filter(|(name, _)| name.contains("lora"))));
}

#[test]
fn a_damaged_mistyped_or_newer_file_is_refused() {
    let (model, settings) = (architecture(), Toy::settings());
    let bytes = Toy::fused().policy.weights.to_safetensors();
    for length in [0, 5, 100, bytes.len() - 1] {
        assert_refused(&bytes[..length], &model, &settings, "cannot be read");
    }

    let mut mistyped = TensorFile::parse(&bytes);
    mistyped.0.get_mut("head.query").unwrap().dtype = Dtype::I32;
    assert_refused(&mistyped.to_bytes(), &model, &settings, "`head.query` is I32");

    let key = br#""expweaver_format":""#;
    let mut newer = bytes.clone();
    newer[bytes.windows(key.len()).position(|text| text == key).unwrap() + key.len()] = b'2';
    assert_refused(&newer, &model, &settings, "needs a newer ExpWeaver");
}
