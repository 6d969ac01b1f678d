//! Follows a job through the control API, and reports how it ended.

use std::process::ExitCode;
use std::time::Duration;

use expweaver_config::MemoryKind;
use expweaver_coordinator::Outcome;
use expweaver_proto::{Fault, JobState, JobStatus, Peer, Progress};
use futures::TryStreamExt;
use indicatif::HumanDuration;
use serde_json::json;

use crate::console::Console;
use crate::signals::INTERRUPTED;

const RECONNECT_AFTER: Duration = Duration::from_millis(200);

pub(crate) fn describe(progress: &Progress) -> String {
    let parts = [
        progress.reward.map(|reward| format!("reward {reward:.2}")),
        progress.tokens_per_second.map(|rate| format!("{rate:.0} tokens/s")),
        progress
            .seconds_left
            .map(|left| format!("{:#} left", HumanDuration(Duration::from_secs(left as u64)))),
        Some(progress.activity.clone()).filter(|activity| !activity.is_empty()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// Shows a bar until the job is neither queued nor running. It waits out a coordinator's restart.
pub(crate) async fn until_stopped(
    coordinator: &Peer,
    name: &str,
    console: &Console,
    mut each: impl FnMut(&JobStatus),
) -> Result<JobStatus, Fault> {
    let bar = console.bar(0);
    loop {
        let watch = async {
            let mut changes = coordinator.watch(name).await?;
            while let Some(job) = changes.try_next().await? {
                bar.set_length(job.progress.steps);
                bar.set_position(job.progress.step);
                bar.set_message(if job.state == JobState::Queued {
                    "queued".into()
                } else {
                    describe(&job.progress)
                });
                each(&job);
                if !job.state.is_active() {
                    return Ok(job);
                }
            }
            Err(Fault::Unavailable(String::new()))
        };
        match watch.await {
            Err(Fault::Unavailable(_)) => bar.set_message("waiting for the coordinator"),
            ended => return ended,
        }
        tokio::time::sleep(RECONNECT_AFTER).await;
    }
}

/// `None` if the job stopped before it had anything to report.
pub(crate) fn outcome(job: &JobStatus) -> Result<Option<Outcome>, Fault> {
    match &job.failure {
        Some(fault) => Err(fault.clone()),
        None => {
            job.outcome_json.as_deref().map(serde_json::from_str).transpose().map_err(Fault::failed)
        }
    }
}

/// `place` says where the run is, and `resume` how to go on with it.
pub(crate) fn report(
    job: &JobStatus,
    place: &str,
    resume: &str,
    console: &Console,
) -> Result<ExitCode, Fault> {
    let finished = job.state == JobState::Finished;
    let step =
        if finished { job.progress.step } else { job.progress.checkpoint_step.unwrap_or_default() };
    let mut text = if finished {
        format!("Trained {step} steps {place}\n")
    } else {
        format!("Stopped after step {step}. {resume}\n")
    };
    let mut result = json!({ "steps": step, "finished": finished });
    if let Some(Outcome { state, checkpoint, .. }) =
        outcome(job)?.filter(|outcome| outcome.step == step)
    {
        let after = state.test_after.filter(|scored| scored.step == step);
        let lines = [
            ("test, before", state.test_before.map(|before| before.score.to_string())),
            ("test, after", after.map(|after| after.score.to_string())),
            ("best dev", state.best().map(|best| format!("{}, at step {}", best.score, best.step))),
            (
                "bank",
                (state.settings.memory.kind != MemoryKind::None)
                    .then(|| format!("{} experiences", state.bank_entries)),
            ),
            (
                "quarantined",
                (!state.quarantined.is_empty())
                    .then(|| format!("{} problems", state.quarantined.len())),
            ),
            ("weights_sha256", Some(state.weights_sha256.clone())),
        ];
        text.extend(
            lines.into_iter().filter_map(|(label, value)| Some(format!("\n{label:<16}{}", value?))),
        );
        result = json!({
            "steps": step,
            "finished": finished,
            "weights_sha256": state.weights_sha256,
            "bank_entries": state.bank_entries,
            "checkpoint": checkpoint,
            "test_before": state.test_before,
            "test_after": after,
            "best_dev": state.best(),
            "quarantined": state.quarantined,
        });
    }
    console.result(&result, text.trim_end())?;
    Ok(if finished { ExitCode::SUCCESS } else { INTERRUPTED.into() })
}
