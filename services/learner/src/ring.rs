//! Adds up the learners' gradients around a ring.
//!
//! Each learner sends under twice the gradient's size however many there are, and all end with
//! the same bits, because every element is summed once and then copied.

use std::collections::BTreeMap;

use expweaver_engine::Watch;
use expweaver_proto::{Fault, METRICS, Network, Part, Ring, Versions};
use tokio::sync::watch;

/// Parts from the previous learner. It lives outside the actor, which is busy when they arrive.
pub(crate) struct Inbox {
    parts: watch::Sender<BTreeMap<Part, Vec<f32>>>,
    gradient_size: usize,
}

impl Inbox {
    pub(crate) fn new(gradient_size: usize) -> Self {
        Self { parts: watch::Sender::default(), gradient_size }
    }

    /// A neighbour can be at most one whole exchange ahead.
    pub(crate) fn check_size(&self, values: usize) -> Result<(), Fault> {
        if values <= 2 * self.gradient_size {
            Ok(())
        } else {
            Err(Fault::bad_input("more gradient was sent than a step has"))
        }
    }

    pub(crate) fn deliver(&self, part: Part, values: Vec<f32>) -> Result<(), Fault> {
        let mut outcome = Ok(());
        self.parts.send_modify(|parts| {
            // What an abandoned step left behind is never taken.
            parts.retain(|held, _| (held.epoch, held.policy) >= (part.epoch, part.policy));
            outcome = self.check_size(parts.values().map(Vec::len).sum::<usize>() + values.len());
            parts.extend(outcome.is_ok().then_some((part, values)));
        });
        outcome
    }

    /// Waits as long as the lease lasts. The coordinator ends it if any learner is lost.
    async fn take(&self, part: Part, network: &Network, watch: &Watch) -> Result<Vec<f32>, Fault> {
        let mut arrivals = self.parts.subscribe();
        loop {
            let mut found = None;
            self.parts.send_if_modified(|parts| {
                found = parts.remove(&part);
                false
            });
            if let Some(values) = found {
                return Ok(values);
            }
            watch.advance(0)?;
            drop(tokio::time::timeout(network.heartbeat(), arrivals.changed()).await);
        }
    }
}

/// Replaces `values` by their sum over all learners.
pub(crate) async fn sum(
    values: &mut [f32],
    ring: &Ring,
    versions: &Versions,
    inbox: &Inbox,
    network: &Network,
    watch: &Watch,
) -> Result<(), Fault> {
    let (count, length) = (ring.learners.len(), values.len());
    let next = network.peer(&ring.learners[(ring.rank + 1) % count])?;
    // In each round a learner passes on the slice that it received in the round before.
    let slice = |round: usize| {
        let index = (ring.rank + 2 * count - round) % count;
        length * index / count..length * (index + 1) / count
    };
    for round in 0..2 * (count - 1) {
        let part = Part { epoch: versions.epoch, policy: versions.policy.version, round };
        next.exchange(part, &values[slice(round)]).await.map_err(Fault::upstream)?;
        METRICS.gradient_bytes_sent.inc_by((slice(round).len() * size_of::<f32>()) as u64);
        let (received, own) =
            (inbox.take(part, network, watch).await?, &mut values[slice(round + 1)]);
        if received.len() != own.len() {
            return Err(Fault::StateLost(
                "another learner sent a gradient of the wrong size".into(),
            ));
        }
        match round < count - 1 {
            true => own.iter_mut().zip(received).for_each(|(sum, value)| *sum += value),
            false => own.copy_from_slice(&received),
        }
    }
    Ok(())
}
