//! Matches the requests of a replayed run to its past requests, from either a journal or a Temporal history.
//!
//! The program, its arguments and every answer are stored, so an effect key names the same step in any version of Halo.
//! An answer from a model or a person is therefore matched by key, however the prompt is worded. A tool call must be
//! exactly the same.
//!
//! A replay can diverge from the stored run when a later version of Halo parses a stored reply differently, which is
//! possible only for a reply that was not plainly valid. After such a reply the replay is *in doubt*: a request that no
//! longer matches is made again, unless that could repeat a write.

use std::collections::{BTreeSet, HashMap};

use halo_check::ir::Program;
use halo_core::digest::Hasher;
use halo_core::effect::{EffectKey, Message, Question, Request};
use halo_core::event::Event;
use halo_core::{ErrorKind, Failure};

use super::NonRepeatable;

/// The stored information about a past request.
pub(crate) struct PastRequest {
    /// The name used in error messages.
    pub name: String,
    pub hash: String,
    pub prompt: Option<String>,
    /// `false` only if the request is known to have had no side effects.
    pub may_write: bool,
}

/// The reason that a run cannot continue from its journal or history.
pub(crate) enum ReplayError {
    /// The replay diverged for no known reason. The stored run is left unchanged, so that the version of Halo that
    /// wrote it can continue it.
    Diverged(String),
    /// The run must end with this failure, for example because continuing could repeat a write.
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
    /// The number of each conversation's latest turn while in doubt. An older request cannot match, because it followed
    /// different turns.
    latest_turns: HashMap<String, usize>,
    /// The number of the latest turn of any conversation. An older request was made before the replay diverged and may
    /// be about different data, so it matches only if its prompt is the same.
    latest_turn: usize,
    /// A write that matches no past request, and that `allow_new_work` has not checked yet.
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

    /// Must be called with every event that the machine emits.
    pub fn observe(&mut self, event: &Event) {
        self.is_in_doubt |= match event {
            Event::CoercionSuccess { .. } | Event::ReplyRejected { .. } => true,
            // Where an optional string is expected, `null` could be read either as text or as no value.
            Event::ModelReplied { text, .. } => text.trim() == "null",
            _ => false,
        };
    }

    pub fn is_in_doubt(&self) -> bool {
        self.is_in_doubt
    }

    /// Returns the number of the past request that this one repeats, or `None` if it is new.
    /// `next_with_key(unmatched, from)` must return the first unmatched request with this key whose number is at least
    /// `from`.
    pub fn find(
        &mut self,
        program: &Program,
        key: &EffectKey,
        request: &Request,
        next_with_key: impl Fn(&BTreeSet<usize>, usize) -> Option<usize>,
    ) -> Result<Option<usize>, ReplayError> {
        let is_write = NonRepeatable::of(program, request).is_some();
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
                // Halo 0.1.0 stored a digest of the prompt instead. Prompts may be reworded, so that digest is ignored.
                let names_its_step = stored.contains(' ');
                (!names_its_step || is_same())
                    && self.latest_turns.get(conversation(key)).is_none_or(|latest| *latest < number)
                    && (self.latest_turn <= number || stored_prompt.as_deref() == prompt(request))
            }
            Request::Ask(Question::Yield { .. }) if !self.is_in_doubt => true,
            _ => is_same(),
        }
    }

    /// Checks that the run may start new effects. Call it when no stored answers are left to deliver, before anything
    /// new is started.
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

    /// Checks that the run may end here. Call it when the run ends earlier than its journal or history does.
    pub fn allow_early_end(&self) -> Result<(), ReplayError> {
        if self.is_in_doubt { Ok(()) } else { Err(ReplayError::Diverged("the run ends earlier now".into())) }
    }
}

/// The part of a turn's key that all turns of its conversation share.
fn conversation(key: &EffectKey) -> &str {
    key.0.rsplit_once("/turn").map_or(&key.0, |(conversation, _)| conversation)
}

/// Returns the new user message or prompt in a request, without the earlier turns of the conversation.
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

/// Returns a fingerprint of the request. It covers what decides whether a stored answer still applies, and leaves out
/// what may harmlessly change between versions of Halo. Fingerprints are stored, so their format must not change.
pub(crate) fn hash(request: &Request) -> serde_json::Result<String> {
    let essence = match request {
        Request::Model(model) => return Ok(format!("{} {}", model.step, model.model.id)),
        Request::Driver(driver) => return Ok(format!("{} {}", driver.step, driver.model.id)),
        Request::Nearest(it) => serde_json::to_vec(&("nearest", &it.step, it.count, it.among.len())),
        Request::Tool(call) => {
            serde_json::to_vec(&("tool", call.tool, &call.method, &call.args, &call.template, &call.input))
        }
        Request::ListTools(_) | Request::Ask(_) | Request::Sleep(_) | Request::Deadline(_) | Request::Now => {
            serde_json::to_vec(request)
        }
    }?;
    Ok(format!("{:032x}", u128::from_be_bytes(Hasher::digest([&essence[..]]))))
}
