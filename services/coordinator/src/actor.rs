//! The running job is a task of its own, so the actor always answers at once.

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use expweaver_config::Settings;
use expweaver_node::{Reply, answer};
use expweaver_proto::{Directive, Fault, JobSpec, JobState, JobStatus, Network, Offer};
use futures::FutureExt;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::job::{Control, Job};
use crate::queue::Queue;
use crate::workers::Workers;
use crate::{Jobs, Outcome};

pub(crate) enum Message {
    /// The reply follows the job that processes should load.
    Register(Offer, Reply<watch::Receiver<Option<JobSpec>>>),
    Submit(String, Box<Settings>, Reply<JobStatus>),
    List(Reply<Vec<JobStatus>>),
    Get(String, Reply<JobStatus>),
    Direct(String, Directive, Reply<JobStatus>),
    Folder(String, Reply<PathBuf>),
    Drain(Reply<()>),
    Prepared(JobSpec),
    /// `None` if the job was stopped before it had anything to report.
    Ended(Result<Option<Box<Outcome>>, Fault>),
}

#[derive(Clone)]
pub(crate) struct Dispatcher;

pub(crate) struct State {
    jobs: Arc<Jobs>,
    network: Network,
    queue: Queue,
    running: Option<Running>,
    spec: watch::Sender<Option<JobSpec>>,
    draining: bool,
}

struct Running {
    name: String,
    control: Arc<Control>,
    workers: Workers,
    /// Ends the job at once, with no checkpoint.
    abort: CancellationToken,
    failure: Option<Fault>,
    /// When a process first failed to load the job.
    first_refusal: Option<Instant>,
    _task: AbortOnDropHandle<()>,
}

impl Actor for Dispatcher {
    type Msg = Message;
    type State = State;
    type Arguments = (Arc<Jobs>, Network);

    async fn pre_start(
        &self,
        myself: ActorRef<Message>,
        (jobs, network): Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        let queue = Queue::open(&jobs)?;
        let mut state = State {
            jobs,
            network,
            queue,
            running: None,
            spec: watch::Sender::default(),
            draining: false,
        };
        state.start_next(myself);
        Ok(state)
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Register(offer, reply) => answer(reply, state.register(offer)),
            Message::Submit(name, settings, reply) => answer(reply, state.submit(&name, *settings)),
            Message::List(reply) => {
                answer(reply, Ok(state.queue.statuses().map(|job| state.live(job)).collect()))
            }
            Message::Get(name, reply) => answer(reply, state.status(&name)),
            Message::Direct(name, directive, reply) => {
                answer(reply, state.direct(&name, directive))
            }
            Message::Folder(name, reply) => {
                answer(reply, state.status(&name).map(|_| state.jobs.folder_of(&name)))
            }
            Message::Drain(reply) => {
                state.draining = true;
                state.running.iter().for_each(|job| job.control.stop.cancel());
                answer(reply, Ok(()));
            }
            Message::Prepared(spec) => drop(state.spec.send_replace(Some(spec))),
            Message::Ended(outcome) => state.end(outcome),
        }
        state.start_next(myself);
        Ok(())
    }
}

impl State {
    fn live(&self, job: &JobStatus) -> JobStatus {
        match self.running.as_ref().filter(|running| running.name == job.name) {
            Some(running) => JobStatus {
                state: JobState::Running,
                progress: running.control.progress.borrow().clone(),
                ..job.clone()
            },
            None => job.clone(),
        }
    }

    fn status(&self, name: &str) -> Result<JobStatus, Fault> {
        Ok(self.live(&self.queue.get(name)?.status))
    }

    fn submit(&mut self, name: &str, settings: Settings) -> Result<JobStatus, Fault> {
        let Jobs::Queue(folders) = &*self.jobs else {
            return Err(Fault::bad_input(
                "this coordinator belongs to one `train` command, and takes no other job",
            ));
        };
        folders.confine(name, settings.clone())?;
        let running = self.running.as_ref().is_some_and(|running| running.name == name);
        self.queue.submit(name, settings, running)?;
        self.status(name)
    }

