//! Turns a call's examples and history into the messages that go before its own.

use halo_check::ir::{AgentCall, Examples, Expr, TypeId};

use super::Run;
use crate::effect::{Message, Turn};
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
            prompt.earlier =
                self.examples(call, examples, scope, prompt).map_err(|failure| failure.at(examples.list.span))?;
            prompt.example_turns = prompt.earlier.len();
        }
        call.history.as_ref().map_or(Ok(()), |history| self.add_history(history, scope, prompt))
    }

    fn examples(
        &self,
        call: &AgentCall,
        examples: &Examples,
        scope: &Scope,
        prompt: &Prompt,
    ) -> Result<Vec<Message>, Failure> {
        let list = scope.value(&examples.list)?;
        let items = list.as_array().ok_or_else(|| mismatch("the examples are a list", &list))?;
        let Expected { types, ty } = prompt.expected(self.declared(call));
        let is_text = ty.is_none_or(|ty| prompt::is_text(types, ty));
        let mut messages = Vec::new();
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
            let asked: Vec<_> = prompt::labelled(&inputs, prompt.is_bare() && is_text).collect();
            let text = if is_text { output.to_text() } else { output.to_string() };
            messages.extend([Message::User(asked.join("\n\n")), Message::Assistant(Turn { text, ..Turn::default() })]);
        }
        Ok(messages)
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

fn misfit(index: usize, part: &str, issues: Vec<Issue>) -> Failure {
    let issues = issues
        .into_iter()
        .map(|issue| Issue { path: issue.path.replacen('$', &format!("$[{index}].{part}"), 1), ..issue });
    Failure::new(ErrorKind::SchemaValidationError, "an example does not fit its call").with_issues(issues.collect())
}
