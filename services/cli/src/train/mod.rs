//! `train`: starts every role on this machine, in this process or as children, and follows the job.

mod children;

use std::net::Ipv4Addr;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use expweaver_config::{DeviceChoice, Settings};
use expweaver_coordinator::{Jobs, ONLY_JOB, Outcome};
use expweaver_model::Device;
use expweaver_proto::{Directive, Fault, JobStatus, Network, Peer, Role, Security};
use tokio_util::sync::CancellationToken;
use tonic::service::RoutesBuilder;

use crate::console::Console;
use crate::follow::{outcome, report, until_stopped};
use crate::link::{StoreOption, Timeout};
use crate::options::JobOptions;
use crate::service::worker::Worker;
use crate::signals::stop_requests;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    job: JobOptions,
    /// The run's folder [default: runs/ and the config's name]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    layout: Layout,
}

#[derive(Default, clap::Args)]
struct Layout {
    /// Run every role as a process of its own, with N rollout workers
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroU16>,
    /// Devices to hand out in turn: to the learners, the workers, the summarizer and the bank
    #[arg(long, value_name = "DEVICE,...", value_delimiter = ',', requires = "workers")]
    devices: Vec<DeviceChoice>,
    #[command(flatten)]
    store: StoreOption,
    #[command(flatten)]
    timeout: Timeout,
}

pub(crate) fn run(
    Arguments { job, out, layout }: Arguments,
    console: &Console,
) -> Result<ExitCode, Fault> {
    let out = out.unwrap_or_else(|| Path::new("runs").join(job.default_name()));
    let job = layout.train(job.resolve()?, &out, console)?;
    report(&job, &format!("in {}", out.display()), "Run the same command to resume.", console)
}

/// Trains in this process.
pub(crate) fn train(settings: Settings, out: &Path, console: &Console) -> Result<Outcome, Fault> {
    outcome(&Layout::default().train(settings, out, console)?)?
        .ok_or_else(|| Fault::failed("training was stopped"))
}

impl Layout {
    fn train(
        &self,
        mut settings: Settings,
        out: &Path,
        console: &Console,
    ) -> Result<JobStatus, Fault> {
        // Later commands find a local model from any working folder.
        if let Some(name) = &mut settings.model.name
            && let Some(whole) = Path::new(name)
                .canonicalize()
                .ok()
                .and_then(|path| path.into_os_string().into_string().ok())
        {
            *name = whole;
        }
        if self.workers.is_none() && settings.train.learners > 1 {
            return Err(Fault::bad_input(
                "train.learners above 1 needs --workers, as each learner is a process",
            ));
        }
        if self.workers.is_none() && settings.model.device != DeviceChoice::Auto {
            // Asking for a missing GPU should cost no download.
            Device::open(&settings.model).map_err(Fault::bad_input)?;
        }
        self.store.check(self.timeout.duration())?;
        // Other users of the machine can reach loopback too, so every call carries a token.
        let token = Security::random_token();
        let network = Network::new(
            Security { token: Some(token.clone()), ..Security::default() },
            self.timeout.duration(),
        )?;
        crate::block_on(async {
            let stop = stop_requests()?;
            match self.workers {
                Some(_) => {
                    children::train(self, &settings, out, &token, &network, &stop, console).await
                }
                None => self.in_one_process(settings, out, network, &stop, console).await,
            }
        })
    }

    async fn in_one_process(
        &self,
        settings: Settings,
        out: &Path,
        network: Network,
        stop: &CancellationToken,
        console: &Console,
    ) -> Result<JobStatus, Fault> {
        let server = network.listen((Ipv4Addr::LOCALHOST, 0).into(), None)?;
        let mut routes = RoutesBuilder::default();
        let jobs = Jobs::One { settings: Box::new(settings), dir: out.to_owned() };
        let _coordinator = expweaver_coordinator::start(jobs, &network, &mut routes).await?;
        server.serve(routes.clone().routes());
        let worker = Worker {
            roles: Role::ALL.into(),
            coordinator: network.peer(server.address())?,
            network: network.clone(),
            routes,
            device: None,
            threads: None,
            store: self.store.clone(),
            store_dir: out.join("bank"),
        };
        let never = CancellationToken::new();
        tokio::select! {
            job = follow(&worker.coordinator, &network, stop, console, |_| ()) => job,
            ended = worker.run(&server, &never) => Err(ended.err().unwrap_or_else(|| Fault::failed("the roles stopped"))),
        }
    }
}

/// Follows the job, and pauses it on `stop`.
async fn follow(
    coordinator: &Peer,
    network: &Network,
    stop: &CancellationToken,
    console: &Console,
    each: impl FnMut(&JobStatus),
) -> Result<JobStatus, Fault> {
    let pause = async {
        stop.cancelled().await;
        // A coordinator that has been restarted must be told again.
        loop {
            drop(coordinator.direct(ONLY_JOB, Directive::Pause).await);
            tokio::time::sleep(network.heartbeat()).await;
        }
    };
    tokio::select! {
        job = until_stopped(coordinator, ONLY_JOB, console, each) => job,
        never = pause => never,
    }
}
