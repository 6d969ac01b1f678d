//! A supervised actor, as every role is.

use std::sync::Arc;

use expweaver_node::{MAILBOX_LIMIT, Mailbox, Reply, answer, supervise};
use expweaver_proto::Fault;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::Semaphore;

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

async fn count(mailbox: &Mailbox<Message>) -> Result<u64, Fault> {
    mailbox.call(Message::Count).await
}

#[tokio::test(flavor = "multi_thread")]
async fn an_actor_that_panics_fails_its_caller_and_starts_again_with_no_state() {
    let (_supervisor, mailbox) =
        supervise("counter", Counter(Arc::new(Semaphore::new(1))), ()).await.unwrap();
    assert_eq!(count(&mailbox).await, Ok(1));
    for _ in 0..3 {
        let fault = mailbox.call(Message::Panic).await.unwrap_err();
        assert!(matches!(&fault, Fault::Unavailable(cause) if cause.contains("counter failed")));
        let restarted = async {
            loop {
                match count(&mailbox).await {
                    Ok(count) => return count,
                    Err(_) => tokio::task::yield_now().await,
                }
            }
        };
        assert_eq!(tokio::time::timeout(HANG, restarted).await, Ok(1));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stalled_actor_refuses_calls_past_its_mailbox_and_loses_none_that_it_took() {
    let permits = Arc::new(Semaphore::new(0));
    let (_supervisor, mailbox) =
        supervise("counter", Counter(Arc::clone(&permits)), ()).await.unwrap();
    let mut calls: FuturesUnordered<_> = (0..MAILBOX_LIMIT + 20).map(|_| count(&mailbox)).collect();
    for _ in 0..20 {
        let refusal = tokio::time::timeout(HANG, calls.next()).await.unwrap();
        let fault = refusal.unwrap().unwrap_err();
        assert!(matches!(&fault, Fault::Unavailable(cause) if cause.contains("overloaded")));
    }
    permits.add_permits(1);
    assert!(calls.all(async |call| call.is_ok()).await);
    assert_eq!(count(&mailbox).await, Ok(MAILBOX_LIMIT as u64 + 1));
}
