//! Gets problems answered, leaving out any that keeps crashing workers.

use expweaver_engine::{Group, Sampling};
use expweaver_proto::{Assignment, Fault, Role, Versions};
use serde::{Deserialize, Serialize};

use crate::leases;
use crate::workers::Workers;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Quarantined {
    pub problem: u64,
    pub line: usize,
    pub cause: String,
}

#[derive(Default)]
pub(crate) struct Sampled {
    /// Those that were answered, each beside its group.
    pub(crate) assignments: Vec<Assignment>,
    pub(crate) groups: Vec<Group>,
    pub(crate) quarantined: Vec<Quarantined>,
}

pub(crate) async fn sample(
    workers: &Workers,
    versions: &Versions,
    sampling: &Sampling,
    batches: Vec<Vec<Assignment>>,
) -> Result<Sampled, Fault> {
    let leases =
        batches.into_iter().map(|batch| sample_batch(workers, versions, sampling, batch)).collect();
    let mut whole = Sampled::default();
    for part in leases::all(leases).await? {
        whole.assignments.extend(part.assignments);
        whole.groups.extend(part.groups);
        whole.quarantined.extend(part.quarantined);
    }
    Ok(whole)
}

async fn sample_batch(
    workers: &Workers,
    versions: &Versions,
    sampling: &Sampling,
    batch: Vec<Assignment>,
) -> Result<Sampled, Fault> {
    match lease(workers, versions, sampling, &batch).await {
        Err(Fault::Unavailable(_)) => {}
        outcome => {
            return Ok(Sampled { groups: outcome?, assignments: batch, quarantined: Vec::new() });
        }
    }
    // Each problem is tried alone, only to find the cause. The rest then run as one batch again, so
    // that workers lost by chance leave the result as it would have been.
    let mut sampled = Sampled::default();
    for assignment in batch {
        match lease(workers, versions, sampling, std::slice::from_ref(&assignment)).await {
            Ok(_) => sampled.assignments.push(assignment),
            Err(Fault::Unavailable(cause)) => {
                sampled.quarantined.push(Quarantined {
                    problem: assignment.problem.id,
                    line: assignment.problem.line,
                    cause,
                });
            }
            Err(fault) => return Err(fault),
        }
    }
    if !sampled.assignments.is_empty() {
        sampled.groups = lease(workers, versions, sampling, &sampled.assignments).await?;
    }
    Ok(sampled)
}

async fn lease(
    workers: &Workers,
    versions: &Versions,
    sampling: &Sampling,
    batch: &[Assignment],
) -> Result<Vec<Group>, Fault> {
    workers
        .lease(Role::Rollout, versions, |peer, versions| async move {
            peer.sample(&versions, sampling, batch).await
        })
        .await
}
