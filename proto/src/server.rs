//! A process's one gRPC port. Health and reflection are always there; roles come and go with jobs.

use std::net::SocketAddr;

use tokio::sync::{oneshot, watch};
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;
use tonic::body::Body;
use tonic::codegen::http::Request;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tower::ServiceExt;

use crate::network::{FRAME_BYTES, WINDOW_BYTES, unusable_tls};
use crate::{Fault, METRICS, Network};

const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// Closes its port and its connections when dropped.
pub struct Server {
    address: String,
    routes: watch::Sender<Routes>,
    shutdown: oneshot::Sender<()>,
    task: AbortOnDropHandle<()>,
}

impl Network {
    /// Refuses to be reachable from other machines by accident.
    pub fn permit(&self, socket: SocketAddr) -> Result<(), Fault> {
        if !socket.ip().is_loopback() && self.security.token.is_none() && !self.security.insecure {
            return Err(Fault::BadInput(format!(
                "listening on {socket} lets other machines in: give a token (--token-file or EXPWEAVER_TOKEN), or pass --insecure"
            )));
        }
        Ok(())
    }

    /// Listens on `socket`. `host` is the name by which others reach it, if not the socket's own.
    pub fn listen(&self, socket: SocketAddr, host: Option<&str>) -> Result<Server, Fault> {
        self.permit(socket)?;
        let mut builder = tonic::transport::Server::builder()
            .http2_keepalive_interval(Some(self.timeout() / 4))
            .http2_keepalive_timeout(Some(self.timeout()))
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(4 * WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES);
        if let Some(tls) = &self.security.tls {
            builder = builder.tls_config(tls.for_server()?).map_err(unusable_tls)?;
        }
        let (incoming, bound) = bind(socket)?;
        let address = match host {
            Some(host) if host.contains(':') && !host.starts_with('[') => {
                format!("[{host}]:{}", bound.port())
            }
            Some(host) => format!("{host}:{}", bound.port()),
            None => bound.to_string(),
        };

        let (routes, current) = watch::channel(with_standard_services(Routes::default()));
        let token = self.token.clone();
        let service = tower::service_fn(move |request: Request<Body>| {
            let given = request.headers().get("authorization").map(AsRef::as_ref);
            let allowed =
                request.uri().path().starts_with("/grpc.health.v1.Health/") || token.accepts(given);
            METRICS.calls(allowed).inc();
            let routes = current.borrow().clone();
            async move {
                match allowed {
                    true => routes.oneshot(request).await,
                    false => {
                        Ok(Status::unauthenticated("the token is missing or wrong").into_http())
                    }
                }
            }
        });
        let (shutdown, asked) = oneshot::channel();
        let serving =
            builder.serve_with_incoming_shutdown(service, incoming, async { drop(asked.await) });
        let task = tokio::spawn(async move {
            if let Err(error) = serving.await {
                tracing::error!("a gRPC server stopped: {error}");
            }
        });
        Ok(Server { address, routes, shutdown, task: AbortOnDropHandle::new(task) })
    }
}

pub(crate) fn bind(socket: SocketAddr) -> Result<(TcpIncoming, SocketAddr), Fault> {
    let cannot_listen = |error| Fault::Failed(format!("cannot listen on {socket}: {error}"));
    let incoming = TcpIncoming::bind(socket).map_err(cannot_listen)?;
    let bound = incoming.local_addr().map_err(cannot_listen)?;
    Ok((incoming.with_nodelay(Some(true)), bound))
}

fn with_standard_services(routes: Routes) -> Routes {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    routes
        .add_service(tonic_health::server::health_reporter().1)
        .add_service(reflection().build_v1().expect("the descriptors come from the build"))
        .add_service(reflection().build_v1alpha().expect("the descriptors come from the build"))
        .prepare()
}

impl Server {
    /// The `host:port` by which others reach it.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Serves `routes` from now on, in place of the earlier ones.
    pub fn serve(&self, routes: Routes) {
        self.routes.send_replace(with_standard_services(routes));
    }

    /// Takes no new calls, and waits for those under way.
    pub async fn drain(self) {
        drop(self.shutdown);
        drop(self.task.await);
    }
}
