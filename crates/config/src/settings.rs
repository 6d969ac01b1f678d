//! Every setting, as `name: type = default, in bounds;`.
//!
//! The upper bounds on sizes are far above any real use. They turn a slip of the keyboard into a
//! message, where it would otherwise be an overflow or a failed allocation.

use serde::{Deserialize, Serialize};

use crate::bounds::Bounds;
use crate::section::{Field, section};
use crate::{DeviceChoice, LossMode, MemoryKind, Precision, Schedule, SummaryOf};

/// Everything that configures a run. Keys missing from saved settings take their defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The root of every random stream: initial weights, data order and sampling.
    pub seed: u64,
    pub model: ModelSettings,
    pub data: DataSettings,
    pub lora: LoraSettings,
    pub train: TrainSettings,
    pub sampling: SamplingSettings,
    pub memory: MemorySettings,
    pub summary: SummarySettings,
    pub eval: EvalSettings,
}

impl Settings {
    /// Every setting under its dotted key, in the order of declaration.
    pub(crate) fn fields(&mut self) -> Vec<Field<'_>> {
        let seed = Field { key: "seed", value: &mut self.seed, bounds: Bounds::ANY };
        std::iter::once(seed)
            .chain(self.model.fields())
            .chain(self.data.fields())
            .chain(self.lora.fields())
            .chain(self.train.fields())
            .chain(self.sampling.fields())
            .chain(self.memory.fields())
            .chain(self.summary.fields())
            .chain(self.eval.fields())
            .collect()
    }

    pub(crate) fn keys() -> Vec<&'static str> {
        Self::default().fields().iter().map(|f| f.key).collect()
    }
}

section! {
    /// The frozen base model and where it runs.
    pub struct ModelSettings in "model" {
        /// A Hugging Face Hub name, or a folder.
        name: Option<String> = None;
        /// Where tensors live.
        device: DeviceChoice = DeviceChoice::Auto;
        /// The type of the frozen weights. Trainable weights are always f32.
        precision: Precision = Precision::Auto;
        /// CPU threads for tensor work; 0 uses every core.
        threads: usize = 0, in Bounds::between(0.0, 4096.0);
    }
}

section! {
    /// The problems to train on and to score.
    pub struct DataSettings in "data" {
        /// The training problems.
        train: Option<String> = None;
        /// Problems scored every `eval.every` steps. When unset, a tenth of the training rows,
        /// at most 200, is held out for that.
        dev: Option<String> = None;
        /// Problems scored before and after training.
        test: Option<String> = None;
        /// The kind of task, needed only where the rows' fields leave it ambiguous.
        task: Option<String> = None;
    }
}

section! {
    /// The adapter on all seven projections of every layer.
    pub struct LoraSettings in "lora" {
        /// The inner dimension of each low-rank pair.
        rank: usize = 32, in Bounds::between(1.0, 4096.0);
        /// The adapter's output is scaled by `alpha / rank`.
        alpha: f64 = 64.0, in Bounds::above(0.0);
    }
}

section! {
    /// The GRPO update, its optimizer and its checkpoints.
    pub struct TrainSettings in "train" {
        /// Optimizer steps in the whole run; 0 trains nothing.
        steps: u64 = 100;
        /// Problems in each step.
        prompts_per_step: usize = 8, in Bounds::between(1.0, 1e6);
        /// Answers sampled for each problem. An advantage needs two to compare.
        group_size: usize = 4, in Bounds::between(2.0, 1e5);
        /// Steps between checkpoints.
        checkpoint_every: u64 = 10, in Bounds::at_least(1.0);
        /// Newest checkpoints kept beside the best. With two, damage to one leaves a fallback.
        keep_checkpoints: usize = 2, in Bounds::at_least(2.0);
        /// The adapter's peak learning rate; 0 freezes it.
        learning_rate: f64 = 5e-6, in Bounds::at_least(0.0);
        /// The experience head's peak learning rate; 0 freezes it.
        head_learning_rate: f64 = 1e-4, in Bounds::at_least(0.0);
        /// How both learning rates change over the run.
        schedule: Schedule = Schedule::Cosine;
        /// The share of the steps spent warming up, under the cosine schedule only.
        warmup_share: f64 = 0.1, in Bounds::between(0.0, 1.0);
        /// AdamW's decoupled weight decay.
        weight_decay: f64 = 0.0, in Bounds::at_least(0.0);
        /// Gradients are scaled down to this global norm.
        max_grad_norm: f64 = 1.0, in Bounds::above(0.0);
        /// The weight of the KL penalty against the base model.
        beta: f64 = 0.005, in Bounds::at_least(0.0);
        /// The probability ratio is clipped to `1 ± clip`.
        clip: f64 = 0.2, in Bounds::above(0.0).at_most(1.0);
        /// The cap on the learner / sampler probability ratio that weights each token.
        importance_cap: f64 = 2.0, in Bounds::at_least(1.0);
        /// What the loss is averaged over.
        loss_mode: LossMode = LossMode::Sequence;
        /// Leaves answers that were cut off by a token limit out of the loss.
        mask_truncated: bool = false;
        /// Leaves out groups whose rewards are all equal.
        skip_constant_groups: bool = false;
        /// Steps by which a rollout's policy may trail the learner's. Above 0, sampling overlaps learning.
        max_staleness: u64 = 0, in Bounds::between(0.0, 64.0);
        /// Learners that share each step, one for each GPU.
        learners: usize = 1, in Bounds::between(1.0, 256.0);
        /// The job fails when more than this share of its problems, and more than one, is quarantined.
        max_quarantined_share: f64 = 0.02, in Bounds::between(0.0, 1.0);
        /// Tokens in one forward and backward pass. Lower it to save memory.
        micro_batch_tokens: usize = 1024, in Bounds::between(1.0, 1e9);
        /// Tokens whose logits exist at one time. Lower it to save memory.
        logit_chunk_tokens: usize = 256, in Bounds::between(1.0, 1e9);
        /// Recomputes each layer in the backward pass, which trades time for memory.
        recompute_layers: bool = false;
    }
}

