//! What is drawn, how often, and when an answer ends.

use std::fs;

use expweaver_config::{MemoryKind, Precision, SamplingSettings};
use expweaver_engine::{Completion, Finish, MAX_NUCLEUS, Sampling, Watch};
use expweaver_model::{Decoder, Device};
use expweaver_pretrained::Architecture;
use safetensors::Dtype;

use crate::compare::assert_close;
use crate::noise::Noise;
use crate::tensor_file::{Stored, TensorFile};
use crate::toy::{STOP_TOKENS, Toy, VOCABULARY, architecture, request, requests};

const DRAWS: usize = 8000;
const CHANCES: [f64; 5] = [0.1, 0.4, 0.05, 0.25, 0.2];

/// Draws single tokens from a model with no layers, whose distribution is always `chances`.
fn draw(
    chances: &[f64],
    settings: SamplingSettings,
    stop: &[u32],
    draws: usize,
) -> Vec<Completion> {
    let vocab_size = chances.len();
    let tensor = |name: &str, shape, values: Vec<f32>| {
        let bytes = values.into_iter().flat_map(f32::to_le_bytes).collect();
        (name.to_owned(), Stored { dtype: Dtype::F32, shape, bytes })
    };
    let logits = chances.iter().map(|chance| chance.ln() as f32).collect();
    let weights = [
        tensor("model.embed_tokens.weight", vec![vocab_size, 1], vec![1e3; vocab_size]),
        tensor("model.norm.weight", vec![1], vec![1.0]),
        tensor("lm_head.weight", vec![vocab_size, 1], logits),
    ];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.safetensors");
    fs::write(&path, TensorFile(weights.into()).to_bytes()).unwrap();
    let model = Architecture { vocab_size, hidden_size: 1, layers: 0, ..architecture() };
    let decoder = Decoder::load(&model, &[path], &Device::cpu(Precision::F32)).unwrap();

    let mut plain = Toy::settings();
    plain.memory.kind = MemoryKind::None;
    let sampling = Sampling::new(&SamplingSettings { max_new_tokens: 1, ..settings }, stop);
    let toy = Toy::untrained("fixed", decoder, plain);
    toy.generator(&sampling, &Watch::default())
        .generate(&[request(&[0], draws, 0)])
        .unwrap()
        .concat()
}

/// `weights` need not add up to one. Each count may be four standard deviations off.
#[track_caller]
fn assert_drawn_in_proportion(answers: &[Completion], weights: [f64; 5]) {
    let (total, draws) = (weights.iter().sum::<f64>(), answers.len() as f64);
    for (token, chance) in (0..).zip(weights.map(|weight| weight / total)) {
        let drawn: Vec<_> = answers.iter().filter(|answer| answer.tokens == [token]).collect();
        let (count, spread) = (drawn.len() as f64, (draws * chance * (1.0 - chance)).sqrt());
        assert!((count - draws * chance).abs() <= 4.0 * spread, "{count} of token {token}");
        assert!(drawn.iter().all(|one| (f64::from(one.log_probs[0]) - chance.ln()).abs() < 1e-5));
    }
}

#[test]
fn frequencies_and_log_probs_follow_the_tempered_distribution() {
    for temperature in [0.5, 1.0, 2.0] {
        let settings = SamplingSettings { temperature, ..Default::default() };
        let answers = draw(&CHANCES, settings, &[], DRAWS);
        assert_drawn_in_proportion(&answers, CHANCES.map(|chance| chance.powf(1.0 / temperature)));
        assert!(answers.iter().all(|answer| answer.supports.is_empty()));
    }
}

#[test]
fn top_k_and_top_p_keep_the_tokens_of_a_worked_example() {
    // In order, tokens 1, 3, 4, 0 and 2 bring the total to 0.4, 0.65, 0.85, 0.95 and 1.
    let cases: [(usize, f64, &[u32]); 8] = [
        (1, 1.0, &[1]),
        (3, 1.0, &[1, 3, 4]),
        (9, 1.0, &[1, 3, 4, 0, 2]),
        (0, 0.01, &[1]),
        (0, 0.64, &[1, 3]),
        (0, 0.7, &[1, 3, 4]),
        (0, 0.99, &[1, 3, 4, 0, 2]),
        // Within the top three, two tokens already hold 0.65 / 0.85 = 0.76.
        (3, 0.7, &[1, 3]),
    ];
    for (top_k, top_p, kept) in cases {
        let settings = SamplingSettings { top_k, top_p, ..Default::default() };
        let answers = draw(&CHANCES, settings, &[], DRAWS);
        assert!(answers.iter().all(|answer| answer.supports == [kept]), "{top_k}, {top_p}");
        let weight = |token: usize| f64::from(kept.contains(&(token as u32))) * CHANCES[token];
        assert_drawn_in_proportion(&answers, std::array::from_fn(weight));
    }
}

