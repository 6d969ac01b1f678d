//! Every job that the coordinator knows, kept in one file so that jobs outlive it.
//!
//! The file holds what each job should be doing. A running job is written as queued, and first in
//! line, so after a crash it simply starts again from its checkpoint.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use expweaver_config::Settings;
use expweaver_proto::{Directive, Fault, JobState, JobStatus, Progress};
use serde::{Deserialize, Serialize};

use crate::{Jobs, ONLY_JOB, Outcome};

const FORMAT: u32 = 1;
const MAX_JOBS: usize = 10_000;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) status: JobStatus,
    /// As submitted: paths are resolved again at each start.
    pub(crate) settings: Settings,
}

#[derive(Serialize, Deserialize)]
struct Saved<Jobs> {
    format: u32,
    jobs: Jobs,
}

pub(crate) struct Queue {
    file: Option<PathBuf>,
    records: Vec<Record>,
}

/// Keeps a second coordinator away from the same queue.
pub(crate) fn lock(jobs: &Jobs) -> Result<Option<File>, Fault> {
    let Jobs::Queue(folders) = jobs else { return Ok(None) };
    let path = folders.runs.join("queue.lock");
    let file = fs::create_dir_all(&folders.runs).and_then(|()| File::create(&path));
    let file =
        file.map_err(|error| Fault::Failed(format!("cannot create {}: {error}", path.display())))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(fs::TryLockError::WouldBlock) => {
            Err(Fault::BadInput(format!("another coordinator is using {}", folders.runs.display())))
        }
        Err(error) => Err(Fault::Failed(format!("cannot lock {}: {error}", path.display()))),
    }
}

impl Record {
    fn queued(name: &str, settings: Settings) -> Self {
        let progress = Progress { steps: settings.train.steps, ..Progress::default() };
        let status = JobStatus {
            name: name.into(),
            state: JobState::Queued,
            progress,
            failure: None,
            outcome_json: None,
        };
        Self { status, settings }
    }
}

impl Queue {
    pub(crate) fn open(jobs: &Jobs) -> Result<Self, Fault> {
        let path = match jobs {
            Jobs::One { settings, .. } => {
                return Ok(Self {
                    file: None,
                    records: vec![Record::queued(ONLY_JOB, *settings.clone())],
                });
            }
            Jobs::Queue(folders) => folders.runs.join("queue.json"),
        };
        let unreadable = |cause: &dyn std::fmt::Display| {
            Fault::BadInput(format!("cannot read {}: {cause}", path.display()))
        };
        let records = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(unreadable(&error)),
            Ok(bytes) => match serde_json::from_slice::<Saved<serde_json::Value>>(&bytes)
                .map_err(|error| unreadable(&error))?
            {
                Saved { format: FORMAT, jobs } => {
                    serde_json::from_value(jobs).map_err(|error| unreadable(&error))?
                }
                Saved { format, .. } => {
                    return Err(unreadable(&format!("format {format} needs a newer ExpWeaver")));
                }
            },
        };
        Ok(Self { file: Some(path), records })
    }

    pub(crate) fn statuses(&self) -> impl Iterator<Item = &JobStatus> {
        self.records.iter().map(|record| &record.status)
    }

    pub(crate) fn next(&self) -> Option<&Record> {
        self.records.iter().find(|record| record.status.state == JobState::Queued)
    }

    pub(crate) fn get(&self, name: &str) -> Result<&Record, Fault> {
        Ok(&self.records[self.index(name)?])
    }

    fn index(&self, name: &str) -> Result<usize, Fault> {
        let found = self.records.iter().position(|record| record.status.name == name);
        found.ok_or_else(|| Fault::BadInput(format!("there is no job named {name:?}")))
    }

    pub(crate) fn submit(
        &mut self,
        name: &str,
        settings: Settings,
        running: bool,
    ) -> Result<(), Fault> {
        let Ok(index) = self.index(name) else {
            if self.records.len() >= MAX_JOBS {
                return Err(Fault::Failed(format!(
                    "the queue is full: it holds {MAX_JOBS} jobs, past ones included"
                )));
            }
            self.records.push(Record::queued(name, settings));
            return self.save();
        };
        let known = &mut self.records[index];
        match (known.status.state, known.settings == settings) {
            (JobState::Queued | JobState::Finished, true) => Ok(()),
            (JobState::Cancelled, _) => {
                Err(Fault::BadInput(format!("job {name} was cancelled; choose another name")))
            }
            (state, _) if running || state == JobState::Queued => Err(Fault::BadInput(format!(
                "job {name} is under way with other settings; pause it first, or choose another name"
            ))),
            _ => {
                let changes = settings.changes_that_alter_training(&known.settings);
                if known.status.progress.checkpoint_step.is_some() && !changes.is_empty() {
                    return Err(Fault::BadInput(format!(
                        "job {name} cannot be resumed so: {}. Choose another name",
                        changes.join("; ")
                    )));
                }
                (known.status.progress.steps, known.settings) = (settings.train.steps, settings);
                self.requeue(index)
            }
        }
    }

    pub(crate) fn direct(&mut self, name: &str, directive: Directive) -> Result<(), Fault> {
        let index = self.index(name)?;
        let state = &mut self.records[index].status.state;
        *state = match (directive, *state) {
            (Directive::Resume, JobState::Queued) => return Ok(()),
            (Directive::Resume, JobState::Paused | JobState::Failed) => return self.requeue(index),
            (Directive::Pause, JobState::Queued | JobState::Paused) => JobState::Paused,
            (Directive::Cancel, state) if state != JobState::Finished => JobState::Cancelled,
            (_, state) => return Err(Fault::BadInput(format!("job {name} is {state}"))),
        };
        self.save()
    }

    /// A job that stopped short keeps the state that its owner asked for.
    pub(crate) fn end(
        &mut self,
        name: &str,
        progress: Progress,
        outcome: Result<Option<Box<Outcome>>, Fault>,
    ) -> Result<(), Fault> {
        let index = self.index(name)?;
        let status = &mut self.records[index].status;
        status.progress = Progress { activity: String::new(), seconds_left: None, ..progress };
        match outcome {
            Ok(None) => {}
            Ok(Some(outcome)) => {
                status.state = if outcome.finished { JobState::Finished } else { status.state };
                status.outcome_json = Some(serde_json::to_string(&outcome).map_err(Fault::failed)?);
            }
            Err(fault) => (status.state, status.failure) = (JobState::Failed, Some(fault)),
        }
        if self.file.is_some() {
            let cause =
                status.failure.as_ref().map(|failure| format!(": {failure}")).unwrap_or_default();
            tracing::info!("Job {name} is {}{cause}", status.state);
        }
        self.save()
    }

    fn requeue(&mut self, index: usize) -> Result<(), Fault> {
        let mut record = self.records.remove(index);
        (record.status.state, record.status.failure) = (JobState::Queued, None);
        self.records.push(record);
        self.save()
    }

    fn save(&self) -> Result<(), Fault> {
        let Some(path) = &self.file else { return Ok(()) };
        let bytes = serde_json::to_vec_pretty(&Saved { format: FORMAT, jobs: &self.records })
            .map_err(Fault::failed)?;
        tokio::task::block_in_place(|| replace(path, &bytes)).map_err(|error| {
            Fault::Failed(format!(
                "cannot write {}: {error}. The change holds only until the coordinator restarts",
                path.display()
            ))
        })
    }
}

fn replace(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let draft = path.with_extension("new");
    let mut file = File::create(&draft)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}
