//! The bank's bookkeeping: ids, versions, eviction, and the deltas that keep replicas in step.
//!
//! A change is planned, made durable by the caller, and only then applied, so a failed write
//! leaves the ledger as it was.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{BankVersion, Entry, EntryId, EntryKind, Experience, KeyFault, MemoryError, ProblemId};

/// How many commits a replica can fall behind before it is sent the whole bank.
const HISTORY: usize = 1024;

/// The part of an entry that retrieval needs.
#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    pub id: EntryId,
    pub problem: ProblemId,
    pub vector: Vec<f32>,
}

impl Entry {
    /// An entry without a key gets an empty vector, which no ledger or replica accepts.
    pub fn to_key(&self) -> Key {
        let vector = self.experience.key().unwrap_or_default().to_vec();
        Key { id: self.id, problem: self.experience.problem, vector }
    }
}

/// What brings a replica up to `version`. No id is both removed and added.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Delta {
    pub version: BankVersion,
    /// The replica drops all it holds first.
    pub reset: bool,
    /// Ids that the replica holds, ascending.
    pub removed: Vec<EntryId>,
    /// Ascending, and above every id that the replica keeps.
    pub added: Vec<Key>,
}

/// The state of a bank, less its entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BankHeader {
    pub version: BankVersion,
    pub next_id: EntryId,
    pub dimensions: usize,
    pub entries: usize,
}

impl BankHeader {
    /// Checks that ids ascend and are ones that this bank has handed out.
    pub(crate) fn check_order(&self, previous: EntryId, id: EntryId) -> Result<(), String> {
        if id <= previous {
            return Err(format!("entry {id} comes after entry {previous}"));
        }
        if id >= self.next_id {
            return Err(format!("entry {id} is not below the next id, {}", self.next_id));
        }
        Ok(())
    }
}

/// One change to the bank. No id is both added and evicted.
#[derive(Clone, Debug, PartialEq)]
pub struct Commit {
    pub version: BankVersion,
    pub added: Vec<Entry>,
    pub evicted: Vec<EntryId>,
}

/// What a delta needs to know about a past commit.
#[derive(Clone, Debug)]
struct Change {
    /// The ledger's next id before the commit.
    first_id: EntryId,
    evicted: Vec<EntryId>,
    /// The evicted keys themselves, while the version before this commit is pinned.
    retired: Vec<Key>,
}

/// Decides what the bank holds. It keeps the keys and none of the text.
#[derive(Clone, Debug)]
pub struct Ledger {
    version: BankVersion,
    next_id: EntryId,
    dimensions: usize,
    capacity: usize,
    /// Oldest first, which is also the order of ids.
    keys: VecDeque<Key>,
    /// The latest commits, ending with the one that made `version`.
    history: VecDeque<Change>,
    /// How many versions before the current one can still be rebuilt.
    pinned: usize,
}

impl Ledger {
    /// An empty bank at version 0.
    pub fn new(dimensions: usize, capacity: usize) -> Self {
        Self {
            version: BankVersion(0),
            next_id: EntryId(1),
            dimensions,
            capacity,
            keys: VecDeque::new(),
            history: VecDeque::new(),
            pinned: 0,
        }
    }

    /// The bank that a snapshot describes. `keys` come in ascending order of id.
    ///
    /// Keys beyond `capacity` stay until the next commit, so that a version always names the
    /// same entries.
    pub fn restore(
        header: BankHeader,
        capacity: usize,
        keys: Vec<Key>,
    ) -> Result<Self, MemoryError> {
        if header.next_id == EntryId(0) {
            return Err(MemoryError::Inconsistent("its next id is 0".into()));
        }
        if keys.len() != header.entries {
            return Err(MemoryError::Inconsistent(format!(
                "it should hold {} entries and has {}",
                header.entries,
                keys.len()
            )));
        }
        let mut previous = EntryId(0);
        for key in &keys {
            header.check_order(previous, key.id).map_err(MemoryError::Inconsistent)?;
            KeyFault::check(&key.vector, header.dimensions).map_err(|fault| {
                MemoryError::Inconsistent(format!("the key of entry {} {fault}", key.id))
            })?;
            previous = key.id;
        }
        Ok(Self {
            version: header.version,
            next_id: header.next_id,
            keys: keys.into(),
            ..Self::new(header.dimensions, capacity)
        })
    }

