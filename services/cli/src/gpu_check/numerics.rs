//! Logits, sampling and gradients on random weights, against f32 on the CPU.

use expweaver_config::{Precision, Settings};
use expweaver_engine::{
    Generator, Gradient, Group, Memory, Replica, Request, Rollout, Sampling, Share, Watch, embed,
    gradient,
};
use expweaver_memory::{Delta, EntryId, Key, ProblemId};
use expweaver_model::{
    Decoder, Device, Optimizer, Packed, Parameters, Policy, PolicyShape, to_vec,
};
use expweaver_pretrained::Architecture;
use expweaver_proto::Fault;

use super::Check;

/// Small, but with a real model's head size, biases, head norms and grouped queries.
const CONFIG: &str = r#"{
    "model_type": "qwen3", "vocab_size": 4099, "hidden_size": 256, "intermediate_size": 704,
    "num_hidden_layers": 3, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 128,
    "max_position_embeddings": 1024, "attention_bias": true, "tie_word_embeddings": false
}"#;

struct Side {
    decoder: Decoder,
    policy: Policy,
    bank: Replica,
    settings: Settings,
}

impl Side {
    fn new(device: &Device, weights: Option<&Parameters>, keys: &[Key]) -> Result<Self, Fault> {
        let architecture = Architecture::from_json(CONFIG).map_err(Fault::failed)?;
        let mut settings = Settings::default();
        (settings.memory.projections, settings.memory.min_entries) = (true, 0);
        (settings.sampling.max_new_tokens, settings.sampling.min_new_tokens) = (24, 4);
        settings.train.learning_rate = 1e-3;
        let shape = PolicyShape::new(&architecture, &settings).map_err(Fault::failed)?;
        let policy = match weights
            .map(|weights| Parameters::from_safetensors(&shape, &weights.to_safetensors(), device))
        {
            Some(copied) => Policy { weights: copied.map_err(Fault::failed)? },
            None => Policy::init(&shape, 0, device),
        };
        let mut bank = Replica::new(device, architecture.hidden_size);
        bank.apply(Delta { added: keys.to_vec(), ..Delta::default() })?;
        Ok(Self {
            decoder: Decoder::random(&architecture, 0, device).map_err(Fault::failed)?,
            policy,
            bank,
            settings,
        })
    }

    fn logits(&self) -> Vec<f32> {
        let mut batch = Packed::default();
        let rows = batch.push(&text(0, 96), &[]);
        batch.want(rows);
        let states = self.decoder.states(&batch, Some(&self.policy), None);
        states.map(|states| to_vec(self.decoder.logits(states))).unwrap_or_default()
    }

    fn sample(&self) -> Result<Vec<Group>, Fault> {
        // With many stop tokens, answers end at different lengths.
        let sampling = Sampling::new(&self.settings.sampling, &(0..250).collect::<Vec<_>>());
        let request = |seed: u64| {
            let prompt = [text(99, 20), text(seed, 15 + 9 * seed as usize)].concat();
            Request { prompt, samples: 4, seed, excluded: None }
        };
        let requests: Vec<_> = (0..3).map(request).collect();
        let memory = Some(Memory { replica: &self.bank, settings: &self.settings.memory });
        let generator = Generator {
            decoder: &self.decoder,
            policy: Some(&self.policy),
            memory,
            sampling: &sampling,
            watch: &Watch::default(),
        };
        let rollout = |(completion, index): (_, u8)| Rollout {
            completion,
            text: String::new(),
            answer: None,
            reward: f32::from(index % 2),
        };
        let groups =
            generator.generate(&requests)?.into_iter().zip(requests).map(|(answers, request)| {
                Group {
                    problem: ProblemId(request.seed),
                    prompt: request.prompt,
                    rollouts: answers.into_iter().zip(0..).map(rollout).collect(),
                    sampling: sampling.clone(),
                    policy: Default::default(),
                    bank: Default::default(),
                }
            });
        Ok(groups.collect())
    }

    fn gradient(&self, groups: &[Group]) -> Result<Gradient, Fault> {
        Ok(gradient(
            &self.decoder,
            &self.policy,
            &self.bank,
            groups,
            Share::WHOLE,
            &self.settings.train,
            &Watch::default(),
        )?)
    }
}

fn text(seed: u64, length: usize) -> Vec<u32> {
    (0..length as u64).map(|at| ((seed + 1) * 7919 * (at + 3) % 4099) as u32).collect()
}

fn relative_error(found: &[f32], expected: &[f32]) -> f64 {
    let norm = |values: &mut dyn Iterator<Item = f32>| {
        values.map(|x| f64::from(x).powi(2)).sum::<f64>().sqrt()
    };
    norm(&mut found.iter().zip(expected).map(|(a, b)| a - b)) / norm(&mut expected.iter().copied())
}

pub(super) fn compare(device: &Device, precision: Precision) -> Result<Vec<Check>, Fault> {
    let cpu = Device::cpu(Precision::F32);
    let texts: Vec<_> = (10..42).map(|seed| text(seed, 12)).collect();
    let vectors = embed(&Side::new(&cpu, None, &[])?.decoder, None, &texts, &Watch::default())?;
    let keys: Vec<_> = (1..)
        .zip(vectors)
        .map(|(id, vector)| Key { id: EntryId(id), problem: ProblemId(0), vector })
        .collect();

    // One update first, as an adapter that is still zero would hide half of the gradients.
    let mut reference = Side::new(&cpu, None, &keys)?;
    let first = reference.gradient(&reference.sample()?)?.parameters;
    Optimizer::new(&reference.policy).step(
        &mut reference.policy,
        first,
        &reference.settings.train,
        1.0,
    );
    let candidate = Side::new(device, Some(&reference.policy.weights), &keys)?;

    let groups = candidate.sample()?;
    let (found, expected) = (candidate.gradient(&groups)?, reference.gradient(&groups)?);
    let errors = found
        .parameters
        .values()
        .zip(expected.parameters.values())
        .map(|((_, a), (_, b))| relative_error(&a, &b));
    // Tensor cores may round f32 inputs to 10 bits, and bf16 has 7.
    let unit = if precision == Precision::Bf16 { 3e-2 } else { 5e-3 };
    let check = |name: &str, measured, at_most| Check {
        name: format!("{device}: {name}"),
        measured,
        at_most,
    };
    Ok(vec![
        check(
            "logits, relative error",
            relative_error(&candidate.logits(), &reference.logits()),
            unit,
        ),
        check("sampler against learner, log-prob gap", found.report.log_prob_gap, 4.0 * unit),
        check("sampler against the CPU, log-prob gap", expected.report.log_prob_gap, 4.0 * unit),
        check(
            "worst gradient tensor, relative error",
            errors.map(f64::abs).max_by(f64::total_cmp).unwrap_or(f64::NAN),
            4.0 * unit,
        ),
    ])
}
