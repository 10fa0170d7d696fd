//! The variables, files, programs and HTTP that `reqsign` works through. It does no I/O of its own.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use reqsign_core::{CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, Result, StaticEnv};
use serde_json::Value;

use super::crypto::Ring;
use crate::credentials::{SignInError, Variables};
use crate::http::{client, root_cause};
use crate::mutex::lock;

const TIMEOUT: Duration = Duration::from_secs(30);
/// Away from a cloud, nothing answers at its metadata address.
const METADATA_CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// A credential process may wait for a person to sign in.
const PROGRAM_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) struct System {
    env: StaticEnv,
    io: Io,
}

/// Keeps the cause of its last step's failure, which `reqsign`'s errors leave out.
#[derive(Clone, Debug, Default)]
struct Io(Arc<Mutex<Option<SignInError>>>);

impl System {
    pub fn new(variables: &Variables) -> Self {
        let home_dir = variables.get("HOME").map(PathBuf::from);
        Self { env: StaticEnv { home_dir, envs: variables.clone() }, io: Io::default() }
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.env.envs.get(name).map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.variable(name).is_some()
    }

    /// Sets a variable for `reqsign` alone.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut env = self.env.clone();
        env.envs.insert(name.into(), value.into());
        Self { env, io: self.io.clone() }
    }

    pub fn context(&self) -> Context {
        let context = Context::new().with_env(self.env.clone()).with_crypto(Ring).with_file_read(self.io.clone());
        context.with_http_send(self.io.clone()).with_command_execute(self.io.clone())
    }

    /// Says why a source has failed.
    pub fn explain(&self, source: &str, error: &Error) -> SignInError {
        let cause = lock(&self.io.0).take();
        let is_transient = cause.as_ref().map_or(error.is_retryable(), |cause| cause.is_transient);
        let cause = cause.map(|cause| format!(" ({cause})")).unwrap_or_default();
        SignInError { is_transient, ..SignInError::new(format!("{source} failed: {error}{cause}")) }
    }
}

impl Io {
    fn note(&self, cause: Option<String>, is_transient: bool) {
        *lock(&self.0) = cause.map(|cause| SignInError { is_transient, ..SignInError::new(cause) });
    }

    async fn fetch(request: http::Request<Bytes>) -> std::result::Result<http::Response<Bytes>, String> {
        let cause = |error: reqwest::Error| root_cause(&error.without_url());
        // Only the services of the machine itself speak plain HTTP, and no proxy can reach those.
        let client = match request.uri().scheme_str() {
            Some("https") => client(true, false, TIMEOUT)?,
            _ => client(false, true, METADATA_CONNECT_TIMEOUT)?,
        };
        let response = client.execute(request.try_into().map_err(cause)?).await.map_err(cause)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let mut whole = http::Response::new(response.bytes().await.map_err(cause)?);
        (*whole.status_mut(), *whole.headers_mut()) = (status, headers);
        Ok(whole)
    }
}

impl FileRead for Io {
    /// The error leaves out the path, because people put a key's JSON into a variable that should name its file.
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        let bytes = std::fs::read(path)
            .map_err(|error| Error::config_invalid(format!("cannot read its file: {error}")).with_source(error))?;
        // PowerShell saves text as UTF-16, or with a byte order mark.
        Ok(match encoding_rs::Encoding::for_bom(&bytes) {
            Some((encoding, _)) => encoding.decode(&bytes).0.into_owned().into(),
            None => bytes,
        })
    }
}

impl HttpSend for Io {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let host = request.uri().host().unwrap_or_default().to_owned();
        let outcome = tokio::time::timeout(TIMEOUT, Self::fetch(request)).await;
        let response = outcome.unwrap_or_else(|_| Err("it timed out".into())).map_err(|cause| {
            self.note(Some(format!("cannot reach {host}: {cause}")), true);
            Error::unexpected("it got no answer")
        })?;
        let status = response.status();
        let refusal = || format!("{host} answered with HTTP {}{}", status.as_u16(), error_codes(response.body()));
        self.note((!status.is_success()).then(refusal), status.is_server_error() || status.as_u16() == 429);
        Ok(response)
    }
}

/// OAuth's code for an error, and Entra's. The description is left out, because it may quote the request.
fn error_codes(body: &[u8]) -> String {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let is_code = |code: &&str| code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    let oauth = body["error"].as_str().filter(is_code).map(|code| format!(", {code}"));
    oauth.into_iter().chain(body["error_codes"][0].as_u64().map(|code| format!(", AADSTS{code}"))).collect()
}

impl CommandExecute for Io {
    async fn command_execute(&self, program: &str, args: &[&str]) -> Result<CommandOutput> {
        let mut command = tokio::process::Command::new(program);
        command.args(args).stdin(Stdio::null()).kill_on_drop(true);
        let output = tokio::time::timeout(PROGRAM_TIMEOUT, command.output()).await;
        let output =
            output.map_err(|_| Error::unexpected(format!("`{program}` took more than {PROGRAM_TIMEOUT:?}")))?;
        let output = output.map_err(|error| Error::command_unavailable(format!("cannot run `{program}`: {error}")))?;
        Ok(CommandOutput { status: output.status.code().unwrap_or(-1), stdout: output.stdout, stderr: output.stderr })
    }
}