#[test]
fn top_p_applies_after_the_temperature() {
    // Squared, the two likeliest hold (0.16 + 0.0625) / 0.275 = 0.81.
    let settings = SamplingSettings { temperature: 0.5, top_p: 0.8, ..Default::default() };
    let answers = draw(&CHANCES, settings, &[], DRAWS);
    assert_drawn_in_proportion(&answers, [0.0, 0.16, 0.0, 0.0625, 0.0]);
}

#[test]
fn the_nucleus_of_a_flat_distribution_is_bounded() {
    let settings = SamplingSettings { top_p: 0.9, ..Default::default() };
    for answer in draw(&[0.2; 3 * MAX_NUCLEUS], settings, &[], 4) {
        assert_eq!(answer.supports[0].len(), MAX_NUCLEUS);
        assert_close(&answer.log_probs, &[-(MAX_NUCLEUS as f32).ln()], 1e-6, "log-prob");
    }
}

#[test]
fn a_barred_stop_token_gives_its_share_to_the_others() {
    for (top_k, weights) in [(0, [0.1, 0.0, 0.05, 0.25, 0.2]), (2, [0.0, 0.0, 0.0, 0.25, 0.2])] {
        let settings = SamplingSettings { min_new_tokens: 1, top_k, ..Default::default() };
        assert_drawn_in_proportion(&draw(&CHANCES, settings, &[1], DRAWS), weights);
    }
}

#[test]
fn an_answer_ends_at_its_first_stop_token_after_the_minimum_or_else_at_the_limit() {
    let mut toy = Toy::fused();
    toy.settings.sampling.min_new_tokens = 4;
    let answers = toy.generate(&[request(&[20, 30], 200, 0)]).concat();
    for answer in &answers {
        let first_stop = answer.tokens.iter().position(|token| STOP_TOKENS.contains(token));
        match answer.finish {
            Finish::Stop => assert_eq!(first_stop, Some(answer.tokens.len() - 1)),
            Finish::Length => assert_eq!((first_stop, answer.tokens.len()), (None, 12)),
        }
    }
    let lengths = answers.iter().map(|answer| answer.tokens.len());
    assert_eq!((lengths.clone().min(), lengths.max()), (Some(5), Some(12)));
}

#[test]
fn the_total_limit_leaves_each_prompt_its_own_room() {
    let mut toy = Toy::fused();
    (toy.settings.sampling.min_new_tokens, toy.settings.sampling.max_total_tokens) = (12, 15);
    let answers = toy.generate(&[2, 9, 14].map(|length| request(&vec![20; length], 1, 0))).concat();
    assert_eq!(answers.iter().map(|answer| answer.tokens.len()).collect::<Vec<_>>(), [12, 6, 1]);
}

#[test]
fn finished_answers_leave_the_batch_without_changing_the_others() {
    for toy in Toy::both() {
        let [watch, unused] = [(); 2].map(|()| Watch::default());
        let stopping = toy.generator(&toy.sampling(), &watch).generate(&requests());
        let endless = Sampling { stop_tokens: Vec::new(), ..toy.sampling() };
        let endless = toy.generator(&endless, &unused).generate(&requests());
        let [stopping, endless] = [stopping, endless].map(|answers| answers.unwrap().concat());

        let lengths: Vec<usize> = stopping.iter().map(|answer| answer.tokens.len()).collect();
        assert!(lengths.contains(&12) && lengths.iter().any(|&length| length < 5));
        assert_eq!(watch.tokens(), lengths.iter().sum::<usize>() as u64);
        for ((short, long), length) in stopping.iter().zip(&endless).zip(lengths) {
            assert_eq!(short.tokens, long.tokens[..length]);
            assert_eq!(short.neighbours, long.neighbours[..3 * length]);
            assert_close(&short.log_probs, &long.log_probs[..length], 1e-5, toy.name);
        }
    }
}

/// The plain operations pad a short answer's keys to the length of the longest.
#[test]
fn a_much_longer_neighbour_in_the_batch_changes_no_answer() {
    let long = Noise::new(0).tokens(200, VOCABULARY);
    for toy in Toy::both() {
        let alone = toy.generate(&[request(&[20, 30], 4, 7)]).concat();
        let together = toy.generate(&[request(&long, 2, 0), request(&[20, 30], 4, 7)]);
        for (found, expected) in together[1].iter().zip(&alone) {
            assert_eq!(found.tokens, expected.tokens);
            assert_close(&found.log_probs, &expected.log_probs, 1e-5, toy.name);
        }
    }
}

#[test]
fn a_seed_repeats_its_answers_and_another_seed_does_not() {
    let toy = Toy::fused();
    let answers = toy.generate(&[5, 5, 6].map(|seed| request(&[20, 30], 3, seed)));
    assert_eq!(answers[0], answers[1]);
    assert_ne!(answers[0], answers[2]);
    assert_ne!(answers[0][0], answers[0][1]);
}
