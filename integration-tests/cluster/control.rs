//! Jobs are queued and steered through `expweaver job`, and outlive client and coordinator.

use serde_json::{Value, json};

use super::deployment::{ALL_WORKERS, Deployment};
use super::job::{assert_unbroken, ending};
use crate::process::{Launch, wait_until};
use crate::sandbox::{ENDLESS, Sandbox};

const NO_CHECKPOINTS: &str = "train.checkpoint_every=1000000";

fn states(cluster: &Deployment) -> Value {
    let listed = cluster.job("list");
    let jobs = listed["jobs"].as_array().unwrap();
    jobs.iter().map(|job| json!([job["name"], job["state"]])).collect()
}

#[test]
fn jobs_run_one_at_a_time_in_order_on_the_same_workers() {
    let sandbox = Sandbox::new();
    let cluster = Deployment::start(&sandbox);
    assert_eq!(states(&cluster), json!([]));
    let other = ["seed=1", "lora.rank=4", "train.steps=3"];
    cluster.submit("c", &[]).json();
    cluster.submit("dropped", &[]).json();
    cluster.submit("a", &other).json();
    assert_eq!(cluster.job("cancel dropped")["state"], "cancelled");
    assert_eq!(
        states(&cluster),
        json!([["c", "running"], ["dropped", "cancelled"], ["a", "queued"]])
    );

    let _workers = cluster.join(ALL_WORKERS);
    let last = cluster.job("watch a");
    assert_eq!(
        states(&cluster),
        json!([["c", "finished"], ["dropped", "cancelled"], ["a", "finished"]])
    );
    assert!(!sandbox.path("runs/dropped").exists());
    assert_unbroken(&sandbox, "runs/c", &cluster.job("status c"), &[]);
    assert_unbroken(&sandbox, "runs/a", &last, &other);
}

#[test]
fn a_paused_job_lets_the_next_one_run_and_resumes_to_the_same_result() {
    let sandbox = Sandbox::new();
    let cluster = Deployment::start(&sandbox);
    let _workers = cluster.join(ALL_WORKERS);
    cluster.submit("long", &[ENDLESS, NO_CHECKPOINTS]).json();
    cluster.submit("short", &["train.steps=2", "memory.kind=none"]).json();
    cluster.advance("long", 2);
    let paused = cluster.job("pause long");
    assert_eq!((&paused["state"], &paused["checkpoint_step"]), (&json!("paused"), &paused["step"]));
    assert_eq!(cluster.job("watch short")["steps"], 2);
    assert_eq!(cluster.job("status long"), paused);

    cluster.job("resume long");
    cluster.advance("long", 2);
    cluster.pause_and_assert_unbroken("long");
}

#[test]
fn a_cancelled_job_keeps_the_checkpoint_that_was_asked_for_and_never_runs_again() {
    let sandbox = Sandbox::new();
    let cluster = Deployment::start(&sandbox);
    let _workers = cluster.join(ALL_WORKERS);
    cluster.submit("job", &[ENDLESS, NO_CHECKPOINTS]).json();
    cluster.advance("job", 2);
    cluster.command("job fetch job --to early").finish().refused(&["no checkpoint"]);
    let step = cluster.job("checkpoint job")["checkpoint_step"].as_u64().unwrap();
    assert!(step >= 2);
    cluster.advance("job", 1);

    assert_eq!(cluster.job("cancel job")["state"], "cancelled");
    assert_eq!(sandbox.checkpoints("runs/job"), [format!("step-{step:06}")]);
    cluster.command("job resume job").finish().refused(&["cancelled"]);
    cluster.command("job checkpoint job").finish().refused(&["not running"]);
    cluster.submit("job", &[]).finish().refused(&["cancelled"]);
    cluster.command("job status other").finish().refused(&["no job", "other"]);
    assert_eq!(cluster.submit("next", &["train.steps=1"]).arg("--wait").json()["finished"], true);
}

