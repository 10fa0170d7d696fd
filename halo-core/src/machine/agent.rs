//! Runs one agent call: builds its prompt, runs its `Precheck` and `Consensus` rules, and tries its models in order.

use std::sync::Arc;

use halo_check::ir::{AgentCall, CallId, FirstTool};

use super::conversation::{Conversation, Finished, Opening};
use super::frame::{EffectPath, Frame, LatestCall};
use super::{Abort, Flow, Run};
use crate::effect::{Message, Turn};
use crate::event::{Event, Site};
use crate::failure::{ErrorKind, Failure};
use crate::prompt::{self, Prompt};
use crate::screen;
use crate::value::Value;

impl Run {
    /// Returns `None` if the agent failed inside an `until` loop, where that does not fail the run.
    pub(super) async fn agent(&self, id: CallId, frame: &mut Frame, place: &EffectPath) -> Flow<Option<Value>> {
        let call = &self.program[id];
        let looked_up = self.first_tool(call, frame, place).await?;
        let guidance = self.prechecks(call, looked_up.as_ref(), frame, place).await?;
        let mut prompt = Prompt { guidance, ..self.prompt(call, looked_up.as_ref(), frame)? };
        self.keep_nearest(call, &mut prompt, place).await?;
        self.consensus(call, &prompt, place).await?;
        let Finished { latest, failure } = self.call_with_cascade(id, &prompt, Some(frame), place).await?;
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

    /// Sends a prompt to the call's own model and, if that fails, to each model of its `@cascade` in turn.
    /// `frame` holds the names that the call's rules read. A validator or a sampler has no such rules.
    async fn call_with_cascade(
        &self,
        id: CallId,
        prompt: &Prompt,
        frame: Option<&Frame>,
        place: &EffectPath,
    ) -> Flow<Finished> {
        let call = &self.program[id];
        let agent = &self.program[call.agent];
        let system = agent.system.clone().map(|text| self.screened_text(call, text)).transpose()?;
        let expected = prompt.expected(self.declared(call));
        let mut messages = self.screened_turns(call, &prompt.earlier)?;
        prompt::push_turn(&mut messages, Message::User(self.screened_text(call, prompt.render(expected))?));
        let attachments = self.attachments(call, &prompt.documents)?;
        let (system, attempts) = (system.as_deref(), Default::default());
        let opening = Opening { prompt, expected, frame, system, messages, attachments, place, attempts };
        let tools = self.offered_tools(call, frame, place).await?;

        let mut model = agent.model;
        let mut cascade = call.directives.cascade.iter().copied().zip(2..);
        let mut attempt_place = place.clone();
        loop {
            let conversation = Conversation::new(self, id, &self.models[model.index()], &opening, &tools);
            let result = conversation.hold(&attempt_place).await;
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

    pub(super) fn screened_text(&self, call: &AgentCall, text: String) -> Result<String, Failure> {
        screen::text(&call.rules.screen, "the prompt", text).map_err(|failure| self.log_if_violation(call, failure))
    }

    fn screened_turns(&self, call: &AgentCall, turns: &[Message]) -> Result<Vec<Message>, Failure> {
        let mut turns = turns.to_vec();
        for turn in &mut turns {
            if let Message::User(text) | Message::Assistant(Turn { text, .. }) = turn {
                *text = self.screened_text(call, std::mem::take(text))?;
            }
        }
        Ok(turns)
    }

    /// Makes an auxiliary call, such as a validator's, and returns its value. Any failure of the agent is an error.
    pub(super) async fn consult_for_value(&self, id: CallId, prompt: &Prompt, place: &EffectPath) -> Flow<Value> {
        match self.call_with_cascade(id, prompt, None, place).await? {
            Finished { failure: Some(failure), .. } => Err(failure.into()),
            Finished { latest: LatestCall { value, .. }, .. } => Ok(value.unwrap_or_default()),
        }
    }

    /// Returns the US dollars left under the run's spending cap, if it has one. Reaching the cap is a fatal error.
    pub(super) fn budget(&self, call: &AgentCall) -> Flow<Option<f64>> {
        self.budget_of_step(call.rules.log_violations, &call.step)
    }

    pub(super) fn budget_of_step(&self, log_violations: bool, step: &str) -> Flow<Option<f64>> {
        let Some(cap) = self.max_spend else { return Ok(None) };
        let spent = self.mailbox.spent();
        if spent < cap {
            return Ok(Some(cap - spent));
        }
        let is_flag = self.models.iter().any(|model| model.max_spend == Some(cap));
        let limit = if is_flag { format!("--max-spend {cap}") } else { format!("MaxSpend({cap})") };
        let message = format!("the run has spent ${spent:.6}, which reaches `{limit}`");
        Err(Abort::Fatal(Box::new(self.log_violation(
            log_violations,
            step,
            Failure::new(ErrorKind::PolicyViolation, message),
        ))))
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
