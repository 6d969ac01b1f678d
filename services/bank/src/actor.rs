use std::sync::Arc;

use expweaver_engine::Watch;
use expweaver_memory::{BankVersion, Delta, Experience, SnapshotReader};
use expweaver_node::{Host, Reply, answer};
use expweaver_proto::{BankState, Epoch, Fault, Files, Versions, names};
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::task::block_in_place;

use crate::{Bank, StorePlace, embed_experiences};

pub(crate) enum Message {
    Embed(Versions, Vec<Experience>, Arc<Watch>, Reply<Vec<Experience>>),
    /// Builds on the version given, so a repeated commit cannot store anything twice.
    Commit(Epoch, BankVersion, Vec<Experience>, Reply<BankState>),
    Changes(Epoch, Option<BankVersion>, BankVersion, Reply<Delta>),
    Save(Epoch, Reply<Files>),
    Restore(Epoch, Files, Reply<BankState>),
}

#[derive(Clone)]
pub(crate) struct Keeper;

pub(crate) struct State {
    host: Arc<Host>,
    place: StorePlace,
    epoch: Epoch,
    /// `None` until it is restored, as after a restart.
    bank: Option<Bank>,
}

impl Actor for Keeper {
    type Msg = Message;
    type State = State;
    type Arguments = (Arc<Host>, StorePlace);

    async fn pre_start(
        &self,
        _: ActorRef<Message>,
        (host, place): Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        Ok(State { host, place, epoch: Epoch::default(), bank: None })
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Embed(versions, batch, watch, reply) => {
                answer(reply, state.embed(versions, batch, &watch).await)
            }
            Message::Commit(epoch, onto, batch, reply) => {
                answer(reply, block_in_place(|| state.commit(epoch, onto, batch)))
            }
            Message::Changes(epoch, from, to, reply) => {
                answer(reply, state.bank(epoch).and_then(|bank| bank.changes(from, to)))
            }
            Message::Save(epoch, reply) => answer(reply, block_in_place(|| state.save(epoch))),
            Message::Restore(epoch, files, reply) => {
                answer(reply, block_in_place(|| state.restore(epoch, &files)))
            }
        }
        Ok(())
    }
}

impl State {
    fn bank(&mut self, epoch: Epoch) -> Result<&mut Bank, Fault> {
        self.epoch.require(epoch)?;
        self.bank.as_mut().ok_or_else(|| Fault::StateLost("the bank has not been restored".into()))
    }

    async fn embed(
        &mut self,
        versions: Versions,
        mut batch: Vec<Experience>,
        watch: &Watch,
    ) -> Result<Vec<Experience>, Fault> {
        // A spare bank embeds too, and has never been restored.
        self.epoch.max(versions.epoch).require(versions.epoch)?;
        let policy = self.host.policy(&versions.policy).await?;
        embed_experiences(&self.host, &policy, versions.policy.version, &mut batch, watch)?;
        Ok(batch)
    }

    fn commit(
        &mut self,
        epoch: Epoch,
        onto: BankVersion,
        batch: Vec<Experience>,
    ) -> Result<BankState, Fault> {
        let bank = self.bank(epoch)?;
        match bank.state().version {
            version if version == onto => bank.commit(batch),
            version => {
                Err(Fault::StateLost(format!("the bank is at version {version}, not {onto}")))
            }
        }
    }

    fn save(&mut self, epoch: Epoch) -> Result<Files, Fault> {
        Ok(Files::default().with(names::BANK, self.bank(epoch)?.snapshot()?))
    }

    fn restore(&mut self, epoch: Epoch, files: &Files) -> Result<BankState, Fault> {
        let (settings, width) = (&self.host.settings, self.host.decoder.architecture().hidden_size);
        let snapshot = (!files.is_empty()).then(|| files.get(names::BANK)).transpose()?;
        snapshot.into_iter().try_for_each(|snapshot| check_snapshot(snapshot, width))?;
        self.epoch.admit(epoch)?;
        // The old store must let go of its files before the new one replaces them.
        self.bank = None;
        let store = self.place.open(epoch)?;
        let bank = match snapshot {
            Some(snapshot) => Bank::restore(store, snapshot, settings.memory.capacity)?,
            None => Bank::empty(store, width, settings.memory.capacity)?,
        };
        Ok(self.bank.insert(bank.pinning(settings.train.max_staleness as usize + 1)).state())
    }
}

/// A snapshot that cannot be used must not cost the bank what it holds.
fn check_snapshot(snapshot: &[u8], width: usize) -> Result<(), Fault> {
    let mut entries = SnapshotReader::new(snapshot).map_err(Fault::bad_input)?;
    match entries.header().dimensions {
        found if found == width => {
            entries.try_for_each(|entry| entry.map(drop)).map_err(Fault::bad_input)
        }
        found => Err(Fault::BadInput(format!(
            "the saved bank has keys of {found} dimensions, not {width}"
        ))),
    }
}