#[test]
fn a_checkpoint_asked_for_before_the_first_step_is_written_after_it() {
    let sandbox = Sandbox::new();
    let cluster = Deployment::start(&sandbox);
    cluster.submit("job", &["train.steps=3", NO_CHECKPOINTS]).json();
    let calls = || cluster.coordinator.metric("calls_total{token=\"accepted\"}");
    let before = calls();
    let asking = cluster.command("job checkpoint job").start();
    wait_until("it has asked, and watches", || calls() >= before + 2.0);

    let _workers = cluster.join(ALL_WORKERS);
    asking.wait().succeeded();
    cluster.job("watch job");
    assert_eq!(sandbox.checkpoints("runs/job"), ["step-000001", "step-000003"]);
}

#[test]
fn a_fetched_job_is_a_run_that_can_be_evaluated() {
    let sandbox = Sandbox::new();
    let cluster = Deployment::start(&sandbox);
    let _workers = cluster.join(ALL_WORKERS);
    let result = cluster.command("job submit letters.toml --wait --set train.steps=8").json();
    cluster.job("fetch letters --to copy");
    cluster.command("job fetch letters --to copy").finish().refused(&["already exists"]);
    ending(&sandbox, "copy", &result).assert_is(&ending(&sandbox, "runs/letters", &result), "copy");

    drop(cluster);
    std::fs::remove_dir_all(sandbox.path("runs")).unwrap();
    let scored = sandbox.command("eval --run copy --data letters.jsonl").json();
    assert!(scored["score"].as_f64().unwrap() >= 0.8, "{scored}");
}

#[test]
fn a_job_that_fails_says_why_and_does_not_hold_up_the_next() {
    let sandbox = Sandbox::new();
    sandbox.write("broken.jsonl", "{\"prompt\": \"a\", \"answer\": \"e\"}\nnot JSON\n");
    let cluster = Deployment::start(&sandbox);
    let _workers = cluster.join(ALL_WORKERS);
    let mut broken = cluster.submit("broken", &["data.train=broken.jsonl"]);
    broken.arg("--wait").finish().refused(&["broken.jsonl"]);
    cluster.submit("sound", &["train.steps=1"]).arg("--wait").json();
    assert_eq!(states(&cluster), json!([["broken", "failed"], ["sound", "finished"]]));
}

#[test]
fn jobs_outlive_their_client_and_a_coordinator_that_is_killed_or_terminated() {
    let sandbox = Sandbox::new();
    let mut cluster = Deployment::start(&sandbox);
    let _workers = cluster.join(ALL_WORKERS);
    let client = cluster.submit("first", &[ENDLESS, NO_CHECKPOINTS]).arg("--wait").start();
    cluster.advance("first", 1);
    client.signal(libc::SIGKILL);
    cluster.submit("second", &["train.steps=2"]).json();
    let watcher = cluster.command("job watch second").start();
    cluster.advance("first", 2);

    assert!(sandbox.checkpoints("runs/first").is_empty());
    assert!(cluster.restart(libc::SIGTERM).success());
    assert_eq!(sandbox.checkpoints("runs/first").len(), 1, "SIGTERM saves the job");
    cluster.advance("first", 2);
    cluster.restart(libc::SIGKILL);
    cluster.advance("first", 2);
    assert_eq!(states(&cluster), json!([["first", "running"], ["second", "queued"]]));

    cluster.pause_and_assert_unbroken("first");
    assert_eq!(watcher.wait().succeeded().json()["steps"], 2);
    cluster.restart(libc::SIGKILL);
    assert_eq!(states(&cluster), json!([["first", "paused"], ["second", "finished"]]));
}

#[test]
fn a_second_coordinator_cannot_take_the_same_queue() {
    let sandbox = Sandbox::new();
    let cluster = Deployment::start(&sandbox);
    let mut second = cluster.command("service coordinator --listen 127.0.0.1:0");
    second.finish().refused(&["another coordinator"]);
}
