use expweaver_config::{DeviceChoice, Layers, MemoryKind, Precision, Settings};

use crate::fixture::*;

#[test]
fn no_layers_give_the_defaults() {
    assert_eq!(Layers::default().resolve().unwrap(), Settings::default());
}

#[test]
fn each_layer_overrides_only_what_it_names_in_the_ones_before() {
    let mut base = Settings { seed: 1, ..Settings::default() };
    (base.train.steps, base.train.group_size, base.lora.rank) = (10, 10, 10);
    let layers = Layers {
        base: Some(base),
        config: None,
        env: variables(&[
            ("EXPWEAVER_TRAIN__GROUP_SIZE", "30"),
            ("EXPWEAVER_LORA__RANK", "30"),
            ("PATH", "/bin"),
        ]),
        overrides: vec!["lora.rank=39".into(), "lora.rank = 40".into()],
    };
    let file = "lora.rank = 20\n[train]\nsteps = 20\ngroup_size = 20";
    let Settings { seed, train, lora, .. } = with_file_and(file, layers).unwrap();
    assert_eq!((seed, train.steps, train.group_size, lora.rank), (1, 20, 30, 40));
}

#[test]
fn every_setting_is_reached_by_an_override_and_by_both_spellings_of_its_variable() {
    for (key, default) in defaults() {
        let text = another_value(&key, &default);
        let mut expected = serde_json::to_value(Settings::default()).unwrap();
        *expected.pointer_mut(&format!("/{}", key.replace('.', "/"))).unwrap() =
            serde_json::from_str(&text).unwrap_or(text.as_str().into());
        let expected: Settings = serde_json::from_value(expected).unwrap();

        assert_eq!(with_overrides(&[&format!("{key}={text}")]).unwrap(), expected);
        for separator in ["__", "_"] {
            let name = format!("EXPWEAVER_{}", key.to_uppercase().replace('.', separator));
            assert_eq!(with_variables(&[(&name, &text)]).unwrap(), expected);
        }
    }
}

#[test]
fn the_double_underscore_wins_whatever_the_order_of_the_environment() {
    let (double, single) = (("EXPWEAVER_TRAIN__STEPS", "2"), ("EXPWEAVER_TRAIN_STEPS", "1"));
    for pairs in [[double, single], [single, double]] {
        assert_eq!(with_variables(&pairs).unwrap().train.steps, 2);
    }
}

#[test]
fn text_is_kept_as_given() {
    for text in ["007", "1e3", "TRUE", "../My Data/a=b.jsonl", " données "] {
        for settings in [
            with_overrides(&[&format!("data.train={text}")]),
            with_variables(&[("EXPWEAVER_DATA_TRAIN", text)]),
            with_file(format!("data.train = '{text}'")),
        ] {
            assert_eq!(settings.unwrap().data.train.as_deref(), Some(text));
        }
    }
}

#[test]
fn empty_text_unsets_what_a_preset_set() {
    let layers = Layers {
        config: Some("quickstart".into()),
        overrides: vec!["data.dev=".into()],
        ..Layers::default()
    };
    assert_eq!(layers.resolve().unwrap().data.dev, None);
}

#[test]
fn choices_ignore_case() {
    let settings =
        with_overrides(&["memory.kind=NONE", "model.precision=Bf16", "model.device=CUDA"]).unwrap();
    assert_eq!(settings.memory.kind, MemoryKind::None);
    assert_eq!(settings.model.precision, Precision::Bf16);
    assert_eq!(settings.model.device, DeviceChoice::Cuda(0));
}

#[test]
fn the_ends_of_a_range_are_accepted() {
    let settings = with_overrides(&[
        "seed=18446744073709551615",
        "train.steps=0",
        "train.learning_rate=0",
        "train.group_size=2",
        "sampling.temperature=0",
        "sampling.min_new_tokens=256",
        "memory.capacity=3",
    ]);
    assert_eq!(settings.unwrap().seed, u64::MAX);
}
