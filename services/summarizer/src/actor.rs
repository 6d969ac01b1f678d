use std::sync::Arc;

use expweaver_engine::Watch;
use expweaver_memory::Experience;
use expweaver_node::{Host, Reply, answer};
use expweaver_proto::{Epoch, Fault, Versions};
use ractor::{Actor, ActorProcessingErr, ActorRef};

use crate::summarize::summarize;

pub(crate) struct Lease {
    pub(crate) versions: Versions,
    pub(crate) seed: u64,
    pub(crate) experiences: Vec<Experience>,
    pub(crate) watch: Arc<Watch>,
}

pub(crate) enum Message {
    Summarize(Lease, Reply<Vec<Experience>>),
}

#[derive(Clone)]
pub(crate) struct Summarizer;

pub(crate) struct State {
    host: Arc<Host>,
    epoch: Epoch,
}

impl Actor for Summarizer {
    type Msg = Message;
    type State = State;
    type Arguments = Arc<Host>;

    async fn pre_start(
        &self,
        _: ActorRef<Message>,
        host: Arc<Host>,
    ) -> Result<State, ActorProcessingErr> {
        Ok(State { host, epoch: Epoch::default() })
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        let Message::Summarize(lease, reply) = message;
        answer(reply, state.summarize(lease).await);
        Ok(())
    }
}

impl State {
    async fn summarize(&mut self, lease: Lease) -> Result<Vec<Experience>, Fault> {
        self.epoch.admit(lease.versions.epoch)?;
        let policy = self.host.policy(&lease.versions.policy).await?;
        self.host
            .compute(|| summarize(&self.host, &policy, lease.seed, lease.experiences, &lease.watch))
    }
}
