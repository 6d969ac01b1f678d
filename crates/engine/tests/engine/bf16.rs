//! A frozen model in bf16. On the plain operations this is what a GPU runs.

use std::fs;

use expweaver_config::{MemoryKind, Precision};
use expweaver_model::{Decoder, Device};

use crate::compare::{assert_close, dot};
use crate::fixture::{self, Oracle, devices};
use crate::noise::Noise;
use crate::tensor_file::TensorFile;
use crate::toy::{Toy, request, requests};

#[test]
fn answers_sampled_in_bf16_have_nearly_their_f32_log_probs() {
    let exact = Toy::fused();
    for toy in Toy::both_in(Precision::Bf16) {
        let groups = toy.roll_out(&requests());
        let [own, in_f32] = [&toy, &exact].map(|toy| toy.learn(&groups).report.log_prob_gap);
        assert!(own < 0.05, "{}: sampler and learner differ by {own}", toy.name);
        assert!(in_f32 > 1e-4, "{}: the weights were never rounded", toy.name);
        assert!(in_f32 < 0.05, "{}: bf16 and f32 differ by {in_f32}", toy.name);
    }
}

#[test]
fn gradients_in_bf16_stay_close_to_those_of_pytorch() {
    for mut oracle in Oracle::all(Precision::Bf16) {
        for recompute in [false, true] {
            oracle.settings.train.recompute_layers = recompute;
            let found = oracle.learn(&oracle.groups(|stored| &stored.sampler_logprobs));
            let kl = found.report.kl.unwrap() as f32;
            assert_close(&[kl], &[oracle.training.kl], 0.03, &oracle.name);
            for (name, found) in found.parameters.values() {
                let expected = oracle.tensor("training", &format!("grad.{name}"));
                let error: Vec<f32> = found.iter().zip(&expected).map(|(a, b)| a - b).collect();
                let share = (dot(&error, &error) / dot(&expected, &expected)).sqrt();
                assert!(share < 0.1, "{}, {name}: off by {share} of its length", oracle.name);
            }
        }
    }
}

/// Half of bf16's spacing is at least 2^-9 of a value, so this share of it always rounds away.
const NUDGE: f32 = 0.0015;
/// No projection has more inputs, so an adapter of this rank can hold any update.
const RANK: usize = 70;

/// This model is stored in bf16, so its base is the same at either precision.
fn qwen2(weights: &TensorFile, device: &Device) -> Toy {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.safetensors");
    fs::write(&path, weights.to_bytes()).unwrap();
    let model = fixture::pretrained("qwen2").architecture;
    let mut settings = Toy::settings();
    (settings.lora.rank, settings.lora.alpha) = (RANK, RANK as f64);
    (settings.sampling.temperature, settings.sampling.max_new_tokens) = (0.0, 1);
    settings.memory.kind = MemoryKind::None;
    Toy::untrained("qwen2", Decoder::load(&model, &[path], device).unwrap(), settings)
}

/// Makes A the identity and B a share of the base, so each projection becomes `(1 + NUDGE) W`.
fn nudge_adapter(toy: &mut Toy, base: &TensorFile) {
    toy.policy.weights = toy.edited(&toy.policy.weights, |name, values| {
        let (module, part) = name.split_once(".lora_").unwrap();
        let weight = &base.0[&format!("{module}.weight")];
        let inputs = weight.shape[1];
        values.fill(0.0);
        if part.starts_with('A') {
            (0..inputs).for_each(|input| values[input * inputs + input] = 1.0);
        } else {
            for (at, value) in weight.values().into_iter().enumerate() {
                values[at / inputs * RANK + at % inputs] = NUDGE * value;
            }
        }
    });
}

/// The likeliest token after each of many prompts, with its log-prob.
fn first_tokens(toy: &Toy) -> Vec<(u32, f32)> {
    let mut noise = Noise::new(0);
    let requests: Vec<_> = (0..3000).map(|_| request(&noise.tokens(2, 400), 1, 0)).collect();
    let answers = toy.generate(&requests).into_iter().flatten();
    answers.map(|answer| (answer.tokens[0], answer.log_probs[0])).collect()
}

#[test]
fn an_update_too_small_to_merge_into_bf16_still_reaches_the_sampler() {
    let base = TensorFile::parse(&fs::read(fixture::path("qwen2/model.safetensors")).unwrap());
    let mut merged = base.clone();
    for (_, weight) in merged.0.iter_mut().filter(|(name, _)| name.ends_with("_proj.weight")) {
        weight.edit(|values| values.iter_mut().for_each(|value| *value *= 1.0 + NUDGE));
    }
    let [exact_before, exact_after] =
        [&base, &merged].map(|weights| first_tokens(&qwen2(weights, &Device::cpu(Precision::F32))));

    // Plain operations round activations too, so there the change is right only on average.
    for ((ops, device), tolerance) in devices(Precision::Bf16).into_iter().zip([0.001, 0.15]) {
        let mut toy = qwen2(&base, &device);
        let before = first_tokens(&toy);
        assert!(first_tokens(&qwen2(&merged, &device)) == before, "a merge would have kept it");
        nudge_adapter(&mut toy, &base);
        let after = first_tokens(&toy);

        let runs = [&before, &after, &exact_before, &exact_after];
        let (found, expected): (Vec<f32>, Vec<f32>) = (0..before.len())
            .filter(|&at| runs.iter().all(|run| run[at].0 == before[at].0))
            .map(|at| (after[at].1 - before[at].1, exact_after[at].1 - exact_before[at].1))
            .unzip();
        assert!(found.len() > before.len() * 9 / 10);
        let share = dot(&found, &expected) / dot(&expected, &expected);
        assert!((share - 1.0).abs() < tolerance, "{ops}: {share} of the change arrived");
    }
}
