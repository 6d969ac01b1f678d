//! A TCP relay on loopback whose link can be cut or silenced.

use std::net::SocketAddr;

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;

#[derive(Clone, Copy, PartialEq)]
pub enum Line {
    Up,
    /// Connections are closed, as when the server is down.
    Cut,
    /// Connections stay open and never carry another byte, even once the line is up again.
    Silent,
}

pub struct Relay {
    address: SocketAddr,
    line: watch::Sender<Line>,
    _runtime: Runtime,
}

impl Relay {
    pub fn to(server: SocketAddr) -> Self {
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let (line, state) = watch::channel(Line::Up);
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, server, state.clone()));
            }
        });
        Self { address, line, _runtime: runtime }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn set(&self, line: Line) {
        self.line.send_replace(line);
    }
}

async fn carry(mut client: TcpStream, server: SocketAddr, mut state: watch::Receiver<Line>) {
    let mut server = TcpStream::connect(server).await.unwrap();
    let silenced = tokio::select! {
        biased;
        line = state.wait_for(|line| *line != Line::Up) => line.is_ok_and(|l| *l == Line::Silent),
        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => false,
    };
    if silenced {
        std::future::pending::<()>().await;
    }
}
