//! Matches the requests of a replayed run to the activities in its history.

use std::collections::BTreeSet;

use halo_check::ir::Program;
use halo_core::effect::{EffectKey, Request};
use temporalio_common::data_converters::RawValue;

use super::commands::seal;
use super::history::{Activity, Ticket};
use super::wire::{self, Effect};
use crate::store::NonRepeatable;
use crate::store::matching::{Matcher, PastRequest, ReplayError, hash, prompt};

pub struct Past {
    pub matcher: Matcher,
    /// Indexed by the matcher's request numbers.
    activities: Vec<Activity>,
}

impl Past {
    pub fn new(
        program: &Program,
        activities: Vec<Activity>,
        unpack: impl Fn(RawValue) -> Result<RawValue, String>,
    ) -> Result<Self, String> {
        let mut matcher = Matcher::default();
        for Activity { id, input, .. } in &activities {
            let input = unpack(input.clone())?;
            let Effect { request, .. } = wire::decode("a call", &input).map_err(|failure| failure.message)?;
            let (hash, may_write) =
                (hash(&request).map_err(|error| error.to_string())?, NonRepeatable::of(program, &request).is_some());
            matcher.add(PastRequest {
                name: format!("activity {id}"),
                hash,
                prompt: prompt(&request).map(Into::into),
                may_write,
            });
        }
        Ok(Self { matcher, activities })
    }

    /// Returns the ticket of the activity that this request repeats, if any. Requests arrive in nearly the order of the
    /// history, so the search usually succeeds on the first activity.
    pub fn recall(
        &mut self,
        program: &Program,
        key: &EffectKey,
        request: &Request,
    ) -> Result<Option<Ticket>, ReplayError> {
        let has_key = |Activity { id, input, .. }: &Activity| id.ends_with(&seal(key, input));
        let next_with_key = |unmatched: &BTreeSet<usize>, from: usize| {
            unmatched.range(from..).copied().find(|number| has_key(&self.activities[*number]))
        };
        let Some(number) = self.matcher.find(program, key, request, next_with_key)? else { return Ok(None) };
        let activity = &mut self.activities[number];
        // Free the input, because a run stays in memory for a long time and its requests may total 50 MB.
        activity.input = RawValue::empty();
        Ok(Some(activity.ticket))
    }
}
