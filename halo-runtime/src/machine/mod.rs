//! The interpreter: a deterministic step machine.
#![allow(unused)]
use crate::{effect::*, event::Event, plan::*, value::Value};
use halo_check::ir::{CallId, Program};
use std::sync::Arc;
pub enum Command {
    Start(EffectKey, Request),
    Cancel(EffectKey),
    Emit(Event),
    Finish(Ending),
}
pub struct BridgedCall {
    pub call: CallId,
    pub tool: OfferedTool,
    pub args: Value,
    pub depth: usize,
}
pub struct Machine;
impl Machine {
    pub fn new(program: Arc<Program>, plan: Plan) -> Self {
        todo!()
    }
    pub fn for_tool_call(program: Arc<Program>, models: Arc<[Model]>, call: BridgedCall) -> Self {
        todo!()
    }
    pub fn start(&mut self) -> Vec<Command> {
        todo!()
    }
    pub fn answer(&mut self, key: &EffectKey, response: Response) -> Vec<Command> {
        todo!()
    }
    pub fn stop(&mut self, ending: Ending) -> Vec<Command> {
        todo!()
    }
}
/// The `{ approved, action, text }` that a person's answer stands for.
pub fn read_verdict(answer: &Value) -> Result<Value, crate::Failure> {
    todo!()
}
/// Validates a run's arguments as the machine will, so that they can be refused before it starts.
pub fn check_args(program: &Program, pipeline: halo_check::ir::PipelineId, args: &Value) -> Result<(), crate::Failure> {
    todo!()
}
