//! The learner must score exactly the distribution that the sampler drew from.

use expweaver_config::Precision;
use expweaver_engine::Request;
use expweaver_model::{Decoder, Device, Optimizer, Parameters};

use crate::fixture;
use crate::noise::Noise;
use crate::toy::{Toy, VOCABULARY, request, requests, written};

#[track_caller]
fn assert_on_policy(toy: &Toy, requests: &[Request]) {
    let report = toy.learn(&toy.roll_out(requests)).report;
    assert!(report.trained_tokens > 0 && report.loss.is_finite());
    assert!(report.log_prob_gap < 1e-4, "{}, {:?}: {report:?}", toy.name, toy.settings.sampling);
}

#[test]
fn sampler_and_learner_agree_across_batch_shapes_with_and_without_a_bank() {
    let prompt = Noise::new(0).tokens(45, VOCABULARY);
    let shapes = [
        requests(),
        vec![request(&prompt[..1], 1, 0)],
        vec![request(&prompt, 19, 0)],
        vec![request(&prompt, 2, 0), request(&prompt, 2, 1), request(&prompt[..9], 3, 2)],
        vec![request(&prompt[3..], 2, 0), request(&prompt, 0, 1), request(&prompt[..1], 5, 2)],
    ];
    for mut toy in Toy::both() {
        shapes.iter().for_each(|requests| assert_on_policy(&toy, requests));
        toy.fill_bank(Vec::new());
        shapes.iter().for_each(|requests| assert_on_policy(&toy, requests));
    }
}

#[test]
fn sampler_and_learner_agree_on_prompts_that_cross_a_prefill_pass() {
    let mut noise = Noise::new(0);
    let [shared, one, other] = [1030, 20, 1020].map(|length| noise.tokens(length, VOCABULARY));
    let [first, second] = [&one, &other].map(|rest| [&shared[..], rest].concat());
    for toy in Toy::both() {
        assert_on_policy(&toy, &[request(&first, 2, 0), request(&second, 2, 1)]);
        assert_on_policy(&toy, &[request(&other, 2, 0), request(&one, 2, 1)]);
    }
}

#[test]
fn the_ratio_starts_at_one_at_any_temperature_with_top_p_top_k_and_a_minimum_length() {
    for mut toy in Toy::both() {
        for temperature in [0.0, 0.6, 1.0, 1.5] {
            for (top_p, top_k) in [(1.0, 0), (0.8, 0), (1.0, 5), (0.7, 20)] {
                for min_new_tokens in [0, 3] {
                    let sampling = &mut toy.settings.sampling;
                    (sampling.temperature, sampling.min_new_tokens) = (temperature, min_new_tokens);
                    (sampling.top_p, sampling.top_k) = (top_p, top_k);
                    assert_on_policy(&toy, &requests());
                }
            }
        }
    }
}

#[test]
fn the_reported_gap_is_the_largest_disagreement() {
    let toy = Toy::fused();
    let mut groups = toy.roll_out(&requests());
    groups[0].rollouts[1].completion.log_probs[0] -= 0.1;
    groups[1].rollouts[2].completion.log_probs[0] += 0.25;
    assert!((toy.learn(&groups).report.log_prob_gap - 0.25).abs() < 1e-4);
}

#[test]
fn after_an_update_a_warm_worker_and_a_cold_one_agree() {
    for (mut warm, mut cold) in Toy::both().into_iter().zip(Toy::both()) {
        let before = warm.roll_out(&requests());
        warm.update(&mut Optimizer::new(&warm.policy), &before);
        let bytes = warm.policy.weights.to_safetensors();
        cold.policy.weights =
            Parameters::from_safetensors(&cold.shape, &bytes, cold.decoder.device()).unwrap();
        let after = warm.roll_out(&requests());
        assert_eq!(after, cold.roll_out(&requests()));
        assert_ne!(after, before);
    }
}

#[test]
fn a_split_that_the_tokenizer_would_never_make_reaches_the_learner_intact() {
    let model = fixture::pretrained("qwen3");
    let device = Device::cpu(Precision::F32);
    let decoder = Decoder::load(&model.architecture, &model.weight_files, &device).unwrap();
    let toy = Toy::untrained("fused", decoder, Toy::settings()).disturbed();
    let text = "one word";
    let letter = |letter: char| model.chat.encode(&letter.to_string()).unwrap();
    let splits = [text.chars().flat_map(letter).collect(), model.chat.encode(text).unwrap()];
    assert!(splits[0].len() > splits[1].len());

    let prompt = model.chat.encode("Reply with").unwrap();
    let rollout = |(tokens, reward): (&Vec<u32>, f32)| {
        let mut rollout = written(tokens, toy.log_probs(&prompt, tokens), reward);
        rollout.text = model.chat.decode(tokens).unwrap();
        assert_eq!(rollout.text, text);
        rollout
    };
    let group = toy.group(&prompt, splits.iter().zip([1.0, 0.0]).map(rollout).collect());
    let report = toy.learn(&[group]).report;
    assert_eq!(report.trained_tokens, splits[0].len() + splits[1].len());
    assert!(report.log_prob_gap < 1e-4);
}

#[test]
fn an_untrained_policy_without_a_bank_is_the_reference_model() {
    let mut toy = Toy::untrained("fused", Toy::fused().decoder, Toy::settings());
    assert!(toy.learn(&toy.roll_out(&requests())).report.kl.unwrap() > 1e-3);
    toy.fill_bank(Vec::new());
    assert!(toy.learn(&toy.roll_out(&requests())).report.kl.unwrap().abs() < 1e-9);
}
