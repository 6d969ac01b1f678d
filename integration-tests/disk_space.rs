//! Running out of room is a clear error, and costs no checkpoint.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::ending::Ending;
use crate::process::Launch;
use crate::sandbox::Sandbox;

/// Writes past 16 KiB then fail, much as they do on a full disk. The weights are larger.
fn limit_file_size(command: &mut Command) -> &mut Command {
    let limit = || {
        let size = libc::rlimit { rlim_cur: 16 << 10, rlim_max: 16 << 10 };
        // SAFETY: ignoring a signal installs no handler, and `size` outlives the call.
        let failed = unsafe {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN) == libc::SIG_ERR
                || libc::setrlimit(libc::RLIMIT_FSIZE, &size) != 0
        };
        if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
    };
    // SAFETY: the closure makes two system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(limit) }
}

/// Without memory the checkpoint meets the limit first, and with it the store does.
const KINDS: [(&str, &str); 2] = [("none", "memory.kind=none"), ("latent", "memory.kind=latent")];

#[test]
fn a_write_that_fails_for_size_is_explained_and_the_last_checkpoint_survives() {
    let sandbox = Sandbox::new();
    for ((run, kind), words) in KINDS.into_iter().zip(["the disk is full", "latent/bank"]) {
        sandbox.train(run, &[kind, "train.steps=2"]).json();
        let before = sandbox.contents(format!("{run}/checkpoints"));
        limit_file_size(&mut sandbox.train(run, &[kind])).finish().failed(1, &[words, "too large"]);
        assert_eq!(sandbox.contents(format!("{run}/checkpoints")), before);
        let unbroken = Ending::reach(&sandbox, &format!("{run} unbroken"), &[kind]);
        Ending::reach(&sandbox, run, &[kind]).assert_is(&unbroken, run);
    }
}

struct SmallDisk(PathBuf);

impl SmallDisk {
    fn mount(path: PathBuf) -> Self {
        fs::create_dir(&path).unwrap();
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", "-o", "size=64m", "tmpfs"]).arg(&path).finish().succeeded();
        Self(path)
    }

    /// Takes all but `spare` bytes, as another program might.
    fn fill(&self, spare: u64) -> PathBuf {
        let path = self.0.join("filler");
        let mut filler = File::create(&path).unwrap();
        let error = io::copy(&mut io::repeat(1), &mut filler).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
        filler.set_len(filler.metadata().unwrap().len() - spare).unwrap();
        path
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        drop(Command::new("umount").arg(&self.0).status());
    }
}

#[test]
#[ignore = "mounts a tmpfs"]
fn full_disk_is_explained_and_the_run_resumes_once_there_is_room() {
    let sandbox = Sandbox::new();
    let disk = SmallDisk::mount(sandbox.path("disk"));
    for (name, kind) in KINDS {
        let run = format!("disk/{name}");
        sandbox.train(&run, &[kind, "train.steps=2"]).json();
        let before = sandbox.contents(format!("{run}/checkpoints"));
        // With nothing spare the first write fails. With a little, half of a checkpoint fits.
        for spare in [0, 100 << 10] {
            let filler = disk.fill(spare);
            sandbox.train(&run, &[kind]).finish().failed(1, &["the disk is full", &run]);
            assert_eq!(sandbox.contents(format!("{run}/checkpoints")), before);
            fs::remove_file(filler).unwrap();
        }
        let unbroken = Ending::reach(&sandbox, name, &[kind]);
        Ending::reach(&sandbox, &run, &[kind]).assert_is(&unbroken, name);
    }
}
