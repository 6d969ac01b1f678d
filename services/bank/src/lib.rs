//! Embeds experiences and keeps them in Qdrant. It is the only writer of the bank.

mod actor;
mod bank;
mod embed;
mod grpc;
mod place;

use std::sync::Arc;

use expweaver_node::{Host, Supervisor, supervise};
use expweaver_proto::Fault;
use tonic::service::RoutesBuilder;

pub use bank::Bank;
pub use embed::{embed_experiences, embed_texts};
pub use place::StorePlace;

/// Starts the role and adds its service to `routes`. It runs until the result is dropped.
pub async fn start(
    host: &Arc<Host>,
    place: StorePlace,
    routes: &mut RoutesBuilder,
) -> Result<Supervisor, Fault> {
    let (supervisor, mailbox) = supervise("bank", actor::Keeper, (Arc::clone(host), place)).await?;
    grpc::Service { mailbox, heartbeat: host.network.heartbeat() }.add_to(routes);
    Ok(supervisor)
}
