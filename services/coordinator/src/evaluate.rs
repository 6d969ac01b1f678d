use expweaver_config::Settings;
use expweaver_engine::Group;
use expweaver_proto::Assignment;
use expweaver_tasks::Problem;
use serde::{Deserialize, Serialize};

use crate::order::derived_seed;

/// The normal quantile of a 95% interval.
const Z: f64 = 1.959_963_984_540_054;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub problems: usize,
    /// The mean reward.
    pub score: f64,
    /// Wilson's 95% interval.
    pub interval: [f64; 2],
    /// Generated, not counting the prompt.
    pub tokens_per_problem: f64,
}

impl Score {
    /// `groups` holds one answer for each problem, and at least one problem.
    pub fn of(groups: &[Group]) -> Self {
        let count = groups.len() as f64;
        let score = groups.iter().flat_map(Group::rewards).map(f64::from).sum::<f64>() / count;
        let pull = Z * Z / count;
        let centre = (score + pull / 2.0) / (1.0 + pull);
        let reach = Z * ((score * (1.0 - score) + pull / 4.0) / count).sqrt() / (1.0 + pull);
        Self {
            problems: groups.len(),
            score,
            interval: [(centre - reach).clamp(0.0, score), (centre + reach).clamp(score, 1.0)],
            tokens_per_problem: groups.iter().map(Group::generated_tokens).sum::<usize>() as f64
                / count,
        }
    }
}

impl std::fmt::Display for Score {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [score, low, high] =
            [self.score, self.interval[0], self.interval[1]].map(|share| 100.0 * share);
        write!(
            formatter,
            "{score:.1}% of {} problems (95% interval {low:.1} to {high:.1})",
            self.problems
        )
    }
}

/// One answer for each problem, in batches.
pub fn evaluation_leases(problems: &[Problem], settings: &Settings) -> Vec<Vec<Assignment>> {
    let assignments: Vec<_> = (0..)
        .zip(problems)
        .map(|(index, problem)| Assignment {
            problem: problem.clone(),
            samples: 1,
            seed: derived_seed("evaluate", &[settings.seed, index]),
            exclude_own: false,
        })
        .collect();
    assignments.chunks(settings.sampling.batch_size).map(<[_]>::to_vec).collect()
}
