use expweaver_pretrained::{Architecture, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::fixtures::{assert_refused, changed, fixture, open, read_json};

fn with(family: &str, changes: Value) -> Result<Architecture> {
    let config = read_json(&fixture(family).join("config.json"));
    Architecture::from_json(&changed(config, changes).to_string())
}

#[test]
fn rope_frequencies_match_transformers_for_every_scaling_and_layout() {
    #[derive(Deserialize)]
    struct Cases {
        cases: Vec<Case>,
    }
    #[derive(Deserialize)]
    struct Case {
        name: String,
        config: Value,
        inverse_frequencies: Vec<f32>,
        attention_factor: f32,
    }
    for case in read_json::<Cases>(&fixture("rope.json")).cases {
        let rope = Architecture::from_json(&case.config.to_string()).unwrap().rope;
        let ours = [rope.inverse_frequencies, vec![rope.attention_factor]].concat();
        let theirs = [case.inverse_frequencies, vec![case.attention_factor]].concat();
        assert_eq!(ours.len(), theirs.len(), "{}", case.name);
        for (ours, theirs) in ours.iter().zip(theirs) {
            let gap = (ours / theirs - 1.0).abs();
            assert!(gap < 1e-6, "{}: {ours} against {theirs}", case.name);
        }
    }
}

#[test]
fn each_family_has_its_own_sizes_biases_and_norms() {
    let sizes = |a: &Architecture| {
        [a.hidden_size, a.intermediate_size, a.layers, a.heads, a.kv_heads, a.head_dim]
    };
    let flags =
        |a: &Architecture| [a.tied_embeddings, a.qkv_bias, a.output_bias, a.mlp_bias, a.qk_norm];

    let llama = open("llama").architecture;
    assert_eq!(sizes(&llama), [48, 76, 2, 4, 2, 12]);
    assert_eq!(flags(&llama), [false, true, true, true, false]);
    let qwen2 = open("qwen2").architecture;
    assert_eq!(sizes(&qwen2), [48, 70, 2, 6, 2, 8]);
    assert_eq!(flags(&qwen2), [true, true, false, false, false]);
    let qwen3 = open("qwen3").architecture;
    assert_eq!(sizes(&qwen3), [32, 52, 2, 4, 2, 16]);
    assert_eq!(flags(&qwen3), [false, false, false, false, true]);

    let biased = json!({"attention_bias": true, "mlp_bias": true});
    assert_eq!(with("qwen2", biased.clone()).unwrap(), qwen2);
    assert_eq!(flags(&with("qwen3", biased).unwrap()), [false, true, true, false, true]);
}

#[test]
fn absent_keys_take_the_defaults_of_their_family() {
    let defaults = |family| {
        let config = json!({"model_type": family, "num_attention_heads": 64});
        let a = Architecture::from_json(&config.to_string()).unwrap();
        assert_eq!((a.hidden_size, a.layers, a.norm_eps), (4096, 32, 1e-6));
        [a.vocab_size, a.intermediate_size, a.max_positions, a.kv_heads, a.head_dim]
    };
    assert_eq!(defaults("llama"), [32_000, 11_008, 2048, 64, 64]);
    assert_eq!(defaults("qwen2"), [151_936, 22_016, 32_768, 32, 64]);
    assert_eq!(defaults("qwen3"), [151_936, 22_016, 32_768, 32, 128]);
    let unset = with("qwen2", json!({"num_key_value_heads": null})).unwrap();
    assert_eq!(unset.kv_heads, unset.heads);
}

#[test]
fn unsupported_options_are_refused_by_name() {
    let cases = [
        (json!({"model_type": "qwen3_moe"}), "qwen3_moe"),
        (json!({"architectures": ["Qwen2ForRewardModel"]}), "Qwen2ForRewardModel"),
        (json!({"rope_scaling": {"type": "dynamic"}}), "dynamic"),
        (json!({"rope_scaling": null, "rope_parameters": {"rope_type": "longrope"}}), "longrope"),
        (json!({"rope_scaling": {"full_attention": {}}}), "full_attention"),
        (json!({"use_sliding_window": true}), "use_sliding_window"),
        (json!({"layer_types": ["full_attention", "sliding_attention"]}), "sliding_attention"),
        (json!({"quantization_config": {"bits": 4}}), "quantization_config"),
        (json!({"hidden_act": "gelu"}), "gelu"),
        (json!({"partial_rotary_factor": 0.5}), "partial_rotary_factor"),
        (json!({"rope_scaling": {"partial_rotary_factor": 0.5}}), "partial_rotary_factor"),
    ];
    for (changes, name) in cases {
        assert_refused(with("qwen2", changes), name);
    }
}

#[test]
fn a_sliding_window_that_no_layer_uses_is_accepted() {
    let unused = json!({"use_sliding_window": true, "max_window_layers": 2});
    assert_eq!(with("qwen2", unused).unwrap(), open("qwen2").architecture);
}

#[test]
fn impossible_values_are_refused_with_their_key() {
    let cases = [
        ("model_type", json!(null)),
        ("vocab_size", json!(0)),
        ("num_hidden_layers", json!(-1)),
        ("num_attention_heads", json!(0)),
        ("num_key_value_heads", json!(3)),
        ("hidden_size", json!(50)),
        ("intermediate_size", json!("wide")),
        ("head_dim", json!(7)),
        ("head_dim", json!(1u64 << 60)),
        ("rms_norm_eps", json!(-1.0)),
        ("rope_theta", json!(0.0)),
    ];
    for (key, value) in cases {
        assert_refused(with("llama", json!({key: value})), key);
    }
    assert_refused(with("llama", json!({"rope_scaling": {"type": "linear"}})), "factor");
    assert_refused(Architecture::from_json("{\"model_type\": "), "config.json");
}
