//! The two ends of a request in progress: the binding holds a [`Run`], and the work holds a [`Caller`].

use std::any::Any;
use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use futures::channel::{mpsc, oneshot};
use futures::{FutureExt, SinkExt, StreamExt};
use halo_runtime::{CancellationToken, Ending, ErrorKind, Failure};
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::process::{lock, spawn};

/// What a run tells its caller.
pub struct Message {
    /// `partial`, `tool`, `log` or `result`. The first and the last are as the server-sent events of `halo serve`.
    pub kind: &'static str,
    pub json: String,
}

impl Message {
    pub(crate) fn new(kind: &'static str, data: &impl Serialize) -> Self {
        // JSON refuses only a map whose keys are not strings, and no message has one.
        Self { kind, json: serde_json::to_string(data).unwrap_or_default() }
    }

    pub(crate) fn log(level: &str, text: &str) -> Self {
        Self::new("log", &json!({ "level": level, "text": text }))
    }

    /// The result of a request that gives nothing back.
    pub(crate) fn done() -> Self {
        Self::new("result", &json!({ "status": "completed", "output": null }))
    }

    pub(crate) fn refusal(failure: Failure) -> Self {
        Self::new("result", &Ending::Failed(failure).summary(None))
    }

    pub(crate) fn cancelled() -> Self {
        Self::new("result", &Ending::Halted(Ending::CANCELLED.into()).summary(None))
    }
}

/// A host tool's result as JSON, or why it has none.
type Reply = Result<String, String>;

#[derive(Default)]
struct Shared {
    cancellation: CancellationToken,
    calls_made: AtomicU32,
    open_calls: Mutex<HashMap<u32, oneshot::Sender<Reply>>>,
}

/// A request in progress. Dropping it cancels the request.
pub struct Run {
    messages: Mutex<mpsc::Receiver<Message>>,
    shared: Arc<Shared>,
}

#[derive(Clone)]
pub(crate) struct Caller {
    messages: mpsc::Sender<Message>,
    shared: Arc<Shared>,
}

impl Run {
    /// What `work` gives, or its failure or panic, is the last message.
    pub(crate) fn start<F>(work: impl FnOnce(Caller) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Message, Failure>> + Send,
    {
        let ((sender, receiver), shared) = (mpsc::channel(0), Arc::<Shared>::default());
        let caller = Caller { messages: sender, shared: shared.clone() };
        let inner = caller.clone();
        let spawned = spawn(async move {
            let outcome = AssertUnwindSafe(async { work(inner.clone()).await }).catch_unwind().await;
            inner.tell(outcome.unwrap_or_else(|panic| Err(failure_of(&*panic))).unwrap_or_else(Message::refusal));
        });
        spawned.unwrap_or_else(|failure| caller.tell(Message::refusal(failure)));
        Self { messages: Mutex::new(receiver), shared }
    }

    /// The next message. There is nothing to wait for after a `result`.
    pub fn poll(&self, context: &mut Context) -> Poll<Message> {
        lock(&self.messages).poll_next_unpin(context).map(|message| message.unwrap_or_else(Message::cancelled))
    }

    /// Answers the `tool` message with this id. An answer that nothing waits for any longer is dropped.
    pub fn reply(&self, id: u32, reply: Result<String, String>) {
        if let Some(call) = lock(&self.shared.open_calls).remove(&id) {
            drop(call.send(reply));
        }
    }

    /// Stops the run and its requests, and halts a stored task. The `result` still comes.
    pub fn cancel(&self) {
        self.shared.cancellation.cancel();
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl Caller {
    pub fn cancellation(&self) -> &CancellationToken {
        &self.shared.cancellation
    }

    /// Never waits, because the channel has room for one message from each clone of its sender.
    pub fn tell(&self, message: Message) {
        drop(self.messages.clone().try_send(message));
    }

    /// Waits until the message has been taken, so that a slow reader is given fewer and larger partials.
    pub async fn hand_over(&mut self, message: Message) {
        self.shared.cancellation.run_until_cancelled(self.messages.send(message)).await;
    }

    pub async fn call_tool(self, name: String, arguments: Box<RawValue>) -> Result<Box<RawValue>, String> {
        #[derive(Serialize)]
        struct Call {
            id: u32,
            name: String,
            arguments: Box<RawValue>,
        }
        let (id, (sender, reply)) = (self.shared.calls_made.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        lock(&self.shared.open_calls).insert(id, sender);
        self.tell(Message::new("tool", &Call { id, name, arguments }));
        let json = reply.await.map_err(|cancelled| cancelled.to_string())??;
        RawValue::from_string(json).map_err(|error| format!("its result is not JSON: {error}"))
    }
}

pub(crate) fn failure_of(panic: &(dyn Any + Send)) -> Failure {
    let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    Failure::new(ErrorKind::EvaluationError, format!("Halo panicked: {}", text.unwrap_or("no message")))
        .with_help("this is a bug in Halo; other calls are not affected")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next(run: &Run) -> Message {
        futures::executor::block_on(std::future::poll_fn(|context| run.poll(context)))
    }

    /// No program makes Halo panic, so the packages' own tests cannot show this.
    #[test]
    fn a_panic_is_a_failed_result_and_later_runs_work() {
        let failed = next(&Run::start(async |_| panic!("at {}", 7)));
        assert_eq!(failed.kind, "result");
        assert!(failed.json.contains(r#""type":"EvaluationError","message":"Halo panicked: at 7""#), "{}", failed.json);
        assert_eq!(next(&Run::start(async |_| Ok(Message::new("result", &1)))).json, "1");
    }
}
