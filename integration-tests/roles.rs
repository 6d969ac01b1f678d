//! What each role accepts and refuses over gRPC.

use std::fmt::Debug;
use std::net::Ipv4Addr;
use std::sync::Arc;

use expweaver_bank::StorePlace;
use expweaver_engine::Group;
use expweaver_memory::{BankVersion, Experience, KEY, PolicyVersion};
use expweaver_node::{Host, Supervisor, add_weight_service};
use expweaver_proto::v1::weight_service_server::{WeightService, WeightServiceServer};
use expweaver_proto::v1::{FetchWeightsRequest, FetchWeightsResponse};
use expweaver_proto::{
    Assignment, BankRef, Epoch, Fault, Files, Network, Peer, PolicyRef, Replies, Ring, Server,
    StepReport, Versions, names, replies,
};
use expweaver_tasks::{Dataset, Split};
use tonic::service::{Routes, RoutesBuilder};
use tonic::{Request, Response, Status};

use crate::sandbox::{Sandbox, private_network};

pub const EPOCH: Epoch = Epoch(2);

fn listen(network: &Network, routes: Routes) -> (Server, Peer) {
    let server = network.listen((Ipv4Addr::LOCALHOST, 0).into(), None).unwrap();
    server.serve(routes);
    let peer = network.peer(server.address()).unwrap();
    (server, peer)
}

/// Every role but the coordinator, whose part the test plays, behind one port.
pub struct Roles {
    pub peer: Peer,
    pub versions: Versions,
    pub host: Arc<Host>,
    _running: (Server, [Supervisor; 4]),
    sandbox: Sandbox,
}

impl Roles {
    pub async fn start(settings: &[&str]) -> Self {
        Self::start_on(&private_network(), settings).await
    }

    pub async fn start_on(network: &Network, settings: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        let host = sandbox.host(&[settings, &["sampling.batch_size=320"]].concat(), network);
        let mut routes = RoutesBuilder::default();
        add_weight_service(&host, &mut routes);
        let running = [
            expweaver_learner::start(&host, &mut routes).await.unwrap(),
            expweaver_rollout::start(&host, &mut routes).await.unwrap(),
            expweaver_summarizer::start(&host, &mut routes).await.unwrap(),
            expweaver_bank::start(&host, StorePlace::Embedded(sandbox.path("store")), &mut routes)
                .await
                .unwrap(),
        ];
        let (server, peer) = listen(network, routes.routes());
        let version = PolicyVersion(0);
        let sha256 = peer.restore_learner(EPOCH, version, Files::default()).await.unwrap();
        let stored = peer.restore_bank(EPOCH, Files::default()).await.unwrap();
        let versions = Versions {
            epoch: EPOCH,
            policy: PolicyRef { version, sha256, sources: vec![peer.address().into()] },
            bank: Some(BankRef { version: stored.version, source: peer.address().into() }),
        };
        Self { peer, versions, host, _running: (server, running), sandbox }
    }

    pub async fn step(&self, versions: &Versions, groups: &[Group]) -> Result<StepReport, Fault> {
        self.peer
            .step(versions, Ring { learners: vec![self.peer.address().into()], rank: 0 }, groups)
            .await
    }

    pub async fn sample(&self, versions: &Versions) -> Result<Vec<Group>, Fault> {
        let path = self.sandbox.path("letters.jsonl");
        let problems = Dataset::load(path.to_str().unwrap(), None, Split::Train).unwrap().problems;
        let assign = |(problem, seed)| Assignment { problem, samples: 32, seed, exclude_own: true };
        let assignments: Vec<_> = problems.into_iter().zip(0..).map(assign).collect();
        self.peer.sample(versions, &self.host.sampling(), &assignments).await
    }

