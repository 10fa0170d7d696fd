//! What a tool provider gets for one call: the tool's settings, the arguments, and the error type.

use std::path::{Path, PathBuf};
use std::time::Duration;

use halo_check::ir::{Program, Setting, SettingPart, Tool, ToolId};
use halo_core::effect::{EffectError, Piece, RateLimit, ToolRequest};
use halo_core::limits::VALUE_BYTES;
use halo_core::value::Value;
use reqwest::header::{HeaderName, HeaderValue};

use super::HostFunctions;
use crate::config::Config;
use crate::documents::Documents;
use crate::embedder::Embedder;

pub(super) type Outcome<T> = Result<T, ToolError>;

/// Why a call failed. The message must not be truncated yet, because masking comes later and would miss half a secret.
#[derive(Debug)]
pub(super) struct ToolError {
    pub message: String,
    pub transient: bool,
    pub retry_after: Option<Duration>,
    pub rate_limit: Option<RateLimit>,
}

impl ToolError {
    pub fn transient(message: String) -> Self {
        Self { transient: true, ..message.into() }
    }

    pub fn too_large() -> Self {
        format!("the result is larger than the limit of {} MiB", VALUE_BYTES >> 20).into()
    }

    pub fn read_only() -> Self {
        "the tool is read-only; declare it with `write: true` to let it make changes".into()
    }
}

impl From<String> for ToolError {
    fn from(message: String) -> Self {
        Self { message, transient: false, retry_after: None, rate_limit: None }
    }
}

impl From<EffectError> for ToolError {
    fn from(EffectError { failure, transient, retry_after, rate_limit, .. }: EffectError) -> Self {
        let parts: Vec<_> = std::iter::once(failure.message).chain(failure.help).collect();
        Self { message: parts.join("; "), transient, retry_after, rate_limit }
    }
}

impl From<&str> for ToolError {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

/// A tool's declaration, with the config and the file that its settings are resolved against.
pub(super) struct Scope<'a> {
    config: &'a Config,
    pub tool: &'a Tool,
    /// The file that declares the tool.
    pub file: &'a Path,
}

impl<'a> Scope<'a> {
    pub fn new(config: &'a Config, program: &'a Program, tool: ToolId) -> Self {
        let tool = &program[tool];
        Self { config, tool, file: Path::new(&program.files[tool.file.0 as usize].path) }
    }

    pub fn part(&self, part: &SettingPart) -> Outcome<String> {
        match part {
            SettingPart::Text(text) => Ok(text.clone()),
            SettingPart::Env { name, default } => {
                (self.config.env(name).or_else(|| default.clone())).ok_or_else(|| {
                    format!("`{name}` is not set, in the environment or in a `.env` beside the program").into()
                })
            }
        }
    }

    pub fn setting(&self, setting: &Setting) -> Outcome<String> {
        setting.0.iter().map(|part| self.part(part)).collect()
    }

    pub fn optional(&self, setting: &Option<Setting>) -> Outcome<Option<String>> {
        setting.as_ref().map(|setting| self.setting(setting)).transpose()
    }

    pub fn headers(&self, declared: &[(String, Setting)]) -> Outcome<Vec<(HeaderName, HeaderValue)>> {
        declared.iter().map(|(name, value)| Ok(crate::http::secret_header(name, &self.setting(value)?)?)).collect()
    }

    /// The folder that relative paths are resolved against.
    pub fn folder(&self) -> &Path {
        self.file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    pub fn path(&self, setting: &Setting) -> Outcome<PathBuf> {
        Ok(self.folder().join(self.setting(setting)?))
    }

    /// The whole environment of a program that the tool starts.
    pub fn child_environment(&self, declared: &[(String, Setting)]) -> Outcome<Vec<(String, String)>> {
        let basics =
            ["PATH", "HOME", "LANG"].into_iter().filter_map(|name| Some(Ok((name.into(), self.config.env(name)?))));
        basics.chain(declared.iter().map(|(name, value)| Ok((name.clone(), self.setting(value)?)))).collect()
    }
}

pub(super) struct Call<'a> {
    pub scope: Scope<'a>,
    pub request: &'a ToolRequest,
    pub documents: &'a Documents,
    pub functions: &'a HostFunctions,
    /// For a call of an `Index` that may have to embed text.
    pub embedder: Option<&'a Embedder<'a>>,
}

impl Call<'_> {
    pub fn method(&self) -> &str {
        &self.request.method
    }

    /// `null` counts as left out.
    pub fn argument(&self, name: &str) -> Option<&Value> {
        self.request.args.get(name).filter(|value| !value.is_null())
    }

    pub fn text(&self, name: &str) -> Outcome<&str> {
        let value = self.request.args.get(name).ok_or_else(|| format!("`{name}` is missing"))?;
        Ok(value.as_str().ok_or_else(|| format!("`{name}` has to be a string, and is {}", value.describe()))?)
    }

    /// The named argument if it is given, or else the value that was piped into the call.
    pub fn argument_or_input(&self, name: &str) -> Outcome<&Value> {
        let value = self.request.args.get(name).or(self.request.input.as_ref());
        Ok(value.ok_or_else(|| format!("`{name}` is missing"))?)
    }

    pub fn template(&self) -> Option<&[Piece]> {
        self.request.template.as_deref()
    }

    pub fn unknown_method(&self) -> ToolError {
        format!("there is no method `{}`", self.method()).into()
    }
}

/// Runs blocking work, such as file I/O and SQLite, off the async threads.
pub(super) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Outcome<T> + Send + 'static) -> Outcome<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?
}
