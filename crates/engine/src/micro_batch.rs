//! Chooses which rollouts a step trains on, and how they are split to fit in memory.

use expweaver_config::TrainSettings;
use expweaver_model::Packed;
use expweaver_objective::{group_advantages, is_constant, token_weights};

use crate::prefix::shared_length;
use crate::{Completion, Finish, Group, Share};

#[derive(Clone, Copy)]
pub(crate) struct Sample<'a> {
    pub(crate) group: &'a Group,
    pub(crate) completion: &'a Completion,
    pub(crate) advantage: f32,
    /// What each of its tokens counts for in the step's loss.
    pub(crate) weight: f32,
}

/// The rollouts that count. One that is left out is as if it had never been sampled: it is in
/// neither its group's baseline nor the divisor.
pub(crate) fn samples<'a>(groups: &'a [Group], settings: &TrainSettings) -> Vec<Sample<'a>> {
    let mut samples = Vec::new();
    for group in groups {
        let counts =
            |completion: &Completion| !settings.mask_truncated || completion.finish == Finish::Stop;
        let kept: Vec<_> =
            group.rollouts.iter().filter(|rollout| counts(&rollout.completion)).collect();
        let rewards: Vec<f32> = kept.iter().map(|rollout| rollout.reward).collect();
        if !(settings.skip_constant_groups && is_constant(&rewards)) {
            for (rollout, advantage) in kept.into_iter().zip(group_advantages(&rewards)) {
                samples.push(Sample {
                    group,
                    completion: &rollout.completion,
                    advantage,
                    weight: 0.0,
                });
            }
        }
    }
    let lengths: Vec<usize> = samples.iter().map(|sample| sample.completion.tokens.len()).collect();
    for (sample, weight) in samples.iter_mut().zip(token_weights(&lengths, settings.loss_mode)) {
        sample.weight = weight;
    }
    samples
}

fn by_group<'s, 'a>(samples: &'s [Sample<'a>]) -> impl Iterator<Item = &'s [Sample<'a>]> {
    samples.chunk_by(|a, b| std::ptr::eq(a.group, b.group))
}

/// A learner's whole groups, chosen so that all learners get about as many tokens.
pub(crate) fn part<'s, 'a>(samples: &'s [Sample<'a>], share: Share) -> &'s [Sample<'a>] {
    let cost = |group: &[Sample<'_>]| {
        group[0].group.prompt.len()
            + group.iter().map(|sample| sample.completion.tokens.len()).sum::<usize>()
    };
    let total: usize = by_group(samples).map(cost).sum();
    let (mut before, mut start, mut end) = (0, 0, 0);
    for group in by_group(samples) {
        let owner = (before + cost(group) / 2) * share.learners / total;
        before += cost(group);
        start += if owner < share.rank { group.len() } else { 0 };
        end += if owner <= share.rank { group.len() } else { 0 };
    }
    &samples[start..end]
}

/// Splits `samples` into runs of about `budget` tokens. A group stays whole, so that its prompt is
/// run once, unless it exceeds the budget alone. A single rollout is never split.
pub(crate) fn split<'s, 'a>(samples: &'s [Sample<'a>], budget: usize) -> Vec<&'s [Sample<'a>]> {
    let shared = shared_length(by_group(samples).map(|group| group[0].group.prompt.as_slice()));
    let answer = |sample: &Sample<'_>| sample.completion.tokens.len();
    let mut runs = Vec::new();
    let (mut start, mut end, mut filled) = (0, 0, shared);
    for group in by_group(samples) {
        let prompt = group[0].group.prompt.len() - shared;
        let whole = prompt + group.iter().map(answer).sum::<usize>();
        for (index, sample) in group.iter().enumerate() {
            let needed = if index == 0 { whole } else { answer(sample) };
            if end > start && filled + needed > budget {
                runs.push(&samples[start..end]);
                (start, filled) = (end, shared);
            }
            filled += answer(sample) + if index == 0 || start == end { prompt } else { 0 };
            end += 1;
        }
    }
    runs.extend((end > start).then(|| &samples[start..end]));
    runs
}

/// Lays out a run as a tree: the prefix that all prompts share, each prompt's rest, each answer.
/// It wants one state for each answer token, namely the one that predicts it.
pub(crate) fn pack(samples: &[Sample<'_>]) -> Packed {
    let shared = shared_length(by_group(samples).map(|group| group[0].group.prompt.as_slice()));
    let mut batch = Packed::default();
    let root = batch.push(&samples[0].group.prompt[..shared], &[]);
    for group in by_group(samples) {
        let prompt = batch.push(&group[0].group.prompt[shared..], std::slice::from_ref(&root));
        for sample in group {
            let tokens = &sample.completion.tokens;
            let answer = batch.push(&tokens[..tokens.len() - 1], &[root.clone(), prompt.clone()]);
            batch.want(std::iter::once(prompt.end - 1).chain(answer));
        }
    }
    batch
}
