//! Runs an agent in a CLI, and turns what the CLI prints into typed events and artifacts.
//!
//! A [`CliAdapter`] knows one CLI's flags and lines. The process, the MCP endpoint, the timeout and
//! the masking are the same for all.

mod claude;
mod codex;
mod endpoint;
mod transcript;

use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::BoxFuture;
use halo_check::ir::{Program, Settings};
use halo_core::ErrorKind;
use halo_core::effect::{DriverReport, DriverRequest, EffectError, OfferedTool};
use halo_core::limits::VALUE_BYTES;
use halo_core::value::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

use crate::config::Config;
use crate::pictures::{Limits, Picture};
use crate::stream::Reporter;
use crate::tools::process::{LINGER, Process, StderrTail};
use crate::tools::{Output, Secret, Secrets, secrets_in, variable_names};
use endpoint::Endpoint;
use transcript::{Step, Transcript};

/// With no `@timeout`, the call fails if the CLI prints nothing for this long.
const SILENCE: Duration = Duration::from_secs(30 * 60);
/// Variables that the program's tools read are removed from the CLI's environment, except these, which it needs.
const BASIC_VARIABLES: &[&str] = &["PATH", "HOME", "LANG", "USER", "TMPDIR"];
/// A shorter key, such as `none`, is a placeholder for a local server. It is not masked, because it may
/// be an ordinary word in the answer.
const SHORTEST_KEY: usize = 8;

/// Runs a tool call that a CLI agent chose, under the run's policies. An error message is passed back to the agent.
pub(crate) type ToolBridge =
    Arc<dyn Fn(&OfferedTool, Value) -> BoxFuture<'static, Result<BridgedResult, String>> + Send + Sync>;

/// A tool's result, with each document in it as its text and its pictures.
pub(crate) struct BridgedResult {
    pub value: Value,
    pub pictures: Vec<Picture>,
}

/// What one result may hold. A CLI prints a result back, even twice, in a line that has to fit in a value.
pub(crate) const PICTURES: Limits = Limits { bytes: 10_000_000, pages: 100, takes_pdf: false };

/// What a dialect needs to start its CLI.
struct Launch<'a> {
    config: &'a Config,
    request: &'a DriverRequest,
    /// What follows `cli/` in the model id.
    model: Option<&'a str>,
    settings: &'a Settings,
    endpoint: Option<&'a Endpoint>,
}

trait CliAdapter: Default {
    /// The program's name on the PATH.
    const PROGRAM: &str;
    /// The environment variable that overrides which executable is run.
    const PROGRAM_VARIABLE: &str;
    const PACKAGE: &str;
    /// The variables that hold credentials. They are passed to the CLI even if they come from `.env`,
    /// and their values are masked in its output.
    const KEY_VARIABLES: &[&str];
    /// The prefixes of the environment variables that belong to the CLI's vendor, or to a cloud that it can run on.
    const VENDORS: &[&str];

    /// Adds the CLI's arguments to `command`, and returns the text to write to its stdin.
    fn prepare(&mut self, launch: &Launch, command: &mut Command) -> Result<String, String>;

    /// Translates one line of output into steps. Most lines produce none.
    fn read(&mut self, line: &Value) -> Vec<Step>;
}

/// Enforces the request's timeout, and emits `driver_tool_use` and `driver_tool_result` events as they happen. If the
/// CLI's final result is a failure, this still returns a report, unless no retry could help.
pub(crate) async fn run(
    config: &Config,
    program: &Program,
    request: &DriverRequest,
    bridge: ToolBridge,
    reporter: &Reporter,
) -> Result<DriverReport, EffectError> {
    match request.model.provider.as_str() {
        "codex" => drive::<codex::Codex>(config, program, request, bridge, reporter).await,
        _ => drive::<claude::Claude>(config, program, request, bridge, reporter).await,
    }
}

