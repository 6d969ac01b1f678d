//! Notices, in plain words, when a run has stopped learning.
//!
//! Each warning is given once, and what it says holds for every step of the span that it names.

use std::collections::VecDeque;

use expweaver_engine::{Finish, Group};
use expweaver_proto::Assignment;

/// Steps in a row that must show a symptom. One such step can be chance.
const PATIENCE: u64 = 3;

#[derive(Default)]
pub(crate) struct Warnings {
    recent: VecDeque<Symptoms>,
    told_of_constant: bool,
    told_of_collapse: bool,
}

/// What one step showed.
struct Symptoms {
    constant: bool,
    some_right: bool,
    some_wrong: bool,
    all_cut_off: bool,
    /// The answer that every rollout gave, if they agree.
    only_answer: Option<String>,
    references: Vec<String>,
}

impl Symptoms {
    fn of(assignments: &[Assignment], groups: &[Group]) -> Self {
        let rollouts = || groups.iter().flat_map(|group| &group.rollouts);
        let mut answers =
            rollouts().map(|rollout| rollout.answer.as_deref().unwrap_or(rollout.text.trim()));
        let only_answer = answers.next().filter(|first| answers.all(|answer| answer == *first));
        // Answers of one token, or of a fixed length, reach the limit by design.
        let length_is_free = |Group { sampling, .. }: &Group| {
            sampling.max_new_tokens > sampling.min_new_tokens.max(1)
        };
        Self {
            constant: groups.iter().all(Group::is_constant),
            some_right: rollouts().any(|rollout| rollout.reward > 0.0),
            some_wrong: rollouts().any(|rollout| rollout.reward <= 0.0),
            all_cut_off: groups.iter().all(length_is_free)
                && rollouts().all(|rollout| rollout.completion.finish == Finish::Length),
            only_answer: only_answer.map(str::to_owned),
            references: assignments.iter().map(|each| each.problem.reference.clone()).collect(),
        }
    }
}

impl Warnings {
    /// `total_steps` lets a very short run be warned too.
    pub(crate) fn observe(
        &mut self,
        total_steps: u64,
        assignments: &[Assignment],
        groups: &[Group],
    ) {
        let patience = PATIENCE.min(total_steps) as usize;
        self.recent.push_back(Symptoms::of(assignments, groups));
        if self.recent.len() > patience {
            self.recent.pop_front();
        }
        if self.recent.len() < patience {
            return;
        }
        let span = match patience {
            1 => "this step".to_owned(),
            _ => format!("the last {patience} steps"),
        };

        if !self.told_of_constant && self.recent.iter().all(|step| step.constant) {
            self.told_of_constant = true;
            tracing::warn!(
                "No group had any reward variance in {span}. The model learns only when answers to one problem get different rewards. {}",
                self.advice()
            );
        }
        if !self.told_of_collapse
            && let Some(answer) = self.collapsed_answer()
        {
            let answer: String = answer.chars().take(60).collect();
            self.told_of_collapse = true;
            tracing::warn!(
                "Answers have collapsed to one: in {span} every problem got the same answer ({answer:?}), though the right answers differ. Try a lower train.learning_rate, or a higher train.beta or sampling.temperature."
            );
        }
    }

    fn advice(&self) -> &'static str {
        let steps = || self.recent.iter();
        if !steps().any(|step| step.some_wrong) {
            "Every answer is right: the task is learned, or too easy."
        } else if steps().any(|step| step.some_right) {
            "Some problems are always answered right and the rest never: try a higher sampling.temperature or a larger train.group_size."
        } else if steps().all(|step| step.all_cut_off) {
            "No answer is right, and all were cut off: try a larger sampling.max_new_tokens, or easier problems."
        } else {
            "No answer is right: check the answer format with `expweaver generate`, or try easier problems or a larger train.group_size."
        }
    }

    fn collapsed_answer(&self) -> Option<&str> {
        let answer = self.recent.front()?.only_answer.as_deref()?;
        let mut references = self.recent.iter().flat_map(|step| &step.references);
        let first = references.next()?;
        let agreed = self.recent.iter().all(|step| step.only_answer.as_deref() == Some(answer));
        (agreed && references.any(|other| other != first)).then_some(answer)
    }
}
