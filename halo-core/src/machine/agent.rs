//! Runs one agent call: builds its prompt, runs its `Precheck` and `Consensus` rules, and tries its models in order.

use std::sync::Arc;

use halo_check::ir::{AgentCall, CallId, Expr, ExprKind, FirstTool, Segment, Type, TypeId};

use super::conversation::{Conversation, Finished};
use super::frame::{EffectPath, Frame, LatestCall};
use super::{Abort, Flow, Run};
use crate::eval::Scope;
use crate::event::{Event, Site};
use crate::evidence::Part;
use crate::failure::{ErrorKind, Failure};
use crate::prompt::{Prompt, request_to_copy};
use crate::screen;
use crate::value::Value;

impl Run {
    /// Returns `None` if the agent failed inside an `until` loop, where that does not fail the run.
    pub(super) async fn agent(&self, id: CallId, frame: &mut Frame, place: &EffectPath) -> Flow<Option<Value>> {
        let call = &self.program[id];
        let looked_up = self.first_tool(call, frame, place).await?;
        let guidance = self.prechecks(call, looked_up.as_ref(), frame, place).await?;
        let prompt = Prompt { guidance, ..self.prompt(call, looked_up.as_ref(), frame)? };
        self.consensus(call, &prompt, place).await?;
        let Finished { latest, failure } = self.call_with_cascade(id, &prompt, place).await?;
        let value = latest.value.clone();
        frame.latest = Some(Arc::new(latest));
        match failure {
            Some(failure) if !frame.inside_until => Err(failure.into()),
            Some(failure) => {
                self.emit(Event::Notice { message: format!("{}; the loop goes on", failure.message) });
                Ok(None)
            }
            None => Ok(value),
        }
    }

    async fn first_tool(
        &self,
        call: &AgentCall,
        frame: &mut Frame,
        place: &EffectPath,
    ) -> Flow<Option<(String, Value)>> {
        let Some(first) = &call.first_tool else { return Ok(None) };
        let place = place.child("tool");
        let (name, result) = match first {
            FirstTool::Tool(tool) => (&self.program[tool.tool].name, self.tool_call(tool, frame, &place).await?),
            FirstTool::Pipeline(callee, args) => {
                (&self.program[*callee].name, self.call_pipeline(*callee, args, frame, &place).await?)
            }
        };
        Ok(Some((name.clone(), result)))
    }

    pub(super) fn prompt(
        &self,
        call: &AgentCall,
        looked_up: Option<&(String, Value)>,
        frame: &Frame,
    ) -> Result<Prompt, Failure> {
        let scope = frame.scope(&self.program.types);
        let instructions = call.instructions.iter().map(|expr| scope.text(expr)).collect::<Result<_, _>>()?;
        let mut parts = Vec::new();
        for instruction in &call.instructions {
            parts.extend(self.parts_of(instruction, &scope)?);
        }
        let mut inputs = Vec::new();
        for input in &call.inputs {
            match scope.value(&input.value)? {
                // Skip a null implicit input: when a pipeline starts with a call, there is no flowing value yet.
                Value::Null if input.label.is_none() => {}
                value => {
                    parts.extend([
                        Part::heading(input.label.as_deref()),
                        self.data(&input.name, input.value.ty, &value),
                    ]);
                    inputs.push((input.label.clone(), value));
                }
            }
        }
        if let Some((name, result)) = looked_up {
            let label = format!("Result of {name}");
            parts.extend([Part::heading(Some(&label)), Part::result(name.clone(), result.clone())]);
            inputs.push((Some(label), result.clone()));
        }
        let quoted = call.expected.filter(|_| call.quotes);
        let request_to_copy = quoted.map(|ty| request_to_copy(&self.program.types, ty, call.quoting));
        Ok(Prompt { guidance: Vec::new(), task: call.task.clone(), instructions, inputs, parts, request_to_copy })
    }

