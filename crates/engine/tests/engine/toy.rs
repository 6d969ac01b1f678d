//! A small random model with a policy and a bank, which samples and learns.

use std::sync::Arc;

use expweaver_config::{Precision, Settings};
use expweaver_engine::{
    Completion, EngineError, Finish, Generator, Gradient, Group, Memory, Replica, Request, Rollout,
    Sampling, Share, Watch, gradient,
};
use expweaver_memory::{BankVersion, Delta, EntryId, Key, PolicyVersion, ProblemId};
use expweaver_model::{
    Decoder, Device, Optimizer, Packed, Parameters, Policy, PolicyShape, Update, to_vec,
};
use expweaver_pretrained::{Architecture, Rope};

use crate::fixture::devices;
use crate::noise::Noise;
use crate::tensor_file::TensorFile;

pub const VOCABULARY: usize = 61;
pub const WIDTH: usize = 32;
/// Enough of them that answers end at many different lengths.
pub const STOP_TOKENS: [u32; 6] = [0, 1, 2, 3, 4, 5];

pub fn architecture() -> Architecture {
    Architecture {
        vocab_size: VOCABULARY,
        hidden_size: WIDTH,
        intermediate_size: 44,
        layers: 2,
        heads: 4,
        kv_heads: 2,
        head_dim: 6,
        max_positions: 4096,
        norm_eps: 1e-6,
        tied_embeddings: false,
        qkv_bias: true,
        output_bias: false,
        mlp_bias: false,
        qk_norm: true,
        rope: Rope { inverse_frequencies: vec![1.0, 0.05, 0.002], attention_factor: 1.0 },
    }
}

pub fn request(prompt: &[u32], samples: usize, seed: u64) -> Request {
    Request { prompt: prompt.to_vec(), samples, seed, excluded: None }
}

/// Three prompts of different lengths with a common start, four answers each.
pub fn requests() -> Vec<Request> {
    let mut noise = Noise::new(1);
    let start = noise.tokens(5, VOCABULARY);
    let mut prompt = |length| [start.clone(), noise.tokens(length, VOCABULARY)].concat();
    [1, 9, 4].map(|length| request(&prompt(length), 4, length as u64)).into()
}

/// Entry `id` comes from problem `id % 4`.
pub fn keys(count: u64, width: usize) -> Vec<Key> {
    let mut noise = Noise::new(2);
    let key =
        |id| Key { id: EntryId(id), problem: ProblemId(id % 4), vector: noise.unit_vector(width) };
    (1..=count).map(key).collect()
}

/// An answer that was not sampled, and used no memory.
pub fn written(tokens: &[u32], log_probs: Vec<f32>, reward: f32) -> Rollout {
    let finish = Finish::Stop;
    let completion =
        Completion { tokens: tokens.to_vec(), log_probs, finish, ..Default::default() };
    Rollout { completion, text: String::new(), answer: None, reward }
}

pub struct Toy {
    pub name: &'static str,
    pub decoder: Decoder,
    pub settings: Settings,
    pub shape: Arc<PolicyShape>,
    pub policy: Policy,
    pub bank: Replica,
}

impl Toy {
    /// The same model and policy on the fused and on the plain operations.
    pub fn both() -> [Self; 2] {
        Self::both_in(Precision::F32)
    }

    pub fn both_in(precision: Precision) -> [Self; 2] {
        devices(precision).map(|(name, device)| Self::on(name, &device))
    }

    pub fn fused() -> Self {
        Self::on("fused", &Device::cpu(Precision::F32))
    }

    fn on(name: &'static str, device: &Device) -> Self {
        let decoder = Decoder::random(&architecture(), 0, device).unwrap();
        Self::untrained(name, decoder, Self::settings()).disturbed()
    }

    pub fn settings() -> Settings {
        let mut settings = Settings::default();
        (settings.lora.rank, settings.lora.alpha) = (3, 6.0);
        (settings.memory.projections, settings.memory.min_retention) = (true, 0.6);
        settings.sampling.max_new_tokens = 12;
        settings.train.beta = 0.05;
        (settings.train.learning_rate, settings.train.head_learning_rate) = (1e-2, 1e-2);
        settings
    }

    pub fn untrained(name: &'static str, decoder: Decoder, settings: Settings) -> Self {
        let (device, width) = (decoder.device(), decoder.architecture().hidden_size);
        let shape = PolicyShape::new(decoder.architecture(), &settings).unwrap();
        let (policy, bank) = (Policy::init(&shape, 0, device), Replica::new(device, width));
        let mut toy = Self { name, decoder, settings, shape, policy, bank };
        toy.fill_bank(keys(24, width));
        toy
    }

