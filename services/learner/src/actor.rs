use std::sync::Arc;

use expweaver_engine::{Group, Watch};
use expweaver_memory::PolicyVersion;
use expweaver_node::{Follower, Host, Reply, answer};
use expweaver_proto::{Epoch, Fault, Files, StepReport, Versions};
use ractor::{Actor, ActorProcessingErr, ActorRef};

use crate::published::Published;
use crate::trainee::Trainee;

pub(crate) enum Message {
    /// Starts from the version named, so a repeated step cannot be applied twice.
    Step(Versions, Vec<Group>, Arc<Watch>, Reply<StepReport>),
    Save(Epoch, Reply<Files>),
    Restore(Epoch, PolicyVersion, Files, Reply<String>),
}

#[derive(Clone)]
pub(crate) struct Learner;

pub(crate) struct State {
    host: Arc<Host>,
    published: Arc<Published>,
    epoch: Epoch,
    bank: Follower,
    /// `None` until it is restored, as after a restart.
    trainee: Option<Trainee>,
}

impl Actor for Learner {
    type Msg = Message;
    type State = State;
    type Arguments = (Arc<Host>, Arc<Published>);

    async fn pre_start(
        &self,
        _: ActorRef<Message>,
        (host, published): Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        Ok(State {
            bank: Follower::new(&host),
            host,
            published,
            epoch: Epoch::default(),
            trainee: None,
        })
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Step(versions, groups, watch, reply) => {
                answer(reply, state.step(&versions, &groups, &watch).await)
            }
            Message::Save(epoch, reply) => answer(reply, state.save(epoch)),
            Message::Restore(epoch, version, files, reply) => {
                answer(reply, state.restore(epoch, version, &files))
            }
        }
        Ok(())
    }
}

fn not_restored() -> Fault {
    Fault::Unavailable("the learner has not been restored".into())
}

impl State {
    async fn step(
        &mut self,
        versions: &Versions,
        groups: &[Group],
        watch: &Watch,
    ) -> Result<StepReport, Fault> {
        self.epoch.admit(versions.epoch)?;
        let trainee = self.trainee.as_mut().ok_or_else(not_restored)?;
        if trainee.version != versions.policy.version {
            let message = format!(
                "the learner is at version {}, not {}",
                trainee.version, versions.policy.version
            );
            return Err(Fault::Unavailable(message));
        }
        let bank = self.bank.at(&self.host, versions).await?;
        let current = (trainee.version, bank.version().unwrap_or_default());
        if groups.iter().any(|group| (group.policy, group.bank) != current) {
            return Err(Fault::bad_input(
                "a group was sampled with another version of the policy or the bank",
            ));
        }
        self.host.compute(|| trainee.step(&self.host, bank, groups, &self.published, watch))
    }

    fn save(&mut self, epoch: Epoch) -> Result<Files, Fault> {
        self.epoch.admit(epoch)?;
        let trainee = self.trainee.as_ref().ok_or_else(not_restored)?;
        self.host.compute(|| trainee.save())
    }

    fn restore(
        &mut self,
        epoch: Epoch,
        version: PolicyVersion,
        files: &Files,
    ) -> Result<String, Fault> {
        self.epoch.admit(epoch)?;
        self.host.compute(|| {
            let trainee = self.trainee.insert(Trainee::restore(&self.host, version, files)?);
            Ok(self.published.publish(&trainee.policy))
        })
    }
}
