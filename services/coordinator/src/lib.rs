//! Queues jobs and drives one at a time: the order of data, leases to the other roles, and the one
//! commit point.
//!
//! A step's result depends only on the seed, the step and the last checkpoint. After any failure
//! the job goes back to that checkpoint under a new epoch and makes the same steps again.

mod actor;
mod data;
mod evaluate;
mod experience;
mod folders;
mod grpc;
mod job;
mod leases;
mod metrics;
mod order;
mod queue;
mod recover;
mod relays;
mod results;
mod run;
mod sampling;
mod state;
mod step;
mod warnings;
mod workers;

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use expweaver_config::Settings;
use expweaver_node::{Mailbox, Supervisor, supervise};
use expweaver_proto::{Fault, JobState, Network};
use tonic::service::RoutesBuilder;

pub use data::check_prompt_lengths;
pub use evaluate::{Score, evaluation_leases};
pub use folders::Folders;
pub use job::Outcome;
pub use recover::{checkpoint_fault, read_file, write_file};
pub use state::{RunState, Scored};

/// The name of the job in [`Jobs::One`].
pub const ONLY_JOB: &str = "run";

pub enum Jobs {
    /// One job from the user who started the process. No other is accepted.
    One { settings: Box<Settings>, dir: PathBuf },
    /// Jobs from the control API, confined to these folders.
    Queue(Folders),
}

/// Stops when dropped.
pub struct Coordinator {
    mailbox: Mailbox<actor::Message>,
    network: Network,
    _supervisor: Supervisor,
    _queue_lock: Option<File>,
}

/// Starts the role and adds its services to `routes`.
pub async fn start(
    jobs: Jobs,
    network: &Network,
    routes: &mut RoutesBuilder,
) -> Result<Coordinator, Fault> {
    let _queue_lock = queue::lock(&jobs)?;
    let (_supervisor, mailbox) =
        supervise("coordinator", actor::Dispatcher, (Arc::new(jobs), network.clone())).await?;
    grpc::Service { mailbox: mailbox.clone(), heartbeat: network.heartbeat() }.add_to(routes);
    Ok(Coordinator { mailbox, network: network.clone(), _supervisor, _queue_lock })
}

impl Coordinator {
    /// Checkpoints the running job and leaves it first in the queue, for the next coordinator.
    pub async fn drain(&self) -> Result<(), Fault> {
        self.mailbox.call(actor::Message::Drain).await?;
        while self
            .mailbox
            .call(actor::Message::List)
            .await?
            .iter()
            .any(|job| job.state == JobState::Running)
        {
            tokio::time::sleep(self.network.heartbeat()).await;
        }
        Ok(())
    }
}
