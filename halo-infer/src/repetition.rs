//! Small models fall into loops: `"bakery", "bakery", …` for ever.
//!
//! Such a reply fails. Steering it to other tokens would give Halo's answer and not the model's, and
//! where the repeats are data it would be a wrong one.

/// A reply that repeats itself for this many tokens is stuck.
const STUCK: usize = 256;
const MAX_PERIOD: usize = 64;

pub(crate) fn is_stuck(reply: &[u32]) -> bool {
    reply.len().checked_sub(STUCK).is_some_and(|start| {
        let tail = &reply[start..];
        (1..=MAX_PERIOD).any(|period| tail[period..] == tail[..STUCK - period])
    })
}
