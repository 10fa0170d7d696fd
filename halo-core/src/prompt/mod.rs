//! Builds the prompts that are sent to a model.

mod quoted;
mod shape;
pub(crate) mod texts;

use std::sync::Arc;

use halo_check::ir::{Choices, TypeId, Types};

pub(crate) use self::quoted::request_to_copy;
use crate::effect::{Earlier, Message, NearestRequest, Turn};
use crate::evidence::Part;
use crate::failure::Failure;
use crate::value::Value;

/// The type that a reply has to have, with the table that it is in.
#[derive(Clone, Copy)]
pub(crate) struct Expected<'a> {
    pub types: &'a Types,
    pub ty: Option<TypeId>,
}

/// A call's type once its `@oneOf`s have their options.
pub(crate) struct Narrowed {
    pub choices: Vec<Choices>,
    pub types: Types,
    pub ty: TypeId,
}

#[derive(Clone, Default)]
pub(crate) struct Prompt {
    /// The examples and then the history. They come before all else, so that calls which share them share a prefix
    /// that a provider can cache.
    pub earlier: Vec<Message>,
    /// How many of those are examples.
    pub example_turns: usize,
    /// Set while the examples have yet to be cut down to the nearest.
    pub nearest: Option<NearestRequest>,
    pub narrowed: Option<Arc<Narrowed>>,
    /// Feedback from failed prechecks, which goes at the start of the prompt.
    pub guidance: Vec<String>,
    pub task: Option<String>,
    pub instructions: Vec<String>,
    pub inputs: Vec<(Option<String>, Value)>,
    /// The instructions and inputs again, split into wording and data, so that quotes are looked for only in the data.
    pub parts: Vec<Part>,
    /// The documents among those, whose text the instructions and inputs hold.
    pub documents: Vec<Value>,
    /// What the model is told about quoted fields, if there are any.
    pub request_to_copy: Option<String>,
}

impl Prompt {
    pub fn for_validator(goal: Value, plan: String) -> Self {
        let instruction = "Judge whether the plan can reach the goal. Give a score from 0 to 1, and feedback that says what is missing.";
        let goal = crate::document::as_texts("", &goal, &mut Vec::new());
        let input = Value::object([("goal", goal), ("plan", plan.into())]);
        let parts = vec![Part::Data { name: "input".into(), value: input.clone(), keys_are_data: false }];
        let (instructions, inputs) = (vec![instruction.into()], vec![(None, input)]);
        Self { instructions, inputs, parts, ..Self::default() }
    }

    /// `declared` is what the program expects of the call.
    pub fn expected<'a>(&'a self, declared: Expected<'a>) -> Expected<'a> {
        self.narrowed.as_deref().map_or(declared, |narrowed| Expected { types: &narrowed.types, ty: Some(narrowed.ty) })
    }

    /// The guidance, task and instructions, without the inputs and without any wording that Halo adds.
    pub fn own_words(&self) -> impl Iterator<Item = &String> {
        self.guidance.iter().chain(&self.task).chain(&self.instructions)
    }

    /// Inputs come last, so that the rows of a batch share a prefix that a model can cache.
    pub fn render(&self, Expected { types, ty }: Expected) -> String {
        let mut parts = self.guidance.clone();
        parts.extend(self.task.as_ref().map(|task| format!("Task: {task}")));
        parts.extend(self.instructions.iter().cloned());
        parts.extend(ty.and_then(|ty| match is_text(types, ty) {
            true => shape::describe_text(types, ty),
            false => Some(shape::describe(types, ty)),
        }));
        parts.extend(self.request_to_copy.clone());
        let is_bare = parts.is_empty();
        parts.extend(labelled(&self.inputs, is_bare));
        parts.join("\n\n")
    }

    /// Whether the program has no words of its own for the model.
    pub fn is_bare(&self) -> bool {
        self.own_words().next().is_none()
    }
}

/// Each input under its label. In a message that `is_bare` of anything else, a lone input needs none.
pub(crate) fn labelled(inputs: &[(Option<String>, Value)], is_bare: bool) -> impl Iterator<Item = String> {
    inputs.iter().map(move |(label, value)| match label {
        None if is_bare && inputs.len() == 1 => texts::readable(value),
        label => format!("{}:\n{}", label.as_deref().unwrap_or("Input"), texts::readable(value)),
    })
}

/// The values with no labels, which would make any two inputs seem alike.
pub(crate) fn unlabelled<'a>(values: impl Iterator<Item = &'a Value>) -> String {
    values.map(texts::readable).collect::<Vec<_>>().join("\n")
}

/// Adds a message, and joins it to the one before if the same side speaks, since some providers need the two to take turns.
pub(crate) fn push_turn(messages: &mut Vec<Message>, message: Message) {
    match (messages.last_mut(), message) {
        (Some(Message::User(said)), Message::User(more))
        | (Some(Message::Assistant(Turn { text: said, .. })), Message::Assistant(Turn { text: more, .. })) => {
            said.extend((!more.is_empty()).then_some(["\n\n", &more]).into_iter().flatten());
        }
        (_, message) => messages.push(message),
    }
}

/// Whether the reply is wanted as plain text.
pub(crate) fn is_text(types: &Types, ty: TypeId) -> bool {
    types.plain(ty) == TypeId::STRING
}

/// Tells a model exactly what was wrong with its reply.
pub(crate) fn correction(failure: &Failure) -> String {
    let issues: String = failure.issues.iter().map(|issue| format!("\n- {issue}")).collect();
    let caution =
        if issues.is_empty() { "" } else { " Do not change a figure that you copied correctly from the input." };
    format!(
        "Your reply was refused: {}{issues}\n\nReply again, in full, with this put right.{caution}",
        failure.message
    )
}

/// A conversation as one prompt, for a CLI that starts afresh each time. Examples are marked as such, or an agent with
/// tools would take them for work that it has done.
pub(crate) fn transcript(messages: &[Message], Earlier { examples, history }: Earlier) -> String {
    let parts = messages.iter().enumerate().filter_map(|(position, message)| match message {
        Message::User(text) if position < examples => Some(format!("An example of a request:\n{text}")),
        Message::Assistant(turn) if position < examples => Some(format!("The right reply to it:\n{}", turn.text)),
        Message::User(text) if position == examples + history => {
            Some(if position == 0 { text.clone() } else { format!("The user now says:\n{text}") })
        }
        Message::User(text) => Some(format!("The user said:\n{text}")),
        Message::Assistant(turn) => Some(format!("You replied:\n{}", turn.text)),
        Message::ToolResults(_) => None,
    });
    parts.collect::<Vec<_>>().join("\n\n")
}
