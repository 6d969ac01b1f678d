//! Sockets. Every server listens on loopback and every call carries a token, so that other users
//! of the machine cannot reach a run.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use sha2::{Digest, Sha256};
use tokio_util::task::AbortOnDropHandle;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::interceptor::InterceptedService;
use tonic::service::{Interceptor, InterceptorLayer, Routes};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status};

use crate::{Fault, Peer};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// HTTP/2 pings end the streams of a peer that vanished without closing its socket.
const PING_INTERVAL: Duration = Duration::from_secs(15);
const PING_TIMEOUT: Duration = Duration::from_secs(45);
const WINDOW_BYTES: u32 = 8 << 20;
const FRAME_BYTES: u32 = 1 << 20;

pub(crate) type Link = InterceptedService<Channel, Token>;

#[derive(Clone)]
pub(crate) struct Token(AsciiMetadataValue);

impl Interceptor for Token {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.clone());
        Ok(request)
    }
}

/// Opens servers and connections that share one token.
#[derive(Clone)]
pub struct Network {
    token: Token,
    channels: Arc<Mutex<HashMap<String, Channel>>>,
}

/// Stops accepting connections when dropped.
pub struct Server {
    pub address: String,
    _task: AbortOnDropHandle<()>,
}

impl Network {
    /// A network with a fresh random token, which only this process knows.
    pub fn private() -> Self {
        let text = format!("Bearer {:032x}", rand::random::<u128>());
        let mut token = AsciiMetadataValue::try_from(text).expect("hexadecimal digits are ASCII");
        token.set_sensitive(true);
        Self { token: Token(token), channels: Arc::default() }
    }

    /// Serves `routes` on a free port.
    pub fn serve(&self, routes: Routes) -> Result<Server, Fault> {
        let cannot_listen = |error| Fault::Failed(format!("cannot listen on loopback: {error}"));
        let incoming = TcpIncoming::bind((Ipv4Addr::LOCALHOST, 0).into()).map_err(cannot_listen)?;
        let address = incoming.local_addr().map_err(cannot_listen)?.to_string();
        // Comparing digests keeps the time taken from revealing the token.
        let expected = Sha256::digest(self.token.0.as_bytes());
        let guard = move |request: Request<()>| match request.metadata().get("authorization") {
            Some(given) if Sha256::digest(given.as_bytes()) == expected => Ok(request),
            _ => Err(Status::unauthenticated("the token is missing or wrong")),
        };
        let serving = tonic::transport::Server::builder()
            .http2_keepalive_interval(Some(PING_INTERVAL))
            .http2_keepalive_timeout(Some(PING_TIMEOUT))
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(4 * WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES)
            .layer(InterceptorLayer::new(guard))
            .add_routes(routes)
            .serve_with_incoming(incoming.with_nodelay(Some(true)));
        let task = tokio::spawn(async move {
            if let Err(error) = serving.await {
                tracing::error!("a gRPC server stopped: {error}");
            }
        });
        Ok(Server { address, _task: AbortOnDropHandle::new(task) })
    }

    /// A client for `host:port`. It connects on first use, and again after a failure.
    pub fn peer(&self, address: &str) -> Result<Peer, Fault> {
        let mut channels = self.channels.lock().unwrap_or_else(PoisonError::into_inner);
        let channel = match channels.get(address) {
            Some(channel) => channel.clone(),
            None => Endpoint::from_shared(format!("http://{address}"))
                .map_err(|_| Fault::BadInput(format!("`{address}` is not a host and port")))?
                .connect_timeout(CONNECT_TIMEOUT)
                .http2_keep_alive_interval(PING_INTERVAL)
                .keep_alive_timeout(PING_TIMEOUT)
                .initial_stream_window_size(WINDOW_BYTES)
                .initial_connection_window_size(4 * WINDOW_BYTES)
                .max_frame_size(FRAME_BYTES)
                .connect_lazy(),
        };
        channels.insert(address.to_owned(), channel.clone());
        Ok(Peer::new(address, InterceptedService::new(channel, self.token.clone())))
    }
}
