//! The store inside this process, on qdrant-edge.
//!
//! The engine never trims its write-ahead log, and does not reuse the slot of a deleted vector.
//! So once a third of what a shard was given is dead, the live entries move to a new shard and
//! the old one is deleted. Disk and memory follow the size of the bank and not its age, and
//! the copying averages two entries for each one evicted.

mod shard;
mod space;

use std::path::{Path, PathBuf};
use std::{fs, io};

use expweaver_memory::{Entry, EntryId, KeyFault};

use crate::{Store, StoreError, point};
use shard::Shard;

/// Dead bytes that are never worth a move, so that a small bank is not copied at every write.
const TOLERATED_DEAD_BYTES: usize = 4 << 20;

/// Entries held in memory at a time during a move.
const MOVE_PAGE: usize = 512;

/// A bank in a folder of its own.
///
/// Files left by an earlier process are never opened, since a crash may have torn them: the
/// owner calls [`Store::reset`] and writes the entries again.
#[derive(Debug)]
pub struct EmbeddedStore {
    dir: PathBuf,
    shard: Option<Shard>,
    shards_made: u64,
}

impl EmbeddedStore {
    /// Touches nothing yet. [`Store::reset`] creates `dir`, and **deletes all that is in it**.
    pub fn at(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), shard: None, shards_made: 0 }
    }

    fn shard(&self) -> Result<&Shard, StoreError> {
        self.shard.as_ref().ok_or(StoreError::NoBank)
    }

    fn new_shard(&mut self, dimensions: usize) -> Result<Shard, StoreError> {
        self.shards_made += 1;
        let dir = self.dir.join(format!("shard-{}", self.shards_made));
        Shard::create(dir, dimensions)
    }

    /// The old shard stays in use unless the new one is complete.
    fn reclaim(&mut self) -> Result<(), StoreError> {
        let old = self.shard()?;
        if old.dead_bytes() <= TOLERATED_DEAD_BYTES.max(old.live_bytes() / 2) {
            return Ok(());
        }
        space::require(&self.dir, old.live_bytes())?;
        let mut new = self.new_shard(old.dimensions())?;
        if let Err(error) = copy(self.shard()?, &mut new) {
            new.discard();
            return Err(error);
        }
        if let Some(old) = self.shard.replace(new) {
            old.discard();
        }
        Ok(())
    }
}

impl Store for EmbeddedStore {
    fn reset(&mut self, dimensions: usize) -> Result<(), StoreError> {
        point::check_dimensions(dimensions)?;
        self.shard = None;
        empty(&self.dir).map_err(|error| StoreError::Embedded {
            action: "clear",
            dir: self.dir.clone(),
            cause: error.to_string(),
        })?;
        space::require(&self.dir, 0)?;
        self.shard = Some(self.new_shard(dimensions)?);
        Ok(())
    }

    fn write(&mut self, added: &[Entry], removed: &[EntryId]) -> Result<(), StoreError> {
        point::check_entries(added, self.shard()?.dimensions())?;
        if added.is_empty() && removed.is_empty() {
            return Ok(());
        }
        self.reclaim()?;
        let shard = self.shard.as_mut().ok_or(StoreError::NoBank)?;
        shard.update(added, removed)?;
        shard.flush()
    }

    fn count(&self) -> Result<usize, StoreError> {
        Ok(self.shard()?.count())
    }

    fn scroll(&self, after: Option<EntryId>, limit: usize) -> Result<Vec<Entry>, StoreError> {
        self.shard()?.scroll(after, limit)
    }

    fn search(&self, key: &[f32], limit: usize) -> Result<Vec<(f32, Entry)>, StoreError> {
        let shard = self.shard()?;
        KeyFault::check(key, shard.dimensions()).map_err(StoreError::SearchKey)?;
        shard.search(key, limit)
    }
}

fn copy(from: &Shard, to: &mut Shard) -> Result<(), StoreError> {
    let mut after = None;
    loop {
        let page = from.scroll(after, MOVE_PAGE)?;
        let Some(last) = page.last() else {
            return to.flush();
        };
        after = Some(last.id);
        to.update(&page, &[])?;
    }
}

/// The folder itself stays, as it may be a mount point or a link.
fn empty(dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    for child in fs::read_dir(dir)? {
        let child = child?;
        if child.file_type()?.is_dir() {
            fs::remove_dir_all(child.path())?;
        } else {
            fs::remove_file(child.path())?;
        }
    }
    Ok(())
}
