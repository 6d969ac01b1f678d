//! The whole bank as one stream of bytes. Equal banks give equal bytes.
//!
//! Numbers are little-endian, floats are their IEEE bits, and a text or a vector follows its
//! length as a `u32`.
//!
//! ```text
//! header  "EXPWBANK"  format:u32  version:u64  next_id:u64  dimensions:u64  entries:u64
//! entry   id:u64  kind:u8  revision:u32  added:u64  problem:u64  step:u64  policy:u64  reward:f32
//!         query  reasoning  answer  reference  summary  vectors:u32  (name  vector)*
//! ```
//!
//! Entries come in ascending order of id, and nothing follows the last. There is no checksum:
//! the checkpoint's manifest holds the hash of the file.

mod reader;
mod writer;

pub use reader::SnapshotReader;
pub use writer::SnapshotWriter;

const MAGIC: [u8; 8] = *b"EXPWBANK";
const FORMAT: u32 = 1;
const LATENT: u8 = 0;

// The writer keeps to the reader's limits, so whatever is saved can be loaded.
const MAX_TEXT_BYTES: usize = 64 << 20;
const MAX_DIMENSIONS: usize = 1 << 20;
const MAX_VECTORS: usize = 1 << 10;
