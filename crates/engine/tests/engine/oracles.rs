//! The model against Transformers, and its training against PEFT and PyTorch.

use expweaver_config::{Precision, SamplingSettings};
use expweaver_engine::{Generator, Gradient, Group, Request, Sampling, Watch};
use expweaver_model::{Decoder, Packed, Retrieved, to_vec};
use expweaver_pretrained::{Message, Pretrained};
use serde::Deserialize;

use crate::compare::assert_close;
use crate::fixture::{self, Oracle, devices};

fn greedy(decoder: &Decoder, prompts: Vec<Vec<u32>>, limit: usize, stop: &[u32]) -> Vec<Vec<u32>> {
    let settings =
        SamplingSettings { temperature: 0.0, max_new_tokens: limit, ..Default::default() };
    let (sampling, watch) = (&Sampling::new(&settings, stop), &Watch::default());
    let request = |prompt| Request { prompt, samples: 1, seed: 0, excluded: None };
    let requests: Vec<_> = prompts.into_iter().map(request).collect();
    let generator = Generator { decoder, policy: None, memory: None, sampling, watch };
    generator.generate(&requests).unwrap().into_iter().flatten().map(|one| one.tokens).collect()
}

#[test]
fn logits_equal_those_of_transformers() {
    for oracle in Oracle::all(Precision::F32) {
        let mut batch = Packed::default();
        let rows = batch.push(&oracle.inference.sequence, &[]);
        batch.want(rows);
        let logits = oracle.decoder.logits(oracle.decoder.states(&batch, None, None).unwrap());
        assert_close(&to_vec(logits), &oracle.tensor("expected", "logits"), 1e-5, &oracle.name);
    }
}

#[test]
fn cached_greedy_ids_equal_those_of_transformers_alone_and_in_a_batch() {
    for oracle in Oracle::all(Precision::F32) {
        let expected = &oracle.inference;
        for count in [1, expected.prompts.len()] {
            let prompts = expected.prompts[..count].iter().map(|prompt| prompt.ids.clone());
            let found = greedy(&oracle.decoder, prompts.collect(), expected.greedy.len(), &[]);
            assert_eq!(found[0], expected.greedy, "{}, {count} prompts", oracle.name);
        }
    }
}

#[test]
fn the_heads_output_equals_that_of_pytorch() {
    for oracle in Oracle::all(Precision::F32) {
        let width = oracle.decoder.architecture().hidden_size;
        let stored = |name| oracle.tensor("training", &format!("head_check.{name}"));
        let [hidden, vectors] =
            ["hidden", "retrieved"].map(|name| oracle.decoder.device().matrix(stored(name), width));
        let tokens = hidden.dims()[0];
        let vectors = vectors.reshape([tokens, 3, width]);
        let retrieved = Retrieved { vectors, skipped: vec![false; tokens] };
        let output = oracle.policy().head().unwrap().forward(hidden, retrieved);
        assert_close(&to_vec(output), &stored("output"), 1e-6, &oracle.name);
    }
}

#[test]
fn the_learners_log_probs_equal_those_of_pytorch() {
    for oracle in Oracle::all(Precision::F32) {
        let groups = oracle.groups(|stored| &stored.logprobs);
        let report = oracle.learn(&groups).report;
        assert_eq!(
            report.trained_tokens,
            groups.iter().map(Group::generated_tokens).sum::<usize>()
        );
        assert!(report.log_prob_gap < 3e-5, "{}: {report:?}", oracle.name);
    }
}

#[test]
fn loss_kl_and_every_gradient_equal_those_of_pytorch_with_and_without_recomputation() {
    for mut oracle in Oracle::all(Precision::F32) {
        for recompute in [false, true] {
            oracle.settings.train.recompute_layers = recompute;
            let groups = oracle.groups(|stored| &stored.sampler_logprobs);
            let Gradient { parameters, report } = oracle.learn(&groups);
            let what = |part: &str| format!("{}, recompute {recompute}, {part}", oracle.name);
            assert_close(&[report.loss as f32], &[oracle.training.loss], 2e-5, &what("loss"));
            assert_close(&[report.kl.unwrap() as f32], &[oracle.training.kl], 2e-5, &what("KL"));
            assert_eq!(parameters.values().count(), oracle.gradient_count());
            for (name, found) in parameters.values() {
                let expected = oracle.tensor("training", &format!("grad.{name}"));
                assert_close(&found, &expected, 2e-5, &what(name));
            }
        }
    }
}

#[test]
fn smollm2_answers_as_it_does_in_transformers() {
    #[derive(Deserialize)]
    struct Expected {
        prompts: Vec<Prompt>,
    }
    #[derive(Deserialize)]
    struct Prompt {
        text: String,
        greedy: Vec<u32>,
    }

    let Expected { prompts } = fixture::json("smollm2.json");
    let model = Pretrained::open("HuggingFaceTB/SmolLM2-135M-Instruct").unwrap();
    let ids = |prompt: &Prompt| model.chat.prompt_ids(&[Message::user(&prompt.text)]).unwrap();
    let expected: Vec<_> = prompts.iter().map(|prompt| prompt.greedy.clone()).collect();
    for (ops, device) in devices(Precision::F32) {
        let decoder = Decoder::load(&model.architecture, &model.weight_files, &device).unwrap();
        let found =
            greedy(&decoder, prompts.iter().map(ids).collect(), 24, model.chat.stop_tokens());
        assert_eq!(found, expected, "{ops}");
    }
}
