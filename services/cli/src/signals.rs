use expweaver_proto::Fault;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// What a shell reports for Ctrl-C, so that `train && next` does not go on.
pub(crate) const INTERRUPTED: u8 = 130;

/// Cancelled by the first Ctrl-C or SIGTERM. A second one ends the process at once.
pub(crate) fn stop_requests() -> Result<CancellationToken, Fault> {
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Fault::failed)?;
    let mut terminate = signal(SignalKind::terminate()).map_err(Fault::failed)?;
    let stop = CancellationToken::new();
    let requests = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if stop.is_cancelled() {
                std::process::exit(INTERRUPTED.into());
            }
            tracing::info!(
                "Stopping: work under way is finished and saved first. Press Ctrl-C again to quit at once"
            );
            stop.cancel();
        }
    });
    Ok(requests)
}
