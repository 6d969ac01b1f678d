use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, PoisonError};

use expweaver_config::Settings;
use expweaver_engine::Sampling;
use expweaver_model::{Decoder, Device, Parameters, PolicyShape};
use expweaver_pretrained::{Chat, Message, Pretrained, PretrainedError};
use expweaver_proto::{Fault, Network};

use crate::shelf::Shelf;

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
    pub(crate) shelf: Shelf,
}

pub fn model_fault(error: PretrainedError) -> Fault {
    if error.is_bad_input() { Fault::bad_input(error) } else { Fault::failed(error) }
}

/// Finds or downloads the model's files. It blocks, and must not run on the async runtime.
pub fn open_model(settings: &Settings) -> Result<Pretrained, Fault> {
    let name = settings.model.name.as_deref();
    let name = name
        .ok_or_else(|| Fault::bad_input("no model: pass --model NAME_OR_DIR, or set model.name"))?;
    Pretrained::open(name).map_err(model_fault)
}

impl Host {
    /// Loads the model that `settings` names, unless its files differ from `model_sha256`. It blocks.
    pub fn open(
        settings: Settings,
        model_sha256: Option<&str>,
        network: Network,
    ) -> Result<Self, Fault> {
        // The device comes first, so that asking for a missing GPU costs no download.
        let device = &Device::open(&settings.model).map_err(Fault::bad_input)?;
        let model = open_model(&settings)?;
        if let Some(expected) = model_sha256
            && model.fingerprint().map_err(model_fault)? != expected
        {
            let name = settings.model.name.unwrap_or_default();
            return Err(Fault::BadInput(format!(
                "the files of {name} differ from those of the model that the run was trained on"
            )));
        }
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
            network,
            threads,
            turn: Mutex::default(),
            shelf: Shelf::default(),
        })
    }

    /// Runs tensor work on the model's threads, while the async runtime carries on elsewhere.
    pub fn compute<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        tokio::task::block_in_place(|| {
            let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
            catch_unwind(AssertUnwindSafe(|| self.threads.install(work))).unwrap_or_else(|panic| {
                // A CUDA error spoils the whole context, so only a new process can carry on.
                if self.decoder.device().is_cuda() {
                    tracing::error!("exiting after a failure on the GPU");
                    std::process::exit(1);
                }
                resume_unwind(panic)
            })
        })
    }

    /// The job's settings for drawing answers.
    pub fn sampling(&self) -> Sampling {
        Sampling::new(&self.settings.sampling, self.chat.stop_tokens())
    }

    /// The most tokens that a prompt and its answer may have together.
    pub fn token_limit(&self) -> usize {
        self.sampling().total_limit(self.decoder.architecture().max_positions)
    }

    /// `prompt` as a user's message in the model's chat template.
    pub fn prompt_ids(&self, prompt: &str) -> Result<Vec<u32>, Fault> {
        self.chat.prompt_ids(&[Message::user(prompt)]).map_err(Fault::bad_input)
    }

    pub fn parameters(&self, safetensors: &[u8]) -> Result<Parameters, Fault> {
        let read = Parameters::from_safetensors(&self.shape, safetensors, self.decoder.device());
        read.map_err(Fault::bad_input)
    }
}
