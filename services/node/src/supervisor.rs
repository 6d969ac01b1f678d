//! Restarts a role's actor when it fails, and bounds its mailbox.
//!
//! A call that meets a failure or a full mailbox gets [`Fault::Unavailable`]; it never hangs.

use std::sync::Arc;

use expweaver_proto::Fault;
use ractor::{Actor, ActorCell, ActorProcessingErr, ActorRef, RpcReplyPort, SupervisionEvent};
use tokio::sync::{Semaphore, watch};

/// Ractor's mailboxes have no bound of their own. This leaves room for a call from every worker.
pub const MAILBOX_LIMIT: usize = 1024;

pub type Reply<T> = RpcReplyPort<Result<T, Fault>>;

/// Sends a result to a caller, who may have stopped waiting.
pub fn answer<T>(reply: Reply<T>, result: Result<T, Fault>) {
    drop(reply.send(result));
}

/// A cloneable way in to whichever actor now plays the role.
pub struct Mailbox<Message> {
    role: &'static str,
    actor: watch::Receiver<Option<ActorRef<Message>>>,
    places: Arc<Semaphore>,
}

impl<Message> Clone for Mailbox<Message> {
    fn clone(&self) -> Self {
        Self { role: self.role, actor: self.actor.clone(), places: Arc::clone(&self.places) }
    }
}

impl<Message: ractor::Message> Mailbox<Message> {
    pub async fn call<T: Send + 'static>(
        &self,
        message: impl FnOnce(Reply<T>) -> Message,
    ) -> Result<T, Fault> {
        let unavailable = |state: &str| Fault::Unavailable(format!("the {} {state}", self.role));
        let place = Arc::clone(&self.places)
            .try_acquire_owned()
            .map_err(|_| unavailable("is overloaded"))?;
        let actor = self.actor.borrow().clone().ok_or_else(|| unavailable("is not running"))?;
        let (reply, answered) = ractor::concurrency::oneshot();
        actor.send_message(message(reply.into())).map_err(|_| unavailable("is restarting"))?;
        // The message stays queued if the caller gives up, so its place must outlive the caller.
        let waiting = tokio::spawn(async move {
            let _place = place;
            answered.await.ok()
        });
        waiting.await.ok().flatten().unwrap_or_else(|| Err(unavailable("failed while it worked")))
    }
}

/// Stops the role when dropped.
pub struct Supervisor(ActorCell);

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.0.stop(None);
    }
}

/// Starts `actor`. After a failure it starts again from `arguments`, with none of its old state.
pub async fn supervise<A>(
    role: &'static str,
    actor: A,
    arguments: A::Arguments,
) -> Result<(Supervisor, Mailbox<A::Msg>), Fault>
where
    A: Actor + Clone,
    A::Arguments: Clone + Sync,
{
    let (current, receiver) = watch::channel(None);
    let (parent, _) = Actor::spawn(None, Parent { role, actor, arguments, current }, ())
        .await
        .map_err(|error| Fault::Failed(format!("the {role} could not start: {error}")))?;
    let mailbox =
        Mailbox { role, actor: receiver, places: Arc::new(Semaphore::new(MAILBOX_LIMIT)) };
    Ok((Supervisor(parent.get_cell()), mailbox))
}

struct Parent<A: Actor> {
    role: &'static str,
    actor: A,
    arguments: A::Arguments,
    current: watch::Sender<Option<ActorRef<A::Msg>>>,
}

impl<A> Parent<A>
where
    A: Actor + Clone,
    A::Arguments: Clone + Sync,
{
    async fn start_child(&self, myself: ActorRef<()>) -> Result<(), ActorProcessingErr> {
        let (child, _) = Actor::spawn_linked(
            None,
            self.actor.clone(),
            self.arguments.clone(),
            myself.get_cell(),
        )
        .await?;
        self.current.send_replace(Some(child));
        Ok(())
    }
}

impl<A> Actor for Parent<A>
where
    A: Actor + Clone,
    A::Arguments: Clone + Sync,
{
    type Msg = ();
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, myself: ActorRef<()>, (): ()) -> Result<(), ActorProcessingErr> {
        self.start_child(myself).await
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<()>,
        event: SupervisionEvent,
        (): &mut (),
    ) -> Result<(), ActorProcessingErr> {
        if let SupervisionEvent::ActorFailed(_, cause) = event {
            tracing::warn!("the {} failed and is being restarted: {cause}", self.role);
            self.start_child(myself).await?;
        }
        Ok(())
    }
}
