//! The gRPC interface between roles.
//!
//! Prost types stop at the edge: [`Peer`] calls a role with the project's own types, and a
//! service's `grpc.rs` converts what arrives.

mod control;
mod convert;
mod fault;
mod files;
mod jobs;
mod messages;
mod metrics;
mod network;
mod peer;
mod security;
mod server;

pub use convert::required;
pub use fault::Fault;
pub use files::{Files, names};
pub use jobs::{Directive, JobSpec, JobState, JobStatus, Offer, Progress};
pub use messages::{
    Assignment, BankRef, BankState, Epoch, Part, PolicyRef, Ring, Role, StepReport, Versions,
};
pub use metrics::{METRICS, serve_metrics};
pub use network::Network;
pub use peer::{Peer, Replies, receive, replies};
pub use security::{Security, Tls};
pub use server::Server;

/// The generated code.
pub mod v1 {
    #![allow(clippy::all)]
    tonic::include_proto!("expweaver.v1");
}

/// The largest single message. Weights, banks and batches of groups are streamed, so this bounds
/// only one group or one lease's problems.
pub const MAX_MESSAGE_BYTES: usize = 256 << 20;
