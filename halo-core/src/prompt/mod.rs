//! Builds the prompts that are sent to a model.

mod quoted;
mod shape;

use halo_check::ir::{Type, TypeId, Types};

pub(crate) use self::quoted::request_to_copy;
use crate::effect::Message;
use crate::evidence::Part;
use crate::failure::Failure;
use crate::value::Value;

#[derive(Clone)]
pub(crate) struct Prompt {
    /// Feedback from failed prechecks, which goes at the start of the prompt.
    pub guidance: Vec<String>,
    pub task: Option<String>,
    pub instructions: Vec<String>,
    pub inputs: Vec<(Option<String>, Value)>,
    /// The instructions and inputs again, split into wording and data, so that quotes are looked for only in the data.
    pub parts: Vec<Part>,
    /// What the model is told about quoted fields, if there are any.
    pub request_to_copy: Option<String>,
}

impl Prompt {
    pub fn for_validator(goal: Value, plan: String) -> Self {
        let instruction = "Judge whether the plan can reach the goal. Give a score from 0 to 1, and feedback that says what is missing.";
        let input = Value::object([("goal", goal), ("plan", plan.into())]);
        let parts = vec![Part::Data { name: "input".into(), value: input.clone(), keys_are_data: false }];
        let (instructions, inputs) = (vec![instruction.into()], vec![(None, input)]);
        Self { guidance: Vec::new(), task: None, instructions, inputs, parts, request_to_copy: None }
    }

    /// The guidance, task and instructions, without the inputs and without any wording that Halo adds.
    pub fn own_words(&self) -> impl Iterator<Item = &String> {
        self.guidance.iter().chain(&self.task).chain(&self.instructions)
    }

    /// Inputs come last, so that the rows of a batch share a prefix that a model can cache.
    pub fn render(&self, types: &Types, expected: Option<TypeId>) -> String {
        let mut parts = self.guidance.clone();
        parts.extend(self.task.as_ref().map(|task| format!("Task: {task}")));
        parts.extend(self.instructions.iter().cloned());
        let structured = expected.filter(|ty| !is_text(types, *ty));
        parts.extend(structured.map(|ty| shape::describe(types, ty)));
        parts.extend(self.request_to_copy.clone());
        let alone = parts.is_empty() && self.inputs.len() == 1;
        parts.extend(self.inputs.iter().map(|(label, value)| match label {
            None if alone => value.to_text(),
            label => format!("{}:\n{}", label.as_deref().unwrap_or("Input"), value.to_text()),
        }));
        parts.join("\n\n")
    }
}

/// Whether the reply is wanted as plain text.
pub(crate) fn is_text(types: &Types, ty: TypeId) -> bool {
    matches!(types[ty], Type::String | Type::Optional(TypeId::STRING))
}

/// Tells a model exactly what was wrong with its reply.
pub(crate) fn correction(failure: &Failure) -> String {
    let issues: String = failure.issues.iter().map(|issue| format!("\n- {issue}")).collect();
    format!("Your reply was refused: {}{issues}\n\nReply again, in full, with this put right.", failure.message)
}

/// A conversation as one prompt, for a CLI that starts afresh each time.
pub(crate) fn transcript(messages: &[Message]) -> String {
    let parts = messages.iter().filter_map(|message| match message {
        Message::User(text) => Some(text.clone()),
        Message::Assistant(turn) => Some(format!("You replied:\n{}", turn.text)),
        Message::ToolResults(_) => None,
    });
    parts.collect::<Vec<_>>().join("\n\n")
}