    pub fn experience(&self, reasoning: String) -> Experience {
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
async fn every_role_refuses_an_epoch_older_than_one_it_has_seen() {
    let roles = Roles::start(&[]).await;
    let Roles { peer, versions, .. } = &roles;
    let batch = [roles.experience("Guessed.".into())];
    let groups = roles.sample(versions).await.unwrap();
    peer.summarize(versions, 0, &batch).await.unwrap();

    let old = Versions { epoch: Epoch(EPOCH.0 - 1), ..versions.clone() };
    assert_fenced(roles.sample(&Versions { bank: None, ..old.clone() }).await);
    assert_fenced(peer.summarize(&old, 0, &batch).await);
    assert_fenced(peer.embed(&old, &batch).await);
    assert_fenced(peer.commit(old.epoch, BankVersion(0), batch.to_vec()).await);
    assert_fenced(peer.restore_bank(old.epoch, Files::default()).await);
    assert_fenced(roles.step(&Versions { bank: None, ..old.clone() }, &groups).await);
    assert_fenced(peer.restore_learner(old.epoch, PolicyVersion(0), Files::default()).await);

    // The refused calls left both at their first version.
    assert_eq!(roles.step(versions, &groups).await.unwrap().loss.trained_tokens, 320);
    assert_eq!(peer.commit(EPOCH, BankVersion(0), batch.to_vec()).await.unwrap().entries, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repeated_step_or_commit_is_refused_and_counts_once() {
    let roles = Roles::start(&[]).await;
    let Roles { peer, versions, .. } = &roles;
    let groups = roles.sample(versions).await.unwrap();
    assert_ne!(roles.step(versions, &groups).await.unwrap().weights_sha256, versions.policy.sha256);
    let once = peer.save_learner(EPOCH).await.unwrap();
    let fault = roles.step(versions, &groups).await.unwrap_err();
    assert_eq!(fault.to_string(), "the learner is at version 1, not 0");
    let after = peer.save_learner(EPOCH).await.unwrap();
    assert!(names::LEARNER.iter().all(|name| once.get(name).unwrap() == after.get(name).unwrap()));

    let commit = || peer.commit(EPOCH, BankVersion(0), vec![roles.experience("Once.".into())]);
    commit().await.unwrap();
    assert_eq!(commit().await.unwrap_err().to_string(), "the bank is at version 1, not 0");
    assert_eq!(peer.changes(EPOCH, None, BankVersion(1)).await.unwrap().added.len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn weights_far_above_the_default_message_size_cross_both_ways() {
    let roles = Roles::start(&["lora.rank=4096"]).await;
    let Roles { peer, versions, .. } = &roles;
    let saved = peer.save_learner(EPOCH).await.unwrap();
    assert!(saved.get(names::WEIGHTS).unwrap().len() > 20 << 20);
    let elsewhere = roles.sandbox.host(&["lora.rank=4096"], &roles.host.network);
    let fetched = elsewhere.policy(&versions.policy).await.unwrap();
    assert_eq!(fetched.weights.sha256(), versions.policy.sha256);
    let restored = peer.restore_learner(Epoch(3), PolicyVersion(0), saved).await;
    assert_eq!(restored.unwrap(), versions.policy.sha256);
}

#[tokio::test(flavor = "multi_thread")]
async fn bank_entries_far_above_the_default_message_size_cross_both_ways() {
    let roles = Roles::start(&[]).await;
    let batch = ('a'..='m').map(|letter| roles.experience(letter.to_string().repeat(5 << 20)));
    roles.peer.commit(EPOCH, BankVersion(0), batch.collect()).await.unwrap();
    let saved = roles.peer.save_bank(EPOCH).await.unwrap();
    assert!(saved.get(names::BANK).unwrap().len() > 64 << 20);
    assert_eq!(roles.peer.restore_bank(Epoch(3), saved.clone()).await.unwrap().entries, 13);
    let again = roles.peer.save_bank(Epoch(3)).await.unwrap();
    assert!(again.get(names::BANK).unwrap() == saved.get(names::BANK).unwrap());
}

#[tokio::test(flavor = "multi_thread")]
async fn sixty_four_mib_of_rollouts_reach_the_learner() {
    let roles = Roles::start(&[]).await;
    let mut groups = roles.sample(&roles.versions).await.unwrap();
    groups
        .iter_mut()
        .flat_map(|group| &mut group.rollouts)
        .for_each(|rollout| rollout.text = "x".repeat(210 << 10));
    assert_eq!(roles.step(&roles.versions, &groups).await.unwrap().loss.trained_tokens, 320);
}

struct Holder(Files);

#[tonic::async_trait]
impl WeightService for Holder {
    type FetchWeightsStream = Replies<FetchWeightsResponse>;

    async fn fetch_weights(
        &self,
        _: Request<FetchWeightsRequest>,
    ) -> Result<Response<Self::FetchWeightsStream>, Status> {
        Ok(replies(
            self.0.clone().into_chunks().map(|chunk| FetchWeightsResponse { chunk: Some(chunk) }),
        ))
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_weight_file_above_256_mib_crosses_intact() {
    let sent =
        Files::default().with(names::WEIGHTS, (0..=250).collect::<Vec<u8>>().repeat(1_100_000));
    let (_server, peer) =
        listen(&private_network(), Routes::new(WeightServiceServer::new(Holder(sent.clone()))));
    let policy =
        PolicyRef { version: PolicyVersion(0), sha256: String::new(), sources: Vec::new() };
    assert!(peer.weights(policy).await.unwrap().get(names::WEIGHTS) == sent.get(names::WEIGHTS));
}