    /// Keeps what is needed to rebuild the last `versions` versions, for rollouts that are under way.
    pub fn pinning(self, versions: usize) -> Self {
        Self { pinned: versions, ..self }
    }

    pub fn header(&self) -> BankHeader {
        BankHeader {
            version: self.version,
            next_id: self.next_id,
            dimensions: self.dimensions,
            entries: self.keys.len(),
        }
    }

    /// Works out the next version, which adds `experiences` and evicts the oldest past capacity.
    ///
    /// Experiences that the same commit would evict use up their ids and appear in neither list.
    pub fn plan(&self, experiences: Vec<Experience>) -> Result<Commit, MemoryError> {
        let count = experiences.len();
        for (index, experience) in experiences.iter().enumerate() {
            experience.checked_key(self.dimensions).map_err(|fault| MemoryError::Key {
                index,
                count,
                fault,
            })?;
        }
        let version = BankVersion(self.version.0 + 1);
        let excess = (self.keys.len() + count).saturating_sub(self.capacity);
        let evicted: Vec<_> = self.keys.iter().take(excess).map(|key| key.id).collect();
        let added = (self.next_id.0..)
            .zip(experiences)
            .skip(excess - evicted.len())
            .map(|(id, experience)| Entry {
                id: EntryId(id),
                kind: EntryKind::Latent,
                revision: 0,
                added: version,
                experience,
            })
            .collect();
        Ok(Commit { version, added, evicted })
    }

    /// Works out a next version that evicts every entry.
    pub fn plan_clearing(&self) -> Commit {
        let evicted = self.keys.iter().map(|key| key.id).collect();
        Commit { version: BankVersion(self.version.0 + 1), added: Vec::new(), evicted }
    }

    /// Moves to the version that `commit` describes.
    ///
    /// # Panics
    ///
    /// If `commit` was not planned on the current version.
    pub fn apply(&mut self, commit: &Commit) {
        assert_eq!(
            commit.version.0,
            self.version.0 + 1,
            "a commit applies only to the version it was planned on"
        );
        if self.history.len() == HISTORY {
            self.history.pop_front();
        }
        let retired = self.keys.drain(..commit.evicted.len()).collect();
        self.history.push_back(Change {
            first_id: self.next_id,
            evicted: commit.evicted.clone(),
            retired,
        });
        if let Some(unpinned) = self.history.iter_mut().nth_back(self.pinned) {
            unpinned.retired = Vec::new();
        }
        for entry in &commit.added {
            self.keys.push_back(entry.to_key());
            self.next_id = EntryId(entry.id.0 + 1);
        }
        self.version = commit.version;
    }

    /// What a replica at version `from` lacks. Entries that came and went since are left out.
    ///
    /// A replica with no version, a later one or one older than the history gets a reset.
    pub fn changes_since(&self, from: Option<BankVersion>) -> Delta {
        self.changes(from, self.version, self.history.len())
    }

    /// As [`Self::changes_since`], up to the version `to`. `None` unless that is current or pinned.
    pub fn changes_between(&self, from: Option<BankVersion>, to: BankVersion) -> Option<Delta> {
        let end =
            self.first_change_after(to).filter(|end| self.history.len() - end <= self.pinned)?;
        Some(self.changes(from, to, end))
    }

    /// `end` counts the changes in the history that lead up to `version`.
    fn changes(&self, from: Option<BankVersion>, version: BankVersion, end: usize) -> Delta {
        let first_id =
            |change: usize| self.history.get(change).map_or(self.next_id, |change| change.first_id);
        let start =
            from.and_then(|from| self.first_change_after(from)).filter(|start| *start <= end);
        let unseen = start.map_or(EntryId(0), first_id)..first_id(end);
        let evicted =
            self.history.range(start.unwrap_or(end)..end).flat_map(|change| &change.evicted);
        let retired = self.history.range(end..).flat_map(|change| &change.retired);
        let live = self.keys.range(self.keys.partition_point(|key| key.id < unseen.start)..);
        Delta {
            version,
            reset: start.is_none(),
            removed: evicted.copied().take_while(|id| *id < unseen.start).collect(),
            added: retired.chain(live).filter(|key| unseen.contains(&key.id)).cloned().collect(),
        }
    }

    fn first_change_after(&self, version: BankVersion) -> Option<usize> {
        let behind = usize::try_from(self.version.0.checked_sub(version.0)?).ok()?;
        self.history.len().checked_sub(behind)
    }
}
