use expweaver_config::{Settings, preset_names};

use crate::fixture::*;

#[test]
fn a_change_is_described_with_both_values() {
    let now = with_overrides(&["train.beta=0.01", "train.learning_rate=1e-5", "memory.kind=none"])
        .unwrap();
    assert_eq!(
        now.changes_that_alter_training(&Settings::default()),
        [
            "train.learning_rate was 5e-6, now 1e-5",
            "train.beta was 0.005, now 0.01",
            "memory.kind was latent, now none"
        ]
    );
}

#[test]
fn a_resume_may_change_only_locations_length_resources_and_evaluation() {
    let allowed: Vec<_> = defaults()
        .into_iter()
        .filter_map(|(key, default)| {
            let now =
                with_overrides(&[&format!("{key}={}", another_value(&key, &default))]).unwrap();
            now.changes_that_alter_training(&Settings::default()).is_empty().then_some(key)
        })
        .collect();
    assert_eq!(
        allowed,
        [
            "model.name",
            "model.device",
            "model.threads",
            "data.train",
            "data.dev",
            "data.test",
            "data.task",
            "train.steps",
            "train.checkpoint_every",
            "train.keep_checkpoints",
            "train.learners",
            "train.max_quarantined_share",
            "train.micro_batch_tokens",
            "train.logit_chunk_tokens",
            "train.recompute_layers",
            "sampling.batch_size",
            "eval.every",
            "eval.limit",
        ]
    );
}

#[test]
fn saved_settings_read_back_equal() {
    for name in preset_names() {
        let settings = with_config(name).unwrap();
        let saved = serde_json::to_string(&settings).unwrap();
        assert_eq!(serde_json::from_str::<Settings>(&saved).unwrap(), settings);
    }
}

#[test]
fn keys_missing_from_saved_settings_take_their_defaults() {
    let saved: Settings = serde_json::from_str(r#"{"train": {"steps": 7}}"#).unwrap();
    assert_eq!(saved, with_overrides(&["train.steps=7"]).unwrap());
}
