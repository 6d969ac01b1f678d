//! Run folders and their atomic checkpoints.
//!
//! - A checkpoint is published by one rename, so it exists whole or not at all, whenever the
//!   process is killed or the disk fills.
//! - One process writes to a run, through [`RunFolder`]. Any number read it, through
//!   [`Checkpoint::find`], with no lock.
//! - Damage is reported, and left for the user to remove.
//!
//! ```text
//! run.json          marks the folder as a run; holds the format and the recovery epoch
//! run.lock          locked by the writer
//! metrics.jsonl     one line a step
//! bank/             the caller's experience store
//! checkpoints/step-000040/manifest.json, and the files that it lists
//! ```

mod checkpoint;
mod draft;
mod durable;
mod error;
mod find;
mod layout;
mod lock;
mod manifest;
mod marker;
mod metrics;
mod prune;
mod run_folder;

pub use checkpoint::Checkpoint;
pub use draft::{Draft, DraftFile};
pub use error::CheckpointError;
pub use find::Which;
pub use run_folder::{Best, RunFolder};

/// The version of the marker, the manifest and the layout around them.
const FORMAT: u64 = 1;

type Result<T, E = CheckpointError> = std::result::Result<T, E>;
