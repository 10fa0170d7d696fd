//! Reads a reply while it arrives, and says how the part of its value that can be shown has grown.
//!
//! Nothing here validates, and nothing here decides a result: `decode` reads the whole reply again when it has ended.
//! So where a reply is hard to read, it is enough to show less of it.

mod json;
mod shape;
mod stops;
mod value;

use halo_check::ir::{AgentCall, PipelineId, Program, TypeId, Types};

use self::json::JsonReader;
use self::shape::Shape;
use self::stops::Stops;
pub use self::value::{Change, Key, PartialValue};
use crate::decode::reasoning::arriving::{Block, Sighting, sight};
use crate::plan::reachable;

/// The longest start of a reply that is held back to see whether it is text.
const LONGEST_OPENING: usize = 256;
const LONGEST_FENCED_NULL: usize = 32;

/// The name and type of each step of which a run of `entry` can show partial values.
pub fn streamed_steps(program: &Program, entry: PipelineId) -> Vec<(&str, TypeId)> {
    let calls = || reachable(program, entry).into_iter().flat_map(|id| &program[id].agent_calls);
    let helpers = calls().map(|id| &program[*id].rules).flat_map(|rules| {
        let validators = rules.prechecks.iter().filter_map(|precheck| precheck.validator);
        validators.chain(rules.consensus.iter().map(|consensus| consensus.sampler))
    });
    let helpers: std::collections::BTreeSet<_> = helpers.collect();
    let mut steps = Vec::new();
    for call in calls().filter(|id| !helpers.contains(id)).map(|id| &program[*id]) {
        let step = (call.step.as_str(), call.expected.unwrap_or(TypeId::ANY));
        if call.rules.screen.is_empty() && !steps.contains(&step) {
            steps.push(step);
        }
    }
    steps
}

/// What one piece of a reply has added.
#[derive(Debug, Default)]
pub struct Growth {
    /// What was shown before was not the answer after all.
    pub reset: bool,
    pub changes: Vec<Change>,
}

/// Reads one reply, in time that is linear in its length.
pub struct PartialReader {
    ty: TypeId,
    /// With `Repair`, prose is searched for a value, and is not itself the value.
    repairs: bool,
    stops: Stops,
    stage: Stage,
    /// The end of the reply so far, which means nothing until more has come.
    held: String,
}

enum Stage {
    /// It is not yet known whether the reply is plain text.
    Opening,
    Text,
    Outside(Outside),
    Json(Box<JsonReader>),
    /// Nothing more will be shown.
    Silent,
}

/// In the prose, fences and reasoning around a JSON value.
#[derive(Default)]
struct Outside {
    reasoning: Option<Block>,
    has_begun: bool,
    /// A bracket in a sentence, as in `see [1]`, does not start the answer.
    is_in_sentence: bool,
    is_in_fence_label: bool,
    has_answered: bool,
}

impl PartialReader {
    pub fn new(ty: TypeId, repairs: bool) -> Self {
        Self { ty, repairs, stops: Stops::default(), stage: Stage::Opening, held: String::new() }
    }

    pub fn of_call(call: &AgentCall) -> Self {
        let reader = Self::new(call.expected.unwrap_or(TypeId::ANY), call.rules.output.repair.is_some());
        Self { stops: Stops::new(call.settings.clone()), ..reader }
    }

    pub fn read(&mut self, types: &Types, piece: &str) -> Growth {
        let (mut growth, text) = (Growth::default(), std::mem::take(&mut self.held) + &self.stops.pass(piece));
        let mut rest = text.as_str();
        while !rest.is_empty()
            && let Some(length) = self.step(types, rest, &mut growth)
        {
            rest = &rest[length..];
        }
        self.held = rest.into();
        growth
    }

