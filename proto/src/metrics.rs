//! A process's Prometheus metrics, and the plain HTTP port that shows them.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};
use tokio_util::task::AbortOnDropHandle;
use tonic::body::Body;
use tonic::codegen::http::{HeaderValue, Request, Response, StatusCode, header};

use crate::server::bind;
use crate::{Fault, Role};

type Label = [(&'static str, &'static str); 1];

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub struct Metrics {
    calls: Family<Label, Counter>,
    leases: Family<Label, Counter>,
    tokens: Family<Label, Counter>,
    seconds: Family<Label, Counter<f64, AtomicU64>>,
    workers: Family<Label, Gauge>,
    pub weights_sent: Counter,
    pub gradient_bytes_sent: Counter,
    pub leases_lost: Counter,
    pub recoveries: Counter,
    pub quarantined: Gauge,
    pub step: Gauge,
    pub reward: Gauge<f64, AtomicU64>,
    pub bank_entries: Gauge,
    registry: Registry,
}

impl Metrics {
    fn new() -> Self {
        fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
            let metric = M::default();
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("expweaver");
        let all = &mut registry;
        Self {
            calls: add(all, "calls", "gRPC calls received"),
            leases: add(all, "leases", "Leases that this process has ended"),
            tokens: add(all, "lease_tokens", "Tokens generated or trained on"),
            seconds: add(all, "lease_seconds", "Time spent on leases"),
            workers: add(all, "workers", "Processes registered for the running job"),
            weights_sent: add(all, "weights_sent", "Copies of a policy sent to other processes"),
            gradient_bytes_sent: add(
                all,
                "gradient_sent_bytes",
                "Gradient sent to the next learner",
            ),
            leases_lost: add(all, "leases_lost", "Leases that a worker failed to finish"),
            recoveries: add(all, "recoveries", "Returns to the last checkpoint"),
            quarantined: add(
                all,
                "quarantined_problems",
                "Problems that the running job leaves out",
            ),
            step: add(all, "step", "The last step taken"),
            reward: add(all, "reward", "The last step's mean reward"),
            bank_entries: add(all, "bank_entries", "Entries in the bank"),
            registry,
        }
    }

    pub(crate) fn calls(&self, allowed: bool) -> Counter {
        self.calls.get_or_create(&[("token", if allowed { "accepted" } else { "refused" })]).clone()
    }

    pub fn workers(&self, role: Role) -> Gauge {
        self.workers.get_or_create(&[("role", role.name())]).clone()
    }

    pub fn count_lease(&self, role: Role, tokens: u64, seconds: f64) {
        let label = [("role", role.name())];
        self.leases.get_or_create(&label).inc();
        self.tokens.get_or_create(&label).inc_by(tokens);
        self.seconds.get_or_create(&label).inc_by(seconds);
    }
}

/// Serves `/metrics`, and `/healthz` for probes that cannot speak TLS. Neither shows any job's text.
pub fn serve_metrics(socket: SocketAddr) -> Result<(SocketAddr, AbortOnDropHandle<()>), Fault> {
    let (incoming, bound) = bind(socket)?;
    let service = tower::service_fn(|request: Request<Body>| async move {
        Ok::<_, Infallible>(page(request.uri().path()))
    });
    let serving = tonic::transport::Server::builder()
        .accept_http1(true)
        .serve_with_incoming(service, incoming);
    Ok((bound, AbortOnDropHandle::new(tokio::spawn(async { drop(serving.await) }))))
}

fn page(path: &str) -> Response<String> {
    let mut response = Response::new(String::new());
    match path {
        "/healthz" => response.body_mut().push_str("ok\n"),
        "/metrics" => {
            prometheus_client::encoding::text::encode(response.body_mut(), &METRICS.registry)
                .expect("a String takes any text");
            let kind = HeaderValue::from_static(
                "application/openmetrics-text; version=1.0.0; charset=utf-8",
            );
            response.headers_mut().insert(header::CONTENT_TYPE, kind);
        }
        _ => *response.status_mut() = StatusCode::NOT_FOUND,
    }
    response
}
