//! Puts a run's questions to the person at the terminal, or says how to answer them later.

use std::sync::Arc;

use halo_runtime::data::read_json;
use halo_runtime::effect::Question;
use halo_runtime::store::check_answer;
use halo_runtime::{Ending, OpenQuestion, Runtime, Value};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use crate::{CliError, console};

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

/// Asks on the terminal: one question at a time, in order.
#[derive(Clone, Default)]
pub struct Questions(Arc<Mutex<Keyboard>>);

impl Questions {
    /// `None` if the person leaves it for later.
    pub async fn ask(&self, question: &Question) -> Option<Value> {
        ask(question, &mut *self.0.lock().await).await
    }

    /// Has the runtime put its questions to the terminal, if there is one.
    pub fn attend(&self, runtime: Runtime) -> Runtime {
        if !console::is_interactive() {
            return runtime;
        }
        let questions = self.clone();
        runtime.on_question(move |open| {
            let questions = questions.clone();
            async move { questions.ask(&open.question).await }
        })
    }

    /// Whether a run ended while its question was still waiting for a line.
    pub async fn is_left_reading(&self) -> bool {
        self.0.lock().await.read.is_some()
    }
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
pub fn read_answer(text: &str) -> Result<Value, CliError> {
    match read_json(text) {
        Err(error) if text.trim_start().starts_with(['{', '[', '"']) => {
            Err(CliError::usage(format!("the answer is not JSON: {error}")))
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
    let questions = ending.questions();
    let Some((OpenQuestion { id: question, question: first, .. }, others)) = questions.split_first() else { return };
    show("paused", first);
    if !others.is_empty() {
        console::labelled("note", &format!("{} will follow this one", console::count(others.len(), "more question")));
    }
    let (answer, alternative) = match first {
        Question::Yield { .. } | Question::Approval { .. } => (r#"'{"approved": true}'"#, ""),
        Question::Listen { .. } => ("JSON", ""),
        Question::OutcomeUnknown { .. } => ("retry", " (or: --answer fail)"),
    };
    console::labelled(
        "help",
        &format!("resume with: halo task resume {id} --answer {answer} --question {question}{alternative}"),
    );
}