section! {
    /// How answers are sampled.
    pub struct SamplingSettings in "sampling" {
        /// Logits are divided by this; 0 is greedy.
        temperature: f64 = 1.0, in Bounds::at_least(0.0);
        /// Samples from the likeliest tokens that together reach this probability; 1 is off.
        top_p: f64 = 1.0, in Bounds::above(0.0).at_most(1.0);
        /// Samples from this many of the likeliest tokens; 0 is off.
        top_k: usize = 0, in Bounds::between(0.0, 1e9);
        /// The longest answer, in tokens.
        max_new_tokens: usize = 256, in Bounds::between(1.0, 1e9);
        /// Stop tokens are barred until an answer is this long. At most `max_new_tokens`.
        min_new_tokens: usize = 0;
        /// The limit on prompt plus answer; 0 takes the model's own.
        max_total_tokens: usize = 0, in Bounds::between(0.0, 1e9);
        /// Sequences decoded together.
        batch_size: usize = 64, in Bounds::between(1.0, 1e6);
    }
}

section! {
    /// The experience bank and the head that reads it.
    pub struct MemorySettings in "memory" {
        /// The memory that the policy decodes with.
        kind: MemoryKind = MemoryKind::Latent;
        /// Experiences retrieved at every token.
        top_k: usize = 3, in Bounds::between(1.0, 4096.0);
        /// Retrieval is skipped while the bank holds fewer entries than this.
        min_entries: usize = 16;
        /// Entries kept before the oldest is evicted. At least `top_k`.
        capacity: usize = 10_000, in Bounds::between(1.0, 1e9);
        /// Step t's experience becomes visible at step t + `lag`.
        lag: u64 = 1, in Bounds::between(1.0, 1e6);
        /// Cross-attention heads over the retrieved experiences.
        heads: usize = 8, in Bounds::between(1.0, 4096.0);
        /// The paper's a_min: the gate starts by retaining between this and 0.999 of the state.
        min_retention: f64 = 0.98, in Bounds::above(0.0).below(0.999);
        /// Gives the cross-attention learned projections.
        projections: bool = false;
        /// In training, a problem does not retrieve its own experiences, which may hold its answer.
        exclude_own_problem: bool = true;
    }
}

section! {
    /// How the policy turns rollouts into experience.
    pub struct SummarySettings in "summary" {
        /// The rollouts that are summarized and stored.
        of: SummaryOf = SummaryOf::Every;
        /// The longest summary, in tokens.
        max_new_tokens: usize = 64, in Bounds::between(1.0, 1e9);
        /// Stop tokens are barred until a summary is this long. At most `max_new_tokens`.
        min_new_tokens: usize = 0;
        /// The sampling temperature for summaries; 0 is greedy.
        temperature: f64 = 0.0, in Bounds::at_least(0.0);
        /// Summaries written and embedded together.
        batch_size: usize = 16, in Bounds::between(1.0, 1e6);
    }
}

section! {
    /// Scoring during training.
    pub struct EvalSettings in "eval" {
        /// Steps between scores of the dev set; 0 never scores it.
        every: u64 = 0;
        /// The most problems scored from a set; 0 scores them all.
        limit: usize = 0;
    }
}

impl SamplingSettings {
    /// How evaluation decodes: the likeliest token each time, within the same length limits.
    pub fn greedy(&self) -> Self {
        Self { temperature: 0.0, top_p: 1.0, top_k: 0, min_new_tokens: 0, ..self.clone() }
    }
}
