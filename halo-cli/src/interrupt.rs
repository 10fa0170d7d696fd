//! Ctrl-C and SIGTERM.

use futures::{Stream, StreamExt, stream};
pub use halo_runtime::exit_code::INTERRUPTED;
use tokio_util::sync::CancellationToken;

/// A token that the first signal cancels, so that child processes are stopped and the run is
/// recorded. A second signal ends the process at once. Call it inside the runtime.
pub fn on_signal() -> CancellationToken {
    let token = CancellationToken::new();
    let cancel = token.clone();
    // Listening starts here, not when the task first runs, so that no early signal slips through.
    if let Ok(mut signals) = signals() {
        tokio::spawn(async move {
            signals.next().await;
            cancel.cancel();
            signals.next().await;
            std::process::exit(INTERRUPTED.into());
        });
    }
    token
}

#[cfg(unix)]
fn signals() -> std::io::Result<impl Stream<Item = ()> + Unpin> {
    use tokio::signal::unix::{SignalKind, signal};
    let stream = |kind| signal(kind).map(|mut signal| stream::poll_fn(move |context| signal.poll_recv(context)));
    Ok(stream::select(stream(SignalKind::interrupt())?, stream(SignalKind::terminate())?))
}

#[cfg(windows)]
fn signals() -> std::io::Result<impl Stream<Item = ()> + Unpin> {
    let mut signal = tokio::signal::windows::ctrl_c()?;
    Ok(stream::poll_fn(move |context| signal.poll_recv(context)))
}
