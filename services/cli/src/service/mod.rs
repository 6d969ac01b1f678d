//! `service`: roles as one process of a cluster.

pub(crate) mod worker;

use std::net::SocketAddr;
use std::path::PathBuf;

use expweaver_config::DeviceChoice;
use expweaver_coordinator::{Folders, Jobs};
use expweaver_proto::{Fault, Role, serve_metrics};
use serde_json::json;
use tokio_util::sync::CancellationToken;
use tonic::service::RoutesBuilder;

use crate::console::Console;
use crate::link::{DEFAULT_COORDINATOR, LinkOptions, StoreOption};
use crate::signals::stop_requests;
use worker::Worker;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Name {
    Coordinator,
    Rollout,
    Summarizer,
    Bank,
    Learner,
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Roles in one process share a device and one copy of the frozen weights
    #[arg(value_name = "ROLE[,ROLE]", value_enum, value_delimiter = ',', required = true)]
    roles: Vec<Name>,
    /// [default: 127.0.0.1:7700 for a coordinator, and otherwise a free port on loopback]
    #[arg(long, value_name = "IP:PORT")]
    listen: Option<SocketAddr>,
    /// The host by which other processes reach this one [default: the address listened on]
    #[arg(long, value_name = "HOST")]
    advertise: Option<String>,
    /// Listen beyond loopback with no token
    #[arg(long)]
    insecure: bool,
    /// Accept only callers with a certificate from --tls-ca
    #[arg(long, requires_all = ["tls_ca", "tls_cert"])]
    mutual_tls: bool,
    /// Serve /metrics and /healthz over plain HTTP
    #[arg(long, value_name = "IP:PORT")]
    metrics: Option<SocketAddr>,
    /// cpu, cuda or cuda:N, in place of the job's model.device
    #[arg(long)]
    device: Option<DeviceChoice>,
    /// CPU threads, in place of the job's model.threads
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// Coordinator: the folder for the queue and every job's run
    #[arg(long, value_name = "DIR", default_value = "runs")]
    runs: PathBuf,
    /// Coordinator: the only folder that jobs may read data from
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Coordinator: the only folder that jobs may read models from, at the same path in every process
    #[arg(long, value_name = "DIR")]
    models: Option<PathBuf>,
    #[command(flatten)]
    store: StoreOption,
    /// The run folder of the `train --workers` command that started this process
    #[arg(long, hide = true)]
    child_of: Option<PathBuf>,
    #[command(flatten)]
    link: LinkOptions,
}

impl Arguments {
    fn worker_roles(&self) -> Vec<Role> {
        let named = [
            (Name::Rollout, Role::Rollout),
            (Name::Summarizer, Role::Summarizer),
            (Name::Bank, Role::Bank),
            (Name::Learner, Role::Learner),
        ];
        named
            .into_iter()
            .filter_map(|(name, role)| self.roles.contains(&name).then_some(role))
            .collect()
    }

    fn jobs(&self) -> Result<Jobs, Fault> {
        if let Some(dir) = self.child_of.clone() {
            let settings = std::env::var("EXPWEAVER_RUN_SETTINGS").map_err(Fault::bad_input)?;
            return Ok(Jobs::One {
                settings: serde_json::from_str(&settings).map_err(Fault::bad_input)?,
                dir,
            });
        }
        if let Some(missing) =
            [&self.data, &self.models].into_iter().flatten().find(|folder| !folder.is_dir())
        {
            return Err(Fault::BadInput(format!("{} is not a folder", missing.display())));
        }
        let runs = std::path::absolute(&self.runs).map_err(Fault::bad_input)?;
        Ok(Jobs::Queue(Folders { runs, data: self.data.clone(), models: self.models.clone() }))
    }
}

pub(crate) fn run(arguments: Arguments, console: &Console) -> Result<(), Fault> {
    if arguments.child_of.is_some() {
        // Standard input closes when the parent ends, however it ends.
        std::thread::spawn(|| {
            drop(std::io::copy(&mut std::io::stdin(), &mut std::io::sink()));
            std::process::exit(1);
        });
    }
    if arguments.roles.contains(&Name::Bank) {
        arguments.store.check(arguments.link.timeout.duration())?;
    }
    if let Some(device) = arguments.device {
        expweaver_model::Device::open(&expweaver_config::ModelSettings {
            device,
            ..Default::default()
        })
        .map_err(Fault::bad_input)?;
    }
    crate::block_on(serve(arguments, console))
}

async fn serve(arguments: Arguments, console: &Console) -> Result<(), Fault> {
    let (stop, roles) = (stop_requests()?, arguments.worker_roles());
    let coordinates = arguments.roles.contains(&Name::Coordinator);
    let default = if coordinates { DEFAULT_COORDINATOR } else { "127.0.0.1:0" };
    let socket = arguments.listen.map_or_else(|| default.parse().map_err(Fault::failed), Ok)?;
    let network = arguments.link.network(arguments.insecure, arguments.mutual_tls)?;
    let server = network.listen(socket, arguments.advertise.as_deref())?;
    if socket.ip().is_unspecified() && arguments.advertise.is_none() && !roles.is_empty() {
        return Err(Fault::BadInput(format!(
            "listening on {socket} needs --advertise, to say how others reach this process"
        )));
    }
    let is_local = |address: &str| {
        address.starts_with("localhost:")
            || address.parse().is_ok_and(|socket: SocketAddr| socket.ip().is_loopback())
    };
    if !coordinates && arguments.listen.is_none() && !is_local(&arguments.link.coordinator) {
        return Err(Fault::bad_input(
            "a coordinator on another machine must reach this process: pass --listen",
        ));
    }
    let metrics = arguments
        .metrics
        .map(|socket| network.permit(socket).and_then(|()| serve_metrics(socket)))
        .transpose()?;

    let mut routes = RoutesBuilder::default();
    let coordinator = match coordinates {
        true => Some(expweaver_coordinator::start(arguments.jobs()?, &network, &mut routes).await?),
        false => None,
    };
    server.serve(routes.clone().routes());
    let scratch = (roles.contains(&Role::Bank) && arguments.child_of.is_none())
        .then(tempfile::tempdir)
        .transpose()
        .map_err(Fault::failed)?;
    let worker = Worker {
        coordinator: network.peer(if coordinates {
            server.address()
        } else {
            &arguments.link.coordinator
        })?,
        store_dir: arguments
            .child_of
            .as_deref()
            .or(scratch.as_ref().map(|dir| dir.path()))
            .map(|dir| dir.join("bank"))
            .unwrap_or_default(),
        store: arguments.store,
        device: arguments.device,
        threads: arguments.threads,
        roles,
        network,
        routes,
    };
    let listening = json!({ "address": server.address(), "metrics": metrics.as_ref().map(|(socket, _)| socket.to_string()) });
    let text = if arguments.child_of.is_some() {
        listening.to_string()
    } else {
        format!("Listening on {}", server.address())
    };
    console.result(&listening, &text)?;

    // The process's own roles stay until its coordinator has saved the job.
    let leave = CancellationToken::new();
    let drain = async {
        stop.cancelled().await;
        let _then_leave = leave.drop_guard_ref();
        match &coordinator {
            Some(coordinator) => coordinator.drain().await,
            None => Ok(()),
        }
    };
    let (_roles, ()) = tokio::try_join!(worker.run(&server, &leave), drain)?;
    drop(coordinator);
    server.drain().await;
    Ok(())
}
