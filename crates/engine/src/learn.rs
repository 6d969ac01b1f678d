//! The gradient of the GRPO loss for one step's groups.

use expweaver_config::TrainSettings;
use expweaver_model::{Decoder, Parameters, Pick, Policy};
use expweaver_objective::{TokenInput, token_loss};

use crate::error::ensure;
use crate::micro_batch::{self, Sample};
use crate::score::Scorer;
use crate::{EngineError, Group, Replica, Watch};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LossReport {
    pub loss: f64,
    /// The mean over tokens. `None` when β is 0, as the reference model is then never run.
    pub kl: Option<f64>,
    /// The largest difference between a sampler's log-prob and the learner's.
    pub log_prob_gap: f64,
    /// 0 if every rollout was left out.
    pub trained_tokens: usize,
}

pub struct Gradient {
    pub parameters: Parameters,
    pub report: LossReport,
}

impl LossReport {
    /// The report of two learners' shares of one step, together.
    pub fn joined(self, other: Self) -> Self {
        let trained_tokens = self.trained_tokens + other.trained_tokens;
        let summed = |report: Self| report.kl.map(|mean| mean * report.trained_tokens as f64);
        Self {
            loss: self.loss + other.loss,
            kl: summed(self)
                .zip(summed(other))
                .map(|(a, b)| (a + b) / trained_tokens.max(1) as f64),
            log_prob_gap: std::cmp::max_by(
                self.log_prob_gap.abs(),
                other.log_prob_gap.abs(),
                f64::total_cmp,
            ),
            trained_tokens,
        }
    }
}

/// One learner's part of a step. The parts' gradients add up to the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    pub rank: usize,
    pub learners: usize,
}

impl Share {
    pub const WHOLE: Self = Self { rank: 0, learners: 1 };
}

/// Whether any rollout of the step counts in the loss.
pub fn has_samples(groups: &[Group], settings: &TrainSettings) -> bool {
    !micro_batch::samples(groups, settings).is_empty()
}

/// Replays `share` of `groups` under `policy`, resolving their recorded neighbours in `bank`.
pub fn gradient(
    decoder: &Decoder,
    policy: &Policy,
    bank: &Replica,
    groups: &[Group],
    share: Share,
    settings: &TrainSettings,
    watch: &Watch,
) -> Result<Gradient, EngineError> {
    for group in groups {
        group.check(decoder.architecture().vocab_size)?;
        ensure(
            group.sampling.temperature == groups[0].sampling.temperature,
            "temperatures differ",
        )?;
    }
    let report = LossReport { kl: (settings.beta > 0.0).then_some(0.0), ..LossReport::default() };
    let mut total = Gradient { parameters: policy.weights.zeros_like(), report };
    let samples = micro_batch::samples(groups, settings);
    for run in micro_batch::split(micro_batch::part(&samples, share), settings.micro_batch_tokens) {
        watch.advance(accumulate(decoder, policy, bank, run, settings, &mut total)?)?;
    }
    let tokens = total.report.trained_tokens.max(1) as f64;
    total.report.kl = total.report.kl.map(|sum| sum / tokens);
    Ok(total)
}

/// Adds one micro-batch to `total`, and returns how many tokens it held.
fn accumulate(
    decoder: &Decoder,
    policy: &Policy,
    bank: &Replica,
    samples: &[Sample<'_>],
    settings: &TrainSettings,
    total: &mut Gradient,
) -> Result<usize, EngineError> {
    let tokens: Vec<(&Sample<'_>, usize)> = samples
        .iter()
        .flat_map(|sample| (0..sample.completion.tokens.len()).map(move |at| (sample, at)))
        .collect();
    let neighbours: Vec<_> =
        tokens.iter().map(|(sample, at)| sample.completion.neighbours_at(*at)).collect();
    let retrieved = bank.gather(&neighbours)?;
    let head = policy.head();
    ensure(
        retrieved.is_none() || head.is_some(),
        "a rollout retrieved, but this policy has no head",
    )?;
    let picks: Vec<Pick<'_>> = tokens
        .iter()
        .map(|&(Sample { group, completion, .. }, at)| Pick {
            token: completion.tokens[at],
            support: group.sampling.support(at, completion.supports.get(at)),
        })
        .collect();
    let temperature = samples[0].group.sampling.log_prob_temperature();
    let scorer = Scorer { decoder, picks: &picks, temperature, chunk: settings.logit_chunk_tokens };

    let batch = micro_batch::pack(samples);
    let reference = total.report.kl.and_then(|_| decoder.states(&batch, None, None));
    let reference = reference.map(|states| scorer.log_probs(&states));
    let (states, decoder_tape) =
        decoder.states_with_tape(&batch, policy, settings.recompute_layers);
    let (states, head_tape) = match head.zip(retrieved) {
        Some((head, retrieved)) => {
            let (mixed, tape) = head.forward_with_tape(states, retrieved);
            (mixed, Some(tape))
        }
        None => (states, None),
    };

    let report = &mut total.report;
    let mut upstream = scorer.backward(&states, |index, log_prob| {
        let (sample, at) = tokens[index];
        let input = TokenInput {
            policy: log_prob,
            // A batch gets one update, so the policy has not moved yet.
            before_update: log_prob,
            sampler: sample.completion.log_probs[at],
            reference: reference.as_ref().map(|all| all[index]),
            advantage: sample.advantage,
        };
        let term = token_loss(input, settings);
        report.loss += f64::from(sample.weight) * f64::from(term.loss);
        report.kl = report.kl.map(|sum| sum + f64::from(term.kl));
        // `f64::max` would drop a NaN, and report a diverged policy as a perfect match.
        let gap = f64::from(log_prob - input.sampler).abs();
        report.log_prob_gap = std::cmp::max_by(report.log_prob_gap, gap, f64::total_cmp);
        sample.weight * term.gradient
    });
    report.trained_tokens += tokens.len();
    if let Some(tape) = head_tape {
        upstream = tape.backward(upstream, &mut total.parameters);
    }
    decoder_tape.backward(upstream, &mut total.parameters);
    Ok(tokens.len())
}
