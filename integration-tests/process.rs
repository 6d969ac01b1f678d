//! Runs the binary, follows it, and checks how it ended.

use std::fs;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::NamedTempFile;

/// Only a hang takes this long, however loaded the machine is.
pub const HANG: Duration = Duration::from_secs(300);

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < HANG, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
    text.lines().map(parse).collect()
}

pub trait Launch {
    fn set(&mut self, assignments: &[&str]) -> &mut Self;
    fn start(&mut self) -> Process;

    fn finish(&mut self) -> Finished {
        self.start().wait()
    }

    /// Succeeds with one object, and nothing else, on standard output.
    #[track_caller]
    fn json(&mut self) -> Value {
        self.finish().succeeded().json()
    }
}

impl Launch for Command {
    fn set(&mut self, assignments: &[&str]) -> &mut Self {
        self.args(assignments.iter().flat_map(|assignment| ["--set", assignment]))
    }

    fn start(&mut self) -> Process {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        self.stdin(Stdio::null()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Process { child: self.spawn().unwrap(), stdout, stderr }
    }
}

/// Killed when dropped, so that a failed test leaves nothing running.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Counts this process's own steps, not those of the checkpoint that it resumed from.
    pub fn steps_taken(&self) -> usize {
        text(&self.stderr).lines().filter(|line| line.contains(": reward ")).count()
    }

    #[track_caller]
    pub fn wait_for_steps(&mut self, steps: usize) {
        wait_until("enough steps are taken", || self.steps_taken() >= steps || self.has_ended());
        assert!(self.steps_taken() >= steps, "it ended early: {}", text(&self.stderr));
    }

    pub fn signal(mut self, signal: libc::c_int) -> Finished {
        if !self.has_ended() {
            // SAFETY: `kill` touches no memory, and the id is our child's until we reap it.
            assert_eq!(unsafe { libc::kill(self.child.id() as libc::pid_t, signal) }, 0);
        }
        self.wait()
    }

    pub fn wait(mut self) -> Finished {
        wait_until("the process ends", || self.has_ended());
        let status = self.child.wait().unwrap();
        Finished { status, stdout: text(&self.stdout), stderr: text(&self.stderr) }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

fn text(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert!(self.status.success(), "{}: {}", self.status, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let value: Value = serde_json::from_str(&self.stdout).expect(&self.stdout);
        assert!(value.is_object(), "{value}");
        value
    }

    /// Exited with `code` and no result, and its error holds each of `words`.
    #[track_caller]
    pub fn failed(&self, code: i32, words: &[&str]) {
        assert_eq!(self.status.code(), Some(code), "{}", self.stderr);
        assert_eq!(self.stdout, "");
        assert!(!self.stderr.contains("panicked"), "{}", self.stderr);
        let (_, error) = self.stderr.split_once("error: ").expect(&self.stderr);
        for word in words {
            assert!(error.contains(word), "{word:?} is not in: {error}");
        }
    }

    #[track_caller]
    pub fn refused(&self, words: &[&str]) {
        self.failed(2, words);
    }

    pub fn warnings(&self) -> Vec<&str> {
        self.stderr.lines().filter_map(|line| line.strip_prefix("warning: ")).collect()
    }
}
