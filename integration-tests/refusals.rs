//! Calls that a role must refuse, and survive.

use std::fs;
use std::path::Path;
use std::time::Duration;

use expweaver_memory::{BankVersion, KEY, PolicyVersion};
use expweaver_proto::v1::{self, RegisterRequest};
use expweaver_proto::{Epoch, Fault, Files, Network, Part, Security, names};
use tonic::client::Grpc;
use tonic::transport::Endpoint;
use tonic::{Code, Request};
use tonic_prost::ProstCodec;

use crate::roles::{EPOCH, Roles};

const TOKEN: &str = "the-token-of-this-test";

async fn guarded_roles() -> Roles {
    let security = Security { token: Some(TOKEN.into()), ..Security::default() };
    Roles::start_on(&Network::new(security, Duration::from_secs(60)).unwrap(), &[]).await
}

/// The path of every RPC, read from the `.proto` files so that a new one cannot be missed.
fn every_rpc() -> Vec<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../proto/expweaver/v1");
    let mut paths = Vec::new();
    for file in fs::read_dir(folder).unwrap() {
        let (text, mut service) = (fs::read_to_string(file.unwrap().path()).unwrap(), "");
        for line in text.lines() {
            match line.trim().split([' ', '(']).collect::<Vec<_>>()[..] {
                ["service", name, ..] => service = name,
                ["rpc", name, ..] => paths.push(format!("/expweaver.v1.{service}/{name}")),
                _ => {}
            }
        }
    }
    assert!(paths.len() >= 19, "{paths:?}");
    paths
}

/// Sends `message` to any RPC, whatever that expects, and returns how the call ended.
async fn call(address: &str, path: &str, token: Option<&str>, message: RegisterRequest) -> Code {
    let channel =
        Endpoint::from_shared(format!("http://{address}")).unwrap().connect().await.unwrap();
    let (mut client, mut request) = (Grpc::new(channel), Request::new(message));
    if let Some(token) = token {
        request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
    }
    client.ready().await.unwrap();
    let codec = ProstCodec::<RegisterRequest, v1::ExchangeResponse>::default();
    client
        .unary(request, path.parse().unwrap(), codec)
        .await
        .map_or_else(|status| status.code(), |_| Code::Ok)
}

#[tokio::test(flavor = "multi_thread")]
async fn every_rpc_but_health_refuses_a_missing_or_wrong_token() {
    let roles = guarded_roles().await;
    let ask = async |path: &str, token| {
        call(roles.peer.address(), path, token, RegisterRequest::default()).await
    };
    let reflection = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
    for path in every_rpc().iter().map(String::as_str).chain([reflection]) {
        for token in [None, Some("the-token-of-another-test"), Some(&TOKEN[..TOKEN.len() - 1])] {
            assert_eq!(ask(path, token).await, Code::Unauthenticated, "{path}");
        }
        assert_ne!(ask(path, Some(TOKEN)).await, Code::Unauthenticated, "{path}");
    }
    assert_eq!(ask("/grpc.health.v1.Health/Check", None).await, Code::Ok);
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, Fault>, words: &str) {
    let fault = outcome.err();
    assert!(matches!(&fault, Some(Fault::BadInput(cause)) if cause.contains(words)), "{fault:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn malformed_messages_get_a_clear_status_and_harm_nothing() {
    let roles = guarded_roles().await;
    let Roles { peer, versions, .. } = &roles;
    let groups = roles.sample(versions).await.unwrap();

    let misfit = RegisterRequest {
        roles: vec![7; 9],
        address: "\u{7f}".repeat(99),
        job: 1 << 60,
        ..Default::default()
    };
    for path in every_rpc() {
        assert_ne!(
            call(peer.address(), &path, Some(TOKEN), misfit.clone()).await,
            Code::Ok,
            "{path}"
        );
    }
    let oversized = RegisterRequest { address: "x".repeat(5 << 20), ..Default::default() };
    let fetch = "/expweaver.v1.WeightService/FetchWeights";
    assert_eq!(call(peer.address(), fetch, Some(TOKEN), oversized).await, Code::OutOfRange);

    for (key, words) in [(vec![1.0; 3], "3 dimensions"), (vec![f32::NAN; 48], "NaN")] {
        let mut experience = roles.experience("Unfit.".into());
        experience.vectors.insert(KEY.into(), key);
        assert_refused(peer.commit(EPOCH, BankVersion(0), vec![experience]).await, words);
    }
    let junk = |name| Files::default().with(name, vec![7; 100]);
    assert_refused(peer.restore_bank(Epoch(9), junk(names::BANK)).await, "");
    assert_refused(
        peer.restore_learner(Epoch(9), PolicyVersion(0), junk(names::WEIGHTS)).await,
        "not sent",
    );
    let part = Part { epoch: EPOCH, policy: PolicyVersion(0), round: 0 };
    assert_refused(
        peer.exchange(part, &vec![0.0; 3 * roles.host.shape.size()]).await,
        "more gradient",
    );
    let mut unfit = groups.clone();
    unfit[0].rollouts[0].reward = f32::INFINITY;
    assert_refused(roles.step(versions, &unfit).await, "not finite");
    unfit = groups.clone();
    unfit[0].policy = PolicyVersion(1);
    assert_refused(roles.step(versions, &unfit).await, "train.max_staleness");

    assert_eq!(roles.sample(versions).await.unwrap(), groups);
    assert_eq!(roles.step(versions, &groups).await.unwrap().loss.trained_tokens, 320);
    assert_eq!(
        peer.commit(EPOCH, BankVersion(0), vec![roles.experience("Fit.".into())])
            .await
            .unwrap()
            .entries,
        1
    );
}
