use expweaver_memory::{
    BankHeader, BankVersion, Commit, Delta, EntryId, Experience, KEY, Key, Ledger, ProblemId,
};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

fn experience(key: &[f32]) -> Experience {
    Experience { vectors: [(KEY.into(), key.to_vec())].into(), ..Experience::default() }
}

fn add(ledger: &mut Ledger, count: usize) -> Commit {
    let commit = ledger.plan(vec![experience(&[1.0, 0.0]); count]).unwrap();
    ledger.apply(&commit);
    commit
}

fn keys(ledger: &Ledger) -> Vec<Key> {
    ledger.changes_since(None).added
}

fn ids(keys: &[Key]) -> Vec<u64> {
    keys.iter().map(|key| key.id.0).collect()
}

#[test]
fn the_oldest_entries_are_evicted_past_capacity() {
    let mut ledger = Ledger::new(2, 4);
    assert_eq!(add(&mut ledger, 3).evicted, []);
    let commit = add(&mut ledger, 3);
    assert_eq!(commit.evicted, [EntryId(1), EntryId(2)]);
    assert_eq!(commit.added[0].added, BankVersion(2));
    assert_eq!(ids(&keys(&ledger)), [3, 4, 5, 6]);
}

#[test]
fn a_commit_larger_than_the_bank_keeps_its_newest() {
    let mut ledger = Ledger::new(2, 2);
    add(&mut ledger, 1);
    let commit = add(&mut ledger, 5);
    assert_eq!(commit.evicted, [EntryId(1)]);
    assert_eq!(commit.added.len(), 2);
    assert_eq!(ids(&keys(&ledger)), [5, 6]);
    assert_eq!(ledger.header().next_id, EntryId(7));
}

#[test]
fn an_empty_commit_still_makes_a_version() {
    let mut ledger = Ledger::new(2, 2);
    assert_eq!(add(&mut ledger, 0).version, BankVersion(1));
    assert_eq!(ledger.header().next_id, EntryId(1));
}

