//! Turns a call's examples and history into the messages that go before its own.

use halo_check::ir::{AgentCall, Examples, Expr, TypeId};

use super::frame::EffectPath;
use super::retry::attempt;
use super::{Flow, Run, unexpected_answer};
use crate::effect::{Answer, Message, NearestRequest, Request, Turn};
use crate::eval::validate::validate;
use crate::eval::{Scope, mismatch};
use crate::evidence::Part;
use crate::failure::{ErrorKind, Failure, Issue};
use crate::prompt::{self, Expected, Prompt};
use crate::value::Value;

/// Stands before a history that the assistant opens. Some providers refuse that, and after the examples it would read
/// as part of the last one's answer.
const OPENING: &str = "(The conversation begins.)";

impl Run {
    pub(super) fn add_turns(&self, call: &AgentCall, scope: &Scope, prompt: &mut Prompt) -> Result<(), Failure> {
        if let Some(examples) = &call.examples {
            self.add_examples(call, examples, scope, prompt).map_err(|failure| failure.at(examples.list.span))?;
        }
        call.history.as_ref().map_or(Ok(()), |history| self.add_history(history, scope, prompt))
    }

    /// Cuts the examples down to the nearest, if the call asks for that. The very nearest goes last, next to the call.
    pub(super) async fn keep_nearest(&self, call: &AgentCall, prompt: &mut Prompt, place: &EffectPath) -> Flow<()> {
        let Some(mut request) = prompt.nearest.take() else { return Ok(()) };
        for text in request.among.iter_mut().chain([&mut request.text]) {
            *text = self.screened_text(call, std::mem::take(text))?;
        }
        let (place, mut retries) = (place.child("nearest"), 0);
        let nearest = loop {
            match self.perform(&attempt(&place, retries), Request::Nearest(Box::new(request.clone()))).await {
                Ok(Answer::Nearest(nearest)) => break nearest,
                Ok(_) => return Err(unexpected_answer()),
                Err(fault) => self.back_off(fault, call.directives.retry, &mut retries, &call.step, &place).await?,
            }
        };
        let pairs = prompt.earlier[..prompt.example_turns].as_chunks::<2>().0;
        let kept: Option<Vec<_>> = nearest.iter().rev().map(|index| pairs.get(*index).cloned()).collect();
        prompt.earlier.splice(..prompt.example_turns, kept.ok_or_else(unexpected_answer)?.into_flattened());
        prompt.example_turns = 2 * nearest.len();
        Ok(())
    }

    fn add_examples(
        &self,
        call: &AgentCall,
        examples: &Examples,
        scope: &Scope,
        prompt: &mut Prompt,
    ) -> Result<(), Failure> {
        let list = scope.value(&examples.list)?;
        let items = list.as_array().ok_or_else(|| mismatch("the examples are a list", &list))?;
        let Expected { types, ty } = prompt.expected(self.declared(call));
        let is_text = ty.is_none_or(|ty| prompt::is_text(types, ty));
        let count = examples.nearest.map(|count| count as usize).filter(|count| *count < items.len());
        let (mut messages, mut among) = (Vec::new(), Vec::new());
        for (index, example) in items.iter().enumerate() {
            let part = |name: &str, ty: TypeId| {
                let value =
                    example.get(name).ok_or_else(|| mismatch(&format!("an example has an `{name}`"), example))?;
                validate(types, ty, value).map_err(|issues| misfit(index, name, issues))
            };
            let (input, output) = (part("input", examples.input)?, part("output", ty.unwrap_or(TypeId::ANY))?);
            let inputs: Vec<_> = match &call.inputs[..] {
                [only] => vec![(only.label.clone(), input)],
                several if examples.input != TypeId::ANY => {
                    let value = |name: &str| input.get(name).cloned().unwrap_or_default();
                    several.iter().map(|input| (input.label.clone(), value(&input.name))).collect()
                }
                _ => vec![(None, input)],
            };
            among.extend(count.map(|_| prompt::unlabelled(inputs.iter().map(|(_, value)| value))));
            let asked: Vec<_> = prompt::labelled(&inputs, prompt.is_bare() && is_text).collect();
            let text = if is_text { output.to_text() } else { output.to_string() };
            messages.extend([Message::User(asked.join("\n\n")), Message::Assistant(Turn { text, ..Turn::default() })]);
        }
        prompt.nearest =
            count.map(|count| NearestRequest { step: call.step.clone(), text: subject(call, prompt), among, count });
        prompt.example_turns = messages.len();
        prompt.earlier = messages;
        Ok(())
    }

    /// What the user has said is a source for quotes, and what the assistant has said is not.
    fn add_history(&self, history: &Expr, scope: &Scope, prompt: &mut Prompt) -> Result<(), Failure> {
        let (turns, name) = (scope.value(history)?, self.name_of(history, scope));
        let mut messages = Vec::new();
        for (index, turn) in turns.as_array().unwrap_or_default().iter().enumerate() {
            // Providers refuse an empty turn, and it says nothing.
            let content = turn.get("content").and_then(Value::as_str).filter(|text| !text.trim().is_empty());
            let Some(content) = content else { continue };
            if turn.get("role").and_then(Value::as_str) == Some("user") {
                let source = Part::Data {
                    name: format!("{name}[{index}].content"),
                    value: content.into(),
                    keys_are_data: false,
                };
                prompt.parts.extend([Part::Wording("\n\n".into()), source]);
                prompt::push_turn(&mut messages, Message::User(content.into()));
            } else {
                messages.extend(messages.is_empty().then(|| Message::User(OPENING.into())));
                prompt::push_turn(&mut messages, Message::Assistant(Turn { text: content.into(), ..Turn::default() }));
            }
        }
        prompt.earlier.extend(messages);
        Ok(())
    }
}

/// What the examples' inputs are compared with: the call's inputs, or else the values in its instructions, or else the
/// instructions themselves.
fn subject(call: &AgentCall, prompt: &Prompt) -> String {
    let inputs = prompt.inputs.iter().take(call.inputs.len()).map(|(_, value)| value);
    let values =
        prompt.parts.iter().filter_map(|part| if let Part::Data { value, .. } = part { Some(value) } else { None });
    let subjects = [prompt::unlabelled(inputs), prompt::unlabelled(values), prompt.instructions.join("\n")];
    subjects.into_iter().find(|text| !text.is_empty()).unwrap_or_default()
}

fn misfit(index: usize, part: &str, issues: Vec<Issue>) -> Failure {
    let issues = issues
        .into_iter()
        .map(|issue| Issue { path: issue.path.replacen('$', &format!("$[{index}].{part}"), 1), ..issue });
    Failure::new(ErrorKind::SchemaValidationError, "an example does not fit its call").with_issues(issues.collect())
}
