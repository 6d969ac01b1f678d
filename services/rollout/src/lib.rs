//! Samples and scores groups of answers.

mod actor;
mod grpc;
mod sample;

use std::sync::Arc;

use expweaver_node::{Host, Running, supervise};
use expweaver_proto::Fault;

pub use sample::Sampler;

pub async fn start(host: &Arc<Host>) -> Result<Running, Fault> {
    let (supervisor, mailbox) =
        supervise("rollout worker", actor::Rollout, Arc::clone(host)).await?;
    Running::serve(&host.network, supervisor, grpc::routes(mailbox))
}
