//! A batch's progress bar and its closing summary, on stderr.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use halo_runtime::Ending;
use halo_runtime::batch::Summary;
use halo_runtime::effect::Usage;
use halo_runtime::event::{Event, ReplySource};
use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use crate::display::format::{clipped, dollars, duration, usage};
use crate::{console, display};

/// Every row may have the same thing to say. Past this many different notices, `halo task trace` has them.
const NOTICES_SHOWN: usize = 20;

pub struct Progress {
    /// Hidden unless stderr is a terminal.
    bar: ProgressBar,
    rows: u64,
    started: Instant,
    spent_before: f64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    usage: Usage,
    notices: HashSet<String>,
    kept: u64,
    /// The replies that retried rows took from their failed tasks.
    reused: usize,
}

impl Progress {
    pub fn new(rows: u64, spent_before: f64) -> Self {
        let rate = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            write!(out, "{:.1}", state.per_sec()).ok();
        };
        let style = ProgressStyle::with_template("[{wide_bar}] {pos}/{len} rows, {rate}/s, {msg}{eta} left");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).with_key("rate", rate).progress_chars("=> ");
        let bar = ProgressBar::new(rows).with_style(style);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Self { bar, rows, started: Instant::now(), spent_before, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// In US dollars, earlier runs of the batch included.
    pub fn spent(&self) -> f64 {
        self.spent_before + self.state().usage.cost.unwrap_or(0.0)
    }

    pub fn hear(&self, event: &Event) {
        let is_shown = match event {
            Event::ModelReplied { usage, .. } | Event::ModelFailed { usage, .. } => {
                self.state().usage += *usage;
                false
            }
            Event::ReplyReused { source: ReplySource::FailedTask, .. } => {
                self.state().reused += 1;
                false
            }
            Event::Progress { what, done, total } => {
                let percent = done.saturating_mul(100).checked_div(*total).filter(|percent| *percent < 100);
                self.bar.set_message(percent.map(|percent| format!("{what} {percent}%, ")).unwrap_or_default());
                false
            }
            Event::Notice { message } => {
                let notices = &mut self.state().notices;
                notices.len() < NOTICES_SHOWN && notices.insert(message.clone())
            }
            Event::Printed { .. } | Event::Logged { .. } | Event::PolicyViolation { .. } => true,
            _ => false,
        };
        if is_shown {
            self.bar.suspend(|| display::say(event));
        }
    }

    pub fn note(&self, text: &str) {
        self.bar.suspend(|| console::labelled("note", text));
    }

    pub fn update(&self, summary: &Summary) {
        if self.bar.is_hidden() {
            return;
        }
        self.bar.set_position(summary.rows());
        // Rows that come from the store say nothing about how fast the others will run.
        if std::mem::replace(&mut self.state().kept, summary.kept) != summary.kept {
            self.bar.reset_eta();
        }
        self.bar.set_message(format!("{} failed, {}, ", summary.failed, dollars(self.spent())));
    }

    pub fn report(&self, summary: &Summary) {
        self.bar.finish_and_clear();
        let Summary { completed, failed, halted, paused, kept, .. } = *summary;
        let rest = [(halted, "halted"), (paused, "paused"), (self.rows.saturating_sub(summary.rows()), "not run")];
        let rest: String =
            rest.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}")).collect();
        let mut text =
            format!("{}: {completed} completed, {failed} failed{rest}\n", console::count(self.rows as usize, "row"));

        let remarks = [(summary.flagged, "flagged"), (summary.corrected, "corrected"), (summary.repaired, "repaired")];
        let remarks: Vec<_> =
            remarks.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
        text.extend((!remarks.is_empty()).then(|| format!("  of the completed: {}\n", remarks.join(", "))));

        let (used, elapsed, ran) = (self.state().usage, self.started.elapsed(), summary.rows() - kept);
        text += &format!("  {ran} in {} ({:.1}/s)", duration(elapsed), ran as f64 / elapsed.as_secs_f64());
        text += &format!(", {}", usage(used));
        if let reused @ 1.. = self.state().reused {
            text +=
                &format!("\n  {} not made again, since a failed task had the reply", console::count(reused, "call"));
        }
        if kept > 0 {
            text += &format!("\n  {kept} kept from before");
            text.extend((self.spent_before > 0.0).then(|| format!("; {} in all", dollars(self.spent()))));
        }
        text.push('\n');
        for (kind, (count, row, outcome)) in &summary.errors {
            let Ending::Failed(failure) = &outcome.ending else { continue };
            let issue = failure.issues.first().map(|issue| format!(": {issue}")).unwrap_or_default();
            text += &format!(
                "  {count} {kind}, first in row {row}: {}\n",
                clipped(&format!("{}{issue}", failure.message), 240)
            );
            text.extend(failure.help.iter().map(|help| format!("    {}\n", clipped(help, 240))));
            text.extend(outcome.task.iter().map(|task| format!("    halo task trace {task}\n")));
        }
        console::err(&text);
    }
}
