//! A quoting call's reply: what it declines to give, and the evidence for the rest.

use halo_check::ir::{AgentCall, Quoting};

use super::Run;
use super::frame::EffectPath;
use crate::event::{Event, Site};
use crate::evidence::{self, Sources};
use crate::failure::Failure;
use crate::json::path;
use crate::value::Value;

/// Why a reply is not taken.
pub(super) enum ReplyError {
    /// `@correct` may send it back.
    Mistake(Failure),
    /// The model says that the input does not give a required value. To ask again would be to ask for an invention.
    NotGiven(Failure),
}

impl Run {
    /// A reply that fills one quoted field is declined as a whole, with `null`, even where text is expected.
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

    /// `misfit` is why the reply did not pass as its type.
    pub(super) fn declined_field(&self, call: &AgentCall, misfit: &Failure, site: &Site) -> Option<ReplyError> {
        let ty = call.expected.filter(|_| call.quotes)?;
        let failure = evidence::declined(&self.program.types, ty, call.quoting, misfit)?;
        Some(ReplyError::NotGiven(self.rejected(failure, site)))
    }

    /// Looks for the quoted parts of a valid reply, and keeps their evidence for the run's result.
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
            // The value of an `each` is the list of its replies.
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
