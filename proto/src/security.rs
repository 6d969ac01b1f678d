//! Who may call a process, and how its links are protected.

use sha2::{Digest, Sha256};
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};
use tonic::{Request, Status};

use crate::Fault;

const SHORTEST_TOKEN: usize = 16;

/// Neither this nor [`Tls`] implements `Debug`, so that no log can show a secret.
#[derive(Clone, Default)]
pub struct Security {
    pub token: Option<String>,
    pub tls: Option<Tls>,
    /// Allows listening beyond loopback with no token.
    pub insecure: bool,
}

/// Everything is PEM.
#[derive(Clone, Default)]
pub struct Tls {
    /// The certificate and key that this process shows, as a server and as a client.
    pub identity: Option<[Vec<u8>; 2]>,
    /// What peers' certificates must be signed by, in place of the system's roots.
    pub authority: Option<Vec<u8>>,
    /// The name that servers' certificates must bear, in place of the host that is dialled.
    pub server_name: Option<String>,
    /// Callers must show a certificate too.
    pub mutual: bool,
}

impl Security {
    /// A fresh random token, for processes that are started together.
    pub fn random_token() -> String {
        format!("{:032x}", rand::random::<u128>())
    }
}

impl Tls {
    fn identity(&self) -> Option<Identity> {
        self.identity.as_ref().map(|[certificate, key]| Identity::from_pem(certificate, key))
    }

    pub(crate) fn for_client(&self) -> ClientTlsConfig {
        let mut config = match &self.authority {
            Some(authority) => {
                ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authority))
            }
            None => ClientTlsConfig::new().with_native_roots(),
        };
        if let Some(identity) = self.identity() {
            config = config.identity(identity);
        }
        self.server_name.iter().fold(config, ClientTlsConfig::domain_name)
    }

    pub(crate) fn for_server(&self) -> Result<ServerTlsConfig, Fault> {
        let identity = self
            .identity()
            .ok_or_else(|| Fault::bad_input("serving TLS needs --tls-cert and --tls-key"))?;
        let config = ServerTlsConfig::new().identity(identity);
        match (self.mutual, &self.authority) {
            (false, _) => Ok(config),
            (true, Some(authority)) => Ok(config.client_ca_root(Certificate::from_pem(authority))),
            (true, None) => Err(Fault::bad_input("mutual TLS needs --tls-ca")),
        }
    }
}

/// The `authorization` header that calls carry, if any.
#[derive(Clone)]
pub(crate) struct Token(Option<AsciiMetadataValue>);

impl Token {
    pub(crate) fn new(secret: Option<&str>) -> Result<Self, Fault> {
        let header = |secret: &str| {
            let fits = secret.len() >= SHORTEST_TOKEN
                && secret.bytes().all(|byte| byte.is_ascii_graphic());
            let mut header = AsciiMetadataValue::try_from(format!("Bearer {secret}"))
                .ok()
                .filter(|_| fits)
                .ok_or_else(|| {
                    Fault::BadInput(format!(
                        "a token must be at least {SHORTEST_TOKEN} ASCII characters with no spaces"
                    ))
                })?;
            header.set_sensitive(true);
            Ok::<_, Fault>(header)
        };
        Ok(Self(secret.map(header).transpose()?))
    }

    /// Comparing digests keeps the time taken from revealing the token.
    pub(crate) fn accepts(&self, given: Option<&[u8]>) -> bool {
        self.0
            .as_ref()
            .is_none_or(|token| given.map(Sha256::digest) == Some(Sha256::digest(token.as_bytes())))
    }
}

impl Interceptor for Token {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(token) = &self.0 {
            request.metadata_mut().insert("authorization", token.clone());
        }
        Ok(request)
    }
}
