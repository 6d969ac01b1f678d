//! A lease is one call to a worker. If it is lost, the call is dropped and the work goes to the
//! next free worker, so each piece is counted once even if the first worker comes back.

use expweaver_proto::{Fault, METRICS, Peer, Role, Versions};
use futures::{StreamExt, TryStreamExt, stream};

use crate::workers::Workers;

const ATTEMPTS: u32 = 3;
/// Leases of one batch of work that may be out or waiting at once.
const LEASES_AT_ONCE: usize = 1024;

/// The results of `leases`, in their order.
pub(crate) async fn all<T>(
    leases: Vec<impl Future<Output = Result<T, Fault>>>,
) -> Result<Vec<T>, Fault> {
    stream::iter(leases).buffered(LEASES_AT_ONCE).try_collect().await
}

impl Workers {
    /// [`Fault::Unavailable`] means that three workers in turn were lost while they held it.
    pub(crate) async fn lease<T, Work: Future<Output = Result<T, Fault>>>(
        &self,
        role: Role,
        versions: &Versions,
        work: impl Fn(Peer, Versions) -> Work,
    ) -> Result<T, Fault> {
        let (mut attempt, mut cut_off) = (1, 0);
        loop {
            let held = self.take(role).await;
            let address = held.peer.address();
            // A worker that was dead already says nothing about the work.
            if attempt > 1 && !held.peer.is_alive().await {
                self.remove(role, address);
                continue;
            }
            let versions =
                Versions { policy: self.routed(&versions.policy, address), ..versions.clone() };
            let cause = match work(held.peer.clone(), versions).await {
                Err(Fault::Unavailable(cause)) => cause,
                // This worker alone may be cut off, so others are asked before the job goes back.
                Err(Fault::StateLost(cause)) => {
                    self.remove(role, address);
                    cut_off += 1;
                    if cut_off == ATTEMPTS || !self.has(role) {
                        return Err(Fault::StateLost(cause));
                    }
                    continue;
                }
                outcome => return outcome,
            };
            self.remove(role, address);
            METRICS.leases_lost.inc();
            tracing::warn!("The {} at {address} lost a lease: {cause}", role.name());
            if attempt == ATTEMPTS {
                return Err(Fault::Unavailable(cause));
            }
            attempt += 1;
        }
    }
}
