use std::sync::{Arc, Mutex, PoisonError};

use expweaver_config::Settings;
use expweaver_engine::Sampling;
use expweaver_model::{Decoder, Device, Parameters, Policy, PolicyShape};
use expweaver_pretrained::{Chat, Message, Pretrained};
use expweaver_proto::{Fault, Network, PolicyRef, names};

/// One copy of the frozen model, and the threads that run it.
pub struct Host {
    pub settings: Settings,
    pub decoder: Decoder,
    pub chat: Chat,
    pub shape: Arc<PolicyShape>,
    pub network: Network,
    threads: rayon::ThreadPool,
    /// Each role's kernels use every core, so roles take turns rather than fight for them.
    turn: Mutex<()>,
    policies: tokio::sync::Mutex<Vec<(PolicyRef, Arc<Policy>)>>,
}

impl Host {
    pub fn load(settings: Settings, model: Pretrained, device: &Device) -> Result<Self, Fault> {
        let threads = rayon::ThreadPoolBuilder::new()
            .num_threads(settings.model.threads)
            .thread_name(|index| format!("tensor-{index}"))
            .build()
            .map_err(Fault::failed)?;
        let shape = PolicyShape::new(&model.architecture, &settings).map_err(Fault::bad_input)?;
        let load = || Decoder::load(&model.architecture, &model.weight_files, device);
        Ok(Self {
            decoder: threads.install(load).map_err(Fault::bad_input)?,
            settings,
            chat: model.chat,
            shape,
            network: Network::private(),
            threads,
            turn: Mutex::default(),
            policies: tokio::sync::Mutex::default(),
        })
    }

    /// Runs tensor work on the model's threads, while the async runtime carries on elsewhere.
    pub fn compute<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        tokio::task::block_in_place(|| {
            let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
            self.threads.install(work)
        })
    }

    /// The job's settings for drawing answers.
    pub fn sampling(&self) -> Sampling {
        Sampling::new(&self.settings.sampling, self.chat.stop_tokens())
    }

    /// `prompt` as a user's message in the model's chat template.
    pub fn prompt_ids(&self, prompt: &str) -> Result<Vec<u32>, Fault> {
        self.chat.prompt_ids(&[Message::user(prompt)]).map_err(Fault::bad_input)
    }

    pub fn parameters(&self, safetensors: &[u8]) -> Result<Parameters, Fault> {
        let read = Parameters::from_safetensors(&self.shape, safetensors, self.decoder.device());
        read.map_err(Fault::bad_input)
    }

    /// The policy named, fetched once for all roles of the process.
    pub async fn policy(&self, wanted: &PolicyRef) -> Result<Arc<Policy>, Fault> {
        let mut held = self.policies.lock().await;
        if let Some((_, policy)) = held.iter().find(|(known, _)| known.sha256 == wanted.sha256) {
            return Ok(Arc::clone(policy));
        }
        // Experience can still be written with a policy for `lag` steps.
        held.retain(|(known, _)| {
            known.version.0.abs_diff(wanted.version.0) < self.settings.memory.lag
        });
        let files = self.network.peer(&wanted.source)?.weights(&wanted.sha256).await?;
        let weights = self.compute(|| {
            let weights = self.parameters(files.get(names::WEIGHTS)?)?;
            match weights.sha256() == wanted.sha256 {
                true => Ok(weights),
                false => {
                    Err(Fault::Unavailable(format!("policy {} arrived damaged", wanted.version)))
                }
            }
        })?;
        let policy = Arc::new(Policy { weights });
        held.push((wanted.clone(), Arc::clone(&policy)));
        Ok(policy)
    }
}
