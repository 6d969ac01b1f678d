//! What only the embedded store has to do: look after its folder.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use expweaver_store::{EmbeddedStore, Store};
use qdrant_edge::{EdgeShard, PointId};

use crate::{contents, entries, ids};

fn children(dir: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(dir).unwrap().flatten().map(|file| file.path())
}

/// Blocks in use, which for sparse files is far less than their length.
fn disk_bytes(path: &Path) -> u64 {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_dir() => children(path).map(|path| disk_bytes(&path)).sum(),
        Ok(metadata) => metadata.blocks() * 512,
        // The engine renames new log files on a thread of its own.
        Err(_) => 0,
    }
}

#[test]
fn a_write_is_in_the_files_before_the_store_is_closed() {
    let dir = tempfile::tempdir().unwrap();
    let (bank, copy) = (dir.path().join("bank"), dir.path().join("copy"));
    let mut store = EmbeddedStore::at(&bank);
    store.reset(4).unwrap();
    store.write(&entries(1..9, 4), &[]).unwrap();
    store.write(&entries(9..11, 4), &ids(1..4)).unwrap();

    let shard = children(&bank).next().unwrap();
    let copied = Command::new("cp").arg("-R").arg(shard).arg(&copy).status();
    assert!(copied.unwrap().success());
    let survivor = EdgeShard::load(&copy, None).unwrap();
    let all: Vec<_> = (1..11).map(PointId::NumId).collect();
    let found = survivor.retrieve(&all, None, None).unwrap();
    assert_eq!(found.len(), 7);
    for (record, entry) in found.into_iter().zip(entries(4..11, 4)) {
        assert_eq!(record.id, PointId::NumId(entry.id.0));
        let payload = record.payload.unwrap().0;
        assert_eq!(payload["summary"], entry.experience.summary);
    }
}

#[test]
fn a_reset_does_not_trust_what_a_crash_left() {
    let dir = tempfile::tempdir().unwrap();
    let torn = dir.path().join("shard-1/segments/torn");
    fs::create_dir_all(&torn).unwrap();
    fs::write(torn.join("segment.json"), "{").unwrap();
    fs::write(dir.path().join("stray"), "").unwrap();

    let mut store = EmbeddedStore::at(dir.path());
    store.reset(4).unwrap();
    store.write(&entries(1..3, 4), &[]).unwrap();
    assert_eq!(contents(&store), entries(1..3, 4));
    assert_eq!(children(dir.path()).count(), 1);
}

#[test]
fn a_folder_that_cannot_be_made_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error = EmbeddedStore::at(file.path()).reset(4).unwrap_err();
    assert!(error.to_string().contains(file.path().to_str().unwrap()));
}

#[test]
fn a_folder_deleted_under_the_store_is_an_error_and_not_a_panic() {
    let dir = tempfile::tempdir().unwrap();
    let mut store = EmbeddedStore::at(dir.path());
    store.reset(4).unwrap();
    store.write(&entries(1..3, 4), &[]).unwrap();
    dir.close().unwrap();
    assert!(store.write(&entries(3..4, 4), &[]).is_err());
}

#[test]
fn disk_use_levels_off_under_endless_eviction() {
    let dir = tempfile::tempdir().unwrap();
    let mut store = EmbeddedStore::at(dir.path());
    store.reset(4096).unwrap();
    store.write(&entries(0..100, 4096), &[]).unwrap();
    // 100 MiB passes through a bank of under 2.
    for first in (100..6000).step_by(100) {
        let added = entries(first..first + 100, 4096);
        store.write(&added, &ids(first - 100..first)).unwrap();
        let used = disk_bytes(dir.path());
        assert!(used < 40 << 20, "{used} bytes after entry {first}");
    }
    assert!(contents(&store) == entries(5900..6000, 4096));
}

#[test]
#[ignore = "a measurement; run it alone, with --nocapture"]
fn a_bank_of_10_000_entries_is_timed_through_three_turnovers() {
    let mib = |bytes: u64| bytes as f64 / f64::from(1 << 20);
    let resident = || {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let lines = status.lines().filter(|line| line.starts_with("Rss"));
        Vec::from_iter(lines.flat_map(str::split_whitespace)).join(" ")
    };
    let dir = tempfile::tempdir().unwrap();
    let mut store = EmbeddedStore::at(dir.path());
    let report = |what: &str, start: Instant| {
        let (time, disk) = (start.elapsed(), mib(disk_bytes(dir.path())));
        println!("{what}: {time:.1?}, {disk:.1} MiB on disk");
    };
    let bank = entries(0..10_000, 576);

    let start = Instant::now();
    store.reset(576).unwrap();
    report("reset", start);
    let start = Instant::now();
    store.write(&bank[..16], &[]).unwrap();
    report("first 16 entries", start);
    let start = Instant::now();
    store.write(&bank, &[]).unwrap();
    report("fill", start);
    let start = Instant::now();
    assert_eq!(store.scroll(None, usize::MAX).unwrap().len(), bank.len());
    report("read all", start);
    let start = Instant::now();
    assert_eq!(store.search(&[1.0; 576], 3).unwrap().len(), 3);
    report("search", start);
    drop(bank);

    for turnover in 1..=3 {
        let (mut times, mut peak) = (Vec::new(), 0);
        for first in (turnover * 10_000..(turnover + 1) * 10_000).step_by(16) {
            let added = entries(first..first + 16, 576);
            let removed = ids(first - 10_000..first - 10_000 + 16);
            let start = Instant::now();
            store.write(&added, &removed).unwrap();
            times.push(start.elapsed());
            peak = peak.max(disk_bytes(dir.path()));
        }
        times.sort();
        println!(
            "16 in and 16 out: median {:.1?}, slowest {:.1?}, peak {:.1} MiB on disk, {}",
            times[times.len() / 2],
            times[times.len() - 1],
            mib(peak),
            resident()
        );
    }
    assert_eq!(store.count().unwrap(), 10_000);
}
