//! Has the policy write a summary of each attempt.

mod actor;
mod grpc;
mod summarize;

use std::sync::Arc;

use expweaver_node::{Host, Supervisor, supervise};
use expweaver_proto::Fault;
use tonic::service::RoutesBuilder;

/// Starts the role and adds its service to `routes`. It runs until the result is dropped.
pub async fn start(host: &Arc<Host>, routes: &mut RoutesBuilder) -> Result<Supervisor, Fault> {
    let (supervisor, mailbox) =
        supervise("summarizer", actor::Summarizer, Arc::clone(host)).await?;
    grpc::Service { mailbox, heartbeat: host.network.heartbeat() }.add_to(routes);
    Ok(supervisor)
}
