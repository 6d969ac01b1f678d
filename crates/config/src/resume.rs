//! Which settings may differ when a run resumes.

use crate::Settings;

/// Keys, and whole sections, that a resume may change. The model and the data may move or be
/// renamed because their content is fingerprinted; the rest set length, speed and memory use.
const MAY_CHANGE: [&str; 14] = [
    "model.name",
    "model.device",
    "model.threads",
    "data",
    "train.steps",
    "train.learners",
    "train.max_quarantined_share",
    "train.checkpoint_every",
    "train.keep_checkpoints",
    "train.micro_batch_tokens",
    "train.logit_chunk_tokens",
    "train.recompute_layers",
    "sampling.batch_size",
    "eval",
];

impl Settings {
    /// The differences from a run's `saved` settings that would make a resume a different
    /// experiment, as lines such as "train.beta was 0.005, now 0.01".
    pub fn changes_that_alter_training(&self, saved: &Settings) -> Vec<String> {
        let (mut saved, mut current) = (saved.clone(), self.clone());
        std::iter::zip(saved.fields(), current.fields())
            .filter(|(field, _)| !may_change(field.key))
            .filter_map(|(saved, current)| {
                let (was, now) = (saved.value.show(), current.value.show());
                (was != now).then(|| format!("{} was {was}, now {now}", saved.key))
            })
            .collect()
    }
}

fn may_change(key: &str) -> bool {
    let section = key.split_once('.').map_or(key, |(section, _)| section);
    MAY_CHANGE.contains(&key) || MAY_CHANGE.contains(&section)
}
