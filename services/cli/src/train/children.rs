//! `train --workers`: every role as a child process, replaced when it dies or stops answering.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use expweaver_checkpoint::{CheckpointError, RunFolder};
use expweaver_config::{MemoryKind, Settings};
use expweaver_coordinator::checkpoint_fault;
use expweaver_proto::{Fault, JobStatus, Network, Role};
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio_util::sync::CancellationToken;

use super::{Layout, follow};
use crate::console::Console;

/// Starts in a row that may fail before the command gives up.
const MAX_FAILED_STARTS: u32 = 5;
/// Losses of one process at one step, such as to a lack of memory. A quarantine takes six.
const MAX_LOSSES_IN_A_STEP: u32 = 30;

struct Family<'a> {
    program: PathBuf,
    out: &'a Path,
    token: &'a str,
    settings_json: String,
    layout: &'a Layout,
    network: &'a Network,
    console: &'a Console,
    listed: Mutex<BTreeMap<usize, Listed>>,
    furthest_step: AtomicU64,
}

/// One entry of `processes.json`.
#[derive(Clone, Serialize)]
struct Listed {
    role: &'static str,
    pid: u32,
    address: String,
}

/// What a child prints once it serves.
#[derive(Deserialize)]
struct Listening {
    address: String,
}

struct Member {
    index: usize,
    role: &'static str,
    flags: Vec<OsString>,
}

pub(super) async fn train(
    layout: &Layout,
    settings: &Settings,
    out: &Path,
    token: &str,
    network: &Network,
    stop: &CancellationToken,
    console: &Console,
) -> Result<JobStatus, Fault> {
    let mut locked = lock(out);
    // The children of a parent that was just killed take a moment to notice.
    for _ in 0..20 {
        if locked.is_err() {
            tokio::time::sleep(Duration::from_millis(50)).await;
            locked = lock(out);
        }
    }
    let _lock = locked?;
    let family = Family {
        program: std::env::current_exe().map_err(Fault::failed)?,
        settings_json: serde_json::to_string(settings).map_err(Fault::failed)?,
        listed: Mutex::default(),
        furthest_step: AtomicU64::default(),
        out,
        token,
        layout,
        network,
        console,
    };
    let on = |address: &str| Member {
        index: 0,
        role: "coordinator",
        flags: vec!["--listen".into(), address.into()],
    };
    let (first, address) = family.start(&on("127.0.0.1:0")).await?;
    let mut members = vec![(on(&address), Some((first, address.clone())))];
    members.extend(workers(layout, settings, &address).map(|member| (member, None)));
    let supervised = try_join_all(
        members.into_iter().map(|(member, running)| family.supervise(member, running)),
    );
    let coordinator = network.peer(&address)?;
    let note =
        |job: &JobStatus| _ = family.furthest_step.fetch_max(job.progress.step, Ordering::Relaxed);
    tokio::select! {
        job = follow(&coordinator, network, stop, console, note) => job,
        ended = supervised => Err(ended.err().unwrap_or_else(|| Fault::failed("the roles stopped"))),
    }
}

/// The coordinator holds the run folder. This keeps a second parent out while it is restarted.
fn lock(out: &Path) -> Result<File, Fault> {
    let _folder = RunFolder::open(out).map_err(checkpoint_fault)?;
    let file = File::create(out.join("processes.lock"))
        .map_err(|error| Fault::Failed(format!("cannot write in {}: {error}", out.display())))?;
    file.try_lock()
        .map_err(|_| checkpoint_fault(CheckpointError::Locked { dir: out.to_owned() }))?;
    Ok(file)
}

fn workers(
    layout: &Layout,
    settings: &Settings,
    coordinator: &str,
) -> impl Iterator<Item = Member> {
    let with_memory = usize::from(settings.memory.kind != MemoryKind::None);
    let counts = [
        (Role::Learner, settings.train.learners),
        (Role::Rollout, layout.workers.map_or(1, |count| count.get().into())),
        (Role::Summarizer, with_memory),
        (Role::Bank, with_memory),
    ];
    let mut devices = layout.devices.iter().cycle();
    let roles = counts.into_iter().flat_map(|(role, count)| std::iter::repeat_n(role, count));
    roles.zip(1..).map(move |(role, index)| {
        let mut flags = vec![format!("--coordinator={coordinator}")];
        flags.extend(devices.next().map(|device| format!("--device={device}")));
        flags.extend(layout.store.qdrant_url.iter().map(|url| format!("--qdrant-url={url}")));
        Member { index, role: role.name(), flags: flags.into_iter().map(Into::into).collect() }
    })
}

