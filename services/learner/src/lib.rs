//! Takes GRPO steps, alone or in a ring of learners.

mod actor;
mod grpc;
mod ring;
mod trainee;

use std::sync::Arc;

use expweaver_node::{Host, Supervisor, supervise};
use expweaver_proto::Fault;
use tonic::service::RoutesBuilder;

/// Starts the role and adds its service to `routes`. It runs until the result is dropped.
pub async fn start(host: &Arc<Host>, routes: &mut RoutesBuilder) -> Result<Supervisor, Fault> {
    let inbox = Arc::new(ring::Inbox::new(host.shape.size()));
    let (supervisor, mailbox) =
        supervise("learner", actor::Learner, (Arc::clone(host), Arc::clone(&inbox))).await?;
    grpc::Service { mailbox, heartbeat: host.network.heartbeat(), inbox }.add_to(routes);
    Ok(supervisor)
}
