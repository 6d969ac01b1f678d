//! Keeps a process's roles loaded with whichever job the coordinator is running.

use std::path::PathBuf;
use std::sync::Arc;

use expweaver_config::{DeviceChoice, MemoryKind, Settings};
use expweaver_node::{Host, Supervisor, add_weight_service};
use expweaver_proto::{Fault, JobSpec, Network, Offer, Peer, Role, Server};
use tokio_util::sync::CancellationToken;
use tonic::service::RoutesBuilder;

use crate::link::StoreOption;

pub(crate) struct Worker {
    pub(crate) roles: Vec<Role>,
    pub(crate) coordinator: Peer,
    pub(crate) network: Network,
    /// What the process serves whatever the job.
    pub(crate) routes: RoutesBuilder,
    pub(crate) device: Option<DeviceChoice>,
    pub(crate) threads: Option<usize>,
    pub(crate) store: StoreOption,
    pub(crate) store_dir: PathBuf,
}

impl Worker {
    /// Runs until `leave`, and returns the roles so that they can finish what they hold.
    pub(crate) async fn run(
        &self,
        server: &Server,
        leave: &CancellationToken,
    ) -> Result<Vec<Supervisor>, Fault> {
        let mut running = Vec::new();
        if self.roles.is_empty() {
            return Ok(running);
        }
        let mut offer = Offer {
            roles: self.roles.clone(),
            address: server.address().into(),
            ..Offer::default()
        };
        leave
            .run_until_cancelled(self.follow(server, &mut offer, &mut running))
            .await
            .transpose()?;
        // If this is not heard, the coordinator finds out at its next call.
        drop(self.coordinator.register(Offer { leaving: true, ..offer }).await);
        Ok(running)
    }

    /// Ends only if the coordinator refuses this process. While it is away, the job stays loaded.
    async fn follow(
        &self,
        server: &Server,
        offer: &mut Offer,
        running: &mut Vec<Supervisor>,
    ) -> Result<(), Fault> {
        let mut connected = true;
        loop {
            let job = match self.coordinator.register(offer.clone()).await {
                Ok(job) => job,
                Err(Fault::Unavailable(cause)) => {
                    if std::mem::replace(&mut connected, false) {
                        tracing::warn!(
                            "Waiting for the coordinator at {}: {cause}",
                            self.coordinator.address()
                        );
                    }
                    tokio::time::sleep(self.network.heartbeat()).await;
                    continue;
                }
                Err(fault) => {
                    return Err(Fault::Failed(format!(
                        "the coordinator at {} refused this process: {fault}",
                        self.coordinator.address()
                    )));
                }
            };
            connected = true;
            let wanted = job.as_ref().map_or(0, |job| job.id);
            if wanted == offer.job && offer.failure.is_none() {
                continue;
            }
            if wanted == offer.job {
                tokio::time::sleep(self.network.timeout() / 2).await;
            }
            server.serve(self.routes.clone().routes());
            running.clear();
            (offer.job, offer.failure) = (wanted, None);
            if let Some(job) = job {
                match self.load(job, server).await {
                    Ok(roles) => *running = roles,
                    Err(fault) => offer.failure = Some(fault),
                }
            }
        }
    }

    async fn load(&self, job: JobSpec, server: &Server) -> Result<Vec<Supervisor>, Fault> {
        let mut settings: Settings =
            serde_json::from_str(&job.settings_json).map_err(Fault::bad_input)?;
        settings.model.device = self.device.unwrap_or(settings.model.device);
        settings.model.threads = self.threads.unwrap_or(settings.model.threads);
        let needed = |role: &&Role| {
            settings.memory.kind != MemoryKind::None
                || matches!(role, Role::Rollout | Role::Learner)
        };
        let roles: Vec<Role> = self.roles.iter().filter(needed).copied().collect();
        if roles.is_empty() {
            return Ok(Vec::new());
        }
        let network = self.network.clone();
        let open = tokio::task::spawn_blocking(move || {
            Host::open(settings, Some(&job.model_sha256), network)
        });
        let host = Arc::new(open.await.map_err(Fault::failed)??);
        tracing::info!(
            "Loaded {} ({}) for {}",
            host.settings.model.name.as_deref().unwrap_or_default(),
            host.decoder.device(),
            roles.iter().map(|role| role.name()).collect::<Vec<_>>().join(", ")
        );

        let (mut routes, mut running) = (self.routes.clone(), Vec::new());
        add_weight_service(&host, &mut routes);
        for role in roles {
            running.push(match role {
                Role::Rollout => expweaver_rollout::start(&host, &mut routes).await?,
                Role::Summarizer => expweaver_summarizer::start(&host, &mut routes).await?,
                Role::Learner => expweaver_learner::start(&host, &mut routes).await?,
                Role::Bank => {
                    let place = self.store.place(&self.store_dir, &job.run, self.network.timeout());
                    expweaver_bank::start(&host, place, &mut routes).await?
                }
            });
        }
        server.serve(routes.routes());
        Ok(running)
    }
}
