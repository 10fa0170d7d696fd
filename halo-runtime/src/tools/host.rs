//! The functions that an application supplies for a program's `Host` tools.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use halo_check::ir::{Mock, MockTarget, PipelineId, Program};
use halo_core::tool::host_methods;
use halo_core::value::Value;
use halo_core::{ErrorKind, Failure, json};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::call::{Call, Outcome};
use crate::deserialize;

type Function = Arc<dyn Fn(&Value) -> BoxFuture<'static, Result<Value, String>> + Send + Sync>;

/// Keyed by `Tool.method`.
#[derive(Clone, Default)]
pub(crate) struct HostFunctions(HashMap<String, Function>);

impl HostFunctions {
    pub fn insert<A, R, E, F>(&mut self, name: &str, function: impl Fn(A) -> F + Send + Sync + 'static)
    where
        A: DeserializeOwned,
        R: Serialize,
        E: Display,
        F: Future<Output = Result<R, E>> + Send + 'static,
    {
        let untyped = move |args: &Value| {
            let running = deserialize::from_value(args).map(&function);
            async move {
                // A model reads this, and serde's own message could quote a bound argument.
                let misfit = |_| format!("its arguments do not fit the Rust type `{}`", std::any::type_name::<A>());
                let running = running.map_err(misfit)?;
                let result = running.await.map_err(|error| error.to_string())?;
                json::from_serialize(&result).map_err(|cause| format!("its result is not JSON: {cause}"))
            }
            .boxed()
        };
        self.0.insert(name.into(), Arc::new(untyped));
    }

    /// Refuses a run that could call a method for which there is neither a function nor a mock.
    pub fn require(&self, program: &Program, entry: PipelineId, mocks: &[Mock]) -> Result<(), Failure> {
        let is_mocked = |tool: &str, method: &str| {
            mocks.iter().any(|mock| match &mock.target {
                MockTarget::Tool(id, name) => program[*id].name == tool && name.as_ref().is_none_or(|it| it == method),
                _ => false,
            })
        };
        let missing: Vec<_> = (host_methods(program, entry).into_iter())
            .filter(|(tool, method)| !is_mocked(&tool.name, &method.name))
            .map(|(tool, method)| format!("{}.{}", tool.name, method.name))
            .filter(|name| !self.0.contains_key(name))
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        let message = format!("no function was supplied for `{}`", missing.join("`, `"));
        Err(Failure::new(ErrorKind::ToolError, message).with_help(format!(
            "a `Host` tool comes from the application that runs `{}`; in a test or an evaluation, `mock` it",
            program[entry].name
        )))
    }

    pub(super) async fn call(&self, call: &Call<'_>) -> Outcome<Value> {
        let name = format!("{}.{}", call.scope.tool.name, call.method());
        let function = self.0.get(&name).ok_or("no function was supplied for it")?;
        Ok(function(&call.request.args).await?)
    }
}
