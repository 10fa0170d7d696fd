//! The `halo` command. Each subcommand is a module with an `Args` and a `main`.
//!
//! It is a library only so that cargo can compile it while `halo-runtime` is still being compiled.

mod arguments;
mod batch;
mod cache;
mod check;
mod console;
mod decode;
mod display;
mod doctor;
mod eval;
mod exit;
mod explain;
mod fmt;
mod generate;
mod health;
mod init;
mod interrupt;
mod job;
mod learn;
mod lsp;
mod mcp;
mod playground;
mod project;
mod prompt;
mod read;
mod repl;
mod run;
mod serve;
mod task;
mod temporal;
mod test;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use exit::{CliError, Exit};

#[derive(Parser)]
#[command(name = "halo", version, about = "A statically typed language for LLM pipelines")]
#[command(after_help = "Example:\n  halo init demo && cd demo && halo run main.halo")]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Run a pipeline, once or for each row of a file
    Run(Box<run::Args>),
    /// Find the mistakes in programs, with no key or network
    Check(check::Args),
    /// Run `test` blocks against their mocks
    Test(test::Args),
    /// Score a pipeline on rows whose right answers are known
    Eval(Box<eval::Args>),
    /// Learn a small, fast model from labelled rows
    Learn(Box<learn::Args>),
    /// Print the messages that a run would send, and call nothing
    Prompt(prompt::Args),
    /// Find out whether a program's models work, with a few small paid calls
    Doctor(doctor::Args),
    /// Try declarations, expressions and stages one at a time
    Repl(repl::Args),
    /// Format programs
    Fmt(fmt::Args),
    /// Start a project that runs with no key
    Init(init::Args),
    /// Put a reply from stdin through a policy and a type, with no model
    Decode(decode::Args),
    /// Print the text that a model would be given for a document
    Read(read::Args),
    /// Print a program's types and a client for it
    Gen(generate::Args),
    /// Queue, inspect, resume and replay runs
    Task(task::Args),
    /// Empty the cache of models' replies
    Cache(cache::Args),
    /// Report which steps and models need attention
    HealthCheck(health::Args),
    /// Serve pipelines over HTTP and work off queued tasks
    Serve(serve::Args),
    /// Run pipelines for a Temporal server
    Worker(temporal::WorkerArgs),
    /// Try programs in the browser
    Playground(playground::Args),
    /// Serve pipelines as MCP tools on stdio
    Mcp(mcp::Args),
    /// Run the language server on stdio
    Lsp(lsp::Args),
    /// Explain a diagnostic's code
    Explain(explain::Args),
    /// Print completions for a shell
    #[command(after_help = "Example:\n  halo completions bash > ~/.local/share/bash-completion/completions/halo")]
    Completions {
        /// The shell that will read the script
        shell: clap_complete::Shell,
    },
}

/// Every subcommand and flag. Help, completions and the manual's reference are made from it.
pub fn command() -> clap::Command {
    Cli::command()
}

pub fn main() -> ExitCode {
    let exit = match Cli::parse().command {
        Some(Command::Run(args)) => run::main(*args),
        Some(Command::Check(args)) => check::main(args),
        Some(Command::Test(args)) => test::main(args),
        Some(Command::Prompt(args)) => prompt::main(args),
        Some(Command::Doctor(args)) => doctor::main(args),
        Some(Command::Eval(args)) => eval::main(*args),
        Some(Command::Learn(args)) => learn::main(*args),
        Some(Command::Repl(args)) => repl::main(args),
        Some(Command::Fmt(args)) => fmt::main(args),
        Some(Command::Init(args)) => init::main(args),
        Some(Command::Decode(args)) => decode::main(args),
        Some(Command::Read(args)) => read::main(args),
        Some(Command::Gen(args)) => generate::main(args),
        Some(Command::Task(args)) => task::main(args),
        Some(Command::Cache(args)) => cache::main(args),
        Some(Command::HealthCheck(args)) => health::main(args),
        Some(Command::Serve(args)) => serve::main(args),
        Some(Command::Worker(args)) => temporal::worker(args),
        Some(Command::Playground(args)) => playground::main(args),
        Some(Command::Mcp(args)) => mcp::main(args),
        Some(Command::Lsp(args)) => lsp::main(args),
        Some(Command::Explain(args)) => explain::main(args),
        Some(Command::Completions { shell }) => completions(shell),
        None if std::io::stdin().is_terminal() => repl::main(repl::Args::default()),
        None => {
            console::err(&command().render_help().to_string());
            Ok(2)
        }
    };
    ExitCode::from(exit.unwrap_or_else(CliError::report))
}

fn completions(shell: clap_complete::Shell) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "halo", &mut script);
    console::out(&String::from_utf8_lossy(&script))?;
    Ok(0)
}
