//! The tools that a program declares.
//!
//! Every call goes through [`Toolbox::call`], which masks secrets in results and errors so that the
//! individual providers do not have to. Dropping a call's future stops its work.

mod bash;
mod call;
mod host;
mod http;
mod index;
mod mcp;
pub(crate) mod process;
mod secrets;
mod sensitivity;
mod sql;
mod workspace;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use halo_check::ir::{Program, ToolId, ToolProvider};
use halo_core::ErrorKind;
use halo_core::effect::{EffectError, Piece, ToolRequest, ToolSpec};
use halo_core::tool::{is_repeatable, known_methods};
use halo_core::value::Value;

use crate::config::Config;
use crate::documents::Documents;
use crate::embedder::Embedder;
use crate::http::HttpClients;
use crate::mutex::lock;
use call::{Call, Outcome, Scope, ToolError};
pub(crate) use host::HostFunctions;
pub(crate) use secrets::{Secret, Secrets};
pub(crate) use sensitivity::{Output, secrets_in, variable_names};

#[cfg(not(feature = "postgres"))]
const NO_POSTGRES: &str = "this build leaves out the `postgres` feature of halo-runtime";

/// Holds what calls and runs share. Each part starts when it is first used.
pub(crate) struct Toolbox {
    config: Arc<Config>,
    http: HttpClients,
    mcp: mcp::Servers,
    sqlite: sql::Sqlite,
    #[cfg(feature = "postgres")]
    postgres: sql::Postgres,
    secrets: Shared<Vec<Secret>, Secrets>,
}

pub(crate) struct Returned {
    pub value: Value,
    /// Whether a secret in the value was masked.
    pub is_masked: bool,
}

impl Toolbox {
    pub fn new(config: Arc<Config>) -> Self {
        Self {
            config,
            http: HttpClients::default(),
            mcp: mcp::Servers::default(),
            sqlite: sql::Sqlite::default(),
            #[cfg(feature = "postgres")]
            postgres: sql::Postgres::default(),
            secrets: Shared::default(),
        }
    }

    pub async fn call(
        &self,
        program: &Program,
        request: &ToolRequest,
        documents: &Documents,
        functions: &HostFunctions,
        embedder: Option<&Embedder<'_>>,
    ) -> Result<Returned, EffectError> {
        let call =
            Call { scope: Scope::new(&self.config, program, request.tool), request, documents, functions, embedder };
        self.dispatch(&call).await.and_then(|result| self.masked(program, request, result)).map_err(|problem| {
            let dot = if request.method.is_empty() { "" } else { "." };
            let subject = format!("{}{dot}{}", call.scope.tool.name, request.method);
            let secrets = self.secrets(program, Output::ToolError(request.tool));
            fault(&secrets, &subject, problem, is_repeatable(program, request))
        })
    }

    fn masked(&self, program: &Program, request: &ToolRequest, result: Value) -> Outcome<Returned> {
        let provider = &program[request.tool].provider;
        let command = if matches!(provider, ToolProvider::Bash { .. }) { script(request) } else { String::new() };
        let secrets = self.secrets(program, Output::ToolResult(request.tool, &command));
        let value = match provider {
            ToolProvider::Bash { .. } | ToolProvider::Workspace { .. } => secrets.mask_texts(result.clone())?,
            _ => secrets.mask_value(result.clone())?,
        };
        Ok(Returned { is_masked: value != result, value })
    }

    async fn dispatch(&self, call: &Call<'_>) -> Outcome<Value> {
        let scope = &call.scope;
        match &scope.tool.provider {
            ToolProvider::Signals(_) => Ok(Value::object([("recorded", call.method().into())])),
            ToolProvider::Host(_) => call.functions.call(call).await,
            ToolProvider::McpStdio { .. } | ToolProvider::McpHttp { .. } => {
                self.mcp.connect(scope, &self.http).await?.call(call).await
            }
            ToolProvider::Http { url, api_key, headers, post } => {
                let (url, api_key, headers) = (scope.setting(url)?, scope.optional(api_key)?, scope.headers(headers)?);
                http::send(&self.http, call, &url, api_key, headers.into_iter().collect(), *post).await
            }
            ToolProvider::Bash { cwd, env } => bash::run(call, cwd, env).await,
            ToolProvider::Workspace { dir, write } => workspace::run(call, scope.path(dir)?, *write).await,
            ToolProvider::Sqlite { path, write } => self.sqlite.run(call, path, *write).await,
            #[cfg(feature = "postgres")]
            ToolProvider::Postgres { url, write } => self.postgres.run(call, scope.setting(url)?, *write).await,
            #[cfg(not(feature = "postgres"))]
            ToolProvider::Postgres { .. } => Err(NO_POSTGRES.into()),
            ToolProvider::Index { location, write, table, .. } => self.use_index(call, location, table, *write).await,
        }
    }

    pub async fn list(&self, program: &Program, tool: ToolId) -> Result<Vec<ToolSpec>, EffectError> {
        if let Some(methods) = known_methods(program, tool) {
            return Ok(methods);
        }
        let scope = Scope::new(&self.config, program, tool);
        let secrets = self.secrets(program, Output::ToolResult(tool, ""));
        let listing = async {
            let methods = self.mcp.connect(&scope, &self.http).await?.methods().await?;
            // A server's tool descriptions can include its own settings, and they go into prompts, so mask them too.
            methods.into_iter().map(|method| Ok(secrets.mask_method(method)?)).collect::<Outcome<_>>()
        };
        listing
            .await
            .map_err(|problem| fault(&self.secrets(program, Output::ToolError(tool)), &scope.tool.name, problem, true))
    }

    pub async fn shut_down(&self) {
        self.mcp.shut_down().await;
    }

    fn secrets(&self, program: &Program, output: Output) -> Arc<Secrets> {
        self.secrets.get(secrets_in(output, program, &self.config), |secrets| Secrets::new(secrets))
    }
}

/// The part of a `Bash` call that the shell runs as code, which excludes the values of placeholders.
fn script(request: &ToolRequest) -> String {
    let Some(pieces) = &request.template else {
        return request.args.get("command").map(Value::to_text).unwrap_or_default();
    };
    pieces.iter().map(|piece| if let Piece::Literal(text) = piece { text } else { " " }).collect()
}

fn fault(secrets: &Secrets, subject: &str, problem: ToolError, repeatable: bool) -> EffectError {
    let message = format!("`{subject}` failed: {}", secrets.message(&problem.message));
    let transient = problem.transient && repeatable;
    EffectError {
        transient,
        retry_after: problem.retry_after,
        rate_limit: problem.rate_limit,
        ..EffectError::new(ErrorKind::ToolError, message)
    }
}

/// Values that are made on first use and then shared.
struct Shared<K, V>(Mutex<HashMap<K, Arc<V>>>);

impl<K, V> Default for Shared<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + std::hash::Hash, V> Shared<K, V> {
    fn get(&self, key: K, make: impl FnOnce(&K) -> V) -> Arc<V> {
        let mut values = lock(&self.0);
        values.entry(key).or_insert_with_key(|key| Arc::new(make(key))).clone()
    }

    fn take_all(&self) -> Vec<Arc<V>> {
        lock(&self.0).drain().map(|(_, value)| value).collect()
    }
}
