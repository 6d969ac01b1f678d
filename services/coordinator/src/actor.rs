use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use expweaver_node::{Reply, answer};
use expweaver_proto::{Fault, Network, Progress, Role};
use futures::FutureExt;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::workers::Workers;
use crate::{Job, Outcome};

/// A job that keeps crashing the coordinator ends after this many starts.
const MAX_STARTS: u32 = 3;

pub(crate) enum Message {
    Register(Role, String, Reply<()>),
    Progress(Reply<Progress>),
    JobCrashed,
}

#[derive(Clone)]
pub(crate) struct Coordinator;

#[derive(Clone)]
pub(crate) struct Arguments {
    pub(crate) job: Arc<Job>,
    pub(crate) network: Network,
    pub(crate) ended: mpsc::Sender<Result<Outcome, Fault>>,
    pub(crate) starts: Arc<AtomicU32>,
}

/// The job runs as a task of its own, so that the actor always answers at once.
pub(crate) struct State {
    network: Network,
    workers: Workers,
    progress: watch::Receiver<Progress>,
    _job: AbortOnDropHandle<()>,
}

impl Actor for Coordinator {
    type Msg = Message;
    type State = State;
    type Arguments = Arguments;

    async fn pre_start(
        &self,
        myself: ActorRef<Message>,
        arguments: Arguments,
    ) -> Result<State, ActorProcessingErr> {
        let Arguments { job, network, ended, starts } = arguments;
        let workers = Workers::default();
        let (reporter, progress) = watch::channel(Progress::default());
        let pool = workers.clone();
        let task = tokio::spawn(async move {
            let last_start = starts.fetch_add(1, Ordering::Relaxed) + 1 >= MAX_STARTS;
            match AssertUnwindSafe(job.run(&pool, &reporter)).catch_unwind().await {
                Ok(outcome) => drop(ended.send(outcome).await),
                Err(_) if last_start => {
                    drop(ended.send(Err(Fault::failed("the coordinator keeps failing"))).await)
                }
                Err(_) => drop(myself.send_message(Message::JobCrashed)),
            }
        });
        Ok(State { network, workers, progress, _job: AbortOnDropHandle::new(task) })
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Register(role, address, reply) => {
                answer(
                    reply,
                    state.network.peer(&address).map(|peer| state.workers.add(role, peer)),
                );
            }
            Message::Progress(reply) => answer(reply, Ok(state.progress.borrow().clone())),
            Message::JobCrashed => return Err("its job panicked".into()),
        }
        Ok(())
    }
}
