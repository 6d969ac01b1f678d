use std::fs;

use serde_json::json;

use crate::fake_hub::{Behaviour, COMMIT, FakeHub, MODEL};
use crate::fixtures::{FAMILIES, ModelCopy, assert_refused, fixture, open};

const NOTHING: [&str; 0] = [];

#[test]
fn only_the_needed_files_are_downloaded_into_pythons_cache_layout() {
    let hub = FakeHub::serving(&fixture("qwen2"));
    let model = hub.open().unwrap();
    let needed = [
        "config.json",
        "tokenizer_config.json",
        "tokenizer.json",
        "generation_config.json",
        "model.safetensors",
    ];
    assert_eq!(hub.downloads(), needed);
    let snapshot = hub.cached_repo().join("snapshots").join(COMMIT);
    assert_eq!(model.weight_files, [snapshot.join("model.safetensors")]);
}

#[test]
fn a_downloaded_model_equals_its_folder_and_reopens_without_a_request() {
    for family in FAMILIES {
        let expected = open(family).fingerprint().unwrap();
        let hub = FakeHub::serving(&fixture(family));
        assert_eq!(hub.open().unwrap().fingerprint().unwrap(), expected);
        hub.requests();
        assert_eq!(hub.open().unwrap().fingerprint().unwrap(), expected);
        assert_eq!(hub.requests(), NOTHING);
    }
}

#[test]
fn a_file_that_the_hub_lacks_is_not_asked_for_again() {
    let copy = ModelCopy::of("qwen2").remove("generation_config.json");
    let hub = FakeHub::serving(copy.path());
    hub.open().unwrap();
    hub.requests();
    hub.open().unwrap();
    assert_eq!(hub.requests(), NOTHING);
}

#[test]
fn a_cache_filled_by_another_client_opens_without_a_request() {
    let mut hub = FakeHub::start(Behaviour::HangUp);
    let snapshot = hub.cached_repo().join("snapshots").join(COMMIT);
    fs::create_dir_all(&snapshot).unwrap();
    fs::create_dir_all(hub.cached_repo().join("refs")).unwrap();
    fs::write(hub.cached_repo().join("refs/main"), COMMIT).unwrap();
    for entry in fs::read_dir(fixture("llama")).unwrap() {
        let entry = entry.unwrap();
        fs::copy(entry.path(), snapshot.join(entry.file_name())).unwrap();
    }
    for offline in [false, true] {
        hub.options.offline = offline;
        assert_eq!(hub.open().unwrap().weight_files.len(), 3);
    }
    assert_eq!(hub.requests(), NOTHING);
}

#[test]
fn an_interrupted_download_is_refused_offline_and_completed_online() {
    let mut hub = FakeHub::serving(&fixture("llama"));
    let shard = hub.open().unwrap().weight_files.remove(2);
    fs::remove_file(shard.canonicalize().unwrap()).unwrap();
    fs::remove_file(&shard).unwrap();
    hub.requests();

    hub.options.offline = true;
    assert_refused(hub.open(), "model-00003-of-00003.safetensors");
    hub.options.offline = false;
    hub.open().unwrap();
    assert_eq!(hub.downloads(), ["model-00003-of-00003.safetensors"]);
}

#[test]
fn offline_mode_makes_no_request_for_a_model_that_is_not_cached() {
    let mut hub = FakeHub::serving(&fixture("qwen2"));
    hub.options.offline = true;
    assert_refused(hub.open(), "HF_HUB_OFFLINE");
    assert_eq!(hub.requests(), NOTHING);
}

#[test]
fn an_unsupported_model_is_refused_before_its_weights_are_fetched() {
    let copy = ModelCopy::of("qwen2").change("config.json", json!({"model_type": "gpt2"}));
    let hub = FakeHub::serving(copy.path());
    assert_refused(hub.open(), "gpt2");
    assert_eq!(hub.downloads(), ["config.json"]);
}

#[test]
fn pickled_weights_are_refused_without_being_fetched() {
    let copy = ModelCopy::of("qwen2").remove("model.safetensors").write("pytorch_model.bin", "");
    let hub = FakeHub::serving(copy.path());
    assert_refused(hub.open(), ".bin weights");
    assert!(!hub.downloads().contains(&"pytorch_model.bin".to_owned()));
}

#[test]
fn missing_gated_and_forbidden_models_each_get_their_own_advice() {
    for (status, code, advice) in [
        (401, "RepoNotFound", "neither a folder here nor a model on the Hub"),
        (404, "RepoNotFound", "neither a folder here nor a model on the Hub"),
        (401, "GatedRepo", "accept its terms"),
        (403, "GatedRepo", "accept its terms"),
        (403, "", "refused access"),
    ] {
        assert_refused(FakeHub::start(Behaviour::Refuse { status, code }).open(), advice);
    }
}

#[test]
fn a_network_failure_names_the_endpoint_and_is_not_bad_input() {
    let hub = FakeHub::start(Behaviour::HangUp);
    let error = hub.open().unwrap_err();
    let message = error.to_string();
    assert!(message.contains(MODEL) && message.contains(&hub.options.endpoint), "{message}");
    assert!(!error.is_bad_input());
}
