//! Decides whether a failed call of a model or a tool is tried again, and after how long.

use std::time::Duration;

use halo_check::ir::Retry;

use super::frame::EffectPath;
use super::{Abort, Flow, Run};
use crate::effect::EffectError;
use crate::event::Event;

const DEFAULT_RETRIES: u32 = 2;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// Rate limits are counted by the minute, and six waits that double from a second outlast one.
const RATE_LIMIT_RETRIES: u32 = 6;
const FIRST_RATE_LIMIT_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_RATE_LIMIT_BACKOFF: Duration = Duration::from_secs(32);

pub(super) fn attempt(place: &EffectPath, retries: u32) -> EffectPath {
    if retries == 0 { place.clone() } else { place.numbered("retry", retries) }
}

impl Run {
    /// Waits before the next attempt, or fails if the error is not transient or no retries are left.
    pub(super) async fn back_off(
        &self,
        fault: EffectError,
        retry: Option<Retry>,
        retries: &mut u32,
        step: &str,
        place: &EffectPath,
    ) -> Flow<()> {
        let by_default = if fault.rate_limit.is_some() { RATE_LIMIT_RETRIES } else { DEFAULT_RETRIES };
        if !fault.transient || *retries >= retry.map_or(by_default, |retry| retry.times) {
            return Err(Abort::Failed(fault.failure));
        }
        let doubled = |first: Duration| first.saturating_mul(2_u32.saturating_pow(*retries));
        let backoff = match (fault.rate_limit, fault.retry_after) {
            (Some(limit), None) => limit.spread(doubled(FIRST_RATE_LIMIT_BACKOFF).min(LONGEST_RATE_LIMIT_BACKOFF)),
            _ => doubled(FIRST_BACKOFF).min(LONGEST_BACKOFF),
        };
        let delay = retry.and_then(|retry| retry.delay).unwrap_or(backoff).max(fault.retry_after.unwrap_or_default());
        *retries += 1;
        let delay_ms = u64::try_from(delay.as_millis()).unwrap_or(u64::MAX);
        self.emit(Event::CallRetried {
            step: step.into(),
            attempt: *retries,
            delay_ms,
            message: fault.failure.message,
        });
        self.sleep(delay, &place.numbered("wait", *retries)).await
    }
}
