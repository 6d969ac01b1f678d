//! Samples and scores groups of answers.

mod actor;
mod grpc;
mod sample;

use std::sync::Arc;

use expweaver_node::{Host, Supervisor, supervise};
use expweaver_proto::Fault;
use tonic::service::RoutesBuilder;

pub use sample::Sampler;

/// Starts the role and adds its service to `routes`. It runs until the result is dropped.
pub async fn start(host: &Arc<Host>, routes: &mut RoutesBuilder) -> Result<Supervisor, Fault> {
    let (supervisor, mailbox) =
        supervise("rollout worker", actor::Rollout, Arc::clone(host)).await?;
    grpc::Service { mailbox, heartbeat: host.network.heartbeat() }.add_to(routes);
    Ok(supervisor)
}
