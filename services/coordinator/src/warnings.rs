//! Notices, in plain words, when a run has stopped learning.

use expweaver_engine::{Finish, Group};
use expweaver_proto::Assignment;

/// Steps in a row that must show a symptom. One such step can be chance.
const PATIENCE: u64 = 3;

#[derive(Default)]
pub(crate) struct Warnings {
    constant: Streak,
    collapsed: Streak,
}

#[derive(Default)]
struct Streak {
    steps: u64,
    reported: bool,
}

impl Streak {
    /// True once a run: when the symptom has first lasted `patience` steps.
    fn is_news(&mut self, present: bool, patience: u64) -> bool {
        self.steps = if present { self.steps + 1 } else { 0 };
        let news = self.steps >= patience && !self.reported;
        self.reported |= news;
        news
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
        let patience = PATIENCE.min(total_steps);
        let span = if patience == 1 {
            "this step".to_owned()
        } else {
            format!("the last {patience} steps")
        };
        let rollouts = || groups.iter().flat_map(|group| &group.rollouts);

        if self.constant.is_news(groups.iter().all(Group::is_constant), patience) {
            let advice = if rollouts().all(|rollout| rollout.reward > 0.0) {
                "Every answer is right: the task is learned, or too easy."
            } else if rollouts().any(|rollout| rollout.reward > 0.0) {
                "The model answers each problem the same way every time: try a higher sampling.temperature."
            } else if rollouts().all(|rollout| rollout.completion.finish == Finish::Length) {
                "No answer is right, and all were cut off: try a larger sampling.max_new_tokens, or easier problems."
            } else {
                "No answer is right: check the answer format with `expweaver generate`, or try easier problems or a larger train.group_size."
            };
            tracing::warn!(
                "No group had any reward variance in {span}. The model learns only when answers to one problem get different rewards. {advice}"
            );
        }

        let mut answers =
            rollouts().map(|rollout| rollout.answer.as_deref().unwrap_or(rollout.text.trim()));
        let only = answers.next().filter(|first| answers.all(|answer| answer == *first));
        let should_differ = assignments
            .iter()
            .any(|other| other.problem.reference != assignments[0].problem.reference);
        if self.collapsed.is_news(only.is_some() && should_differ, patience) {
            let answer: String = only.unwrap_or_default().chars().take(60).collect();
            tracing::warn!(
                "Answers have collapsed to one: in {span} every problem got the same answer ({answer:?}), though the right answers differ. Try a lower train.learning_rate, or a higher train.beta or sampling.temperature."
            );
        }
    }
}
