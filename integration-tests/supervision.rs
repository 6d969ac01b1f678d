//! A supervised actor behind a real socket, as every role is.

use std::sync::Arc;

use expweaver_node::{Mailbox, Reply, Running, answer, supervise};
use expweaver_proto::v1::coordinator_service_server::{
    CoordinatorService, CoordinatorServiceServer,
};
use expweaver_proto::v1::{
    GetProgressRequest, GetProgressResponse, RegisterRequest, RegisterResponse,
};
use expweaver_proto::{Fault, Network, Peer, Role};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::Semaphore;
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use crate::process::HANG;

enum Message {
    /// Waits for a permit, then says how many of these the actor has handled.
    Count(Reply<u64>),
    Panic(Reply<()>),
}

#[derive(Clone)]
struct Counter(Arc<Semaphore>);

impl Actor for Counter {
    type Msg = Message;
    type State = u64;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Message>, (): ()) -> Result<u64, ActorProcessingErr> {
        Ok(0)
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        count: &mut u64,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Count(reply) => {
                drop(self.0.acquire().await?);
                *count += 1;
                answer(reply, Ok(*count));
                Ok(())
            }
            Message::Panic(_reply) => panic!("this actor was asked to panic"),
        }
    }
}

/// Borrows the smallest service: asking for progress counts, and registering panics.
struct Service(Mailbox<Message>);

#[tonic::async_trait]
impl CoordinatorService for Service {
    async fn register(
        &self,
        _: Request<RegisterRequest>,
    ) -> Result<Response<RegisterResponse>, Status> {
        self.0.call(Message::Panic).await?;
        Ok(Response::new(RegisterResponse {}))
    }

    async fn get_progress(
        &self,
        _: Request<GetProgressRequest>,
    ) -> Result<Response<GetProgressResponse>, Status> {
        let step = self.0.call(Message::Count).await?;
        Ok(Response::new(GetProgressResponse { step, ..Default::default() }))
    }
}

async fn serve(permits: Arc<Semaphore>) -> (Running, Peer) {
    let network = Network::private();
    let (supervisor, mailbox) = supervise("counter", Counter(permits), ()).await.unwrap();
    let routes = Routes::new(CoordinatorServiceServer::new(Service(mailbox)));
    let running = Running::serve(&network, supervisor, routes).unwrap();
    let peer = network.peer(running.address()).unwrap();
    (running, peer)
}

#[tokio::test(flavor = "multi_thread")]
async fn an_actor_that_panics_fails_its_caller_and_starts_again_with_no_state() {
    let (_running, peer) = serve(Arc::new(Semaphore::new(1))).await;
    assert_eq!(peer.progress().await.unwrap().step, 1);
    for _ in 0..3 {
        let fault = peer.register(Role::Bank, peer.address()).await.unwrap_err();
        assert!(matches!(&fault, Fault::Unavailable(cause) if cause.contains("counter failed")));
        let restarted = async {
            loop {
                if let Ok(progress) = peer.progress().await {
                    return progress.step;
                }
            }
        };
        assert_eq!(tokio::time::timeout(HANG, restarted).await, Ok(1));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stalled_actor_refuses_calls_past_its_mailbox_and_loses_none_that_it_took() {
    const PLACES: u64 = 64;
    let permits = Arc::new(Semaphore::new(0));
    let (_running, peer) = serve(Arc::clone(&permits)).await;
    let mut calls: FuturesUnordered<_> = (0..PLACES + 20).map(|_| peer.progress()).collect();
    for _ in 0..20 {
        let refusal = tokio::time::timeout(HANG, calls.next()).await.unwrap();
        let fault = refusal.unwrap().unwrap_err();
        assert!(matches!(&fault, Fault::Unavailable(cause) if cause.contains("overloaded")));
    }
    permits.add_permits(1);
    assert!(calls.all(async |call| call.is_ok()).await);
    assert_eq!(peer.progress().await.unwrap().step, PLACES + 1);
}
