#![allow(unused)]
use crate::{config::Config, effect::*, event::Reporter, value::Value};
use futures::future::BoxFuture;
use std::sync::Arc;
/// Carries out a tool call that a CLI agent chose, under the run's policies. An error is for the agent to read.
pub(crate) type ToolBridge =
    Arc<dyn Fn(&OfferedTool, Value) -> BoxFuture<'static, Result<Value, String>> + Send + Sync>;
/// Enforces the request's timeout and reports `driver_tool_use` and `driver_tool_result` as they happen.
/// A failed terminal is a report, unless no retry could help.
pub(crate) async fn run(
    config: &Config,
    request: &DriverRequest,
    bridge: ToolBridge,
    reporter: &Reporter,
) -> Result<DriverReport, Fault> {
    todo!()
}
