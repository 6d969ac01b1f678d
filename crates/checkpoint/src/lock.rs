//! The writer's lock. The kernel releases it when the process dies, so it is never stale.

use std::fs::{File, TryLockError};
use std::path::Path;

use crate::error::failed;
use crate::layout::LOCK;
use crate::{CheckpointError, Result};

#[derive(Debug)]
pub(crate) struct RunLock(File);

impl RunLock {
    /// The file is never removed: two processes could then lock two different files.
    pub fn acquire(run: &Path) -> Result<Self> {
        let path = run.join(LOCK);
        let file = File::options()
            .append(true)
            .create(true)
            .open(&path)
            .map_err(failed("create", &path))?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => Err(CheckpointError::Locked { dir: run.into() }),
            Err(TryLockError::Error(cause)) => Err(failed("lock", &path)(cause)),
        }
    }
}

impl Drop for RunLock {
    fn drop(&mut self) {
        // Closing is not enough while a child between fork and exec shares the descriptor.
        let _ = self.0.unlock();
    }
}
