//! `MCP`: the tools of a server, over stdio or HTTP. All calls and runs share one connection per
//! server, which is reopened if it breaks.

mod result;
mod transport;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use halo_check::ir::{Setting, SettingPart, ToolProvider};
use halo_core::effect::ToolSpec;
use halo_core::value::Value;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CancelledNotificationParam, ClientCapabilities, ClientConfig, ErrorCode,
    Implementation, ProtocolVersion, RequestId, ServerResult,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, Peer, PeerRequestOptions, RunningService,
};
use rmcp::{RoleClient, ServiceError};
use tokio::process::Command;
use tokio::sync::{Mutex, OnceCell};
use url::Url;

use super::Shared;
use super::call::{Call, Outcome, Scope, ToolError};
use super::process::{LINGER, Process, StderrTail};
use crate::http::{HttpClients, root_cause};

/// Long enough for `npx` to fetch a server.
const START_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Address {
    Stdio { words: Vec<String>, env: Vec<(String, String)>, folder: PathBuf },
    Http { url: Url, api_key: Option<String>, headers: Vec<(HeaderName, HeaderValue)> },
}

impl Address {
    fn of(scope: &Scope) -> Outcome<Self> {
        match &scope.tool.provider {
            ToolProvider::McpStdio { command, env } => Ok(Self::Stdio {
                words: words(scope, command)?,
                env: scope.child_environment(env)?,
                folder: scope.folder().into(),
            }),
            ToolProvider::McpHttp { url, api_key, headers } => Ok(Self::Http {
                url: super::http::base_url(&scope.setting(url)?)?,
                api_key: scope.optional(api_key)?,
                headers: scope.headers(headers)?,
            }),
            _ => Err("it is not an MCP server".into()),
        }
    }
}

/// Splits a command as a shell would. A variable's value is not split, unless it is the whole command.
fn words(scope: &Scope, command: &Setting) -> Outcome<Vec<String>> {
    const MARK: char = '\u{fffc}';
    let (mut line, mut values) = (String::new(), Vec::new());
    for part in &command.0 {
        if matches!(part, SettingPart::Env { .. }) && command.0.len() > 1 {
            line.push(MARK);
            values.push(scope.part(part)?);
        } else {
            line.push_str(&scope.part(part)?);
        }
    }
    let mut values = values.into_iter();
    let mut fill = |character| if character == MARK { values.next() } else { None }.unwrap_or(String::from(character));
    let words = shlex::split(&line).ok_or("its command has an unclosed quote")?;
    Ok(words.iter().map(|word| word.chars().map(&mut fill).collect()).collect())
}

#[derive(Default)]
pub(super) struct Servers(Shared<Address, Mutex<Option<Arc<Connection>>>>);

impl Servers {
    pub async fn connect(&self, scope: &Scope<'_>, clients: &HttpClients) -> Outcome<Arc<Connection>> {
        let address = Address::of(scope)?;
        let slot = self.0.get(address.clone(), |_| Mutex::default());
        let mut slot = slot.lock().await;
        if let Some(connection) = slot.as_ref().filter(|connection| !connection.service.is_transport_closed()) {
            return Ok(connection.clone());
        }
        // Most servers still start with `initialize`, and some never answer a request that comes before it.
        let mut opened = Connection::open(&address, clients, ClientLifecycleMode::Initialize).await;
        if let Err(NotOpened::Declined(_)) = opened {
            let discover = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
            opened = Connection::open(&address, clients, discover).await.or(opened);
        }
        let connection = opened.map_err(|(NotOpened::Declined(message) | NotOpened::Failed(message))| ToolError {
            transient: matches!(address, Address::Http { .. }),
            ..format!("cannot connect to the MCP server: {message}").into()
        })?;
        Ok(slot.insert(Arc::new(connection)).clone())
    }

    /// Gives each server a moment to exit by itself. Dropping its connection then kills anything still running.
    pub async fn shut_down(&self) {
        let close = |slot: Arc<Mutex<Option<Arc<Connection>>>>| async move {
            let mut connection = Arc::into_inner(slot.lock().await.take()?)?;
            connection.service.close().await.ok()?;
            connection.program.as_mut()?.0.child.wait().await.ok()
        };
        let closing = futures::future::join_all(self.0.take_all().into_iter().map(close));
        tokio::time::timeout(LINGER, closing).await.ok();
    }
}

enum NotOpened {
    /// The server answered, with an error.
    Declined(String),
    Failed(String),
}

pub(super) struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    program: Option<(Process, StderrTail)>,
    /// The server sent a line past the size limit.
    overflowed: Arc<AtomicBool>,
    listed: OnceCell<()>,
}

