//! Embeds experiences and keeps them in Qdrant. It is the only writer of the bank.

mod actor;
mod bank;
mod embed;
mod grpc;

use std::sync::Arc;

use expweaver_node::{Host, Running, supervise};
use expweaver_proto::Fault;
use expweaver_store::{Store, StoreError};

pub use bank::Bank;
pub use embed::{embed_experiences, embed_texts};

/// Opens the job's store, each time that the bank is restored.
pub type OpenStore = Arc<dyn Fn() -> Result<Box<dyn Store>, StoreError> + Send + Sync>;

pub async fn start(host: &Arc<Host>, store: OpenStore) -> Result<Running, Fault> {
    let (supervisor, mailbox) = supervise("bank", actor::Keeper, (Arc::clone(host), store)).await?;
    Running::serve(&host.network, supervisor, grpc::routes(mailbox))
}
