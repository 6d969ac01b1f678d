//! Connections between processes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint};

use crate::security::Token;
use crate::{Fault, Peer, Security};

/// A peer that answers pings, but makes no progress for this many timeouts, is stuck.
pub(crate) const STALL_TIMEOUTS: u32 = 60;
pub(crate) const WINDOW_BYTES: u32 = 8 << 20;
pub(crate) const FRAME_BYTES: u32 = 1 << 20;
/// Workers come and go, so connections are forgotten past this many. One in use stays open.
const CHANNELS_KEPT: usize = 4096;

pub(crate) type Link = InterceptedService<Channel, Token>;

/// Opens servers and connections under one set of rules.
#[derive(Clone)]
pub struct Network {
    pub(crate) security: Arc<Security>,
    pub(crate) token: Token,
    timeout: Duration,
    channels: Arc<Mutex<HashMap<String, Channel>>>,
}

impl Network {
    /// A peer that is silent for `timeout` counts as lost.
    pub fn new(security: Security, timeout: Duration) -> Result<Self, Fault> {
        let token = Token::new(security.token.as_deref())?;
        Ok(Self { security: Arc::new(security), token, timeout, channels: Arc::default() })
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// How often a process or a lease shows that it is alive.
    pub fn heartbeat(&self) -> Duration {
        (self.timeout / 8).min(Duration::from_secs(1))
    }

    /// A client for `host:port`. It connects on first use, and again after a failure.
    pub fn peer(&self, address: &str) -> Result<Peer, Fault> {
        let mut channels = self.channels.lock().unwrap_or_else(PoisonError::into_inner);
        if channels.len() >= CHANNELS_KEPT {
            channels.clear();
        }
        let channel = match channels.get(address) {
            Some(channel) => channel.clone(),
            None => channels
                .entry(address.to_owned())
                .or_insert(self.endpoint(address)?.connect_lazy())
                .clone(),
        };
        Ok(Peer::new(address, InterceptedService::new(channel, self.token.clone()), self.timeout))
    }

    fn endpoint(&self, address: &str) -> Result<Endpoint, Fault> {
        let scheme = if self.security.tls.is_some() { "https" } else { "http" };
        let endpoint = Endpoint::from_shared(format!("{scheme}://{address}"))
            .ok()
            .filter(|endpoint| endpoint.uri().port().is_some() && !address.contains(['/', '@']))
            .ok_or_else(|| {
                Fault::BadInput(format!(
                    "{address:?} is not a host and port, such as 127.0.0.1:7700"
                ))
            })?
            .connect_timeout(self.timeout)
            .timeout(self.timeout * STALL_TIMEOUTS)
            // Pings end the streams of a peer that froze, or vanished without closing its socket.
            .http2_keep_alive_interval(self.timeout / 4)
            .keep_alive_timeout(self.timeout)
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(4 * WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES);
        match &self.security.tls {
            Some(tls) => {
                endpoint.tls_config(tls.for_client().timeout(self.timeout)).map_err(unusable_tls)
            }
            None => Ok(endpoint),
        }
    }
}

pub(crate) fn unusable_tls(error: tonic::transport::Error) -> Fault {
    let cause =
        std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
    Fault::BadInput(format!("the TLS files cannot be used: {cause}"))
}
