//! Shows runs to a person: their events as they happen, their questions, and how they ended.

mod ending;
pub mod format;
mod live;
mod questions;

use std::sync::Arc;

use halo_runtime::Runtime;
use halo_runtime::event::Record;

use crate::console;
pub use ending::{finish, render, render_failure};
pub use live::{Display, say};
pub use questions::{Questions, explain_pause, read_answer};

/// Somewhere else that a run's events go, such as the file of `--events`.
pub type EventSink = Arc<dyn Fn(&Record) + Send + Sync>;

/// Closes the runtime, and tells the user if telemetry was lost.
pub async fn close(runtime: &Runtime) {
    notes(runtime.close().await);
}

pub fn notes(notes: impl IntoIterator<Item = impl AsRef<str>>) {
    notes.into_iter().for_each(|note| console::labelled("note", note.as_ref()));
}
