//! A role that holds state is lost in mid-run, and an empty one takes its place.

use std::fs;
use std::time::Duration;

use expweaver_checkpoint::RunFolder;
use expweaver_coordinator::{Job, Sources};
use expweaver_proto::Role;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::ending::Ending;
use crate::process::HANG;
use crate::roles::start_bank;
use crate::sandbox::{ENDLESS, Sandbox};

async fn until(holds: impl AsyncFn() -> bool) {
    while !holds().await {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

async fn replacing_changes_nothing(replaced: Role) {
    let sandbox = Sandbox::new();
    let host = sandbox.host(&[ENDLESS]);
    let stop = CancellationToken::new();
    let job = Job {
        settings: host.settings.clone(),
        folder: RunFolder::open(&sandbox.path("run")).unwrap(),
        data: Sources::load(&host.settings).unwrap().divide(&host.settings).unwrap(),
        model_sha256: sandbox.model().fingerprint().unwrap(),
        stop_tokens: host.chat.stop_tokens().to_vec(),
        width: host.decoder.architecture().hidden_size,
        stop: stop.clone(),
    };
    let (coordinator, mut ended) = expweaver_coordinator::start(job, &host.network).await.unwrap();
    let peer = host.network.peer(coordinator.address()).unwrap();
    let start = async |role, store| {
        let running = match role {
            Role::Learner => expweaver_learner::start(&host).await.unwrap(),
            Role::Rollout => expweaver_rollout::start(&host).await.unwrap(),
            Role::Summarizer => expweaver_summarizer::start(&host).await.unwrap(),
            Role::Bank => start_bank(&host, sandbox.path(store)).await,
        };
        running.announced(role, peer.clone())
    };
    let mut roles = Vec::new();
    for role in [Role::Learner, Role::Rollout, Role::Summarizer, Role::Bank] {
        roles.push((role, start(role, "first store").await));
    }

    let progress = async || peer.progress().await.unwrap();
    let epoch = || {
        let marker = fs::read(sandbox.path("run/run.json")).unwrap();
        serde_json::from_slice::<Value>(&marker).unwrap()["epoch"].as_u64().unwrap()
    };
    let replace = async {
        until(async || progress().await.step >= 3).await;
        roles.retain(|(role, _)| *role != replaced);
        if replaced == Role::Learner {
            // A replacement takes time to start, and the job must wait for it.
            until(async || epoch() > 1).await;
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
        roles.push((replaced, start(replaced, "second store").await));
        until(async || epoch() > 1).await;
        let resumed = progress().await.step;
        until(async || progress().await.step >= resumed + 3).await;
    };
    tokio::select! {
        done = tokio::time::timeout(HANG, replace) => done.expect("the job hung"),
        early = ended.recv() => panic!("the job ended: {:?}", early.and_then(Result::err)),
    }
    stop.cancel();
    let outcome = ended.recv().await.unwrap().unwrap();

    let unbroken = Ending::reach(&sandbox, "unbroken", &[&format!("train.steps={}", outcome.step)]);
    Ending::read(&sandbox, "run", &outcome.state.weights_sha256).assert_is(&unbroken, "replaced");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_waits_for_a_new_learner_and_recovers_to_the_same_result() {
    replacing_changes_nothing(Role::Learner).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_with_a_new_bank_recovers_to_the_same_result() {
    replacing_changes_nothing(Role::Bank).await;
}