/// Whether the model's CLI is neither named by its variable nor on the PATH.
pub(crate) fn is_missing(config: &Config, model: &halo_core::effect::Model) -> bool {
    let (variable, program) = match model.provider.as_str() {
        "codex" => (codex::Codex::PROGRAM_VARIABLE, codex::Codex::PROGRAM),
        _ => (claude::Claude::PROGRAM_VARIABLE, claude::Claude::PROGRAM),
    };
    let path = std::env::var_os("PATH").unwrap_or_default();
    config.env(variable).is_none() && !std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

async fn drive<D: CliAdapter>(
    config: &Config,
    program: &Program,
    request: &DriverRequest,
    bridge: ToolBridge,
    reporter: &Reporter,
) -> Result<DriverReport, EffectError> {
    let id = &request.model.id;
    let cannot_start = |reason| EffectError::new(ErrorKind::DriverError, format!("`{id}` cannot start: {reason}"));
    let endpoint = Endpoint::serve(&request.tools, bridge).await.map_err(cannot_start)?;

    let name = config.env(D::PROGRAM_VARIABLE).unwrap_or_else(|| D::PROGRAM.into());
    let mut command = Command::new(&name);
    for name in variable_names(program).into_iter().filter(|name| !BASIC_VARIABLES.contains(name)) {
        command.env_remove(name);
    }
    // Remove other vendors' API keys. The CLI's built-in shell could show them to the model, unmasked.
    let provider_keys: Vec<_> = config.provider_keys().collect();
    for (name, value) in std::env::vars_os() {
        let is_own = D::VENDORS.iter().any(|vendor| name.as_encoded_bytes().starts_with(vendor.as_bytes()));
        if !is_own && provider_keys.iter().any(|key| value == key.as_str()) {
            command.env_remove(name);
        }
    }
    let keys: Vec<_> = D::KEY_VARIABLES.iter().filter_map(|name| Some((name, config.env(name)?))).collect();
    command.envs(keys.iter().cloned());
    let own = keys.iter().map(|(_, key)| key).chain(endpoint.as_ref().map(|endpoint| &endpoint.token));
    let mut secrets = secrets_in(Output::Agent, program, config);
    secrets.extend(own.filter(|key| key.trim().len() >= SHORTEST_KEY).map(|key| Secret::new(key)));
    let secrets = Secrets::new(&secrets);

    let (model, settings) = (request.model.name.strip_prefix("cli/"), &program[request.call].settings);
    let launch = Launch { config, request, model, settings, endpoint: endpoint.as_ref() };
    let mut adapter = D::default();
    let input = adapter.prepare(&launch, &mut command).map_err(cannot_start)?;
    let (mut process, pipes) = Process::spawn(&mut command).map_err(|error| {
        let help = format!("install npm's `{}`, or set {} to the program's path", D::PACKAGE, D::PROGRAM_VARIABLE);
        EffectError::from(cannot_start(format!("`{name}`: {error}")).failure.with_help(help))
    })?;
    let stderr = StderrTail::follow(pipes.stderr);

    let mut transcript = Transcript::new(request, reporter, &secrets);
    let silence = request.timeout.unwrap_or(SILENCE);
    let listening = listen(&mut process, pipes.stdout, &mut adapter, &mut transcript, silence);
    let talking = async {
        tokio::select! {
            stop = listening => stop,
            never = write(pipes.stdin, input) => match never {},
        }
    };
    let stop = tokio::time::timeout(request.timeout.unwrap_or(Duration::MAX), talking).await;
    drop(process);

    let (kind, reason) = match stop.unwrap_or(StreamEnd::Silent) {
        _ if transcript.has_ended() => return transcript.finish(config),
        StreamEnd::Silent => (ErrorKind::TimeoutError, format!("did not answer within {silence:?}")),
        StreamEnd::Overflowed => {
            (ErrorKind::DriverError, format!("printed a line longer than the limit of {} MiB", VALUE_BYTES >> 20))
        }
        StreamEnd::Closed(Some(status)) => (ErrorKind::DriverError, format!("ended with no result ({status})")),
        StreamEnd::Closed(None) => (ErrorKind::DriverError, "closed its output with no result".into()),
    };
    let stray = transcript.stray_line().map(|line| format!("\nit printed: {line}")).unwrap_or_default();
    let message = stderr.explain(&format!("`{id}` {reason}{stray}")).await;
    Err(EffectError::new(kind, secrets.message(&message)))
}

/// Closes stdin after the prompt, since a CLI waits for more as long as it is open.
async fn write(mut stdin: ChildStdin, input: String) -> std::convert::Infallible {
    // A write error is ignored: if the CLI stops reading, its own output explains why.
    stdin.write_all(input.as_bytes()).await.ok();
    drop(stdin);
    std::future::pending().await
}

enum StreamEnd {
    Closed(Option<ExitStatus>),
    Silent,
    Overflowed,
}

async fn listen(
    process: &mut Process,
    stdout: ChildStdout,
    adapter: &mut impl CliAdapter,
    transcript: &mut Transcript<'_>,
    silence: Duration,
) -> StreamEnd {
    let mut lines = FramedRead::new(stdout, LinesCodec::new_with_max_length(VALUE_BYTES));
    let mut status = None;
    while !transcript.has_ended() {
        // A child process of the CLI may keep the pipe open after the CLI has exited.
        let patience = if status.is_some() { LINGER } else { silence };
        let line = tokio::select! {
            line = tokio::time::timeout(patience, lines.next()) => line,
            ended = process.child.wait(), if status.is_none() => {
                status = Some(ended.ok());
                continue;
            }
        };
        match line {
            Ok(Some(Ok(line))) => match halo_core::json::read(&line) {
                Ok(value @ Value::Object(_)) => {
                    adapter.read(&value).into_iter().for_each(|step| transcript.record(step))
                }
                _ => transcript.note_stray(line),
            },
            Ok(Some(Err(LinesCodecError::MaxLineLengthExceeded))) => return StreamEnd::Overflowed,
            Ok(Some(Err(LinesCodecError::Io(error)))) => transcript.note_stray(error.to_string()),
            Err(_) if status.is_none() => return StreamEnd::Silent,
            Ok(None) | Err(_) => break,
        }
    }
    if transcript.was_cut_short() {
        return StreamEnd::Closed(None);
    }
    // Give the CLI a moment to clean up and exit by itself.
    StreamEnd::Closed(tokio::time::timeout(LINGER, process.child.wait()).await.ok().and_then(Result::ok))
}

/// The string at `key`, or an empty string if there is none.
fn text<'v>(value: &'v Value, key: &str) -> &'v str {
    value.get(key).and_then(Value::as_str).unwrap_or_default()
}

/// The sum of these counts in a line's `usage`.
fn tokens(line: &Value, keys: &[&str]) -> u64 {
    let count = |key: &&str| u64::try_from(line.get("usage")?.get(key)?.as_number()?.to_integer()?).ok();
    keys.iter().filter_map(count).fold(0, u64::saturating_add)
}
