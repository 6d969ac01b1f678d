use std::sync::Arc;
use std::time::{Duration, Instant};

use expweaver_engine::Watch;
use expweaver_proto::{Fault, METRICS, Replies, Role};
use futures::StreamExt;
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Response;

/// Cancelled work ends within one pass through the model, which never takes this long.
const STUCK: Duration = Duration::from_secs(30 * 60);

/// Streams heartbeats while `work` runs, then its results. `reply` builds a message from the
/// tokens done so far and, after the heartbeats, one result. If the caller goes away, the work is
/// cancelled.
pub fn leased<Item, Message, Work>(
    role: Role,
    heartbeat: Duration,
    work: impl FnOnce(Arc<Watch>) -> Work,
    reply: fn(u64, Option<Item>) -> Message,
) -> Response<Replies<Message>>
where
    Item: Send + 'static,
    Message: Send + 'static,
    Work: Future<Output = Result<Vec<Item>, Fault>> + Send + 'static,
{
    let watch = Arc::new(Watch::default());
    let work = work(Arc::clone(&watch));
    let (sender, receiver) = mpsc::channel(4);
    tokio::spawn(async move {
        let (started, mut beats) = (Instant::now(), interval(heartbeat));
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        tokio::pin!(work);
        let outcome = loop {
            tokio::select! {
                outcome = &mut work => break outcome,
                () = sender.closed() => {
                    watch.cancel();
                    if tokio::time::timeout(STUCK, work).await.is_err() {
                        tracing::error!("exiting, as cancelled work is stuck and blocks the {}", role.name());
                        std::process::exit(1);
                    }
                    return;
                }
                // A caller that is behind on heartbeats needs no more of them.
                _ = beats.tick() => drop(sender.try_send(Ok(reply(watch.tokens(), None)))),
            }
        };
        let (tokens, seconds) = (watch.tokens(), started.elapsed().as_secs_f64());
        METRICS.count_lease(role, tokens, seconds);
        tracing::info!(target: "lease", role = role.name(), tokens, seconds, ok = outcome.is_ok(), "A lease ended");
        let messages: Vec<_> = match outcome {
            Ok(items) => items.into_iter().map(|item| Ok(reply(tokens, Some(item)))).collect(),
            Err(fault) => vec![Err(fault.into())],
        };
        for message in messages {
            if sender.send(message).await.is_err() {
                return;
            }
        }
    });
    Response::new(ReceiverStream::new(receiver).boxed())
}
