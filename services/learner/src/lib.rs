//! Takes GRPO steps, and serves the weights that they make.

mod actor;
mod grpc;
mod published;
mod trainee;

use std::sync::Arc;

use expweaver_node::{Host, Running, supervise};
use expweaver_proto::Fault;

pub async fn start(host: &Arc<Host>) -> Result<Running, Fault> {
    let published = Arc::new(published::Published::new(host.settings.memory.lag));
    let arguments = (Arc::clone(host), Arc::clone(&published));
    let (supervisor, mailbox) = supervise("learner", actor::Learner, arguments).await?;
    Running::serve(&host.network, supervisor, grpc::routes(mailbox, published))
}
