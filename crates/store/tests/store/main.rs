mod conformance;
mod embedded;
mod front;
mod full_disk;
mod relay;
mod server;

use std::ops::Range;

use expweaver_memory::{
    BankVersion, Entry, EntryId, EntryKind, Experience, KEY, PolicyVersion, ProblemId,
};
use expweaver_store::Store;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// The same entry for the same id, with about 1 KB of text that does not compress.
fn entry(id: u64, dimensions: usize) -> Entry {
    let mut random = StdRng::seed_from_u64(id);
    let key = (0..dimensions).map(|_| random.random_range(-1.0..1.0));
    let vectors = [(KEY.into(), key.collect())].into();
    let (problem, reward) = (ProblemId(random.random()), random.random());
    let mut text = |length| (0..length).map(|_| random.random_range('a'..='z')).collect();
    Entry {
        id: EntryId(id),
        kind: EntryKind::Latent,
        revision: 0,
        added: BankVersion(id / 16 + 1),
        experience: Experience {
            problem,
            step: id / 16,
            policy: PolicyVersion(id / 32),
            query: text(250),
            reasoning: text(600),
            answer: text(5),
            reference: text(5),
            summary: text(150),
            reward,
            vectors,
        },
    }
}

fn entries(ids: Range<u64>, dimensions: usize) -> Vec<Entry> {
    ids.map(|id| entry(id, dimensions)).collect()
}

fn ids(ids: Range<u64>) -> Vec<EntryId> {
    ids.map(EntryId).collect()
}

fn contents(store: &dyn Store) -> Vec<Entry> {
    store.scroll(None, usize::MAX).unwrap()
}
