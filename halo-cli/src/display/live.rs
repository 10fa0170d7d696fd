//! Shows a run's events on stderr as they happen.

use std::io::IsTerminal;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use halo_runtime::event::{Event, Record, Site};
use indicatif::{ProgressBar, ProgressStyle};

use crate::console;

/// Characters of a reply in progress that the status line shows.
const TAIL: usize = 48;

#[derive(Default)]
pub struct Display(Mutex<Status>);

/// The one line that is redrawn, on a terminal only.
#[derive(Default)]
struct Status {
    bar: Option<ProgressBar>,
    shows_progress: bool,
    calls: usize,
    tail: String,
}

impl Display {
    pub fn show(&self, record: &Record) {
        let mut status = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if std::io::stderr().is_terminal() {
            status.follow(&record.event);
        }
        match &status.bar {
            Some(bar) if !record.event.is_transient() => bar.suspend(|| say(&record.event)),
            _ => say(&record.event),
        }
    }
}

/// Prints what a person should hear of, whether or not there is a terminal.
pub fn say(event: &Event) {
    let (label, message) = match event {
        Event::Printed { text } => return console::err(&format!("{}\n", console::printable(text))),
        Event::Logged { text } => ("log", text.clone()),
        Event::Notice { message } => ("note", message.clone()),
        Event::PolicyViolation { step, message } => ("warning", format!("policy violation in `{step}`: {message}")),
        Event::StepCaught { error } => ("note", format!("caught {}: {}", error.kind, error.message)),
        Event::CallRetried { step, delay_ms, message, .. } => {
            ("note", format!("retrying `{step}` in {:?}: {message}", Duration::from_millis(*delay_ms)))
        }
        Event::CallCorrected { site, attempt } => {
            ("note", format!("sending the reply of `{}` back for correction {attempt}", site.step))
        }
        Event::CallCascaded { site, next } if site.model.starts_with("learned/") => {
            ("note", format!("{} has no answer for `{}`; trying {next}", site.model, site.step))
        }
        Event::CallCascaded { site, next } => {
            ("note", format!("`{}` failed on {}; trying {next}", site.step, site.model))
        }
        Event::CoercionSuccess { site, transforms, .. } => {
            ("note", format!("repaired the reply of `{}`: {}", site.step, transforms.join(", ")))
        }
        _ => return,
    };
    console::labelled(label, &message);
}

fn caller(site: &Site) -> String {
    console::printable(&format!("{} on {}", site.step, site.model)).into()
}

impl Status {
    fn follow(&mut self, event: &Event) {
        match event {
            Event::DriverStarted { site, .. } => {
                self.calls += 1;
                self.tail.clear();
                self.bar(false).set_prefix(caller(site));
            }
            Event::PartialText { site, text, .. } => {
                self.tail.extend(text.chars().map(|character| if character.is_control() { ' ' } else { character }));
                let cut = self.tail.char_indices().rev().nth(TAIL).map_or(0, |(position, _)| position);
                self.tail.drain(..cut);
                let tail = self.tail.clone();
                let bar = self.bar(false);
                bar.set_prefix(caller(site));
                bar.set_message(tail);
            }
            Event::Progress { done, total, .. } if done >= total => self.clear(),
            Event::Progress { what, done, total } => {
                let bar = self.bar(true);
                bar.set_prefix(console::printable(what).into_owned());
                bar.set_length(*total);
                bar.set_position(*done);
            }
            Event::DriverFinished { .. } => {
                self.calls = self.calls.saturating_sub(1);
                if self.calls == 0 {
                    self.clear();
                }
            }
            // A question may follow, and needs the line.
            Event::DriverToolUse { .. } | Event::TaskPaused { .. } => self.clear(),
            _ => {}
        }
    }

    fn bar(&mut self, shows_progress: bool) -> &ProgressBar {
        if std::mem::replace(&mut self.shows_progress, shows_progress) != shows_progress {
            self.clear();
        }
        self.bar.get_or_insert_with(|| {
            let template = if shows_progress {
                "{prefix} [{wide_bar}] {percent}%, {eta} left"
            } else {
                "{spinner} {prefix} {wide_msg}"
            };
            let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
            let bar = ProgressBar::new(0).with_style(style.progress_chars("=> "));
            bar.enable_steady_tick(Duration::from_millis(100));
            bar
        })
    }

    fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}