    fn direct(&mut self, name: &str, directive: Directive) -> Result<JobStatus, Fault> {
        let running = self.running.as_ref().filter(|running| running.name == name);
        if directive == Directive::Checkpoint {
            self.queue.get(name)?;
            let running =
                running.ok_or_else(|| Fault::BadInput(format!("job {name} is not running")))?;
            running.control.checkpoint.store(true, Ordering::Relaxed);
        } else {
            self.queue.direct(name, directive)?;
            match (running, directive) {
                (Some(running), Directive::Pause) => running.control.stop.cancel(),
                (Some(running), Directive::Cancel) => running.abort.cancel(),
                _ => {}
            }
        }
        self.status(name)
    }

    fn register(&mut self, offer: Offer) -> Result<watch::Receiver<Option<JobSpec>>, Fault> {
        let peer = self.network.peer(&offer.address)?;
        let current = self.spec.borrow().as_ref().is_some_and(|spec| spec.id == offer.job);
        if let Some(running) = &mut self.running {
            for &role in &offer.roles {
                match current && offer.failure.is_none() && !offer.leaving {
                    true => running.workers.add(role, &peer),
                    false => running.workers.remove(role, peer.address()),
                }
            }
            if let Some(failure) = offer.failure.filter(|_| current) {
                // In a cluster, another process may still be loading for the same roles.
                let early = running.first_refusal.get_or_insert_with(Instant::now).elapsed()
                    < 2 * self.network.timeout();
                let covered = offer.roles.iter().all(|role| running.workers.has(*role));
                if covered || (early && matches!(*self.jobs, Jobs::Queue(_))) {
                    tracing::warn!("{} cannot take part: {failure}", offer.address);
                } else {
                    running.failure.get_or_insert(failure);
                    running.abort.cancel();
                }
            }
        }
        Ok(self.spec.subscribe())
    }

    fn start_next(&mut self, myself: ActorRef<Message>) {
        if self.running.is_some() || self.draining {
            return;
        }
        let Some(record) = self.queue.next().cloned() else { return };
        let (name, control) =
            (record.status.name.clone(), Arc::new(Control::new(record.status.progress.clone())));
        let (workers, abort) = (Workers::new(&self.network), CancellationToken::new());
        let (jobs, job_control, job_workers, aborted) =
            (Arc::clone(&self.jobs), Arc::clone(&control), workers.clone(), abort.clone());
        let task = tokio::spawn(async move {
            let work = async {
                let stop = job_control.stop.clone();
                let prepare =
                    tokio::task::spawn_blocking(move || Job::prepare(&jobs, &record, job_control));
                let Some(job) = stop.run_until_cancelled(prepare).await else { return Ok(None) };
                let job = job.map_err(Fault::failed)??;
                myself.send_message(Message::Prepared(job.spec.clone())).map_err(Fault::failed)?;
                Ok(job.run(&job_workers).await?.map(Box::new))
            };
            let outcome =
                match aborted.run_until_cancelled(AssertUnwindSafe(work).catch_unwind()).await {
                    Some(Ok(outcome)) => outcome,
                    Some(Err(_)) => Err(Fault::failed("the job hit an internal error")),
                    None => Ok(None),
                };
            drop(myself.send_message(Message::Ended(outcome)));
        });
        self.running = Some(Running {
            name,
            control,
            workers,
            abort,
            failure: None,
            first_refusal: None,
            _task: AbortOnDropHandle::new(task),
        });
    }

    fn end(&mut self, outcome: Result<Option<Box<Outcome>>, Fault>) {
        self.spec.send_replace(None);
        let Some(running) = self.running.take() else { return };
        let progress = running.control.progress.borrow().clone();
        if let Err(fault) =
            self.queue.end(&running.name, progress, running.failure.map_or(outcome, Err))
        {
            tracing::warn!("{fault}");
        }
    }
}
