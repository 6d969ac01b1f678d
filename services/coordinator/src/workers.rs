//! The roles that have registered, and leases on them.
//!
//! A lease is one call. If it is lost its call is dropped and the work goes to the next free
//! worker, so each piece of work is counted once even if the first worker comes back.

use std::sync::Arc;

use expweaver_proto::{Fault, Peer, Role};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::watch;

const ATTEMPTS: u32 = 3;
/// Leases of one call to [`Workers::lease_all`] that may be out or waiting at once.
const LEASES_AT_ONCE: usize = 64;

struct Worker {
    role: Role,
    peer: Peer,
    busy: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Workers(Arc<watch::Sender<Vec<Worker>>>);

/// Frees the worker when dropped.
struct Held<'a> {
    workers: &'a Workers,
    peer: Peer,
    lost: bool,
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        let is_held = |worker: &Worker| worker.peer.address() == self.peer.address();
        self.workers.0.send_modify(|workers| {
            workers.retain(|worker| !(self.lost && is_held(worker)));
            workers
                .iter_mut()
                .filter(|worker| is_held(worker))
                .for_each(|worker| worker.busy = false);
        });
    }
}

impl Workers {
    pub(crate) fn add(&self, role: Role, peer: Peer) {
        self.0.send_if_modified(|workers| {
            let new = workers.iter().all(|worker| worker.peer.address() != peer.address());
            workers.extend(new.then_some(Worker { role, peer, busy: false }));
            new
        });
    }

    /// Drops every holder of `role`. Those that are alive register again by themselves.
    pub(crate) fn forget(&self, role: Role) {
        self.0.send_modify(|workers| workers.retain(|worker| worker.role != role));
    }

    /// The one holder of a role with state, once it has registered.
    pub(crate) async fn sole(&self, role: Role) -> Peer {
        self.wait_for(|workers| {
            workers.iter().rfind(|worker| worker.role == role).map(|worker| worker.peer.clone())
        })
        .await
    }

    /// Runs `work` on each batch, on whichever workers are free. Results keep the batches' order.
    pub(crate) async fn lease_all<Batch: Clone, T, Work: Future<Output = Result<Vec<T>, Fault>>>(
        &self,
        role: Role,
        batches: Vec<Batch>,
        work: impl Fn(Peer, Batch) -> Work,
    ) -> Result<Vec<T>, Fault> {
        let leases: Vec<_> =
            batches.into_iter().map(|batch| self.lease(role, batch, &work)).collect();
        stream::iter(leases).buffered(LEASES_AT_ONCE).try_concat().await
    }

    async fn lease<Batch: Clone, T, Work: Future<Output = Result<T, Fault>>>(
        &self,
        role: Role,
        batch: Batch,
        work: &impl Fn(Peer, Batch) -> Work,
    ) -> Result<T, Fault> {
        let mut attempt = 1;
        loop {
            let take = |workers: &mut Vec<Worker>| {
                let worker =
                    workers.iter_mut().find(|worker| worker.role == role && !worker.busy)?;
                worker.busy = true;
                Some(worker.peer.clone())
            };
            let mut held = Held { workers: self, peer: self.wait_for(take).await, lost: false };
            let outcome = work(held.peer.clone(), batch.clone()).await;
            held.lost = matches!(outcome, Err(Fault::Unavailable(_)));
            match outcome {
                Err(fault) if held.lost && attempt < ATTEMPTS => {
                    tracing::warn!("a lease is being reissued: {fault}")
                }
                outcome => return outcome,
            }
            attempt += 1;
        }
    }

    async fn wait_for(&self, find: impl Fn(&mut Vec<Worker>) -> Option<Peer>) -> Peer {
        let mut changes = self.0.subscribe();
        loop {
            let mut found = None;
            // Taking a worker can satisfy no other waiter, so nobody is woken.
            self.0.send_if_modified(|workers| {
                found = find(workers);
                false
            });
            match found {
                Some(peer) => return peer,
                None => changes.changed().await.expect("`self` holds the sender"),
            }
        }
    }
}
