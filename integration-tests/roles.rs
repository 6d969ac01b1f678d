//! What each role accepts and refuses over gRPC.

use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

use expweaver_engine::Group;
use expweaver_memory::{BankVersion, Experience, KEY, PolicyVersion};
use expweaver_node::{Host, Running};
use expweaver_proto::{
    Assignment, BankRef, Epoch, Fault, Files, Network, Peer, PolicyRef, Versions, names,
};
use expweaver_store::EmbeddedStore;
use expweaver_tasks::{Dataset, Split};

use crate::sandbox::Sandbox;

const EPOCH: Epoch = Epoch(2);

pub async fn start_bank(host: &Arc<Host>, store: PathBuf) -> Running {
    let open: expweaver_bank::OpenStore = Arc::new(move || Ok(Box::new(EmbeddedStore::at(&store))));
    expweaver_bank::start(host, open).await.unwrap()
}

/// Every role but the coordinator, whose part the test plays.
struct Roles {
    learner: Peer,
    rollout: Peer,
    summarizer: Peer,
    bank: Peer,
    versions: Versions,
    host: Arc<Host>,
    _running: [Running; 4],
    sandbox: Sandbox,
}

impl Roles {
    async fn start(settings: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        let host = sandbox.host(settings);
        let running = [
            expweaver_learner::start(&host).await.unwrap(),
            expweaver_rollout::start(&host).await.unwrap(),
            expweaver_summarizer::start(&host).await.unwrap(),
            start_bank(&host, sandbox.path("store")).await,
        ];
        let [learner, rollout, summarizer, bank] =
            running.each_ref().map(|role| host.network.peer(role.address()).unwrap());
        let version = PolicyVersion(0);
        let sha256 = learner.restore_learner(EPOCH, version, Files::default()).await.unwrap();
        let stored = bank.restore_bank(EPOCH, Files::default()).await.unwrap();
        let versions = Versions {
            epoch: EPOCH,
            policy: PolicyRef { version, sha256, source: learner.address().into() },
            bank: Some(BankRef { version: stored.version, source: bank.address().into() }),
        };
        Self { learner, rollout, summarizer, bank, versions, host, _running: running, sandbox }
    }

    async fn sample(&self, versions: &Versions) -> Result<Vec<Group>, Fault> {
        let path = self.sandbox.path("letters.jsonl");
        let problems = Dataset::load(path.to_str().unwrap(), None, Split::Train).unwrap().problems;
        let assign = |(problem, seed)| Assignment { problem, samples: 32, seed, exclude_own: true };
        let assignments: Vec<_> = problems.into_iter().zip(0..).map(assign).collect();
        self.rollout.sample(versions, &self.host.sampling(), &assignments).await
    }

    fn experience(&self, reasoning: String) -> Experience {
        let mut key = vec![0.0; self.host.decoder.architecture().hidden_size];
        key[0] = 1.0;
        Experience { reasoning, vectors: [(KEY.to_owned(), key)].into(), ..Experience::default() }
    }
}

