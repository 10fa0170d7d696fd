//! Checks the reply of a call with quoted values, which have to be copied from the input. The model may decline a value
//! by answering `null`, and every quoted value that it does give needs evidence in the input.

use halo_check::ir::{AgentCall, Quoting};

use super::Run;
use super::frame::EffectPath;
use crate::event::{Event, Site};
use crate::evidence::{self, Sources};
use crate::failure::Failure;
use crate::json::path;
use crate::value::Value;

/// Why a reply is rejected.
pub(super) enum ReplyError {
    /// The reply is wrong, and `@correct` may ask the model to fix it.
    Mistake(Failure),
    /// The model says that the input does not contain a required value. This is not sent back for correction, because
    /// asking again would invite the model to invent one.
    NotGiven(Failure),
}

impl Run {
    /// Handles a reply of just `null` when the whole reply is one quoted value. That means the model declined, even if
    /// a string is expected. Returns `None` for any other reply.
    pub(super) fn declined_whole(
        &self,
        call: &AgentCall,
        reply: &str,
        site: &Site,
    ) -> Option<Result<Value, ReplyError>> {
        let types = &self.program.types;
        let ty =
            call.expected.filter(|_| call.quotes && call.quoting == Some(Quoting::Quoted) && reply.trim() == "null")?;
        if types.is_optional(ty) {
            return Some(Ok(Value::Null));
        }
        let failure = evidence::not_given(&call.step, vec![(path::root(), types.display(ty))]);
        Some(Err(ReplyError::NotGiven(self.rejected(failure, site))))
    }

    /// Returns an error if the reply failed validation because the model declined a required quoted field. `misfit` is
    /// that validation failure.
    pub(super) fn declined_field(&self, call: &AgentCall, misfit: &Failure, site: &Site) -> Option<ReplyError> {
        let ty = call.expected.filter(|_| call.quotes)?;
        let failure = evidence::declined(&self.program.types, ty, call.quoting, misfit)?;
        Some(ReplyError::NotGiven(self.rejected(failure, site)))
    }

    /// Looks for the quoted values of a valid reply in `sources`, and keeps their evidence for the run's result.
    pub(super) fn find_quotes(
        &self,
        call: &AgentCall,
        reply: &Value,
        sources: &Sources,
        site: &Site,
        place: &EffectPath,
    ) -> Result<(), ReplyError> {
        let mut found = evidence::check(&self.program.types, call, reply, sources)
            .map_err(|failure| ReplyError::Mistake(self.rejected(failure, site)))?;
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
        self.emit(Event::Evidence { site: site.clone(), evidence: found.clone() });
        self.mailbox.keep_evidence(place.segments(), found);
        Ok(())
    }

    fn rejected(&self, failure: Failure, site: &Site) -> Failure {
        self.emit(Event::ReplyRejected { site: site.clone(), error: failure.clone(), repair: None });
        failure
    }
}
