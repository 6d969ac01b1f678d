use std::time::Duration;

use expweaver_proto::{Fault, Network, Peer, Role, Server};
use tokio_util::task::AbortOnDropHandle;
use tonic::service::Routes;

use crate::Supervisor;

const ANNOUNCE_EVERY: Duration = Duration::from_secs(1);

/// A supervised actor behind its gRPC server. Both stop when this is dropped.
pub struct Running {
    server: Server,
    _supervisor: Supervisor,
    _announcer: Option<AbortOnDropHandle<()>>,
}

impl Running {
    pub fn serve(network: &Network, supervisor: Supervisor, routes: Routes) -> Result<Self, Fault> {
        Ok(Self { server: network.serve(routes)?, _supervisor: supervisor, _announcer: None })
    }

    pub fn address(&self) -> &str {
        &self.server.address
    }

    /// Keeps offering this role to `coordinator`, which forgets a role that fails a lease.
    pub fn announced(self, role: Role, coordinator: Peer) -> Self {
        let address = self.address().to_owned();
        let announcer = tokio::spawn(async move {
            loop {
                if let Err(fault) = coordinator.register(role, &address).await {
                    tracing::debug!("{role:?} could not register: {fault}");
                }
                tokio::time::sleep(ANNOUNCE_EVERY).await;
            }
        });
        Self { _announcer: Some(AbortOnDropHandle::new(announcer)), ..self }
    }
}
