//! Small models fall into loops: `"bakery", "bakery", …` for ever.
//!
//! Bounding lists would end those, and would end honest long lists too. So nothing is done until a
//! reply has failed. Then its repeats are thrown away, and the model takes its second choice at a
//! point where it was unsure of repeating itself. All that it said once is kept.

use super::sampler::Choice;
use std::ops::Range;

/// A reply that repeats itself for this many tokens is stuck.
pub(super) const STUCK: usize = 256;
/// In a prompt, or in a reply that has already failed, this many tokens of repeats are a loop.
pub(super) const NOTICEABLE: usize = 48;
const MIN_ROUNDS: usize = 4;
const MAX_PERIOD: usize = 64;
/// A second choice must be at least 1% as likely as the first: this is ln 100.
const MAX_LEAD: f32 = 4.6;

#[derive(Debug, PartialEq)]
pub(super) struct Loop {
    start: usize,
    period: usize,
}

impl Loop {
    /// The loop, of `length` tokens or more, that `tokens` end in.
    pub(super) fn ending(tokens: &[u32], length: usize) -> Option<Self> {
        (1..=MAX_PERIOD.min(tokens.len())).find_map(|period| {
            let repeats = tokens.iter().rev().zip(tokens.iter().rev().skip(period)).take_while(|(a, b)| a == b).count();
            (repeats + period >= length.max(MIN_ROUNDS * period))
                .then(|| Self { start: tokens.len() - repeats - period, period })
        })
    }

    pub(super) fn round(&self) -> Range<usize> {
        self.start..self.start + self.period
    }

    /// How many tokens of the reply to keep, and the one to go on with. `choices` has an entry for
    /// each token of the reply: `None` where it was forced.
    pub(super) fn exit(
        &self,
        prompt: &[u32],
        choices: &[Option<Choice>],
        is_word: impl Fn(u32) -> bool,
    ) -> Option<(usize, u32)> {
        // Where the input repeats itself, the repeats may be data.
        if (NOTICEABLE..=prompt.len()).any(|end| Self::ending(&prompt[..end], NOTICEABLE).is_some()) {
            return None;
        }
        let second_round = choices.iter().enumerate().skip(self.round().end).take(self.period);
        let exits = second_round.filter_map(|(position, choice)| Some((position, (*choice)?.runner_up?)));
        // A second choice of word is likely to be made up, and to start another loop.
        let cost = |&(_, (token, lead)): &(usize, (u32, f32))| lead + if is_word(token) { MAX_LEAD } else { 0.0 };
        let exit = exits.filter(|(_, (_, lead))| *lead < MAX_LEAD).min_by(|a, b| cost(a).total_cmp(&cost(b)));
        exit.map(|(position, (token, _))| (position, token))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two tokens, then 1, 2, 3 over and over. Each runner-up is 100 more than its position.
    fn stuck_reply(leads: [f32; 3]) -> (Loop, Vec<Option<Choice>>) {
        let tokens: Vec<_> = [8, 9].into_iter().chain([1, 2, 3].repeat(100)).collect();
        let choice = |(at, &token): (usize, &u32)| {
            Some(Choice { token, runner_up: Some((100 + at as u32, leads[token as usize % 3])) })
        };
        (Loop::ending(&tokens, STUCK).unwrap(), tokens.iter().enumerate().map(choice).collect())
    }

    #[test]
    fn the_exit_is_the_least_sure_choice_after_one_whole_round() {
        let (found, choices) = stuck_reply([2.0, 1.0, 0.5]);
        assert_eq!(found, Loop { start: 2, period: 3 });
        assert_eq!(found.exit(&[4, 5, 6], &choices, |_| true), Some((6, 106)));
        assert_eq!(found.exit(&[4, 5, 6], &choices, |token| token != 107), Some((7, 107)));
    }

    #[test]
    fn repeats_that_may_be_meant_have_no_exit() {
        assert_eq!(Loop::ending(&[1, 2, 3].repeat(80), STUCK), None);
        let (found, sure) = stuck_reply([9.0; 3]);
        assert_eq!(found.exit(&[4, 5, 6], &sure, |_| true), None);
        let (found, unsure) = stuck_reply([0.5; 3]);
        assert_eq!(found.exit(&[[7, 5].repeat(30), vec![4, 6]].concat(), &unsure, |_| true), None);
    }
}
