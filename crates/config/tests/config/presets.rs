use std::fs;

use expweaver_config::{Schedule, SummaryOf, preset_names};

use crate::fixture::*;

#[test]
fn every_file_in_configs_is_built_in_under_its_name() {
    let files: Vec<_> = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../configs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|end| end == "toml"))
        .collect();
    assert_eq!(files.len(), preset_names().len());
    for path in files {
        let name = path.file_stem().unwrap().to_str().unwrap();
        assert_eq!(with_config(name).unwrap(), with_config(path.to_str().unwrap()).unwrap());
    }
}

#[test]
fn quickstart_needs_no_other_input() {
    let settings = with_config("quickstart").unwrap();
    assert!(settings.model.name.is_some());
    for source in [settings.data.train, settings.data.dev, settings.data.test] {
        assert!(source.unwrap().starts_with("builtin:"));
    }
}

#[test]
fn paper_has_the_published_values() {
    let s = with_config("paper").unwrap();
    assert_eq!(s.model.name.unwrap(), "Qwen/Qwen2.5-3B-Instruct");
    assert_eq!((s.lora.rank, s.lora.alpha), (32, 64.0));
    assert_eq!((s.train.group_size, s.train.prompts_per_step * s.train.group_size), (4, 32));
    assert_eq!((s.train.learning_rate, s.train.head_learning_rate), (5e-6, 1e-4));
    assert_eq!((s.train.schedule, s.train.warmup_share), (Schedule::Cosine, 0.1));
    assert_eq!((s.train.beta, s.sampling.max_total_tokens), (0.005, 1024));
    assert_eq!((s.memory.top_k, s.memory.heads, s.memory.min_retention), (3, 8, 0.98));
    assert!(!s.memory.projections && !s.memory.exclude_own_problem);
    assert_eq!(s.summary.of, SummaryOf::Every);
}