    /// An adapter starts as a no-op, which would hide every fault in it.
    pub fn disturbed(mut self) -> Self {
        let mut noise = Noise::new(3);
        self.policy.weights = self.edited(&self.policy.weights, |_, values| {
            let steps = noise.values(values.len());
            values.iter_mut().zip(steps).for_each(|(value, step)| *value += 0.1 * step);
        });
        self
    }

    pub fn fill_bank(&mut self, added: Vec<Key>) {
        self.bank.apply(Delta { reset: true, added, ..Delta::default() }).unwrap();
    }

    pub fn edited(
        &self,
        parameters: &Parameters,
        mut change: impl FnMut(&str, &mut [f32]),
    ) -> Parameters {
        let mut file = TensorFile::parse(&parameters.to_safetensors());
        file.0.iter_mut().for_each(|(name, stored)| stored.edit(|values| change(name, values)));
        Parameters::from_safetensors(&self.shape, &file.to_bytes(), self.decoder.device()).unwrap()
    }

    pub fn sampling(&self) -> Sampling {
        Sampling::new(&self.settings.sampling, &STOP_TOKENS)
    }

    pub fn generator<'a>(&'a self, sampling: &'a Sampling, watch: &'a Watch) -> Generator<'a> {
        let memory = Some(Memory { replica: &self.bank, settings: &self.settings.memory });
        Generator { decoder: &self.decoder, policy: Some(&self.policy), memory, sampling, watch }
    }

    pub fn try_generate(&self, requests: &[Request]) -> Result<Vec<Vec<Completion>>, EngineError> {
        self.generator(&self.sampling(), &Watch::default()).generate(requests)
    }

    pub fn generate(&self, requests: &[Request]) -> Vec<Vec<Completion>> {
        self.try_generate(requests).unwrap()
    }

    pub fn group(&self, prompt: &[u32], rollouts: Vec<Rollout>) -> Group {
        Group {
            problem: ProblemId(0),
            prompt: prompt.to_vec(),
            rollouts,
            sampling: self.sampling(),
            policy: PolicyVersion(0),
            bank: BankVersion(0),
        }
    }

    /// Samples a group for each request. No two of its answers get the same reward.
    pub fn roll_out(&self, requests: &[Request]) -> Vec<Group> {
        let rollout = |(index, completion)| Rollout {
            completion,
            text: String::new(),
            answer: None,
            reward: (index as f32).sqrt(),
        };
        let group = |(request, answers): (&Request, Vec<Completion>)| {
            self.group(&request.prompt, answers.into_iter().enumerate().map(rollout).collect())
        };
        requests.iter().zip(self.generate(requests)).map(group).collect()
    }

    pub fn try_learn(&self, groups: &[Group]) -> Result<Gradient, EngineError> {
        let Self { decoder, policy, bank, settings, .. } = self;
        gradient(decoder, policy, bank, groups, Share::WHOLE, &settings.train, &Watch::default())
    }

    pub fn learn(&self, groups: &[Group]) -> Gradient {
        self.try_learn(groups).unwrap()
    }

    pub fn update(&mut self, optimizer: &mut Optimizer, groups: &[Group]) {
        let gradient = self.learn(groups).parameters;
        let update = optimizer.step(&mut self.policy, gradient, &self.settings.train, 1.0);
        assert!(matches!(update, Update::Applied { .. }));
    }

    /// The last token's final state, from one pass with no cache, batch or shared prefix.
    pub fn last_state(&self, tokens: &[u32]) -> Vec<f32> {
        let mut batch = Packed::default();
        batch.push(tokens, &[]);
        batch.want([tokens.len() - 1]);
        to_vec(self.decoder.states(&batch, Some(&self.policy), None).unwrap())
    }

    /// The distribution of the token after `tokens`, with no memory.
    pub fn next_token_probabilities(&self, tokens: &[u32]) -> Vec<f64> {
        let width = self.decoder.architecture().hidden_size;
        let state = self.decoder.device().matrix(self.last_state(tokens), width);
        let weight = |logit| (f64::from(logit) / self.settings.sampling.temperature).exp();
        let weights: Vec<f64> =
            to_vec(self.decoder.logits(state)).into_iter().map(weight).collect();
        let total: f64 = weights.iter().sum();
        weights.into_iter().map(|weight| weight / total).collect()
    }

    /// Each answer token's log-prob with no memory, from a pass of its own.
    pub fn log_probs(&self, prompt: &[u32], answer: &[u32]) -> Vec<f32> {
        let log_prob = |(at, &token): (usize, &u32)| {
            let before = [prompt, &answer[..at]].concat();
            self.next_token_probabilities(&before)[token as usize].ln() as f32
        };
        answer.iter().enumerate().map(log_prob).collect()
    }
}