impl Family<'_> {
    /// Ends only if the member cannot be kept alive.
    async fn supervise(
        &self,
        member: Member,
        mut running: Option<(Child, String)>,
    ) -> Result<(), Fault> {
        let (mut failed_starts, mut losses, mut lost_at) = (0, 0, 0);
        loop {
            let started = match running.take() {
                Some(running) => Ok(running),
                None => self.start(&member).await,
            };
            let (mut child, address) = match started {
                Err(Fault::Unavailable(_)) if failed_starts < MAX_FAILED_STARTS => {
                    failed_starts += 1;
                    tokio::time::sleep(self.network.heartbeat() * (1 << failed_starts)).await;
                    continue;
                }
                started => started?,
            };
            failed_starts = 0;
            // `wait` would close the child's standard input, which tells it that this process is gone.
            let _lifeline = child.stdin.take();
            let peer = self.network.peer(&address)?;
            let silence = async {
                while peer.is_alive().await {
                    tokio::time::sleep(self.network.heartbeat()).await;
                }
            };
            let how = tokio::select! {
                biased;
                _ = child.wait() => "ended",
                () = silence => "stopped answering",
            };
            tracing::warn!("The {} {how}, and is being replaced", member.role);
            drop(child.kill().await);
            let step = self.furthest_step.load(Ordering::Relaxed);
            losses = if std::mem::replace(&mut lost_at, step) == step { losses + 1 } else { 1 };
            if losses == MAX_LOSSES_IN_A_STEP {
                return Err(Fault::Failed(format!(
                    "the {} was lost {losses} times with no step taken; it may be out of memory",
                    member.role
                )));
            }
        }
    }

    async fn start(&self, member: &Member) -> Result<(Child, String), Fault> {
        let cannot_start =
            |cause: &dyn std::fmt::Display| format!("the {} could not start: {cause}", member.role);
        let mut child = Command::new(&self.program)
            .args(["service", member.role, &format!("--timeout={}", self.layout.timeout.seconds)])
            .arg([OsString::from("--child-of"), self.out.into()].join("=".as_ref()))
            .args(&member.flags)
            .env("EXPWEAVER_TOKEN", self.token)
            .env("EXPWEAVER_RUN_SETTINGS", &self.settings_json)
            .env("RUST_LOG", &self.console.filter)
            // Ctrl-C reaches only the parent, which stops the job in good order.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| Fault::Failed(cannot_start(&error)))?;
        let (mut said, log) =
            (String::new(), child.stderr.take().map(|log| BufReader::new(log).split(b'\n')));
        let console = self.console.clone();
        let relay = tokio::spawn(async move {
            let Some(mut lines) = log else { return };
            while let Ok(Some(line)) = lines.next_segment().await {
                console.note(&String::from_utf8_lossy(&line));
            }
        });
        if let Some(output) = child.stdout.take() {
            drop(
                tokio::time::timeout(
                    self.network.timeout() * 10,
                    BufReader::new(output).read_line(&mut said),
                )
                .await,
            );
        }
        let (Ok(Listening { address }), Some(pid)) = (serde_json::from_str(&said), child.id())
        else {
            drop(child.start_kill());
            let (status, _) = tokio::join!(child.wait(), relay);
            let bad_input =
                status.is_ok_and(|status| status.code() == Some(crate::BAD_INPUT.into()));
            let cause = cannot_start(&"see its message above");
            return Err(if bad_input { Fault::BadInput(cause) } else { Fault::Unavailable(cause) });
        };
        self.list(member.index, Listed { role: member.role, pid, address: address.clone() });
        Ok((child, address))
    }

    fn list(&self, index: usize, process: Listed) {
        let mut listed = self.listed.lock().unwrap_or_else(PoisonError::into_inner);
        listed.insert(index, process);
        let (draft, path) = (self.out.join("processes.new"), self.out.join("processes.json"));
        let text = serde_json::json!(listed.values().collect::<Vec<_>>()).to_string();
        if let Err(error) = fs::write(&draft, text).and_then(|()| fs::rename(&draft, &path)) {
            tracing::warn!("cannot write {}: {error}", path.display());
        }
    }
}
