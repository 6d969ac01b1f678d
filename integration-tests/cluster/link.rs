//! A TCP link that can go silent without closing, as a pulled cable does.

use std::io;
use std::net::SocketAddr;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

use super::service::Service;

/// Makes a service send its callers to a second loopback host, where a test can stand in between.
pub const DETOUR: &str = "--advertise=127.0.0.2";

/// Where a service that was started with [`DETOUR`] really listens.
pub fn behind_detour(service: &Service) -> String {
    format!("127.0.0.1:{}", service.address.parse::<SocketAddr>().unwrap().port())
}

pub struct Link {
    pub address: String,
    whole: watch::Sender<bool>,
    _runtime: Runtime,
}

impl Link {
    pub fn open(from: &str, to: &str) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind(from)).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let ((whole, state), to) = (watch::channel(true), to.to_owned());
        runtime.spawn(async move {
            while let Ok((caller, _)) = listener.accept().await {
                tokio::spawn(connect(caller, to.clone(), state.clone()));
            }
        });
        Self { address, whole, _runtime: runtime }
    }

    pub fn cut(&self) {
        self.whole.send_replace(false);
    }

    /// What was sent meanwhile arrives late, as TCP would deliver it.
    pub fn heal(&self) {
        self.whole.send_replace(true);
    }
}

async fn connect(mut near: TcpStream, to: String, whole: watch::Receiver<bool>) -> io::Result<()> {
    let mut far = TcpStream::connect(to).await?;
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    let ((from_near, to_near), (from_far, to_far)) = (near.split(), far.split());
    tokio::select! {
        ended = carry(from_near, to_far, whole.clone()) => ended,
        ended = carry(from_far, to_near, whole) => ended,
    }
}

async fn carry(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mut whole: watch::Receiver<bool>,
) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    loop {
        let read = from.read(&mut buffer).await;
        whole.wait_for(|&whole| whole).await.map_err(io::Error::other)?;
        match read? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length]).await?,
        }
    }
}
