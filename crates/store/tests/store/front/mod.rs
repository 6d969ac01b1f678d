//! A stand-in for a Qdrant server: its gRPC services on loopback, over the embedded engine.
//!
//! It shares no code with the stores, and keeps to Qdrant's documented defaults so that a
//! request which leaves something out fails a test. It is no proof against the real server.

mod collections;
mod points;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use qdrant_client::qdrant::collections_server::CollectionsServer;
use qdrant_client::qdrant::points_server::PointsServer;
use qdrant_client::qdrant::{UpdateStatus, VectorsConfig};
use qdrant_edge::EdgeShard;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::sync::Mutex;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Status};

pub const API_KEY: &str = "s3cret-k3y";

/// Implements a service from the methods given, and answers the others as unimplemented.
macro_rules! service {
    (
        impl $service:ident { $($served:tt)* }
        unserved { $($method:ident($request:ident) -> $reply:ident;)* }
    ) => {
        #[tonic::async_trait]
        impl $service for super::Service {
            $($served)*
            $(async fn $method(&self, _: Request<api::$request>) -> Reply<api::$reply> {
                Err(Status::unimplemented(stringify!($method)))
            })*
        }
    };
}
use service;

type Reply<T> = Result<tonic::Response<T>, Status>;

struct Collection {
    // Before `dir`, so that it closes while its files exist.
    shard: EdgeShard,
    vectors: VectorsConfig,
    dir: TempDir,
}

#[derive(Default)]
struct State {
    collections: HashMap<String, Collection>,
    write_status: Option<UpdateStatus>,
}

impl State {
    fn collection(&self, name: &str) -> Result<&Collection, Status> {
        let missing = || Status::not_found(format!("Collection `{name}` doesn't exist!"));
        self.collections.get(name).ok_or_else(missing)
    }
}

#[derive(Clone, Default)]
struct Service(Arc<Mutex<State>>);

pub struct Front {
    address: SocketAddr,
    _runtime: Runtime,
    service: Service,
}

impl Front {
    /// Requests are held to gRPC's default limit of 4 MiB.
    pub fn start() -> Self {
        let runtime = Runtime::new().unwrap();
        let _context = runtime.enter();
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = incoming.local_addr().unwrap();
        let service = Service::default();
        let server = Server::builder()
            .add_service(PointsServer::with_interceptor(service.clone(), check_key))
            .add_service(CollectionsServer::with_interceptor(service.clone(), check_key));
        runtime.spawn(server.serve_with_incoming(incoming.with_nodelay(Some(true))));
        Self { address, _runtime: runtime, service }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn answer_writes_with(&self, status: UpdateStatus) {
        self.service.0.blocking_lock().write_status = Some(status);
    }

    /// Holds every request until the guard is dropped.
    pub fn stall(&self) -> impl Sized {
        self.service.0.blocking_lock()
    }

    /// Closes every collection and opens it again from its files.
    pub fn reload(&self) {
        let collections = &mut self.service.0.blocking_lock().collections;
        for (name, mut collection) in std::mem::take(collections) {
            drop(collection.shard);
            collection.shard = EdgeShard::load(collection.dir.path(), None).unwrap();
            collections.insert(name, collection);
        }
    }
}

/// Quotes a wrong key back, as a careless proxy might.
fn check_key(request: Request<()>) -> Result<Request<()>, Status> {
    match request.metadata().get("api-key") {
        Some(key) if key == API_KEY => Ok(request),
        key => Err(Status::unauthenticated(format!("Invalid API key {key:?}"))),
    }
}
