//! An evaluation's progress bar, on stderr.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use halo_runtime::evaluation::Spending;
use halo_runtime::event::Event;
use indicatif::{ProgressBar, ProgressStyle};

use crate::display;
use crate::display::format::{clipped, dollars};

/// Every row may have the same thing to say.
const NOTICES_SHOWN: usize = 20;

pub struct Progress {
    /// Hidden unless stderr is a terminal.
    bar: ProgressBar,
    notices: Mutex<HashSet<String>>,
}

impl Default for Progress {
    fn default() -> Self {
        let style = ProgressStyle::with_template("{prefix} [{wide_bar}] {pos}/{len} rows, {msg}{eta} left");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
        Self { bar: ProgressBar::new(0).with_style(style), notices: Mutex::default() }
    }
}

impl Progress {
    /// Gives what to call after each row, with whether it failed.
    pub fn start<'a>(&'a self, title: &str, rows: usize, spending: &'a Spending) -> impl FnMut(bool) + use<'a> {
        self.bar.set_length(rows as u64);
        self.bar.set_prefix(clipped(title, 40));
        self.bar.reset();
        if !self.bar.is_hidden() {
            self.bar.enable_steady_tick(Duration::from_millis(200));
        }
        let mut failed = 0;
        move |has_failed| {
            failed += u64::from(has_failed);
            self.bar.set_message(format!("{failed} failed, {}, ", dollars(spending.spent())));
            self.bar.inc(1);
        }
    }

    /// For work that has no count of rows.
    pub fn spin(&self, title: &'static str) {
        let style = ProgressStyle::with_template("{spinner} {msg}{prefix}");
        self.bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        self.bar.set_prefix(title);
        self.bar.enable_steady_tick(Duration::from_millis(100));
    }

    pub fn hear(&self, event: &Event) {
        let is_shown = match event {
            Event::Progress { what, done, total } => {
                let percent = done.saturating_mul(100).checked_div(*total).filter(|percent| *percent < 100);
                self.bar.set_message(percent.map(|percent| format!("{what} {percent}%, ")).unwrap_or_default());
                false
            }
            Event::Notice { message } => {
                let mut notices = self.notices.lock().unwrap_or_else(PoisonError::into_inner);
                notices.len() < NOTICES_SHOWN && notices.insert(message.clone())
            }
            Event::Printed { .. } | Event::Logged { .. } | Event::PolicyViolation { .. } => true,
            _ => false,
        };
        if is_shown {
            self.bar.suspend(|| display::say(event));
        }
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}