#[track_caller]
fn assert_fenced<T: Debug>(outcome: Result<T, Fault>) {
    assert!(matches!(outcome, Err(Fault::Fenced(_))), "{outcome:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn every_role_refuses_the_token_of_another_network() {
    let roles = Roles::start(&[]).await;
    let other = Network::private();
    let stranger = |role: &Peer| other.peer(role.address()).unwrap();
    let (versions, sampling) = (&roles.versions, roles.host.sampling());
    for fault in [
        stranger(&roles.learner).weights(&versions.policy.sha256).await.err(),
        stranger(&roles.rollout).sample(versions, &sampling, &[]).await.err(),
        stranger(&roles.summarizer).summarize(versions, 0, &[]).await.err(),
        stranger(&roles.bank).restore_bank(Epoch(9), Files::default()).await.err(),
    ] {
        assert!(matches!(&fault, Some(Fault::Failed(why)) if why.contains("token")), "{fault:?}");
    }
    assert_eq!(roles.sample(versions).await.unwrap().len(), 10);
}

#[tokio::test(flavor = "multi_thread")]
async fn every_role_refuses_an_epoch_older_than_one_it_has_seen() {
    let roles = Roles::start(&[]).await;
    let Roles { learner, summarizer, bank, versions, .. } = &roles;
    let batch = [roles.experience("Guessed.".into())];
    let groups = roles.sample(versions).await.unwrap();
    summarizer.summarize(versions, 0, &batch).await.unwrap();

    let old = Versions { epoch: Epoch(EPOCH.0 - 1), ..versions.clone() };
    assert_fenced(roles.sample(&Versions { bank: None, ..old.clone() }).await);
    assert_fenced(summarizer.summarize(&old, 0, &batch).await);
    assert_fenced(bank.embed(&old, &batch).await);
    assert_fenced(bank.commit(old.epoch, BankVersion(0), batch.to_vec()).await);
    assert_fenced(bank.restore_bank(old.epoch, Files::default()).await);
    assert_fenced(learner.step(&Versions { bank: None, ..old.clone() }, &groups).await);
    assert_fenced(learner.restore_learner(old.epoch, PolicyVersion(0), Files::default()).await);

    // The refused calls left both at their first version.
    assert_eq!(learner.step(versions, &groups).await.unwrap().loss.trained_tokens, 320);
    assert_eq!(bank.commit(EPOCH, BankVersion(0), batch.to_vec()).await.unwrap().entries, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repeated_step_or_commit_is_refused_and_counts_once() {
    let roles = Roles::start(&[]).await;
    let Roles { learner, bank, versions, .. } = &roles;
    let groups = roles.sample(versions).await.unwrap();
    assert_ne!(
        learner.step(versions, &groups).await.unwrap().weights_sha256,
        versions.policy.sha256
    );
    let once = learner.save_learner(EPOCH).await.unwrap();
    let fault = learner.step(versions, &groups).await.unwrap_err();
    assert_eq!(fault.to_string(), "the learner is at version 1, not 0");
    let after = learner.save_learner(EPOCH).await.unwrap();
    assert!(names::LEARNER.iter().all(|name| once.get(name).unwrap() == after.get(name).unwrap()));

    let commit = || bank.commit(EPOCH, BankVersion(0), vec![roles.experience("Once.".into())]);
    commit().await.unwrap();
    assert_eq!(commit().await.unwrap_err().to_string(), "the bank is at version 1, not 0");
    assert_eq!(bank.changes(EPOCH, None).await.unwrap().added.len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn weights_far_above_the_default_message_size_cross_both_ways() {
    let roles = Roles::start(&["lora.rank=4096"]).await;
    let Roles { learner, versions, .. } = &roles;
    let saved = learner.save_learner(EPOCH).await.unwrap();
    assert!(saved.get(names::WEIGHTS).unwrap().len() > 20 << 20);
    let fetched = roles.host.policy(&versions.policy).await.unwrap();
    assert_eq!(fetched.weights.sha256(), versions.policy.sha256);
    let restored = learner.restore_learner(Epoch(3), PolicyVersion(0), saved).await;
    assert_eq!(restored.unwrap(), versions.policy.sha256);
}

#[tokio::test(flavor = "multi_thread")]
async fn bank_entries_far_above_the_default_message_size_cross_both_ways() {
    let roles = Roles::start(&[]).await;
    let batch = ('a'..='m').map(|letter| roles.experience(letter.to_string().repeat(5 << 20)));
    roles.bank.commit(EPOCH, BankVersion(0), batch.collect()).await.unwrap();
    let saved = roles.bank.save_bank(EPOCH).await.unwrap();
    assert!(saved.get(names::BANK).unwrap().len() > 64 << 20);
    assert_eq!(roles.bank.restore_bank(Epoch(3), saved.clone()).await.unwrap().entries, 13);
    let again = roles.bank.save_bank(Epoch(3)).await.unwrap();
    assert!(again.get(names::BANK).unwrap() == saved.get(names::BANK).unwrap());
}
