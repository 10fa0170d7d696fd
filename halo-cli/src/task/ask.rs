//! Puts a run's questions to the person at the terminal, or says how to answer them later.

use std::sync::Arc;

use futures::FutureExt;
use halo_runtime::effect::Question;
use halo_runtime::host::Asker;
use halo_runtime::json;
use halo_runtime::plan::Ending;
use halo_runtime::plan::question;
use halo_runtime::store::check_answer;
use halo_runtime::value::Value;
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use crate::{Stop, console};

#[derive(Default)]
struct Keyboard {
    /// A read cannot be called off, so one that outlives its question serves the next.
    read: Option<JoinHandle<Option<String>>>,
    has_asked: bool,
}

impl Keyboard {
    /// What was typed before this question appeared was meant for an earlier one.
    fn begin_question(&mut self) {
        self.read.take_if(|read| read.is_finished());
        if std::mem::replace(&mut self.has_asked, true) {
            // SAFETY: the call takes no pointer, and changes nothing if stdin is no terminal.
            #[cfg(unix)]
            unsafe {
                libc::tcflush(libc::STDIN_FILENO, libc::TCIFLUSH);
            }
        }
    }

    async fn line(&mut self) -> Option<String> {
        let read = || tokio::task::spawn_blocking(|| std::io::stdin().lines().next()?.ok());
        let line = self.read.get_or_insert_with(read).await;
        self.read = None;
        line.ok().flatten()
    }
}

/// Asks on the terminal, if there is one: one question at a time, in order.
pub fn asker() -> Option<Asker> {
    let keyboard = Arc::new(Mutex::new(Keyboard::default()));
    let asker: Asker = Arc::new(move |_, question| {
        let keyboard = keyboard.clone();
        async move { ask(&question, &mut *keyboard.lock().await).await }.boxed()
    });
    console::is_interactive().then_some(asker)
}

async fn ask(question: &Question, keyboard: &mut Keyboard) -> Option<Value> {
    keyboard.begin_question();
    show("question", question);
    let choices = match question {
        Question::Yield { .. } | Question::Approval { .. } => "yes, no, or an objection",
        Question::Listen { .. } => "its value, as JSON or text",
        Question::OutcomeUnknown { .. } => "retry or fail",
    };
    loop {
        console::err(&format!("{choices} (Enter to answer later): "));
        let line = keyboard.line().await.filter(|line| !line.trim().is_empty())?;
        let answer = read_answer(&line).and_then(|answer| Ok(check_answer(question, &answer).map(|()| answer)?));
        match answer {
            Ok(answer) => return Some(answer),
            Err(stop) => drop(stop.report()),
        }
    }
}

/// JSON, or else plain words. What opens like JSON has to be JSON, or a slip would pass for an objection.
pub fn read_answer(text: &str) -> Result<Value, Stop> {
    match json::read(text) {
        Err(error) if text.trim_start().starts_with(['{', '[', '"']) => {
            Err(Stop::usage(format!("the answer is not JSON: {error}")))
        }
        read => Ok(read.unwrap_or_else(|_| text.trim().into())),
    }
}

fn show(label: &str, question: &Question) {
    console::labelled(label, &question.to_string());
    if let Question::Yield { attachments, .. } = question {
        for attachment in attachments {
            console::err(&format!("  {}\n", console::printable(&attachment.to_pretty_text()).replace('\n', "\n  ")));
        }
    }
}

/// After a pause, says on stderr which command resumes the task. Any other ending prints nothing.
pub fn explain_pause(id: &str, ending: &Ending) {
    let Ending::Paused(questions) = ending else { return };
    let Some(((key, first), others)) = questions.split_first() else { return };
    show("paused", first);
    if !others.is_empty() {
        console::labelled("note", &format!("{} will follow this one", console::count(others.len(), "more question")));
    }
    let (answer, alternative) = match first {
        Question::Yield { .. } | Question::Approval { .. } => (r#"'{"approved": true}'"#, ""),
        Question::Listen { .. } => ("JSON", ""),
        Question::OutcomeUnknown { .. } => ("retry", " (or: --answer fail)"),
    };
    let question = question::id(key, first);
    console::labelled(
        "help",
        &format!("resume with: halo task resume {id} --answer {answer} --question {question}{alternative}"),
    );
}
