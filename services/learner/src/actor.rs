use std::sync::Arc;

use expweaver_engine::{Group, Share, Watch, gradient, has_samples};
use expweaver_memory::PolicyVersion;
use expweaver_model::Parameters;
use expweaver_node::{Follower, Host, Reply, answer};
use expweaver_proto::{Epoch, Fault, Files, Ring, StepReport, Versions};
use ractor::{Actor, ActorProcessingErr, ActorRef};

use crate::ring::{self, Inbox};
use crate::trainee::Trainee;

pub(crate) enum Message {
    /// Starts from the version named, so a repeated step cannot be applied twice.
    Step(Versions, Ring, Vec<Group>, Arc<Watch>, Reply<StepReport>),
    Save(Epoch, Reply<Files>),
    Restore(Epoch, PolicyVersion, Files, Reply<String>),
}

#[derive(Clone)]
pub(crate) struct Learner;

pub(crate) struct State {
    host: Arc<Host>,
    inbox: Arc<Inbox>,
    epoch: Epoch,
    bank: Follower,
    /// `None` until it is restored, as after a restart.
    trainee: Option<Trainee>,
}

impl Actor for Learner {
    type Msg = Message;
    type State = State;
    type Arguments = (Arc<Host>, Arc<Inbox>);

    async fn pre_start(
        &self,
        _: ActorRef<Message>,
        (host, inbox): Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        Ok(State {
            bank: Follower::new(&host),
            host,
            inbox,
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
            Message::Step(versions, ring, groups, watch, reply) => {
                answer(reply, state.step(&versions, &ring, &groups, &watch).await)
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
    Fault::StateLost("the learner has not been restored".into())
}

impl State {
    async fn step(
        &mut self,
        versions: &Versions,
        ring: &Ring,
        groups: &[Group],
        watch: &Watch,
    ) -> Result<StepReport, Fault> {
        self.epoch.require(versions.epoch)?;
        let trainee = self.trainee.as_mut().ok_or_else(not_restored)?;
        if trainee.version != versions.policy.version {
            let message = format!(
                "the learner is at version {}, not {}",
                trainee.version, versions.policy.version
            );
            return Err(Fault::StateLost(message));
        }
        let (host, settings) = (&*self.host, &self.host.settings.train);
        let fresh = trainee.version.0.saturating_sub(settings.max_staleness)..=trainee.version.0;
        if groups.iter().any(|group| !fresh.contains(&group.policy.0)) {
            return Err(Fault::bad_input("a group's policy is outside train.max_staleness"));
        }
        if ring.rank >= ring.learners.len() {
            return Err(Fault::bad_input("the learner's rank is outside its ring"));
        }
        let bank = self.bank.at(host, versions).await?;
        if groups.iter().any(|group| group.bank != bank.version().unwrap_or_default()) {
            return Err(Fault::bad_input("a group was sampled with another version of the bank"));
        }

        let share = Share { rank: ring.rank, learners: ring.learners.len() };
        let mut found = host.compute(|| {
            gradient(&host.decoder, &trainee.policy, bank, groups, share, settings, watch)
        })?;
        if share != Share::WHOLE {
            let mut values = host.compute(|| found.parameters.to_flat());
            ring::sum(&mut values, ring, versions, &self.inbox, &host.network, watch).await?;
            found.parameters =
                host.compute(|| Parameters::from_flat(&host.shape, &values, host.decoder.device()));
        }
        Ok(host.compute(|| trainee.update(host, found, has_samples(groups, settings))))
    }

    fn save(&mut self, epoch: Epoch) -> Result<Files, Fault> {
        self.epoch.require(epoch)?;
        let trainee = self.trainee.as_ref().ok_or_else(not_restored)?;
        self.host.compute(|| trainee.save())
    }

    fn restore(
        &mut self,
        epoch: Epoch,
        version: PolicyVersion,
        files: &Files,
    ) -> Result<String, Fault> {
        let trainee = self.host.compute(|| Trainee::restore(&self.host, version, files))?;
        self.epoch.admit(epoch)?;
        let policy = self.trainee.insert(trainee).policy.clone();
        Ok(self.host.compute(|| self.host.publish(version, policy)))
    }
}
