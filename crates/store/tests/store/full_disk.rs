//! The embedded store on a small tmpfs. These need root, so they run only when asked:
//!
//! ```sh
//! cargo test --test store full_disk -- --ignored
//! ```

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::Command;

use expweaver_store::{EmbeddedStore, Store, StoreError};
use tempfile::TempDir;

use crate::{contents, entries, ids};

struct SmallDisk(TempDir);

impl SmallDisk {
    fn mount(mib: usize) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let mounted = Command::new("mount")
            .args(["-t", "tmpfs", "-o", &format!("size={mib}m"), "tmpfs"])
            .arg(dir.path())
            .status();
        assert!(mounted.unwrap().success(), "cannot mount a tmpfs");
        Self(dir)
    }

    fn store(&self) -> EmbeddedStore {
        EmbeddedStore::at(&self.0.path().join("bank"))
    }

    /// Takes every free byte, as another program might.
    fn fill(&self) -> PathBuf {
        let path = self.0.path().join("filler");
        let error = io::copy(&mut io::repeat(1), &mut File::create(&path).unwrap());
        assert_eq!(error.unwrap_err().kind(), ErrorKind::StorageFull);
        path
    }
}

impl Drop for SmallDisk {
    /// Lazily, since a store dropped on a full disk keeps its files mapped.
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("-l").arg(self.0.path()).status();
    }
}

#[test]
#[ignore = "mounts a tmpfs"]
fn a_disk_too_small_for_an_empty_bank_is_refused_in_plain_words() {
    let disk = SmallDisk::mount(4);
    let message = disk.store().reset(576).unwrap_err().to_string();
    assert!(message.starts_with("the disk is full"), "{message}");
    assert!(message.contains("has 4 MiB"), "{message}");
}

#[test]
#[ignore = "mounts a tmpfs"]
fn a_bank_that_outgrows_its_disk_keeps_every_acknowledged_write() {
    for (batch, dimensions) in [(16, 576), (1000, 576), (2000, 1), (3, 65_536)] {
        let disk = SmallDisk::mount(64);
        let mut store = disk.store();
        store.reset(dimensions).unwrap();
        let mut next = 0;
        let error = loop {
            match store.write(&entries(next..next + batch, dimensions), &[]) {
                Ok(()) => next += batch,
                Err(error) => break error,
            }
        };
        assert!(matches!(error, StoreError::DiskFull { .. }), "{error}");
        assert!(next > 0);
        assert!(contents(&store) == entries(0..next, dimensions));
    }
}

#[test]
#[ignore = "mounts a tmpfs"]
fn a_disk_filled_by_another_program_stops_writes_but_not_reads_or_closing() {
    for held in [0, 100] {
        let disk = SmallDisk::mount(64);
        let mut store = disk.store();
        store.reset(576).unwrap();
        store.write(&entries(0..held, 576), &[]).unwrap();

        let filler = disk.fill();
        let added = entries(held..held + 16, 576);
        for result in [store.write(&added, &[]), store.write(&[], &ids(0..1))] {
            assert!(matches!(result, Err(StoreError::DiskFull { .. })));
        }
        assert!(contents(&store) == entries(0..held, 576));
        let hits = store.search(&[1.0; 576], 100).unwrap();
        assert_eq!(hits.len(), store.count().unwrap());

        fs::remove_file(filler).unwrap();
        store.write(&added, &[]).unwrap();
        assert!(contents(&store) == entries(0..held + 16, 576));
        disk.fill();
        drop(store);
    }
}
