use expweaver_config::{Layers, Settings};

use crate::fixture::*;

#[test]
fn an_unknown_key_suggests_the_nearest() {
    for (typo, meant) in [
        ("train.stpes", "train.steps"),
        ("trian.steps", "train.steps"),
        ("steps", "train.steps"),
        ("train.rank", "lora.rank"),
        ("train.learning-rate", "train.learning_rate"),
        ("memory.topk", "memory.top_k"),
        ("train.seed", "seed"),
        ("Train.Steps", "train.steps"),
    ] {
        let suggestion = format!("did you mean {meant}?");
        assert_refused(with_overrides(&[&format!("{typo}=1")]), &[typo, "--set", &suggestion]);
        assert_refused(with_file(format!("{typo} = 1")), &[typo, "mine.toml", &suggestion]);
    }
    for name in ["EXPWEAVER_TRAIN__STEP", "EXPWEAVER_TRAIN_STEP"] {
        assert_refused(with_variables(&[(name, "1")]), &[name, "did you mean train.steps?"]);
    }
    assert_refused(with_file("[bank]"), &["unknown setting bank"]);
}

#[test]
fn a_section_cannot_take_a_value() {
    assert_refused(with_file("model = 'gpt'"), &["is a section", "model.name"]);
    assert_refused(
        with_variables(&[("EXPWEAVER_DATA", "rows.jsonl")]),
        &["EXPWEAVER_DATA", "data.train"],
    );
}

#[test]
fn an_override_needs_a_key_and_an_equals_sign() {
    for text in ["train.steps", "=3", ""] {
        assert_refused(with_overrides(&[text]), &["key=value"]);
    }
}

#[test]
fn a_bad_value_names_the_key_the_value_the_layer_and_the_rule() {
    for (key, value, rule) in [
        ("train.steps", "-1", "not be negative"),
        ("train.steps", "2.5", "whole number"),
        ("train.steps", "true", "whole number"),
        ("train.steps", "nan", "whole number"),
        ("train.group_size", "1", "at least 2"),
        ("train.keep_checkpoints", "1", "at least 2"),
        ("train.checkpoint_every", "0", "at least 1"),
        ("train.beta", "-0.5", "at least 0"),
        ("train.beta", "true", "a number"),
        ("train.learning_rate", "inf", "finite"),
        ("train.learning_rate", "1e300", "32 bits"),
        ("train.mask_truncated", "2", "true or false"),
        ("train.max_staleness", "65", "64"),
        ("train.schedule", "3", "constant, cosine"),
        ("lora.rank", "100000", "at most 4096"),
        ("sampling.top_p", "0", "above 0 and at most 1"),
        ("sampling.min_new_tokens", "257", "sampling.max_new_tokens = 256"),
        ("summary.min_new_tokens", "65", "summary.max_new_tokens = 64"),
        ("memory.lag", "0", "at least 1"),
        ("memory.min_retention", "0.999", "below 0.999"),
    ] {
        let variable = format!("EXPWEAVER_{}", key.to_uppercase().replace('.', "__"));
        for (result, layer) in [
            (with_file(format!("{key} = {value}")), "mine.toml"),
            (with_variables(&[(&variable, value)]), &variable),
            (with_overrides(&[&format!("{key}={value}")]), "--set"),
        ] {
            let shown = if value == "nan" && layer == "mine.toml" { "NaN" } else { value };
            assert_refused(result, &[key, shown, layer, rule]);
        }
    }
    assert_refused(with_overrides(&["seed=18446744073709551616"]), &["too large"]);
    assert_refused(with_overrides(&["model.device=cuda:x"]), &["cuda:x", "cuda:N"]);
}

#[test]
fn no_real_setting_takes_nan() {
    for (key, _) in defaults().iter().filter(|(_, default)| default.is_f64()) {
        assert_refused(with_overrides(&[&format!("{key}=NaN")]), &[key, "finite"]);
    }
}

#[test]
fn toml_of_the_wrong_shape_is_refused() {
    assert_refused(with_file("data.train = 7"), &["data.train = 7", "in quotes"]);
    assert_refused(with_file("train.steps = [1]"), &["train.steps = a list"]);
    assert_refused(with_file("[train.steps]\nn = 1"), &["train.steps = a table"]);
}

#[test]
fn procedural_memory_is_explained() {
    assert_refused(with_overrides(&["memory.kind=Procedural"]), &["this release does not have"]);
}

#[test]
fn a_conflict_names_the_layer_of_each_side() {
    let layers = Layers { overrides: vec!["memory.capacity=4".into()], ..Layers::default() };
    assert_refused(
        with_file_and("memory.top_k = 5", layers),
        &["memory.top_k = 5", "mine.toml", "memory.capacity = 4 (from --set)"],
    );
}

#[test]
fn settings_built_in_code_or_saved_by_a_run_are_checked_too() {
    let mut settings = Settings::default();
    settings.lora.rank = 0;
    let message = settings.validate().unwrap_err().to_string();
    assert_eq!(message, "lora.rank = 0: must be at least 1 and at most 4096");
    let layers = Layers { base: Some(settings), ..Layers::default() };
    assert_refused(layers.resolve(), &["lora.rank", "saved settings"]);
}
