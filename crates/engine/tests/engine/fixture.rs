//! Reads what the scripts in `oracles/` wrote.

use std::fs;
use std::path::{Path, PathBuf};

use expweaver_config::{LossMode, Precision, Settings};
use expweaver_engine::{
    Completion, Finish, Gradient, Group, Replica, Rollout, Sampling, Share, Watch, gradient,
};
use expweaver_memory::{BankVersion, Delta, EntryId, Key, PolicyVersion, ProblemId};
use expweaver_model::{Decoder, Device, Parameters, Policy, PolicyShape};
use expweaver_pretrained::Pretrained;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::tensor_file::TensorFile;

const FAMILIES: [&str; 3] = ["llama", "qwen2", "qwen3"];

pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../oracles/fixtures").join(name)
}

pub fn json<T: DeserializeOwned>(name: &str) -> T {
    serde_json::from_slice(&fs::read(path(name)).unwrap()).unwrap()
}

pub fn pretrained(family: &str) -> Pretrained {
    Pretrained::open(path(family).to_str().unwrap()).unwrap()
}

/// The CPU's fused kernels, and the plain operations that CUDA runs.
pub fn devices(precision: Precision) -> [(&'static str, Device); 2] {
    [("fused", Device::cpu(precision)), ("plain", Device::cpu(precision).with_plain_ops())]
}

#[derive(Deserialize)]
pub struct Inference {
    pub prompts: Vec<Prompt>,
    pub sequence: Vec<u32>,
    pub greedy: Vec<u32>,
}

#[derive(Deserialize)]
pub struct Prompt {
    pub ids: Vec<u32>,
}

#[derive(Deserialize)]
pub struct Training {
    temperature: f64,
    beta: f64,
    importance_cap: f64,
    loss_mode: LossMode,
    pub loss: f32,
    pub kl: f32,
    groups: Vec<StoredGroup>,
}

#[derive(Deserialize)]
struct StoredGroup {
    prompt: Vec<u32>,
    rollouts: Vec<StoredRollout>,
}

#[derive(Deserialize)]
pub struct StoredRollout {
    tokens: Vec<u32>,
    reward: f32,
    neighbours: Vec<EntryId>,
    support: Vec<Vec<u32>>,
    /// With noise added, so that the importance weights matter.
    pub sampler_logprobs: Vec<f32>,
    pub logprobs: Vec<f32>,
}

/// One family's tiny model on one device, with the answers that go with it.
pub struct Oracle {
    pub name: String,
    family: &'static str,
    pub decoder: Decoder,
    pub settings: Settings,
    pub inference: Inference,
    pub training: Training,
}

impl Oracle {
    /// Every family on both kinds of operations.
    pub fn all(precision: Precision) -> impl Iterator<Item = Self> {
        FAMILIES.into_iter().flat_map(move |family| {
            devices(precision).map(|(ops, device)| Self::open(family, ops, &device))
        })
    }

    fn open(family: &'static str, ops: &str, device: &Device) -> Self {
        let model = pretrained(family);
        let training: Training = json(&format!("{family}/training.json"));
        let mut settings = Settings::default();
        (settings.lora.rank, settings.lora.alpha) = (4, 8.0);
        settings.memory.projections = family != "llama";
        settings.sampling.temperature = training.temperature;
        settings.train.beta = training.beta;
        settings.train.importance_cap = training.importance_cap;
        settings.train.loss_mode = training.loss_mode;
        Self {
            name: format!("{family}, {ops}"),
            family,
            decoder: Decoder::load(&model.architecture, &model.weight_files, device).unwrap(),
            settings,
            inference: json(&format!("{family}/expected.json")),
            training,
        }
    }

    fn bytes(&self, file: &str) -> Vec<u8> {
        fs::read(path(&format!("{}/{file}.safetensors", self.family))).unwrap()
    }

    pub fn tensor(&self, file: &str, name: &str) -> Vec<f32> {
        TensorFile::parse(&self.bytes(file)).0[name].values()
    }

    pub fn gradient_count(&self) -> usize {
        let file = TensorFile::parse(&self.bytes("training"));
        file.0.keys().filter(|name| name.starts_with("grad.")).count()
    }

    pub fn policy(&self) -> Policy {
        let shape = PolicyShape::new(self.decoder.architecture(), &self.settings).unwrap();
        let bytes = self.bytes("training");
        let weights = Parameters::from_safetensors(&shape, &bytes, self.decoder.device()).unwrap();
        Policy { weights }
    }

    pub fn learn(&self, groups: &[Group]) -> Gradient {
        let (policy, bank, watch) = (self.policy(), self.bank(), Watch::default());
        gradient(&self.decoder, &policy, &bank, groups, Share::WHOLE, &self.settings.train, &watch)
            .unwrap()
    }

    fn bank(&self) -> Replica {
        let width = self.decoder.architecture().hidden_size;
        let key = |(vector, id): (&[f32], u64)| Key {
            id: EntryId(id),
            problem: ProblemId(id),
            vector: vector.to_vec(),
        };
        let added = self.tensor("training", "bank").chunks(width).zip(1..).map(key).collect();
        let mut bank = Replica::new(self.decoder.device(), width);
        bank.apply(Delta { added, ..Delta::default() }).unwrap();
        bank
    }

    /// The stored batch, as if its sampler had reported `log_probs`.
    pub fn groups(&self, log_probs: fn(&StoredRollout) -> &[f32]) -> Vec<Group> {
        let rollout = |stored: &StoredRollout| Rollout {
            completion: Completion {
                tokens: stored.tokens.clone(),
                log_probs: log_probs(stored).to_vec(),
                supports: stored.support.clone(),
                neighbours: stored.neighbours.clone(),
                finish: Finish::Stop,
            },
            text: String::new(),
            answer: None,
            reward: stored.reward,
        };
        let group = |stored: &StoredGroup| Group {
            problem: ProblemId(0),
            prompt: stored.prompt.clone(),
            rollouts: stored.rollouts.iter().map(rollout).collect(),
            sampling: Sampling::new(&self.settings.sampling, &[]),
            policy: PolicyVersion(0),
            bank: BankVersion(0),
        };
        self.training.groups.iter().map(group).collect()
    }
}
