//! The connection to a Qdrant server, and the thread that drives it.
//!
//! This uses qdrant-client's generated clients on a channel of its own. The `Qdrant` wrapper
//! cannot be given a keepalive interval, so it never notices a peer that has vanished, and it
//! quotes a malformed API key in its error.

use std::error::Error;
use std::fmt::Display;
use std::sync::mpsc;
use std::time::Duration;

use qdrant_client::qdrant::collections_client::CollectionsClient;
use qdrant_client::qdrant::points_client::PointsClient;
use tokio::runtime::{self, Runtime};
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint, Uri};
use tonic::{Request, Response, Status};

use crate::StoreError;

type Service = InterceptedService<Channel, ApiKey>;

#[derive(Debug)]
pub(super) struct Link {
    url: String,
    api_key: ApiKey,
    deadline: Duration,
    channel: Channel,
    /// Taken only on drop. It has its own thread, so that pings go out between calls.
    runtime: Option<Runtime>,
}

impl Link {
    /// Checks the settings. The first call makes the connection.
    pub fn open(url: &str, api_key: Option<&str>, deadline: Duration) -> Result<Self, StoreError> {
        let api_key = ApiKey::new(api_key)?;
        let endpoint = endpoint(url, deadline / 6)?
            .connect_timeout(deadline / 6)
            .http2_keep_alive_interval(deadline / 6)
            .keep_alive_timeout(deadline / 3)
            .keep_alive_while_idle(true);
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("qdrant-link")
            .enable_all()
            .build()
            .map_err(|error| StoreError::Settings(format!("no thread for its client: {error}")))?;
        let channel = {
            let _context = runtime.enter();
            endpoint.connect_lazy()
        };
        Ok(Self { url: url.to_owned(), api_key, deadline, channel, runtime: Some(runtime) })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn collections(&self) -> CollectionsClient<Service> {
        CollectionsClient::with_interceptor(self.channel.clone(), self.api_key.clone())
    }

    /// A reply is as large as the entries asked for, so its size is not limited.
    pub fn points(&self) -> PointsClient<Service> {
        PointsClient::with_interceptor(self.channel.clone(), self.api_key.clone())
            .max_decoding_message_size(usize::MAX)
    }

    /// Blocks until `request` ends or its deadline passes.
    ///
    /// It waits on a channel, where `block_on` would panic on a thread of another runtime.
    pub fn call<T: Send + 'static>(
        &self,
        request: impl Future<Output = Result<Response<T>, Status>> + Send + 'static,
    ) -> Result<T, Status> {
        let runtime = self.runtime.as_ref().expect("the runtime lives until drop");
        let (sender, receiver) = mpsc::channel();
        let task = runtime.spawn(async move { sender.send(request.await).is_ok() });
        let reply = receiver.recv_timeout(self.deadline).map_err(|_| {
            task.abort();
            Status::deadline_exceeded(format!("it did not reply within {:?}", self.deadline))
        })?;
        reply.map(Response::into_inner)
    }

    /// The root cause of `status` in words, without the API key even if the server quotes it.
    pub fn describe(&self, status: &Status) -> String {
        let cause = match status.source() {
            Some(source) => root_cause(source),
            None if status.message().is_empty() => status.code().to_string(),
            None => status.message().to_owned(),
        };
        match self.api_key.0.as_ref().and_then(|key| key.to_str().ok()) {
            Some(key) => cause.replace(key, "[API key]"),
            None => cause,
        }
    }
}

impl Drop for Link {
    /// Dropping a runtime waits for its threads, which panics inside another runtime.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// The value is marked sensitive, which keeps it out of `Debug` and of HTTP/2's header tables.
#[derive(Clone, Debug)]
pub(super) struct ApiKey(Option<AsciiMetadataValue>);

impl ApiKey {
    /// A key read from a file often ends in a newline, and an unset one often arrives empty.
    fn new(key: Option<&str>) -> Result<Self, StoreError> {
        let Some(key) = key.map(str::trim).filter(|key| !key.is_empty()) else {
            return Ok(Self(None));
        };
        let mut value = AsciiMetadataValue::try_from(key)
            .ok()
            .filter(|_| key.is_ascii())
            .ok_or_else(|| StoreError::Settings("its API key must be printable ASCII".into()))?;
        value.set_sensitive(true);
        Ok(Self(Some(value)))
    }
}

impl Interceptor for ApiKey {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(key) = &self.0 {
            request.metadata_mut().insert("api-key", key.clone());
        }
        Ok(request)
    }
}

fn endpoint(url: &str, handshake: Duration) -> Result<Endpoint, StoreError> {
    // Every later error names the URL, so one that may hold a secret stops here, unquoted.
    if url.contains(['@', '?']) {
        return Err(StoreError::Settings(
            "its URL must hold no user, password or query; give the API key separately".into(),
        ));
    }
    let invalid = |cause: &dyn Display| StoreError::Settings(format!("`{url}` {cause}"));
    let malformed = || invalid(&"is not a URL such as http://localhost:6334");
    let uri: Uri = url.parse().map_err(|_| malformed())?;
    match uri.scheme_str() {
        Some("http") => Ok(Endpoint::from(uri)),
        // tonic names its own crypto provider, so rustls needs no default for the process.
        Some("https") => Endpoint::from(uri)
            .tls_config(ClientTlsConfig::new().with_native_roots().timeout(handshake))
            .map_err(|error| invalid(&format!("cannot use TLS: {}", root_cause(&error)))),
        _ => Err(malformed()),
    }
}

fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
