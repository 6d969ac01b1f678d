//! The recent policies of a process. Each is fetched once for all of its roles.

use std::sync::{Arc, Mutex, PoisonError};

use expweaver_memory::PolicyVersion;
use expweaver_model::Policy;
use expweaver_proto::{Fault, Files, PolicyRef, names};
use tokio::sync::OnceCell;
use tokio::task::block_in_place;

use crate::Host;

/// A fetch may wait on a chain of relays, each moving the whole policy.
const FETCH_TIMEOUTS: u32 = 20;

#[derive(Default)]
pub(crate) struct Shelf(Mutex<Vec<(PolicyVersion, Arc<Place>)>>);

struct Place {
    sha256: String,
    policy: OnceCell<Arc<Policy>>,
    /// Made only if another process asks.
    file: OnceCell<Files>,
}

impl Host {
    /// Offers a policy made in this process to all roles. Returns its hash.
    pub fn publish(&self, version: PolicyVersion, policy: Policy) -> String {
        let sha256 = policy.weights.sha256();
        // If the place is taken, it holds the same values.
        drop(self.place(version, &sha256).policy.set(Arc::new(policy)));
        self.forget_far_from(version);
        sha256
    }

    pub async fn policy(&self, wanted: &PolicyRef) -> Result<Arc<Policy>, Fault> {
        let place = self.place(wanted.version, &wanted.sha256);
        let fetch = tokio::time::timeout(
            self.network.timeout() * FETCH_TIMEOUTS,
            place.policy.get_or_try_init(|| self.fetch(wanted)),
        );
        let policy = fetch.await.unwrap_or_else(|_| {
            Err(Fault::StateLost(format!("policy {} did not arrive", wanted.version)))
        })?;
        Ok(Arc::clone(policy))
    }

    pub(crate) async fn policy_file(&self, wanted: &PolicyRef) -> Result<Files, Fault> {
        let place = self.place(wanted.version, &wanted.sha256);
        // The last source must hold it already. After a restart, the caller may be this process itself.
        if wanted.sources.is_empty() && !place.policy.initialized() {
            return Err(Fault::StateLost("its learner no longer holds it".into()));
        }
        let policy = self.policy(wanted).await?;
        let write = async || {
            block_in_place(|| {
                Files::default().with(names::WEIGHTS, policy.weights.to_safetensors())
            })
        };
        Ok(place.file.get_or_init(write).await.clone())
    }

    /// Tries the nearest relay first, and goes past any that fails.
    async fn fetch(&self, wanted: &PolicyRef) -> Result<Arc<Policy>, Fault> {
        let mut cause = "no process holds it".to_owned();
        for (index, source) in wanted.sources.iter().enumerate() {
            let onward =
                PolicyRef { sources: wanted.sources[index + 1..].to_vec(), ..wanted.clone() };
            let files = self.network.peer(source)?.weights(onward).await;
            let read = |files: Files| {
                let weights = self.parameters(files.get(names::WEIGHTS)?)?;
                if weights.sha256() == wanted.sha256 {
                    Ok(weights)
                } else {
                    Err(Fault::failed("it arrived damaged"))
                }
            };
            match block_in_place(|| files.and_then(read)) {
                Ok(weights) => {
                    self.forget_far_from(wanted.version);
                    return Ok(Arc::new(Policy { weights }));
                }
                Err(fault) => cause = fault.to_string(),
            }
        }
        Err(Fault::StateLost(format!("cannot fetch policy {}: {cause}", wanted.version)))
    }

    fn place(&self, version: PolicyVersion, sha256: &str) -> Arc<Place> {
        let mut places = self.shelf.0.lock().unwrap_or_else(PoisonError::into_inner);
        // A place that is empty and unwatched is left from a fetch that failed.
        places.retain(|(_, place)| place.policy.initialized() || Arc::strong_count(place) > 1);
        // A step with no update gives one set of weights several versions.
        let same = || places.iter().filter(|(_, place)| place.sha256 == sha256);
        let new = || {
            Arc::new(Place {
                sha256: sha256.to_owned(),
                policy: OnceCell::new(),
                file: OnceCell::new(),
            })
        };
        let place = same().next().map_or_else(new, |(_, place)| Arc::clone(place));
        if same().all(|(known, _)| *known != version) {
            places.push((version, Arc::clone(&place)));
        }
        place
    }

    /// Rollouts can trail the newest policy by the staleness, and summaries by the lag.
    fn forget_far_from(&self, version: PolicyVersion) {
        let reach = self.settings.memory.lag.max(self.settings.train.max_staleness + 1);
        let mut places = self.shelf.0.lock().unwrap_or_else(PoisonError::into_inner);
        places.retain(|(known, _)| known.0.abs_diff(version.0) <= reach);
    }
}