    /// Splits an instruction into wording and data. Only the values of its placeholders are sources for quotes.
    fn parts_of(&self, instruction: &Expr, scope: &Scope) -> Result<Vec<Part>, Failure> {
        let mut parts = vec![Part::Wording("\n\n".into())];
        let ExprKind::Template(segments) = &instruction.kind else { return Ok(parts) };
        for segment in segments {
            parts.push(match segment {
                Segment::Text(text) => Part::Wording(text.to_string()),
                Segment::Placeholder(expr) => {
                    let written = self.program.files[expr.span.file.0 as usize].text.get(expr.span.range());
                    self.data(written.unwrap_or_default(), expr.ty, &scope.value(expr)?)
                }
            });
        }
        Ok(parts)
    }

    fn data(&self, name: &str, mut ty: TypeId, value: &Value) -> Part {
        while let Type::Array(inner) | Type::Optional(inner) = self.program.types[ty] {
            ty = inner;
        }
        let keys_are_data = matches!(self.program.types[ty], Type::Map(_) | Type::Any);
        Part::Data { name: name.into(), value: value.clone(), keys_are_data }
    }

    /// Sends a prompt to the call's own model and, if that fails, to each model of its `@cascade` in turn.
    pub(super) async fn call_with_cascade(&self, id: CallId, prompt: &Prompt, place: &EffectPath) -> Flow<Finished> {
        let call = &self.program[id];
        let agent = &self.program[call.agent];
        let screened = |text| {
            screen::text(&call.rules.screen, "the prompt", text).map_err(|failure| self.log_if_violation(call, failure))
        };
        let system = agent.system.clone().map(screened).transpose()?;
        let text = screened(prompt.render(&self.program.types, call.expected))?;
        let tools = self.offered_tools(call, place).await?;

        let mut model = agent.model;
        let mut cascade = call.directives.cascade.iter().copied().zip(2..);
        let mut attempt_place = place.clone();
        loop {
            let conversation = Conversation::new(self, id, &self.models[model.index()], system.as_deref(), &tools);
            let result = conversation.hold(prompt, &text, &attempt_place).await;
            let failed = matches!(&result, Err(Abort::Failed(_)) | Ok(Finished { failure: Some(_), .. }));
            let tried = &self.models[model.index()].id;
            // Skip a model that `--model` or `fallback_model` has resolved to the one just tried.
            let next = cascade.find(|(next, _)| *next == model || self.models[next.index()].id != *tried);
            let (true, Some((next, number))) = (failed, next) else { return result };
            let site = Site { step: call.step.clone(), model: tried.clone() };
            self.emit(Event::CallCascaded { site, next: self.models[next.index()].id.clone() });
            (model, attempt_place) = (next, place.numbered("model", number));
        }
    }

    /// Makes an auxiliary call, such as a validator's, and returns its value. Any failure of the agent is an error.
    pub(super) async fn consult_for_value(&self, id: CallId, prompt: &Prompt, place: &EffectPath) -> Flow<Value> {
        match self.call_with_cascade(id, prompt, place).await? {
            Finished { failure: Some(failure), .. } => Err(failure.into()),
            Finished { latest: LatestCall { value, .. }, .. } => Ok(value.unwrap_or_default()),
        }
    }

    /// Returns the US dollars left under the run's spending cap, if it has one. Reaching the cap is a fatal error.
    pub(super) fn budget(&self, call: &AgentCall) -> Flow<Option<f64>> {
        let Some(cap) = self.max_spend else { return Ok(None) };
        let spent = self.mailbox.spent();
        if spent < cap {
            return Ok(Some(cap - spent));
        }
        let is_flag = self.models.iter().any(|model| model.max_spend == Some(cap));
        let limit = if is_flag { format!("--max-spend {cap}") } else { format!("MaxSpend({cap})") };
        let message = format!("the run has spent ${spent:.6}, which reaches `{limit}`");
        Err(Abort::Fatal(Box::new(self.log_if_violation(call, Failure::new(ErrorKind::PolicyViolation, message)))))
    }

    pub(super) fn log_if_violation(&self, call: &AgentCall, failure: Failure) -> Failure {
        self.log_violation(call.rules.log_violations, &call.step, failure)
    }

    pub(super) fn log_violation(&self, asked_for: bool, step: &str, failure: Failure) -> Failure {
        if asked_for && failure.kind == ErrorKind::PolicyViolation {
            self.emit(Event::PolicyViolation { step: step.into(), message: failure.message.clone() });
        }
        failure
    }
}
