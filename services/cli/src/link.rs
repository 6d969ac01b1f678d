//! Flags for how a process reaches others. Secrets come from files or the environment, never from
//! arguments, which other users can list.

use std::path::{Path, PathBuf};
use std::time::Duration;

use expweaver_bank::StorePlace;
use expweaver_proto::{Fault, Network, Security, Tls};

pub(crate) const DEFAULT_COORDINATOR: &str = "127.0.0.1:7700";
const DEFAULT_TIMEOUT: u64 = 30;

#[derive(Clone, Copy, clap::Args)]
pub(crate) struct Timeout {
    /// Seconds of silence after which a process counts as lost
    #[arg(long = "timeout", global = true, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT, value_parser = clap::value_parser!(u64).range(1..=3600))]
    pub(crate) seconds: u64,
}

impl Default for Timeout {
    fn default() -> Self {
        Self { seconds: DEFAULT_TIMEOUT }
    }
}

impl Timeout {
    pub(crate) fn duration(self) -> Duration {
        Duration::from_secs(self.seconds)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub(crate) struct LinkOptions {
    /// The coordinator's host and port
    #[arg(long, global = true, value_name = "ADDRESS", env = "EXPWEAVER_COORDINATOR", default_value = DEFAULT_COORDINATOR)]
    pub(crate) coordinator: String,
    /// A file with the cluster's token [default: the variable EXPWEAVER_TOKEN]
    #[arg(long, global = true, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Use TLS with the system's roots; implied by the other TLS flags
    #[arg(long, global = true)]
    tls: bool,
    /// This process's certificate, as PEM
    #[arg(long, global = true, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key, as PEM
    #[arg(long, global = true, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The authority that signs the cluster's certificates, as PEM
    #[arg(long, global = true, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// The name on the cluster's certificates [default: the host that is dialled]
    #[arg(long, global = true, value_name = "NAME")]
    tls_name: Option<String>,
    #[command(flatten)]
    pub(crate) timeout: Timeout,
}

fn read(path: &Path) -> Result<Vec<u8>, Fault> {
    std::fs::read(path)
        .map_err(|error| Fault::BadInput(format!("cannot read {}: {error}", path.display())))
}

impl LinkOptions {
    pub(crate) fn network(&self, insecure: bool, mutual: bool) -> Result<Network, Fault> {
        let token = match &self.token_file {
            Some(path) => Some(String::from_utf8_lossy(&read(path)?).into_owned()),
            None => std::env::var_os("EXPWEAVER_TOKEN")
                .map(|token| token.to_string_lossy().into_owned()),
        };
        let [certificate, key, authority] = [&self.tls_cert, &self.tls_key, &self.tls_ca]
            .map(|path| path.as_deref().map(read).transpose());
        let tls = Tls {
            identity: certificate?.zip(key?).map(Into::into),
            authority: authority?,
            server_name: self.tls_name.clone(),
            mutual,
        };
        let wanted = self.tls
            || mutual
            || tls.identity.is_some()
            || tls.authority.is_some()
            || tls.server_name.is_some();
        let security = Security {
            token: token.map(|token| token.trim().to_owned()),
            tls: wanted.then_some(tls),
            insecure,
        };
        Network::new(security, self.timeout.duration())
    }
}

#[derive(Clone, Default, clap::Args)]
pub(crate) struct StoreOption {
    /// Keep the bank on this Qdrant server's gRPC port; its key is the variable QDRANT_API_KEY
    #[arg(long, value_name = "URL")]
    pub(crate) qdrant_url: Option<String>,
}

impl StoreOption {
    pub(crate) fn place(&self, embedded: &Path, run: &str, deadline: Duration) -> StorePlace {
        match self.qdrant_url.clone() {
            Some(url) => StorePlace::Server {
                url,
                api_key: std::env::var("QDRANT_API_KEY").ok(),
                run: run.into(),
                deadline,
            },
            None => StorePlace::Embedded(embedded.to_owned()),
        }
    }

    /// Fails at start-up if the server cannot be used.
    pub(crate) fn check(&self, deadline: Duration) -> Result<(), Fault> {
        self.place(Path::new(""), "check", deadline).check()
    }
}
