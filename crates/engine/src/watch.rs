use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::EngineError;

/// Lets another thread follow a long computation, and stop it.
#[derive(Default)]
pub struct Watch {
    tokens: AtomicU64,
    cancelled: AtomicBool,
}

impl Watch {
    /// Tokens generated or trained on so far.
    pub fn tokens(&self) -> u64 {
        self.tokens.load(Ordering::Relaxed)
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Counts finished tokens, and fails once the work is cancelled.
    pub fn advance(&self, tokens: usize) -> Result<(), EngineError> {
        self.tokens.fetch_add(tokens as u64, Ordering::Relaxed);
        if self.cancelled.load(Ordering::Relaxed) { Err(EngineError::Cancelled) } else { Ok(()) }
    }
}
