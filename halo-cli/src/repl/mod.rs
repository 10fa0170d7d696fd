//! `halo repl`: declarations, expressions and stages, one entry at a time.

mod command;
mod editor;
mod piped;
mod state;

use std::path::PathBuf;
use std::sync::mpsc;

use crate::interrupt::INTERRUPTED;
use crate::project::block_on;
use crate::{CliError, Exit, console};
use command::Next;
use state::State;

#[derive(clap::Args, Default)]
#[command(after_help = "Examples:
  halo repl profile.halo
  echo 'ParseProfile(\"Ada is 36.\")' | halo repl profile.halo --model local/default")]
pub struct Args {
    /// A program whose declarations to start with
    file: Option<PathBuf>,
    /// Run every agent on this model
    #[arg(long, value_name = "ID")]
    model: Option<String>,
}

/// Where entries come from.
trait Entries {
    /// `None` at the end of the input.
    fn next(&mut self, context: state::Context) -> Result<Option<String>, CliError>;
}

pub fn main(args: Args) -> Exit {
    block_on(async {
        let mut state = State::new(args.file.as_deref())?;
        state.choose_model(args.model).map_err(|stop| CliError { code: 2, ..stop })?;
        let exit = converse(&mut state, args.file).await;
        state.shut_down().await;
        exit
    })
}

async fn converse(state: &mut State, file: Option<PathBuf>) -> Exit {
    let is_interactive = console::is_interactive();
    if is_interactive {
        console::err(&format!("Halo {}. Type :help for help, and Ctrl-D to leave.\n", env!("CARGO_PKG_VERSION")));
    }
    if let Some(file) = file {
        state.load(&file).await?;
    }
    // Reading blocks, and tool servers have to be served meanwhile. The reader reads only when it
    // is asked to, so that a run can put its own questions to the terminal.
    let (ask, requests) = mpsc::channel();
    let (send, mut entries) = tokio::sync::mpsc::unbounded_channel();
    std::thread::spawn(move || {
        let serve = || -> Result<(), CliError> {
            let mut reader: Box<dyn Entries> = match is_interactive {
                true => Box::new(editor::Editor::new()?),
                false => Box::new(piped::Piped::default()),
            };
            for context in requests {
                let Some(entry) = reader.next(context)? else { break };
                let _ = send.send(Ok(entry));
            }
            Ok(())
        };
        serve().map_err(|stop| send.send(Err(stop))).ok();
    });
    loop {
        let _ = ask.send(state.context());
        let entry = tokio::select! {
            entry = entries.recv() => entry,
            Ok(()) = tokio::signal::ctrl_c(), if !is_interactive => return Ok(INTERRUPTED),
        };
        let Some(entry) = entry.transpose()? else { break };
        match command::obey(state, &entry).await {
            Ok(Next::Continue) => {}
            Ok(Next::Quit) => break,
            Err(stop) => {
                state.has_failed = true;
                stop.report();
            }
        }
    }
    // A person has seen each error; a script has to be told.
    Ok(u8::from(state.has_failed && !is_interactive))
}
