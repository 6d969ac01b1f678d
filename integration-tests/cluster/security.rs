//! Tokens and TLS keep strangers out, and the token is written nowhere.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::deployment::{ALL_WORKERS, Deployment};
use super::job::assert_unbroken;
use super::service::Service;
use crate::process::{Finished, Launch};
use crate::sandbox::Sandbox;

const WRONG_TOKEN: &str = "not-the-token-of-this-cluster";
const IDENTITY: &str = "--tls-ca ours.pem --tls-cert member.pem --tls-key member.key";

/// Makes the authority `{authority}.pem`, and a certificate for loopback that it has signed.
fn certify(sandbox: &Sandbox, authority: &str, holder: &str) {
    sandbox.write("empty.cnf", "[req]\ndistinguished_name = names\n[names]\n");
    let make = |name: &str, flags: &str| {
        let words = format!(
            "req -x509 -config empty.cnf -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
             -subj /CN={name} -keyout {name}.key -out {name}.pem {flags}"
        );
        let mut openssl = Command::new("openssl");
        openssl.current_dir(sandbox.path("")).args(words.split_whitespace()).finish().succeeded();
    };
    make(authority, "-addext basicConstraints=critical,CA:TRUE");
    make(
        holder,
        &format!("-CA {authority}.pem -CAkey {authority}.key -addext subjectAltName=IP:127.0.0.1"),
    );
}

#[track_caller]
fn assert_turned_away(caller: &Finished) {
    assert_eq!(caller.status.code(), Some(1), "{}", caller.stderr);
    assert!(caller.stderr.contains("the token is missing or wrong"), "{}", caller.stderr);
}

#[test]
fn listening_beyond_loopback_with_no_token_is_refused() {
    let sandbox = Sandbox::new();
    let cluster = Deployment::start(&sandbox);
    let mut open = cluster.command("service rollout --listen 0.0.0.0:0");
    open.env_remove("EXPWEAVER_TOKEN").finish().refused(&["0.0.0.0", "token", "--insecure"]);
}

#[test]
fn a_client_or_worker_without_the_token_is_turned_away() {
    let sandbox = Sandbox::new();
    let cluster = Deployment::start(&sandbox);
    for words in ["job list", "job submit letters.toml", "service rollout --listen 127.0.0.1:0"] {
        assert_turned_away(&cluster.command(words).env_remove("EXPWEAVER_TOKEN").finish());
        assert_turned_away(&cluster.command(words).env("EXPWEAVER_TOKEN", WRONG_TOKEN).finish());
    }
    assert_eq!(cluster.coordinator.metric("calls_total{token=\"refused\"}"), 6.0);

    sandbox.write("token", &format!("{}\n", cluster.token));
    let mut from_file = cluster.command("job list --token-file token");
    assert_eq!(from_file.env_remove("EXPWEAVER_TOKEN").json()["jobs"], json!([]));
}

#[test]
fn the_token_appears_in_no_log_and_no_file() {
    let sandbox = Sandbox::new();
    let cluster = Deployment::start(&sandbox);
    let mut verbose = cluster.command(&format!("service {ALL_WORKERS} --listen 127.0.0.1:0"));
    let workers = Service::start(&sandbox, verbose.env("RUST_LOG", "trace"));
    let mut submit = cluster.submit("job", &["train.steps=2"]);
    let client = submit.arg("--wait").env("RUST_LOG", "trace").finish().succeeded();
    sandbox.write("client.log", &(client.stdout + &client.stderr));
    sandbox.write("metrics.txt", &cluster.coordinator.page("/metrics"));
    assert!(workers.log().contains("TRACE"));
    drop(workers);

    let files = sandbox.contents("");
    assert!(files.contains_key(&sandbox.path("runs/queue.json")));
    for path in files.keys() {
        let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
        assert!(!text.contains(&cluster.token), "{} holds the token", path.display());
    }
}

#[test]
fn a_tls_coordinator_answers_only_clients_that_trust_its_authority() {
    let sandbox = Sandbox::new();
    certify(&sandbox, "ours", "member");
    certify(&sandbox, "theirs", "stranger");
    let cluster = Deployment::with_flags(&sandbox, IDENTITY);
    assert_eq!(cluster.job("list --tls-ca ours.pem")["jobs"], json!([]));
    let list = |flags| cluster.command(&format!("job list {flags}")).finish();
    list("").failed(1, &[&cluster.coordinator.address]);
    list("--tls-ca theirs.pem").failed(1, &["certificate"]);
    list("--tls-ca ours.pem --tls-name elsewhere").failed(1, &["certificate"]);
}

#[test]
fn a_cluster_trains_over_mutual_tls_and_refuses_other_certificates() {
    let sandbox = Sandbox::new();
    certify(&sandbox, "ours", "member");
    certify(&sandbox, "theirs", "stranger");
    let flags = format!("--data . --models . --mutual-tls {IDENTITY}");
    let cluster = Deployment::with_flags(&sandbox, &flags);
    for identity in ["", "--tls-cert stranger.pem --tls-key stranger.key"] {
        let mut list = cluster.command(&format!("job list --tls-ca ours.pem {identity}"));
        list.finish().failed(1, &[&cluster.coordinator.address]);
    }
    assert_eq!(cluster.coordinator.metric("calls_total{token=\"accepted\"}"), 0.0);

    let _workers = ["rollout,summarizer", "bank,learner"]
        .map(|roles| cluster.join(&format!("{roles} --mutual-tls {IDENTITY}")));
    let result = cluster.submit("job", &[]).arg("--wait").args(IDENTITY.split(' ')).json();
    assert_unbroken(&sandbox, "runs/job", &result, &[]);
}
