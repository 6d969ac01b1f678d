//! Has the policy write a summary of each attempt.

mod actor;
mod grpc;
mod summarize;

use std::sync::Arc;

use expweaver_node::{Host, Running, supervise};
use expweaver_proto::Fault;

pub async fn start(host: &Arc<Host>) -> Result<Running, Fault> {
    let (supervisor, mailbox) =
        supervise("summarizer", actor::Summarizer, Arc::clone(host)).await?;
    Running::serve(&host.network, supervisor, grpc::routes(mailbox))
}
