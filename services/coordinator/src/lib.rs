//! Drives a job: the order of data, leases to the other roles, and the one commit point.
//!
//! A step's result depends only on the seed, the step and the last checkpoint. After any failure
//! the job goes back to that checkpoint under a new epoch and makes the same steps again.

mod actor;
mod data;
mod evaluate;
mod experience;
mod grpc;
mod job;
mod metrics;
mod order;
mod recover;
mod run;
mod state;
mod warnings;
mod workers;

use std::sync::Arc;

use expweaver_node::{Running, supervise};
use expweaver_proto::{Fault, Network};
use tokio::sync::mpsc;

pub use data::{JobData, Sources};
pub use evaluate::{Score, evaluation_leases};
pub use job::{Job, Outcome};
pub use recover::{checkpoint_fault, read_file, write_file};
pub use state::{RunState, Scored};

/// Starts `job`, which waits for the other roles to register. The receiver gets how it ended.
pub async fn start(
    job: Job,
    network: &Network,
) -> Result<(Running, mpsc::Receiver<Result<Outcome, Fault>>), Fault> {
    let (ended, outcome) = mpsc::channel(1);
    let arguments = actor::Arguments {
        job: Arc::new(job),
        network: network.clone(),
        ended,
        starts: Arc::default(),
    };
    let (supervisor, mailbox) = supervise("coordinator", actor::Coordinator, arguments).await?;
    Ok((Running::serve(network, supervisor, grpc::routes(mailbox))?, outcome))
}
