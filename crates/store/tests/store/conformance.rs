//! What every store must do. Each case runs on the embedded store, on the server store against
//! the test front, and on a real server:
//!
//! ```sh
//! QDRANT_TEST_URL=http://localhost:6334 cargo test --test store real_server -- --ignored
//! ```
//!
//! `QDRANT_TEST_API_KEY` gives that server's key, if it has one.

use std::collections::BTreeMap;
use std::env;

use expweaver_memory::{BankVersion, Entry, EntryId, KEY, ProblemId};
use expweaver_store::{EmbeddedStore, ServerStore, Store, StoreError};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::front::{API_KEY, Front};
use crate::{contents, entries, entry, ids};

macro_rules! on_every_store {
    ($($case:ident),* $(,)?) => {
        mod embedded {
            $(#[test]
            fn $case() {
                super::on_embedded(super::$case);
            })*
        }
        mod front {
            $(#[test]
            fn $case() {
                super::on_front(super::$case);
            })*
        }
        mod real_server {
            $(#[test]
            #[ignore = "needs a Qdrant server at QDRANT_TEST_URL"]
            fn $case() {
                super::on_real_server(super::$case);
            })*
        }
    };
}

on_every_store!(
    a_store_is_unusable_until_its_first_reset,
    a_reset_empties_the_store_and_may_change_its_width,
    entries_come_back_bit_for_bit,
    repeating_a_write_changes_nothing,
    scrolling_pages_through_ascending_ids,
    search_equals_brute_force,
    unfit_input_is_refused_and_changes_nothing,
    random_writes_match_a_map,
    a_write_of_64_mib_comes_back_whole,
);

fn on_embedded(case: fn(&mut dyn Store)) {
    let dir = tempfile::tempdir().unwrap();
    case(&mut EmbeddedStore::at(&dir.path().join("bank")));
}

fn on_front(case: fn(&mut dyn Store)) {
    let front = Front::start();
    case(&mut ServerStore::connect(&front.url(), Some(API_KEY), "bank").unwrap());
}

fn on_real_server(case: fn(&mut dyn Store)) {
    let url = env::var("QDRANT_TEST_URL").expect("QDRANT_TEST_URL names the server");
    let key = env::var("QDRANT_TEST_API_KEY").ok();
    let collection = format!("expweaver-test-{:016x}", rand::random::<u64>());
    let mut store = ServerStore::connect(&url, key.as_deref(), &collection).unwrap();
    case(&mut store);
    store.delete_collection().unwrap();
}

fn a_store_is_unusable_until_its_first_reset(store: &mut dyn Store) {
    assert!(matches!(store.count(), Err(StoreError::NoBank)));
    assert!(matches!(store.write(&[], &[]), Err(StoreError::NoBank)));
    assert!(matches!(store.scroll(None, 1), Err(StoreError::NoBank)));
    assert!(matches!(store.search(&[1.0], 1), Err(StoreError::NoBank)));
}

fn a_reset_empties_the_store_and_may_change_its_width(store: &mut dyn Store) {
    store.reset(4).unwrap();
    store.write(&entries(1..9, 4), &[]).unwrap();
    store.reset(2).unwrap();
    assert_eq!(store.count().unwrap(), 0);
    assert_eq!(contents(store), []);
    assert_eq!(store.search(&[1.0, 0.0], 3).unwrap(), []);
    store.write(&entries(1..3, 2), &[]).unwrap();
    assert_eq!(contents(store), entries(1..3, 2));
}

fn entries_come_back_bit_for_bit(store: &mut dyn Store) {
    let rewards = [-0.0, 1.0, 0.1, 1e-45, f32::MIN];
    let mut written = entries(1..5, 4);
    written.push(entry(u64::MAX, 4));
    for (entry, reward) in written.iter_mut().zip(rewards) {
        entry.revision = u32::MAX;
        entry.added = BankVersion((1 << 53) + 1);
        let experience = &mut entry.experience;
        experience.problem = ProblemId(u64::MAX - 1);
        experience.step = u64::MAX - 2;
        experience.reward = reward;
        experience.query = "\"八\" ÷ 2\0\r\n🙂".into();
        experience.answer.clear();
        experience.vectors = [
            (KEY.into(), vec![-0.0, 1e-45, 3e38, 0.1]),
            ("a.b[0]".into(), vec![-0.0, 7.038531e-26]),
            ("empty".into(), Vec::new()),
        ]
        .into();
    }
    store.reset(4).unwrap();
    store.write(&written, &[]).unwrap();
    // `Debug` tells -0.0 from 0.0, which `==` does not.
    assert_eq!(format!("{:?}", contents(store)), format!("{written:?}"));
    assert_eq!(store.scroll(Some(EntryId(u64::MAX)), 1).unwrap(), []);
}

fn repeating_a_write_changes_nothing(store: &mut dyn Store) {
    store.reset(4).unwrap();
    store.write(&entries(1..9, 4), &[]).unwrap();
    for _ in 0..2 {
        store.write(&entries(9..12, 4), &ids(1..4)).unwrap();
        store.write(&[], &[]).unwrap();
        assert_eq!(store.count().unwrap(), 8);
        assert_eq!(contents(store), entries(4..12, 4));
    }
}

