//! A `train --workers` command and its children.

use std::fs;
use std::process::Command;

use libc::{c_int, pid_t};
use serde::Deserialize;
use serde_json::Value;

use super::job::{JOB, TIMEOUT, steps_logged};
use crate::process::{Finished, Launch, Process, wait_until};
use crate::sandbox::{ENDLESS, Sandbox};

pub const ROLES: [&str; 5] = ["rollout", "summarizer", "bank", "learner", "coordinator"];

/// One entry of `processes.json`.
#[derive(Deserialize)]
pub struct Member {
    pub role: String,
    pub pid: pid_t,
    pub address: String,
}

impl Member {
    /// A zombie has ended, whether or not anyone has reaped it yet.
    pub fn is_running(&self) -> bool {
        let state = Command::new("ps").args(["-o", "stat=", "-p", &self.pid.to_string()]).output();
        state.unwrap().stdout.trim_ascii().first().is_some_and(|&state| state != b'Z')
    }

    pub fn signal(&self, signal: c_int) {
        // SAFETY: `kill` touches no memory.
        assert_eq!(unsafe { libc::kill(self.pid, signal) }, 0, "the {} is gone", self.role);
    }
}

pub fn members(sandbox: &Sandbox, run: &str) -> Vec<Member> {
    let listed = fs::read(sandbox.path(run).join("processes.json"));
    listed.map_or_else(|_| Vec::new(), |bytes| serde_json::from_slice(&bytes).unwrap())
}

pub fn with_workers(sandbox: &Sandbox, run: &str, workers: usize, settings: &[&str]) -> Command {
    let mut command = sandbox.train(run, settings);
    command.arg(format!("--workers={workers}")).arg(TIMEOUT);
    command
}

/// An endless run of [`JOB`] in the folder `run`, with two rollout workers.
pub struct Family<'a> {
    sandbox: &'a Sandbox,
    parent: Option<Process>,
}

impl<'a> Family<'a> {
    pub fn start(sandbox: &'a Sandbox, settings: &[&str]) -> Self {
        let parent = with_workers(sandbox, "run", 2, JOB).set(&[ENDLESS]).set(settings).start();
        let mut family = Self { sandbox, parent: Some(parent) };
        family.advance(3);
        family
    }

    #[track_caller]
    fn wait_until(&mut self, what: &str, holds: impl Fn() -> bool) {
        let parent = self.parent.as_mut().unwrap();
        wait_until(what, || holds() || parent.has_ended());
        if parent.has_ended() {
            panic!("it ended before {what}: {}", self.parent.take().unwrap().wait().stderr);
        }
    }

    /// Waits until the run is `steps` further than it is now.
    #[track_caller]
    pub fn advance(&mut self, steps: usize) {
        let sandbox = self.sandbox;
        let goal = steps_logged(sandbox, "run") + steps;
        self.wait_until("the run goes on", || steps_logged(sandbox, "run") >= goal);
    }

    pub fn members(&self) -> Vec<Member> {
        members(self.sandbox, "run")
    }

    /// The last process listed for `role`.
    pub fn member(&self, role: &str) -> Member {
        self.members().into_iter().rfind(|member| member.role == role).unwrap()
    }

    /// Sends `signal` to all of `victims`, and waits until each has been replaced.
    #[track_caller]
    pub fn strike(&mut self, victims: &[Member], signal: c_int) {
        victims.iter().for_each(|victim| victim.signal(signal));
        let sandbox = self.sandbox;
        let is_victim = |member: &Member| victims.iter().any(|victim| victim.pid == member.pid);
        self.wait_until("a replacement starts", || !members(sandbox, "run").iter().any(is_victim));
        assert!(!victims.iter().any(Member::is_running), "a replaced process was left behind");
    }

    pub fn signal(mut self, signal: c_int) -> Finished {
        self.parent.take().unwrap().signal(signal)
    }

    /// Presses Ctrl-C, and returns the result.
    #[track_caller]
    pub fn interrupt(self) -> Value {
        let finished = self.signal(libc::SIGINT);
        assert_eq!(finished.status.code(), Some(130), "{}", finished.stderr);
        assert!(!finished.stderr.contains("panicked"), "{}", finished.stderr);
        finished.json()
    }
}
