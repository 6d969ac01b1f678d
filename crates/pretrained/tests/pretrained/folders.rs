use std::collections::HashSet;
use std::fs;

use expweaver_pretrained::Pretrained;
use serde_json::json;

use crate::fixtures::{ModelCopy, assert_refused, fixture, open};

const INDEX: &str = "model.safetensors.index.json";
const LAST_SHARD: &str = "model-00003-of-00003.safetensors";

#[test]
fn weights_are_one_file_or_each_shard_once() {
    assert_eq!(open("qwen2").weight_files, [fixture("qwen2/model.safetensors")]);
    let shards = [1, 2, 3].map(|n| fixture(&format!("llama/model-0000{n}-of-00003.safetensors")));
    assert_eq!(open("llama").weight_files, shards);
}

#[test]
fn a_path_that_is_no_folder_is_refused_as_a_path() {
    for path in [fixture("lama"), fixture("llama/config.json"), "./llama".into(), "llama".into()] {
        assert_refused(Pretrained::open(path.to_str().unwrap()), "there is no folder");
    }
}

#[test]
fn a_missing_or_damaged_file_is_named() {
    for file in ["config.json", "tokenizer.json", INDEX, LAST_SHARD] {
        assert_refused(ModelCopy::of("llama").remove(file).open(), file);
    }
    let settings = ["tokenizer_config.json", "generation_config.json"];
    for file in ["config.json", "tokenizer.json", INDEX].into_iter().chain(settings) {
        assert_refused(ModelCopy::of("llama").write(file, "{\"cut").open(), file);
    }
}

#[test]
fn shard_names_cannot_leave_the_folder() {
    let elsewhere = fixture("qwen2/model.safetensors");
    for shard in ["../model.safetensors", elsewhere.to_str().unwrap()] {
        let index = json!({"weight_map": {"lm_head.weight": shard}});
        let copy = ModelCopy::of("llama").change(INDEX, index);
        assert_refused(copy.open(), "outside the model's folder");
    }
}

#[test]
fn pickled_weights_and_lfs_pointers_are_explained() {
    let pickled = ModelCopy::of("qwen2").remove("model.safetensors");
    assert_refused(pickled.write("pytorch_model.bin", "").open(), ".bin weights");
    let pointer = "version https://git-lfs.github.com/spec/v1\n";
    let cloned = ModelCopy::of("qwen2").write("model.safetensors", pointer);
    assert_refused(cloned.open(), "git lfs pull");
}

#[test]
fn the_fingerprint_follows_content_and_not_the_path() {
    let copy = || ModelCopy::of("llama");
    let fingerprint = |copy: ModelCopy| copy.open().unwrap().fingerprint().unwrap();
    let original = open("llama").fingerprint().unwrap();
    assert_eq!(original.len(), 64);
    assert_eq!(fingerprint(copy().write("README.md", "notes")), original);

    let mut shard = fs::read(fixture("llama").join(LAST_SHARD)).unwrap();
    *shard.last_mut().unwrap() ^= 1;
    let mut seen = HashSet::from([original]);
    for altered in [
        copy().write(LAST_SHARD, shard),
        copy().change("config.json", json!({"rope_theta": 501.0})),
        copy().change("tokenizer.json", json!({"normalizer": null})),
        copy().change("tokenizer_config.json", json!({"bos_token": "<|eom_id|>"})),
        copy().change("generation_config.json", json!({"eos_token_id": 7})),
        copy().write("chat_template.jinja", "{{ messages }}"),
    ] {
        assert!(seen.insert(fingerprint(altered)), "change {}", seen.len());
    }
}