impl Connection {
    async fn open(address: &Address, clients: &HttpClients, mode: ClientLifecycleMode) -> Result<Self, NotOpened> {
        let client =
            ClientConfig::new(ClientCapabilities::default(), Implementation::new("halo", env!("CARGO_PKG_VERSION")))
                .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let overflowed = Arc::<AtomicBool>::default();
        let (started, program) = match address {
            Address::Stdio { words, env, folder } => {
                let (name, args) = words.split_first().ok_or(NotOpened::Failed("its command is empty".into()))?;
                let mut command = Command::new(name);
                command.args(args).current_dir(folder).env_clear().envs(env.iter().cloned());
                let (process, pipes) = Process::spawn(&mut command)
                    .map_err(|error| NotOpened::Failed(format!("cannot start `{name}`: {error}")))?;
                let program = Some((process, StderrTail::follow(pipes.stderr)));
                let transport = transport::stdio(pipes.stdin, pipes.stdout, overflowed.clone());
                (tokio::time::timeout(START_TIMEOUT, client.serve_with_lifecycle(transport, mode)).await, program)
            }
            Address::Http { url, api_key, headers } => {
                let transport =
                    transport::http(clients.for_url(url).map_err(NotOpened::Failed)?, url, api_key, headers);
                (tokio::time::timeout(START_TIMEOUT, client.serve_with_lifecycle(transport, mode)).await, None)
            }
        };
        let message = match started {
            Ok(Ok(service)) => return Ok(Self { service, program, overflowed, listed: OnceCell::new() }),
            Ok(Err(ClientInitializeError::JsonRpcError(error))) => {
                return Err(NotOpened::Declined(error.message.into()));
            }
            Ok(Err(ClientInitializeError::ConnectionClosed(_))) => "it ended before it answered".into(),
            Ok(Err(ClientInitializeError::TransportError { error, .. })) => root_cause(&error),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("it did not answer within {START_TIMEOUT:?}"),
        };
        Err(NotOpened::Failed(match program.map(|(_, stderr)| stderr) {
            Some(stderr) => stderr.explain(&message).await,
            None => message,
        }))
    }

    async fn checked<T>(&self, answer: Result<T, ServiceError>) -> Outcome<T> {
        let message = match answer {
            Ok(answer) => return Ok(answer),
            Err(ServiceError::McpError(error)) => return Err(error.message.as_ref().into()),
            Err(_) if self.overflowed.load(Ordering::Relaxed) => return Err(ToolError::too_large()),
            Err(ServiceError::TransportClosed) => "the MCP server closed the connection".into(),
            Err(error) => root_cause(&error),
        };
        Err(ToolError::transient(match &self.program {
            Some((_, stderr)) => stderr.explain(&message).await,
            None => message,
        }))
    }

    pub async fn methods(&self) -> Outcome<Vec<ToolSpec>> {
        let spec = |tool: rmcp::model::Tool| ToolSpec {
            name: tool.name.into(),
            description: tool.description.unwrap_or_default().into(),
            parameters: Arc::unwrap_or_clone(tool.input_schema).into(),
        };
        Ok(self.checked(self.service.list_all_tools().await).await?.into_iter().map(spec).collect())
    }

    /// With no `method`, the server's only tool is called.
    pub async fn call(&self, call: &Call<'_>) -> Outcome<Value> {
        let (method, args) = (call.method(), &call.request.args);
        let method = if method.is_empty() { self.only_method().await? } else { method.to_owned() };
        let arguments = serde_json::from_str(&args.to_string()).map_err(|error| error.to_string())?;
        if halo_core::json::from_serialize(&arguments)? != *args {
            return Err("an argument has more digits than MCP carries exactly; pass it as a string".into());
        }
        let request = CallToolRequest::new(CallToolRequestParams::new(method).with_arguments(arguments));
        // rmcp copies the arguments that a tool's schema marks into `Mcp-Param-*` headers, once it has seen the schema.
        if self.has_param_headers() {
            self.listed.get_or_try_init(async || self.methods().await.map(drop)).await?;
        }
        let mut answer = self.send(request.clone()).await;
        // The schema has changed since it was listed. The server has not run the tool, so it is safe to call it again.
        if matches!(&answer, Err(ServiceError::McpError(error)) if error.code == ErrorCode::HEADER_MISMATCH) {
            self.service.clear_response_cache().await;
            self.methods().await?;
            answer = self.send(request).await;
        }
        let ServerResult::CallToolResult(sealed) = self.checked(answer).await? else {
            return Err("the MCP server's answer is not a tool's result".into());
        };
        result::value(&transport::unseal(&sealed)?, call.documents, call.request.chosen_by_model).await
    }

    fn has_param_headers(&self) -> bool {
        let is_new_enough =
            self.service.peer_info().is_some_and(|it| it.protocol_version >= ProtocolVersion::STANDARD_HEADERS);
        is_new_enough && self.program.is_none()
    }

    async fn send(&self, request: CallToolRequest) -> Result<ServerResult, ServiceError> {
        let sent = self.service.send_cancellable_request(request.into(), PeerRequestOptions::no_options()).await?;
        let mut abandoned = Abandoned(Some((sent.peer.clone(), sent.id.clone())));
        let answer = sent.await_response().await;
        abandoned.0 = None;
        answer
    }

    async fn only_method(&self) -> Outcome<String> {
        match &self.methods().await?[..] {
            [only] => Ok(only.name.clone()),
            methods => {
                let names: Vec<_> = methods.iter().map(|method| format!("`{}`", method.name)).collect();
                Err(format!("the server has {} tools, so name one: {}", names.len(), names.join(", ")).into())
            }
        }
    }
}

/// Sends the server a cancellation if a call is dropped before its response arrives.
struct Abandoned(Option<(Peer<RoleClient>, RequestId)>);

impl Drop for Abandoned {
    fn drop(&mut self) {
        if let (Some((peer, id)), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move { peer.notify_cancelled(CancelledNotificationParam::new(Some(id), None)).await });
        }
    }
}
