//! Decides whether a model's final answer is accepted: its policies, its type, its rules and its quotes.

use halo_check::ir::{AgentCall, Quoting};

use super::Run;
use super::attachments::unread_pages;
use super::conversation::Opening;
use super::frame::EffectPath;
use crate::decode::Decoder;
use crate::effect::Citation;
use crate::eval::Scope;
use crate::event::{Event, Site};
use crate::evidence::{self, Sources};
use crate::failure::Failure;
use crate::json::path;
use crate::prompt::Expected;
use crate::value::Value;

/// Why a reply is rejected.
pub(super) enum ReplyError {
    /// The reply is wrong, and `@correct` may ask the model to fix it.
    Mistake(Failure),
    /// The input lacks a required value, or itself breaks a rule. This is not sent back for correction, because asking
    /// again would invite the model to invent a value.
    Final(Failure),
}

pub(super) struct Reply<'a> {
    pub run: &'a Run,
    pub call: &'a AgentCall,
    pub opening: &'a Opening<'a>,
    pub site: &'a Site,
    pub sources: &'a Sources,
    pub text: &'a str,
    pub tokens: Option<u64>,
    pub null_means_absent: bool,
    pub citations: &'a [Citation],
}

impl Run {
    /// Whether a correction of this call could be asked for by an `@expect` that reads only the reply, and so has to be watched.
    pub(super) fn guards_figures(&self, call: &AgentCall) -> bool {
        // A task that release 0.1.0 stored has to take the steps that it took.
        let is_current = self.program.files.iter().all(|file| !file.edition.is_first());
        let has_rule =
            !call.consistency.is_empty() || self.program.types.any_schema(|schema| !schema.expects.is_empty());
        call.directives.correct > 0 && is_current && has_rule
    }
}

impl Reply<'_> {
    /// `inconsistent` keeps the conversation's first reply that had the right shape and broke such an `@expect`.
    pub fn read(&self, inconsistent: &mut Option<Value>, place: &EffectPath) -> Result<Value, ReplyError> {
        let Self { run, call, site, text, tokens, null_means_absent, .. } = *self;
        let Expected { types, ty } = self.opening.expected;
        if let Some(declined) = self.declined_whole() {
            return declined;
        }
        let (rules, validates) = (&call.rules.output, call.validates);
        let decoder = Decoder { types, rules, expected: ty, validates, null_means_absent, shape_only: false, tokens };
        let decoded = decoder.decode(text, site);
        let is_repaired = decoded.events.iter().any(|event| matches!(event, Event::CoercionSuccess { .. }));
        decoded.events.into_iter().for_each(|event| run.emit(event));
        let value = decoded.value.map_err(|failure| {
            if inconsistent.is_none() && run.guards_figures(call) {
                *inconsistent = Decoder { shape_only: true, ..decoder }.decode(text, site).value.ok();
            }
            let mistake = |failure| ReplyError::Mistake(run.reject_reply(failure, &decoder, text, site));
            self.declined_field(&failure).unwrap_or_else(|| mistake(failure))
        })?;
        let altered = ty
            .zip(inconsistent.as_ref())
            .and_then(|(ty, before)| evidence::altered(types, ty, (before, &value), self.sources));
        if let Some(failure) = altered {
            return Err(ReplyError::Final(self.rejected(failure)));
        }
        if let Some(frame) = self.opening.frame {
            let scope = Scope { current: &value, ..frame.scope(&run.program.types) };
            if let Err(failure) = scope.expect(&call.value_rules.expects, "the reply") {
                if inconsistent.is_none() && run.guards_figures(call) && scope.expect(&call.consistency, "").is_err() {
                    *inconsistent = Some(value.clone());
                }
                return Err(ReplyError::Mistake(self.rejected(failure)));
            }
        }
        self.find_quotes(&value, place)?;
        if is_repaired {
            run.mailbox.count_repair();
        }
        Ok(value)
    }

    /// Handles a reply of just `null` when the whole reply is one quoted value. That means the model declined, even if
    /// a string is expected. Returns `None` for any other reply.
    fn declined_whole(&self) -> Option<Result<Value, ReplyError>> {
        let (Expected { types, ty }, call) = (self.opening.expected, self.call);
        let ty = ty.filter(|_| call.quotes && call.quoting == Some(Quoting::Quoted) && self.text.trim() == "null")?;
        if types.is_optional(ty) {
            return Some(Ok(Value::Null));
        }
        let failure = evidence::not_given(&call.step, vec![(path::root(), types.display(ty))]);
        Some(Err(ReplyError::Final(self.rejected(failure))))
    }

    /// Returns an error if the reply failed validation because the model declined a required quoted field. `misfit` is
    /// that validation failure.
    fn declined_field(&self, misfit: &Failure) -> Option<ReplyError> {
        let Expected { types, ty } = self.opening.expected;
        let failure = evidence::declined(types, ty.filter(|_| self.call.quotes)?, self.call.quoting, misfit)?;
        Some(ReplyError::Final(self.rejected(failure)))
    }

    /// Looks for the quoted values of a valid reply in the sources, and keeps their evidence for the run's result.
    fn find_quotes(&self, value: &Value, place: &EffectPath) -> Result<(), ReplyError> {
        let Expected { types, ty: Some(ty) } = self.opening.expected else { return Ok(()) };
        let checked = self.call.quotes.then(|| evidence::check((types, ty), self.call, value, self.sources));
        let quoted = checked.transpose().map_err(|failure| {
            match unread_pages(&self.opening.prompt.documents) {
                // The value may well be on such a page, so the model is not told to take it back.
                Some(help) => ReplyError::Final(self.rejected(failure.with_help(help))),
                None => ReplyError::Mistake(self.rejected(failure)),
            }
        })?;
        let mut found = evidence::cited(quoted.unwrap_or_default(), self.citations, self.call, self.sources);
        if found.is_empty() {
            return Ok(());
        }
        for evidence in &mut found {
            evidence.item = place.items();
            // An `each` produces the list of its replies, so the path starts with the item's index.
            if let Some(index) = place.own_item() {
                evidence.path.insert_str(1, &format!("[{index}]"));
            }
        }
        self.run.emit(Event::Evidence { site: self.site.clone(), evidence: found.clone() });
        self.run.mailbox.keep_evidence(place.segments(), found);
        Ok(())
    }

    fn rejected(&self, failure: Failure) -> Failure {
        self.run.emit(Event::ReplyRejected { site: self.site.clone(), error: failure.clone(), repair: None });
        failure
    }
}
