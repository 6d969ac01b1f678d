//! A coordinator as an operator starts it, with the commands that join and steer it.

use std::process::{Command, ExitStatus};
use std::time::Duration;

use expweaver_proto::Security;
use serde_json::Value;

use super::job::{JOB, TIMEOUT, assert_unbroken, steps_logged};
use super::service::Service;
use crate::process::{Launch, wait_until};
use crate::sandbox::Sandbox;

pub const ALL_WORKERS: &str = "rollout,summarizer,bank,learner";

pub struct Deployment<'a> {
    pub sandbox: &'a Sandbox,
    pub coordinator: Service,
    pub token: String,
    flags: &'a str,
}

fn start_coordinator(sandbox: &Sandbox, token: &str, address: &str, flags: &str) -> Service {
    let words = format!("service coordinator --listen {address} {TIMEOUT} {flags}");
    Service::start(sandbox, sandbox.command(&words).env("EXPWEAVER_TOKEN", token))
}

impl<'a> Deployment<'a> {
    /// Jobs may read the whole sandbox, and their runs go in `runs`.
    pub fn start(sandbox: &'a Sandbox) -> Self {
        Self::with_flags(sandbox, "--data . --models .")
    }

    pub fn with_flags(sandbox: &'a Sandbox, flags: &'a str) -> Self {
        let token = Security::random_token();
        let coordinator = start_coordinator(sandbox, &token, "127.0.0.1:0", flags);
        Self { sandbox, coordinator, token, flags }
    }

    /// Ends the coordinator with `signal`, and starts another on its port.
    pub fn restart(&mut self, signal: libc::c_int) -> ExitStatus {
        self.coordinator.signal(signal);
        let status = self.coordinator.wait();
        self.coordinator =
            start_coordinator(self.sandbox, &self.token, &self.coordinator.address, self.flags);
        status
    }

    /// `expweaver` with the token, and with the coordinator at `address`.
    pub fn command_via(&self, address: &str, words: &str) -> Command {
        let mut command = self.sandbox.command(words);
        command.args(["--coordinator", address, TIMEOUT]).env("EXPWEAVER_TOKEN", &self.token);
        command
    }

    pub fn command(&self, words: &str) -> Command {
        self.command_via(&self.coordinator.address, words)
    }

    /// `words` holds the roles, and any flags.
    pub fn join(&self, words: &str) -> Service {
        self.join_via(&self.coordinator.address, words)
    }

    pub fn join_via(&self, address: &str, words: &str) -> Service {
        let words = format!("service {words} --listen 127.0.0.1:0");
        Service::start(self.sandbox, &mut self.command_via(address, &words))
    }

    /// [`JOB`], changed by `settings`.
    pub fn submit(&self, name: &str, settings: &[&str]) -> Command {
        let mut command = self.command(&format!("job submit letters.toml --name={name}"));
        command.set(JOB).set(settings);
        command
    }

    #[track_caller]
    pub fn job(&self, words: &str) -> Value {
        self.command(&format!("job {words}")).json()
    }

    /// Waits for a condition that is costly to check, for as long as the job `name` has not failed.
    #[track_caller]
    pub fn wait_until(&self, name: &str, what: &str, holds: impl Fn() -> bool) {
        let mut checks = 0;
        wait_until(what, || {
            checks += 1;
            if checks % 50 == 0 {
                let job = self.job(&format!("status {name}"));
                assert_ne!(job["state"], "failed", "{job}");
            }
            std::thread::sleep(Duration::from_millis(20));
            holds()
        });
    }

    /// Waits until the job is `steps` further than it is now.
    #[track_caller]
    pub fn advance(&self, name: &str, steps: usize) {
        let logged = || steps_logged(self.sandbox, &format!("runs/{name}"));
        let goal = logged() + steps;
        self.wait_until(name, "the job goes on", || logged() >= goal);
    }

    #[track_caller]
    pub fn pause_and_assert_unbroken(&self, name: &str) {
        let paused = self.job(&format!("pause {name}"));
        assert_eq!(paused["state"], "paused", "{paused}");
        assert_unbroken(self.sandbox, &format!("runs/{name}"), &paused, &[]);
    }
}
