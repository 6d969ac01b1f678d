use std::sync::Arc;

use expweaver_engine::{Group, Sampling, Watch};
use expweaver_node::{Follower, Host, Reply, answer};
use expweaver_proto::{Assignment, Epoch, Fault, Versions};
use ractor::{Actor, ActorProcessingErr, ActorRef};

use crate::Sampler;

pub(crate) struct Lease {
    pub(crate) versions: Versions,
    pub(crate) sampling: Sampling,
    pub(crate) assignments: Vec<Assignment>,
    pub(crate) watch: Arc<Watch>,
}

pub(crate) enum Message {
    Sample(Lease, Reply<Vec<Group>>),
}

#[derive(Clone)]
pub(crate) struct Rollout;

pub(crate) struct State {
    host: Arc<Host>,
    epoch: Epoch,
    bank: Follower,
}

impl Actor for Rollout {
    type Msg = Message;
    type State = State;
    type Arguments = Arc<Host>;

    async fn pre_start(
        &self,
        _: ActorRef<Message>,
        host: Arc<Host>,
    ) -> Result<State, ActorProcessingErr> {
        Ok(State { bank: Follower::new(&host), epoch: Epoch::default(), host })
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        let Message::Sample(lease, reply) = message;
        answer(reply, state.sample(lease).await);
        Ok(())
    }
}

impl State {
    async fn sample(&mut self, lease: Lease) -> Result<Vec<Group>, Fault> {
        self.epoch.admit(lease.versions.epoch)?;
        let settings = &self.host.settings;
        let answers: usize = lease.assignments.iter().map(|assignment| assignment.samples).sum();
        if answers > settings.sampling.batch_size.max(settings.train.group_size) {
            return Err(Fault::BadInput(format!(
                "a lease of {answers} answers is above the job's batch size"
            )));
        }
        let policy = self.host.policy(&lease.versions.policy).await?;
        let sampler = Sampler {
            host: &self.host,
            policy: Some(&policy),
            policy_version: lease.versions.policy.version,
            bank: self.bank.at(&self.host, &lease.versions).await?,
            sampling: &lease.sampling,
            watch: &lease.watch,
        };
        sampler.sample(&lease.assignments)
    }
}
