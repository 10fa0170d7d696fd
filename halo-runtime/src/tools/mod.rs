#![allow(unused)]
use crate::{config::Config, effect::*, value::Value};
use halo_check::ir::{Program, ToolId};
use std::sync::Arc;
pub(crate) struct Toolbox;
impl Toolbox {
    pub fn new(config: Arc<Config>) -> Self {
        Self
    }
    pub async fn call(&self, program: &Program, request: &ToolRequest) -> Result<Value, Fault> {
        todo!()
    }
    pub async fn list(&self, program: &Program, tool: ToolId) -> Result<Vec<ToolSpec>, Fault> {
        todo!()
    }
    pub async fn shut_down(&self) {}
}
/// A tool's methods, where they are known without asking a server.
pub(crate) fn known_methods(program: &Program, tool: ToolId) -> Option<Vec<ToolSpec>> {
    todo!()
}
/// Checks the arguments that a model chose against the method's schema.
pub(crate) fn check_arguments(spec: &ToolSpec, args: &Value) -> Result<(), Fault> {
    todo!()
}
/// A read or a keyed upsert: doing it twice is the same as doing it once.
pub fn is_repeatable(program: &Program, request: &ToolRequest) -> bool {
    todo!()
}
