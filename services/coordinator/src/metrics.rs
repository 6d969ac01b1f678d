use expweaver_engine::{Finish, Group};
use expweaver_proto::StepReport;
use serde::Serialize;

/// One line of `metrics.jsonl`.
#[derive(Serialize)]
pub(crate) struct StepMetrics {
    pub(crate) step: u64,
    pub(crate) reward_mean: f64,
    loss: f64,
    kl: Option<f64>,
    logprob_gap: f64,
    pub(crate) generated_tokens: usize,
    pub(crate) step_seconds: f64,
    pub(crate) bank_entries: usize,
    trained_tokens: usize,
    gradient_norm: Option<f64>,
    learning_rate: f64,
    constant_group_share: f64,
    truncated_share: f64,
    retrieval_share: f64,
    pub(crate) sample_seconds: f64,
    staleness: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) dev_score: Option<f64>,
}

impl StepMetrics {
    /// Times, the bank's size and the dev score are filled in as they become known.
    pub(crate) fn new(step: u64, groups: &[Group], report: &StepReport) -> Self {
        let rollouts = || groups.iter().flat_map(|group| &group.rollouts);
        let count = rollouts().count() as f64;
        Self {
            step,
            reward_mean: rollouts().map(|rollout| f64::from(rollout.reward)).sum::<f64>() / count,
            loss: report.loss.loss,
            kl: report.loss.kl,
            logprob_gap: report.loss.log_prob_gap,
            generated_tokens: groups.iter().map(Group::generated_tokens).sum(),
            step_seconds: 0.0,
            bank_entries: 0,
            trained_tokens: report.loss.trained_tokens,
            gradient_norm: report.gradient_norm,
            learning_rate: report.learning_rate,
            constant_group_share: groups.iter().filter(|group| group.is_constant()).count() as f64
                / groups.len() as f64,
            truncated_share: rollouts()
                .filter(|rollout| rollout.completion.finish == Finish::Length)
                .count() as f64
                / count,
            retrieval_share: rollouts()
                .filter(|rollout| !rollout.completion.neighbours.is_empty())
                .count() as f64
                / count,
            sample_seconds: 0.0,
            staleness: groups
                .iter()
                .map(|group| step - 1 - group.policy.0)
                .max()
                .unwrap_or_default(),
            dev_score: None,
        }
    }
}