#[test]
fn an_unfit_key_is_refused_with_its_position() {
    let ledger = Ledger::new(2, 8);
    for (bad, cause) in [
        (Experience::default(), "is missing"),
        (experience(&[1.0]), "1 dimensions where the bank has 2"),
        (experience(&[f32::NAN, 0.0]), "NaN or infinity"),
        (experience(&[0.0, f32::INFINITY]), "NaN or infinity"),
    ] {
        let error = ledger.plan(vec![experience(&[1.0, 0.0]), bad]).unwrap_err();
        let message = error.to_string();
        assert!(message.starts_with("experience 2 of 2"), "{message}");
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
#[should_panic(expected = "the version it was planned on")]
fn a_commit_cannot_be_applied_twice() {
    let mut ledger = Ledger::new(2, 2);
    let commit = add(&mut ledger, 1);
    ledger.apply(&commit);
}

#[test]
fn a_delta_holds_only_the_net_change() {
    let mut ledger = Ledger::new(2, 2);
    for _ in 0..3 {
        add(&mut ledger, 2);
    }
    let delta = ledger.changes_since(Some(BankVersion(1)));
    assert!(!delta.reset);
    assert_eq!(delta.removed, [EntryId(1), EntryId(2)]);
    assert_eq!(ids(&delta.added), [5, 6]);

    let version = BankVersion(3);
    let nothing = Delta { version, ..Delta::default() };
    assert_eq!(ledger.changes_since(Some(version)), nothing);
}

#[test]
fn a_replica_that_is_new_ahead_or_far_behind_is_reset() {
    let mut ledger = Ledger::new(2, 2);
    for _ in 0..2000 {
        add(&mut ledger, 1);
    }
    for from in [None, Some(2001), Some(0)] {
        let delta = ledger.changes_since(from.map(BankVersion));
        assert!(delta.reset, "{from:?}");
        assert_eq!(ids(&delta.added), [1999, 2000]);
    }
    assert!(!ledger.changes_since(Some(BankVersion(1500))).reset);
}

#[test]
fn a_bank_restored_with_less_capacity_shrinks_at_its_next_commit() {
    let mut ledger = Ledger::new(2, 4);
    add(&mut ledger, 4);
    let mut smaller = Ledger::restore(ledger.header(), 2, keys(&ledger)).unwrap();
    assert_eq!(smaller.header(), ledger.header());
    assert_eq!(add(&mut smaller, 0).evicted, [EntryId(1), EntryId(2)]);
}

#[test]
fn keys_that_contradict_their_header_are_not_restored() {
    let mut ledger = Ledger::new(2, 4);
    add(&mut ledger, 3);
    let refusal = |change: fn(&mut BankHeader, &mut Vec<Key>)| {
        let (mut header, mut keys) = (ledger.header(), keys(&ledger));
        change(&mut header, &mut keys);
        Ledger::restore(header, 4, keys).unwrap_err().to_string()
    };
    assert!(refusal(|header, _| header.entries = 4).contains("should hold 4 entries and has 3"));
    assert!(refusal(|header, _| header.next_id.0 = 3).contains("not below the next id"));
    assert!(refusal(|_, keys| keys.swap(0, 1)).contains("entry 1 comes after entry 2"));
    assert!(refusal(|_, keys| keys[1].vector.push(0.0)).contains("entry 2 has 3 dimensions"));
}

#[derive(Clone, Default)]
struct Replica {
    version: Option<BankVersion>,
    keys: Vec<Key>,
}

impl Replica {
    fn catch_up(&mut self, ledger: &Ledger) {
        self.apply(ledger.changes_since(self.version));
    }

    fn apply(&mut self, delta: expweaver_memory::Delta) {
        if delta.reset {
            self.keys.clear();
        }
        for id in delta.removed {
            let position = self.keys.iter().position(|key| key.id == id);
            self.keys.remove(position.expect("a removed id is held"));
        }
        self.keys.extend(delta.added);
        self.version = Some(delta.version);
    }
}

#[test]
fn replicas_fed_by_deltas_equal_the_ledger_and_the_newest_of_all_ever_added() {
    for seed in 0..40 {
        let mut random = StdRng::seed_from_u64(seed);
        let capacity = seed as usize;
        let mut ledger = Ledger::new(2, capacity);
        let mut ever = Vec::new();
        let mut replicas = vec![Replica::default(); 4];
        for _ in 0..300 {
            let most = if random.random_bool(0.05) { 60 } else { 5 };
            let batch = (0..random.random_range(0..most)).map(|_| {
                let key = Key {
                    id: EntryId(ever.len() as u64 + 1),
                    problem: ProblemId(random.random()),
                    vector: vec![random.random(), random.random()],
                };
                ever.push(key.clone());
                Experience { problem: key.problem, ..experience(&key.vector) }
            });
            let commit = ledger.plan(batch.collect()).unwrap();
            ledger.apply(&commit);
            if random.random_bool(0.02) {
                ledger = Ledger::restore(ledger.header(), capacity, keys(&ledger)).unwrap();
            }

            let expected = &ever[ever.len().saturating_sub(capacity)..];
            assert_eq!(keys(&ledger), expected, "seed {seed}");
            for (replica, rate) in replicas.iter_mut().zip([1.0, 0.5, 0.1, 0.02]) {
                if random.random_bool(rate) {
                    replica.catch_up(&ledger);
                    assert_eq!(replica.keys, expected, "seed {seed}");
                    assert_eq!(replica.version, Some(commit.version));
                }
            }
        }
    }
}

#[test]
fn a_pinned_version_is_rebuilt_from_any_other_although_its_entries_were_evicted() {
    const PINNED: u64 = 3;
    let mut random = StdRng::seed_from_u64(0);
    let mut ledger = Ledger::new(2, 5).pinning(PINNED as usize);
    let (mut past, mut replica) = (vec![Vec::new()], Replica::default());
    for now in 1..300_u64 {
        add(&mut ledger, random.random_range(0..8));
        past.push(keys(&ledger));
        let wanted = BankVersion(now.saturating_sub(random.random_range(0..=PINNED)));
        replica.apply(ledger.changes_between(replica.version, wanted).unwrap());
        assert_eq!(replica.keys, past[wanted.0 as usize]);
        for beyond in [Some(now + 1), now.checked_sub(PINNED + 1)].into_iter().flatten() {
            assert_eq!(ledger.changes_between(None, BankVersion(beyond)), None);
        }
    }
}
