//! One `service` process, which a test can read, freeze and end while it runs.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use crate::process::wait_until;
use crate::sandbox::Sandbox;

/// Killed when dropped.
pub struct Service {
    child: Child,
    log: PathBuf,
    /// Where it says that others can reach it.
    pub address: String,
    metrics: String,
}

impl Service {
    /// Returns once it listens. Its output and scratch files stay in the sandbox.
    #[track_caller]
    pub fn start(sandbox: &Sandbox, command: &mut Command) -> Self {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let number = STARTED.fetch_add(1, Ordering::Relaxed);
        let [output, log] = ["out", "log"].map(|kind| sandbox.path(format!("{number}.{kind}")));
        command.arg("--metrics=127.0.0.1:0").env("TMPDIR", sandbox.path("")).stdin(Stdio::null());
        command.stdout(File::create(&output).unwrap()).stderr(File::create(&log).unwrap());
        let child = command.spawn().unwrap();
        let mut service = Self { child, log, address: String::new(), metrics: String::new() };

        let said = || fs::read_to_string(&output).unwrap();
        wait_until("a service listens", || said().ends_with('\n') || service.has_ended());
        let said: Value = serde_json::from_str(&said()).expect("the service did not start");
        [service.address, service.metrics] =
            ["address", "metrics"].map(|key| said[key].as_str().unwrap().to_owned());
        service
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn signal(&mut self, signal: libc::c_int) {
        assert!(!self.has_ended(), "the service ended by itself");
        // SAFETY: `kill` touches no memory, and the id is our child's until we reap it.
        assert_eq!(unsafe { libc::kill(self.child.id() as libc::pid_t, signal) }, 0);
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_until("a service ends", || self.has_ended());
        self.child.wait().unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// The whole HTTP response from its metrics port.
    pub fn page(&self, path: &str) -> String {
        let (mut socket, mut page) = (TcpStream::connect(&self.metrics).unwrap(), String::new());
        socket.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        socket.read_to_string(&mut page).unwrap();
        page
    }

    /// `series` has its labels but not the prefix. One that has not appeared yet is 0.
    pub fn metric(&self, series: &str) -> f64 {
        let (page, start) = (self.page("/metrics"), format!("expweaver_{series} "));
        let value = page.lines().find_map(|line| line.strip_prefix(&start));
        value.map_or(0.0, |value| value.parse().unwrap())
    }

    pub fn leases(&self, role: &str) -> f64 {
        self.metric(&format!("leases_total{{role=\"{role}\"}}"))
    }

    /// For a coordinator: the processes of `role` that are ready for the running job.
    pub fn workers(&self, role: &str) -> f64 {
        self.metric(&format!("workers{{role=\"{role}\"}}"))
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
        if std::thread::panicking() {
            let log = fs::read_to_string(&self.log).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("{}:\n{}", self.address, lines[lines.len().saturating_sub(12)..].join("\n"));
        }
    }
}
