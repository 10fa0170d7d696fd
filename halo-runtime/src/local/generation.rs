//! One reply in the making: its tokens, its grammar, and the reasons it may end.

use super::compute::Memory;
use super::problem::{Problem, one_line};
use super::sampler::Sampler;
use super::tokenizer::Tokenizer;
use llguidance::Matcher;
use llguidance::toktrie::SimpleVob;
use tokio::sync::mpsc::UnboundedSender;

/// The longest reply when `max_tokens` is not set.
const DEFAULT_LIMIT: usize = 2048;
/// A reply whose last `LOOP_LENGTH` tokens repeat with a period of up to `LOOP_PERIOD` is stuck.
const LOOP_LENGTH: usize = 256;
const LOOP_PERIOD: usize = 64;

pub(super) enum Update {
    /// The next tokens of the reply.
    Tokens(Vec<u32>),
    Ended(Result<(), Problem>),
}

pub(super) struct Generation {
    /// The prompt, then the reply so far. `memory` covers those that have been through the model.
    pub(super) tokens: Vec<u32>,
    pub(super) memory: Memory,
    /// What the grammar allows after `tokens`.
    pub(super) candidates: SimpleVob,
    prompt_len: usize,
    context: usize,
    max_tokens: Option<usize>,
    grammar: Option<Matcher>,
    sampler: Sampler,
    /// `None` once the reply has ended.
    updates: Option<UnboundedSender<Update>>,
}

pub(super) struct Order {
    pub(super) prompt: Vec<u32>,
    pub(super) context: usize,
    pub(super) max_tokens: Option<usize>,
    pub(super) grammar: Option<Matcher>,
    pub(super) sampler: Sampler,
    pub(super) updates: UnboundedSender<Update>,
}

impl Generation {
    pub(super) fn start(order: Order, tokenizer: &Tokenizer) -> Self {
        let mut generation = Self {
            prompt_len: order.prompt.len(),
            tokens: order.prompt,
            memory: Memory::default(),
            candidates: SimpleVob::alloc_ones(tokenizer.trie().vocab_size()),
            context: order.context,
            max_tokens: order.max_tokens,
            grammar: order.grammar,
            sampler: order.sampler,
            updates: Some(order.updates),
        };
        let progress = generation.extend(None);
        generation.settle(progress);
        generation
    }

    /// False once it has ended, or nobody waits for it.
    pub(super) fn is_wanted(&self) -> bool {
        self.updates.as_ref().is_some_and(|updates| !updates.is_closed())
    }

    /// The tokens that have yet to go through the model.
    pub(super) fn pending(&self) -> usize {
        self.tokens.len() - self.memory.len()
    }

    pub(super) fn is_reading_prompt(&self) -> bool {
        self.memory.len() < self.prompt_len
    }

    /// Chooses a token from the logits that follow `tokens`.
    pub(super) fn advance(&mut self, logits: &[f32], tokenizer: &Tokenizer) {
        let progress = match self.sampler.choose(logits, &self.candidates) {
            None => Err(Problem::NoScores),
            Some(token) if tokenizer.ends_reply(token) => Ok(Progress::Whole),
            Some(token) => self.extend(Some(token)),
        };
        self.settle(progress);
    }

    /// Appends the chosen token and those that the grammar then forces, which need no choice.
    fn extend(&mut self, chosen: Option<u32>) -> Result<Progress, Problem> {
        let mut added = Vec::from_iter(chosen);
        let mut progress = Progress::Unfinished;
        if let Some(grammar) = &mut self.grammar {
            let broken = |error| Problem::Grammar(one_line(error));
            grammar.consume_tokens(&added).map_err(broken)?;
            if !grammar.is_stopped() {
                let forced = grammar.compute_ff_tokens();
                grammar.consume_tokens(&forced).map_err(broken)?;
                added.extend(forced);
            }
            if grammar.is_stopped() && !grammar.is_error() {
                progress = Progress::Whole;
            } else {
                self.candidates = grammar.compute_mask().map_err(broken)?;
            }
        }
        self.tokens.extend(&added);
        if let Some(updates) = &self.updates {
            updates.send(Update::Tokens(added)).ok();
        }

        let reply = &self.tokens[self.prompt_len..];
        let limit = self.max_tokens.unwrap_or(DEFAULT_LIMIT);
        if reply.len() > limit {
            Err(Problem::CutOff(limit))
        } else if self.tokens.len() > self.context {
            Err(Problem::ContextFull(self.context))
        } else if self.max_tokens.is_none() && is_looping(reply) {
            Err(Problem::Repeating)
        } else {
            Ok(progress)
        }
    }

    fn settle(&mut self, progress: Result<Progress, Problem>) {
        if !matches!(progress, Ok(Progress::Unfinished))
            && let Some(updates) = self.updates.take()
        {
            updates.send(Update::Ended(progress.map(|_| ()))).ok();
        }
    }
}

enum Progress {
    Unfinished,
    Whole,
}

fn is_looping(reply: &[u32]) -> bool {
    reply
        .last_chunk::<LOOP_LENGTH>()
        .is_some_and(|tail| (1..=LOOP_PERIOD).any(|period| tail[period..] == tail[..LOOP_LENGTH - period]))
}