fn scrolling_pages_through_ascending_ids(store: &mut dyn Store) {
    let expected: Vec<_> = (1..=700).map(|n| entry(3 * n, 4)).collect();
    let backwards: Vec<_> = expected.iter().rev().cloned().collect();
    store.reset(4).unwrap();
    store.write(&backwards, &[]).unwrap();
    for size in [7, 300] {
        let mut after = None;
        for page in expected.chunks(size) {
            assert_eq!(store.scroll(after, size).unwrap(), page);
            after = page.last().map(|entry| entry.id);
        }
        assert_eq!(store.scroll(after, size).unwrap(), []);
    }
    assert_eq!(store.scroll(Some(EntryId(4)), 1).unwrap(), [entry(6, 4)]);
    assert_eq!(store.scroll(None, 0).unwrap(), []);
}

fn search_equals_brute_force(store: &mut dyn Store) {
    store.reset(70).unwrap();
    store.write(&entries(1..601, 70), &[]).unwrap();
    store.write(&[], &ids(1..101)).unwrap();
    let live = entries(101..601, 70);
    // The first queries are the keys of removed entries, which would otherwise win.
    for query in entries(95..105, 70) {
        let key = query.experience.key().unwrap();
        let dot = |entry: &Entry| -> f64 {
            let pairs = entry.experience.key().unwrap().iter().zip(key);
            pairs.map(|(a, b)| f64::from(*a) * f64::from(*b)).sum()
        };
        let mut expected: Vec<_> = live.iter().map(|entry| (dot(entry), entry)).collect();
        expected.sort_by(|a, b| b.0.total_cmp(&a.0));

        let found = store.search(key, 10).unwrap();
        assert_eq!(found.len(), 10);
        for ((score, entry), (exact, nearest)) in found.iter().zip(expected) {
            assert_eq!(entry, nearest);
            assert!((f64::from(*score) - exact).abs() < 1e-4);
        }
    }
    assert_eq!(store.search(&[1.0; 70], 0).unwrap(), []);
    assert_eq!(store.search(&[1.0; 70], usize::MAX).unwrap().len(), 500);
}

fn unfit_input_is_refused_and_changes_nothing(store: &mut dyn Store) {
    store.reset(4).unwrap();
    store.write(&entries(1..3, 4), &[]).unwrap();
    let mut refusal = |spoil: fn(&mut Entry)| {
        let mut added = entries(3..5, 4);
        spoil(&mut added[1]);
        store.write(&added, &ids(1..2)).unwrap_err().to_string()
    };
    assert_eq!(refusal(|bad| bad.experience.vectors.clear()), "the key of entry 4 is missing");
    assert_eq!(
        refusal(|bad| *bad = entry(4, 5)),
        "the key of entry 4 has 5 dimensions where the bank has 4"
    );
    assert_eq!(
        refusal(|bad| bad.experience.vectors = [(KEY.into(), vec![f32::NAN; 4])].into()),
        "the key of entry 4 holds NaN or infinity"
    );
    assert_eq!(
        refusal(|bad| bad.experience.reward = f32::INFINITY),
        "the reward of entry 4 is NaN or infinite"
    );
    for key in [&[1.0][..], &[f32::NAN; 4]] {
        let result = store.search(key, 1);
        assert!(matches!(result, Err(StoreError::SearchKey(_))));
    }
    for width in [0, 65_537] {
        assert!(matches!(store.reset(width), Err(StoreError::Dimensions(_))));
    }
    assert_eq!(contents(store), entries(1..3, 4));
}

/// Keys are wide enough that the embedded store moves to a new shard on the way.
fn random_writes_match_a_map(store: &mut dyn Store) {
    let mut random = StdRng::seed_from_u64(0);
    let mut expected = BTreeMap::new();
    store.reset(8192).unwrap();
    for round in 0..30 {
        let added: Vec<_> = (0..random.random_range(0..20))
            .map(|n| Entry {
                id: EntryId(random.random_range(1..40)),
                revision: round,
                ..entry(u64::from(round) * 20 + n, 8192)
            })
            .collect();
        let removed: Vec<_> =
            (0..random.random_range(0..10)).map(|_| EntryId(random.random_range(1..50))).collect();
        store.write(&added, &removed).unwrap();
        expected.extend(added.into_iter().map(|entry| (entry.id, entry)));
        expected.retain(|id, _| !removed.contains(id));
        assert_eq!(store.count().unwrap(), expected.len(), "round {round}");
        assert!(contents(store).iter().eq(expected.values()), "{round}");
    }
}

fn a_write_of_64_mib_comes_back_whole(store: &mut dyn Store) {
    let mut written = entries(1..65, 4);
    for entry in &mut written {
        entry.experience.reasoning = entry.experience.reasoning.repeat(1750);
    }
    written[7].experience.query = "long".repeat(1 << 19);
    store.reset(4).unwrap();
    store.write(&written, &[]).unwrap();
    assert!(contents(store) == written);
    store.write(&[], &ids(2..1_000_000)).unwrap();
    assert!(contents(store) == written[..1]);
}
