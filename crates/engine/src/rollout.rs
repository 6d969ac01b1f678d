//! What the sampler hands to the learner. Token ids travel; text is never tokenised again.

use expweaver_config::SamplingSettings;
use expweaver_memory::{BankVersion, EntryId, PolicyVersion, ProblemId};
use expweaver_model::Support;

use crate::EngineError;
use crate::error::{check_tokens, ensure};

/// Everything that shapes the distribution that tokens are drawn from.
#[derive(Clone, Debug, PartialEq)]
pub struct Sampling {
    /// 0 is greedy.
    pub temperature: f32,
    pub top_p: f32,
    /// 0 is off.
    pub top_k: usize,
    pub min_new_tokens: usize,
    pub max_new_tokens: usize,
    /// Prompt and answer together; 0 is the model's own limit.
    pub max_total_tokens: usize,
    pub stop_tokens: Vec<u32>,
}

impl Sampling {
    pub fn new(settings: &SamplingSettings, stop_tokens: &[u32]) -> Self {
        Self {
            temperature: settings.temperature as f32,
            top_p: settings.top_p as f32,
            top_k: settings.top_k,
            min_new_tokens: settings.min_new_tokens,
            max_new_tokens: settings.max_new_tokens,
            max_total_tokens: settings.max_total_tokens,
            stop_tokens: stop_tokens.to_vec(),
        }
    }

    /// The most tokens that a prompt and its answer may have together.
    pub fn total_limit(&self, max_positions: usize) -> usize {
        if self.max_total_tokens == 0 {
            max_positions
        } else {
            self.max_total_tokens.min(max_positions)
        }
    }

    pub(crate) fn check(&self, vocabulary: usize) -> Result<(), EngineError> {
        ensure(
            self.temperature.is_finite() && self.temperature >= 0.0,
            "the temperature is out of range",
        )?;
        ensure(self.top_p > 0.0 && self.top_p <= 1.0, "top-p is out of range")?;
        check_tokens(&self.stop_tokens, vocabulary)
    }

    /// Greedy decoding has no distribution of its own, so its log-probs are the model's.
    pub(crate) fn log_prob_temperature(&self) -> f32 {
        if self.temperature > 0.0 { self.temperature } else { 1.0 }
    }

    /// What the token at `position` of an answer is drawn from, given what top-p or top-k `kept`.
    pub(crate) fn support<'a>(
        &'a self,
        position: usize,
        kept: Option<&'a Vec<u32>>,
    ) -> Support<'a> {
        match kept {
            Some(kept) => Support::Only(kept),
            None if position < self.min_new_tokens => Support::Except(&self.stop_tokens),
            None => Support::Except(&[]),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Finish {
    Stop,
    #[default]
    Length,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Completion {
    /// With the closing stop token, if one was sampled.
    pub tokens: Vec<u32>,
    pub log_probs: Vec<f32>,
    /// For each token, those that top-p or top-k left. Empty when neither is on.
    pub supports: Vec<Vec<u32>>,
    /// The same number for each token, nearest first. Empty when nothing was retrieved.
    pub neighbours: Vec<EntryId>,
    pub finish: Finish,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rollout {
    pub completion: Completion,
    pub text: String,
    /// The final answer, as the task reads it.
    pub answer: Option<String>,
    pub reward: f32,
}

/// The answers to one problem.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub problem: ProblemId,
    pub prompt: Vec<u32>,
    pub rollouts: Vec<Rollout>,
    pub sampling: Sampling,
    pub policy: PolicyVersion,
    pub bank: BankVersion,
}

impl Completion {
    /// The tokens of the answer's text, without the closing stop token.
    pub fn spoken(&self) -> &[u32] {
        &self.tokens[..self.tokens.len() - usize::from(self.finish == Finish::Stop)]
    }

    /// The neighbours of the state that predicted the token at `position`.
    pub fn neighbours_at(&self, position: usize) -> &[EntryId] {
        let count = self.neighbours.len() / self.tokens.len();
        &self.neighbours[position * count..][..count]
    }

    fn check(&self, sampling: &Sampling, vocabulary: usize) -> Result<(), EngineError> {
        let length = self.tokens.len();
        ensure(length > 0 && self.log_probs.len() == length, "each token needs one log-prob")?;
        ensure(self.log_probs.iter().all(|x| x.is_finite()), "a log-prob is not finite")?;
        ensure([0, length].contains(&self.supports.len()), "each token needs one support")?;
        ensure(self.neighbours.len().is_multiple_of(length), "neighbour counts differ")?;
        for (at, &token) in self.tokens.iter().enumerate() {
            let support = sampling.support(at, self.supports.get(at));
            ensure(support.contains(token), "a token is outside its support")?;
        }
        self.supports.iter().try_for_each(|support| check_tokens(support, vocabulary))?;
        check_tokens(&self.tokens, vocabulary)
    }
}

impl Group {
    /// Refuses a group that no sampler could have made.
    pub(crate) fn check(&self, vocabulary: usize) -> Result<(), EngineError> {
        ensure(!self.prompt.is_empty(), "a prompt has no tokens")?;
        ensure(
            self.rollouts.iter().all(|rollout| rollout.reward.is_finite()),
            "a reward is not finite",
        )?;
        check_tokens(&self.prompt, vocabulary)?;
        self.sampling.check(vocabulary)?;
        self.rollouts
            .iter()
            .try_for_each(|rollout| rollout.completion.check(&self.sampling, vocabulary))
    }

    pub fn rewards(&self) -> Vec<f32> {
        self.rollouts.iter().map(|rollout| rollout.reward).collect()
    }

    /// Whether all rewards are equal, so that the group carries no signal.
    pub fn is_constant(&self) -> bool {
        expweaver_objective::is_constant(&self.rewards())
    }

    pub fn generated_tokens(&self) -> usize {
        self.rollouts.iter().map(|rollout| rollout.completion.tokens.len()).sum()
    }
}
