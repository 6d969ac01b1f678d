//! A problem that brings down every worker is left out, up to a limit.

use std::time::Duration;

use expweaver_proto::v1::rollout_service_server::{RolloutService, RolloutServiceServer};
use expweaver_proto::v1::{SampleRequest, SampleResponse};
use expweaver_proto::{Assignment, Network, Peer, Replies, Security, replies, required};
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use super::deployment::Deployment;
use super::link::{DETOUR, behind_detour};
use crate::process::{Finished, Launch};
use crate::sandbox::{Sandbox, letter_prompt};

/// Stands in front of a real worker, and fails as a crashed one would on some prompts.
struct Fragile {
    worker: Peer,
    fatal: Vec<String>,
}

#[tonic::async_trait]
impl RolloutService for Fragile {
    type SampleStream = Replies<SampleResponse>;

    async fn sample(
        &self,
        request: Request<SampleRequest>,
    ) -> Result<Response<Self::SampleStream>, Status> {
        let SampleRequest { versions, sampling, assignments } = request.into_inner();
        let batch: Vec<Assignment> =
            assignments.into_iter().map(TryInto::try_into).collect::<Result<_, _>>()?;
        if batch.iter().any(|each| self.fatal.contains(&each.problem.prompt)) {
            return Err(Status::unavailable("the worker crashed"));
        }
        let (versions, sampling) = (versions.try_into()?, required(sampling, "sampling")?.into());
        let groups = self.worker.sample(&versions, &sampling, &batch).await?.into_iter();
        Ok(replies(groups.map(|group| SampleResponse { tokens: 0, group: Some(group.into()) })))
    }
}

/// Two passes over the ten problems, two to a lease, of which those numbered `fatal` crash.
fn train_with_fatal(sandbox: &Sandbox, fatal: &[usize], share: &str) -> Finished {
    let cluster = Deployment::start(sandbox);
    let _others = cluster.join("summarizer,bank,learner");
    let worker = cluster.join(&format!("rollout {DETOUR}"));

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _entered = runtime.enter();
    let security = Security { token: Some(cluster.token.clone()), ..Security::default() };
    let network = Network::new(security, Duration::from_secs(30)).unwrap();
    let front = network.listen(worker.address.parse().unwrap(), None).unwrap();
    front.serve(Routes::new(RolloutServiceServer::new(Fragile {
        worker: network.peer(&behind_detour(&worker)).unwrap(),
        fatal: fatal.iter().copied().map(letter_prompt).collect(),
    })));

    let share = format!("train.max_quarantined_share={share}");
    let settings = ["train.steps=5", "sampling.batch_size=64", &share];
    cluster.submit("job", &settings).arg("--wait").finish()
}

#[test]
fn a_problem_that_crashes_every_worker_is_quarantined_and_the_job_goes_on() {
    let sandbox = Sandbox::new();
    let result = train_with_fatal(&sandbox, &[3], "0.1").succeeded().json();
    let quarantined = result["quarantined"].as_array().unwrap();
    assert_eq!(quarantined.len(), 1, "{result}");
    assert_eq!(quarantined[0]["line"], 4);
    let bank = sandbox.bank("runs/job");
    for number in 0..10 {
        let answered = bank.iter().filter(|entry| entry["query"] == letter_prompt(number)).count();
        assert_eq!(answered, if number == 3 { 0 } else { 2 }, "problem {number}");
    }
}

#[test]
fn a_job_fails_when_too_many_problems_crash_workers() {
    let failed = train_with_fatal(&Sandbox::new(), &[3, 7], "0.1");
    failed.failed(1, &["2 of 10", "train.max_quarantined_share"]);
}
