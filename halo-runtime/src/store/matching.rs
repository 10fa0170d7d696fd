//! Tells which of a run's past requests a new one repeats, for a journal and a Temporal history alike.
//!
//! The program, its arguments and every answer are stored, so a key names the same step in any
//! version of Halo. A model's answer and a person's therefore belong to their key, however the
//! prompt is worded. A tool's call has to be the same to the letter.
//!
//! What can move a run off its stored course is a later version that reads a stored reply
//! differently. Only a reply that is not plainly valid leaves room for that. From such a reply
//! on, the course is *in doubt*: what no longer fits is asked afresh, short of repeating a write.

use std::collections::{BTreeSet, HashMap};

use halo_check::ir::Program;
use halo_core::digest::Hasher;
use halo_core::effect::{EffectKey, Message, Question, Request};
use halo_core::event::Event;
use halo_core::{ErrorKind, Failure};

use super::Write;

/// What is kept of a request.
pub(crate) struct PastRequest {
    /// For messages.
    pub name: String,
    pub hash: String,
    pub prompt: Option<String>,
    /// `false` only where it is known to have changed nothing.
    pub may_write: bool,
}

/// Why a run cannot go on from its past.
pub(crate) enum ReplayError {
    /// Nothing explains it, so the past is left as it is, for the version that wrote it.
    Diverged(String),
    /// The run ends with this, as where going on could repeat a write.
    Fails(Failure),
}

impl From<Failure> for ReplayError {
    fn from(failure: Failure) -> Self {
        Self::Fails(failure)
    }
}

/// Past requests are numbered in the order in which they were added.
#[derive(Default)]
pub(crate) struct Matcher {
    asked: Vec<PastRequest>,
    unmatched: BTreeSet<usize>,
    is_in_doubt: bool,
    /// For each conversation, its latest turn. An older request followed other turns.
    latest_turns: HashMap<String, usize>,
    /// The latest turn of all. An older request was made before the run left its course, maybe about other data.
    latest_turn: usize,
    /// A write that the past does not hold, and that has not been let through yet.
    new_write: Option<EffectKey>,
}

impl Matcher {
    pub fn add(&mut self, asked: PastRequest) -> usize {
        self.unmatched.insert(self.asked.len());
        self.asked.push(asked);
        self.asked.len() - 1
    }

    pub fn mark_harmless(&mut self, number: usize) {
        self.asked[number].may_write = false;
    }

    /// Call it with each event of the machine.
    pub fn observe(&mut self, event: &Event) {
        self.is_in_doubt |= match event {
            Event::CoercionSuccess { .. } | Event::ReplyRejected { .. } => true,
            // Where an optional string is expected, it is either text or no value.
            Event::ModelReplied { text, .. } => text.trim() == "null",
            _ => false,
        };
    }

    pub fn is_in_doubt(&self) -> bool {
        self.is_in_doubt
    }

    /// The past request that this one repeats, or `None` if it is new. `next_with_key` gives the
    /// first of the unmatched requests, from a number on, that has this key.
    pub fn find(
        &mut self,
        program: &Program,
        key: &EffectKey,
        request: &Request,
        next_with_key: impl Fn(&BTreeSet<usize>, usize) -> Option<usize>,
    ) -> Result<Option<usize>, ReplayError> {
        let is_write = Write::of(program, request).is_some();
        let mut found = next_with_key(&self.unmatched, 0);
        while let Some(number) = found.filter(|number| !self.fits(*number, key, request)) {
            if !self.is_in_doubt {
                return Err(ReplayError::Diverged(format!("the request `{key}` is different now")));
            }
            if !is_write {
                self.unmatched.remove(&number);
            }
            found = next_with_key(&self.unmatched, number + 1);
        }
        match found {
            Some(number) => {
                self.unmatched.remove(&number);
                self.asked[number].prompt = None;
            }
            None if is_write => self.new_write = Some(key.clone()),
            None => {}
        }
        if self.is_in_doubt && matches!(request, Request::Model(_) | Request::Driver(_)) {
            let turn = found.unwrap_or(usize::MAX);
            self.latest_turns.insert(conversation(key).into(), turn);
            self.latest_turn = self.latest_turn.max(turn);
        }
        Ok(found)
    }

    fn fits(&self, number: usize, key: &EffectKey, request: &Request) -> bool {
        let PastRequest { hash: stored, prompt: stored_prompt, .. } = &self.asked[number];
        let is_same = || hash(request).is_ok_and(|hash| hash == *stored);
        match request {
            Request::Model(_) | Request::Driver(_) => {
                // Halo 0.1.0 stored a digest of the prompt, which says nothing once that is reworded.
                let names_its_step = stored.contains(' ');
                (!names_its_step || is_same())
                    && self.latest_turns.get(conversation(key)).is_none_or(|latest| *latest < number)
                    && (self.latest_turn <= number || stored_prompt.as_deref() == prompt(request))
            }
            Request::Ask(Question::Yield { .. }) if !self.is_in_doubt => true,
            _ => is_same(),
        }
    }

    /// Call it when the past has no more answers for the run, before anything new is started.
    pub fn allow_new_work(&mut self) -> Result<(), ReplayError> {
        let new_write = self.new_write.take();
        let mut unmatched = self.unmatched.iter().map(|number| &self.asked[*number]);
        if !self.is_in_doubt {
            let missed =
                |asked: &PastRequest| ReplayError::Diverged(format!("the run no longer asks for `{}`", asked.name));
            return unmatched.next().map(missed).map_or(Ok(()), Err);
        }
        match new_write.filter(|_| unmatched.any(|asked| asked.may_write)) {
            None => Ok(()),
            Some(key) => {
                let message = format!(
                    "this version of Halo reads a stored reply differently, and the write `{key}` \
                     could repeat one that was made with the earlier reading"
                );
                let failure = Failure::new(ErrorKind::ToolError, message)
                    .with_help("`halo task trace` shows what was written; start a new run for the rest");
                Err(ReplayError::Fails(failure))
            }
        }
    }

    /// Call it when the run ends where its past goes on.
    pub fn allow_early_end(&self) -> Result<(), ReplayError> {
        if self.is_in_doubt { Ok(()) } else { Err(ReplayError::Diverged("the run ends earlier now".into())) }
    }
}

/// The part of a turn's key that all turns of its conversation share.
fn conversation(key: &EffectKey) -> &str {
    key.0.rsplit_once("/turn").map_or(&key.0, |(conversation, _)| conversation)
}

/// What a model is told that it has not heard before.
pub(crate) fn prompt(request: &Request) -> Option<&str> {
    match request {
        Request::Model(request) => match request.messages.last() {
            Some(Message::User(text)) => Some(text),
            _ => None,
        },
        Request::Driver(request) => Some(&request.prompt),
        _ => None,
    }
}

/// Covers what decides whether a stored answer still answers the request, and nothing that may
/// change between versions without changing that. It is a stored format.
pub(crate) fn hash(request: &Request) -> serde_json::Result<String> {
    let essence = match request {
        Request::Model(model) => return Ok(format!("{} {}", model.step, model.model.id)),
        Request::Driver(driver) => return Ok(format!("{} {}", driver.step, driver.model.id)),
        Request::Tool(call) => {
            serde_json::to_vec(&("tool", call.tool, &call.method, &call.args, &call.template, &call.input))
        }
        Request::ListTools(_) | Request::Ask(_) | Request::Sleep(_) | Request::Deadline(_) => {
            serde_json::to_vec(request)
        }
    }?;
    Ok(format!("{:032x}", u128::from_be_bytes(Hasher::digest([&essence[..]]))))
}
