//! A submitted job stays inside the folders that the operator named.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::deployment::{ALL_WORKERS, Deployment};
use crate::process::Launch;
use crate::sandbox::Sandbox;

const FOLDERS: &str = "--data data --models models";
const INSIDE: [&str; 2] = ["data.train=inside.jsonl", "model.name=tiny"];

/// The sandbox's own model and data lie just outside the two folders.
fn sandbox_with_folders() -> Sandbox {
    let sandbox = Sandbox::new();
    for folder in ["data/set", "models/tiny"] {
        fs::create_dir_all(sandbox.path(folder)).unwrap();
    }
    fs::copy(sandbox.path("letters.jsonl"), sandbox.path("data/inside.jsonl")).unwrap();
    for file in fs::read_dir(sandbox.path("model")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), sandbox.path("models/tiny").join(file.file_name())).unwrap();
    }
    symlink(sandbox.path("letters.jsonl"), sandbox.path("data/link.jsonl")).unwrap();
    symlink(sandbox.path("letters.jsonl"), sandbox.path("data/set/train.jsonl")).unwrap();
    symlink(sandbox.path("model"), sandbox.path("models/link")).unwrap();
    sandbox
}

#[test]
fn data_and_models_outside_the_folders_are_refused() {
    let sandbox = sandbox_with_folders();
    let cluster = Deployment::with_flags(&sandbox, FOLDERS);
    let whole = |name| sandbox.path(name).display().to_string();
    let submit = |setting: String| cluster.submit("job", &INSIDE).set(&[&setting]).finish();
    for path in ["letters.jsonl", "../letters.jsonl", &whole("letters.jsonl"), "link.jsonl", "set"]
    {
        for key in ["train", "dev", "test"] {
            submit(format!("data.{key}={path}")).refused(&[path, "--data"]);
        }
    }
    for path in ["model", "../model", &whole("model"), "link"] {
        submit(format!("model.name={path}")).refused(&[path, "--models"]);
    }
    assert_eq!(cluster.job("list")["jobs"], json!([]));

    let _workers = cluster.join(ALL_WORKERS);
    assert_eq!(cluster.submit("job", &INSIDE).arg("--wait").json()["finished"], true);
}

#[test]
fn a_coordinator_with_no_folders_reads_no_file_for_a_job() {
    let sandbox = Sandbox::new();
    let cluster = Deployment::with_flags(&sandbox, "");
    cluster.submit("job", &[]).finish().refused(&["letters.jsonl", "--data"]);
}

#[test]
fn a_file_that_becomes_a_link_while_its_job_waits_is_not_read() {
    let sandbox = sandbox_with_folders();
    fs::copy(sandbox.path("letters.jsonl"), sandbox.path("data/later.jsonl")).unwrap();
    let cluster = Deployment::with_flags(&sandbox, FOLDERS);
    cluster.submit("ahead", &INSIDE).json();
    cluster.submit("job", &INSIDE).set(&["data.train=later.jsonl"]).json();
    fs::rename(sandbox.path("data/link.jsonl"), sandbox.path("data/later.jsonl")).unwrap();
    cluster.job("cancel ahead");
    cluster.command("job watch job").finish().refused(&["later.jsonl", "--data"]);
}

#[test]
fn a_name_cannot_lead_out_of_the_runs_folder_or_onto_the_queue() {
    let sandbox = Sandbox::new();
    let cluster = Deployment::start(&sandbox);
    let whole = sandbox.path("elsewhere").display().to_string();
    for name in ["../elsewhere", &whole, "a/b", ".", "queue.json", "-x", "", &"n".repeat(64)] {
        cluster.submit(name, &[]).finish().refused(&["name"]);
    }
    assert!(!sandbox.path("elsewhere").exists());
    assert_eq!(cluster.job("list")["jobs"], json!([]));

    sandbox.train("private", &["train.steps=0"]).json();
    cluster.command("job fetch ../private --to copy").finish().refused(&["no job"]);
    assert!(!sandbox.path("copy").exists());
}