    /// Gives the length of what it has read, or `None` if it needs more text.
    fn step(&mut self, types: &Types, text: &str, growth: &mut Growth) -> Option<usize> {
        match &mut self.stage {
            Stage::Opening => {
                self.stage = self.opening(types, text)?;
                if matches!(self.stage, Stage::Text) {
                    growth.changes.push(Change::Set { path: Vec::new(), value: text.into() });
                    return Some(text.len());
                }
                return Some(0);
            }
            Stage::Text => growth.changes.push(Change::Append { path: Vec::new(), text: text.into() }),
            Stage::Silent => {}
            Stage::Json(reader) => {
                if let Some(length) = reader.read(types, text, &mut growth.changes) {
                    self.stage = Stage::Outside(Outside { has_begun: true, has_answered: true, ..Outside::default() });
                    return Some(length);
                }
            }
            Stage::Outside(outside) => {
                let length = outside.step(text, growth)?;
                if length == 0 {
                    self.stage = Stage::Json(Box::new(JsonReader::new(Shape::of(types, [self.ty]))));
                }
                return Some(length);
            }
        }
        Some(text.len())
    }

    /// How to read a reply that starts with `text`, once that can be told.
    fn opening(&self, types: &Types, text: &str) -> Option<Stage> {
        let is_text = types.plain(self.ty) == TypeId::STRING;
        if !is_text && (self.repairs || !Shape::of(types, [self.ty]).grows(types)) {
            return Some(Stage::Outside(Outside::default()));
        }
        let start = text.trim_start_matches(is_space);
        let wait = || (text.len() > LONGEST_OPENING).then_some(Stage::Silent);
        match sight(start, true) {
            Sighting::Undecided => wait(),
            // A `String` is the whole reply, reasoning included, so no later part of it is a start of the result.
            Sighting::Start(..) | Sighting::End(_) => Some(Stage::Silent),
            Sighting::Nothing if is_text && types.is_optional(self.ty) && may_be_null(start) => wait(),
            Sighting::Nothing if is_text => Some(Stage::Text),
            Sighting::Nothing if start.starts_with(['{', '[', '`', '~']) => Some(Stage::Outside(Outside::default())),
            Sighting::Nothing if start.starts_with('"') => Some(Stage::Silent),
            Sighting::Nothing if may_be_scalar(start.trim_end()) => wait(),
            Sighting::Nothing => Some(Stage::Text),
        }
    }
}

impl Outside {
    /// Passes a marker or one character. Gives 0 at the start of the answer.
    fn step(&mut self, text: &str, growth: &mut Growth) -> Option<usize> {
        let next = text.chars().next()?;
        match self.reasoning.as_ref().map_or_else(|| sight(text, !self.has_begun), |block| block.sight(text)) {
            Sighting::Undecided => None,
            Sighting::Start(length, block) => {
                (self.reasoning, self.has_begun) = (Some(block), true);
                Some(length)
            }
            Sighting::End(length) => {
                // An end with no start closes reasoning that the prompt opened, so what was shown was a draft.
                if self.reasoning.is_none() && std::mem::take(&mut self.has_answered) {
                    *growth = Growth { reset: true, changes: Vec::new() };
                }
                *self = Self { has_begun: true, has_answered: self.has_answered, ..Self::default() };
                Some(length)
            }
            Sighting::Nothing if self.reasoning.is_some() => Some(next.len_utf8()),
            Sighting::Nothing if matches!(next, '{' | '[') && !self.is_in_sentence && !self.has_answered => Some(0),
            Sighting::Nothing => {
                self.pass(next);
                Some(next.len_utf8())
            }
        }
    }

    fn pass(&mut self, next: char) {
        self.has_begun |= !is_space(next);
        self.is_in_fence_label = matches!(next, '`' | '~') || self.is_in_fence_label && next.is_ascii_alphanumeric();
        if self.is_in_fence_label || matches!(next, '\n' | ':' | '>') {
            self.is_in_sentence = false;
        } else {
            self.is_in_sentence |= !is_space(next);
        }
    }
}

fn is_space(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
}

fn may_be_null(start: &str) -> bool {
    "null".starts_with(start.trim_end()) || start.starts_with(['`', '~']) && start.len() <= LONGEST_FENCED_NULL
}

fn may_be_scalar(start: &str) -> bool {
    ["true", "false", "null"].iter().any(|word| word.starts_with(start))
        || start.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte))
}
