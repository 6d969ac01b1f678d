use std::io::Read;

use expweaver_memory::{
    BankVersion, Delta, Entry, Experience, Ledger, SnapshotReader, SnapshotWriter,
};
use expweaver_proto::{BankState, Fault};
use expweaver_store::{Store, StoreError};

/// Entries that move to or from the store at a time.
const PAGE: usize = 1024;

/// A store, which holds the entries, and the ledger that versions them. Every call blocks.
pub struct Bank {
    ledger: Ledger,
    store: Box<dyn Store>,
}

pub(crate) fn store_fault(error: StoreError) -> Fault {
    match error {
        StoreError::Unreachable { .. } => Fault::StateLost(error.to_string()),
        _ => Fault::failed(error),
    }
}

impl Bank {
    pub fn empty(
        mut store: Box<dyn Store>,
        dimensions: usize,
        capacity: usize,
    ) -> Result<Self, Fault> {
        store.reset(dimensions).map_err(store_fault)?;
        Ok(Self { ledger: Ledger::new(dimensions, capacity), store })
    }

    /// Makes `store` hold exactly the snapshot, whatever a crash left in it.
    pub fn restore(
        mut store: Box<dyn Store>,
        snapshot: impl Read,
        capacity: usize,
    ) -> Result<Self, Fault> {
        let mut entries = SnapshotReader::new(snapshot).map_err(Fault::bad_input)?;
        let header = entries.header();
        store.reset(header.dimensions).map_err(store_fault)?;
        let mut keys = Vec::new();
        loop {
            let page: Vec<Entry> =
                entries.by_ref().take(PAGE).collect::<Result<_, _>>().map_err(Fault::bad_input)?;
            if page.is_empty() {
                let ledger = Ledger::restore(header, capacity, keys).map_err(Fault::bad_input)?;
                return Ok(Self { ledger, store });
            }
            store.write(&page, &[]).map_err(store_fault)?;
            keys.extend(page.iter().map(Entry::to_key));
        }
    }

    pub fn state(&self) -> BankState {
        let header = self.ledger.header();
        BankState { version: header.version, entries: header.entries }
    }

    /// Makes the next version, evicting the oldest entries past capacity.
    pub fn commit(&mut self, experiences: Vec<Experience>) -> Result<BankState, Fault> {
        let commit = self.ledger.plan(experiences).map_err(Fault::bad_input)?;
        self.store.write(&commit.added, &commit.evicted).map_err(store_fault)?;
        self.ledger.apply(&commit);
        Ok(self.state())
    }

    /// Makes a version with no entries. Ids go on from where they were, so none is reused.
    pub fn clear(&mut self) -> Result<(), Fault> {
        let commit = self.ledger.plan_clearing();
        self.store.write(&[], &commit.evicted).map_err(store_fault)?;
        self.ledger.apply(&commit);
        Ok(())
    }

    /// Keeps `versions` earlier versions readable, for rollouts that are under way.
    pub(crate) fn pinning(self, versions: usize) -> Self {
        Self { ledger: self.ledger.pinning(versions), ..self }
    }

    pub(crate) fn changes(
        &self,
        from: Option<BankVersion>,
        to: BankVersion,
    ) -> Result<Delta, Fault> {
        let now = self.state().version;
        let gone = || {
            Fault::StateLost(format!("the bank is at version {now}, and cannot give version {to}"))
        };
        self.ledger.changes_between(from, to).ok_or_else(gone)
    }

    /// The entries nearest `key`, with their cosines.
    pub fn search(&self, key: &[f32], limit: usize) -> Result<Vec<(f32, Entry)>, Fault> {
        self.store.search(key, limit).map_err(store_fault)
    }

    pub fn snapshot(&self) -> Result<Vec<u8>, Fault> {
        let mut writer =
            SnapshotWriter::new(Vec::new(), &self.ledger.header()).map_err(Fault::failed)?;
        let diverged =
            |error| Fault::StateLost(format!("the store no longer matches the bank: {error}"));
        let mut after = None;
        loop {
            let page = self.store.scroll(after, PAGE).map_err(store_fault)?;
            let Some(last) = page.last() else {
                return writer.finish().map_err(diverged);
            };
            after = Some(last.id);
            page.iter().try_for_each(|entry| writer.push(entry)).map_err(diverged)?;
        }
    }
}
