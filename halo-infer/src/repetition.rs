//! Detects a reply that is stuck in a loop, as small models often are: `"bakery", "bakery", …` for ever.
//!
//! Such a reply fails, and is not steered to other tokens. Steering would produce an answer that the model did not
//! choose, and would corrupt data that really does repeat.

/// A reply that repeats itself for this many tokens is stuck.
const STUCK: usize = 256;
const MAX_PERIOD: usize = 64;

pub(crate) fn is_stuck(reply: &[u32]) -> bool {
    reply.len().checked_sub(STUCK).is_some_and(|start| {
        let tail = &reply[start..];
        (1..=MAX_PERIOD).any(|period| tail[period..] == tail[..STUCK - period])
    })
}
