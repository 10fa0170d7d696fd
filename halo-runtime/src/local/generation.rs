//! One reply in the making: its tokens, its grammar, and the reasons it may end.

use super::compute::Memory;
use super::loops::{self, Loop};
use super::problem::Problem;
use super::sampler::{Choice, Sampler};
use super::tokenizer::Tokenizer;
use llguidance::Matcher;
use llguidance::toktrie::SimpleVob;
use tokio::sync::mpsc::UnboundedSender;

/// The longest reply when `max_tokens` is not set.
const DEFAULT_LIMIT: usize = 2048;
/// How often one reply may be taken back out of a loop.
const MAX_EXITS: usize = 4;

pub(super) enum Update {
    /// The next tokens of the reply.
    Tokens(Vec<u32>),
    /// The reply was stuck in a loop, and only this many of its tokens are kept.
    Rewound(usize),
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
    /// For each token of the reply; `None` where it was forced.
    choices: Vec<Option<Choice>>,
    exits: usize,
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
            choices: Vec::new(),
            exits: 0,
            updates: Some(order.updates),
        };
        let progress = generation.extend(None, tokenizer);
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
        let choice = self.sampler.choose(logits, &self.candidates).ok_or(Problem::NoScores);
        let progress = choice.and_then(|choice| self.extend(Some(choice), tokenizer));
        self.settle(progress);
    }

    /// Appends the chosen token and those that the grammar then forces, which need no choice.
    fn extend(&mut self, chosen: Option<Choice>, tokenizer: &Tokenizer) -> Result<Progress, Problem> {
        if chosen.is_some_and(|choice| tokenizer.ends_reply(choice.token)) {
            return Ok(Progress::Whole);
        }
        let mut added = Vec::from_iter(chosen.map(|choice| choice.token));
        let mut progress = Progress::Unfinished;
        if let Some(grammar) = &mut self.grammar {
            grammar.consume_tokens(&added).map_err(Problem::grammar)?;
            if !grammar.is_stopped() {
                let forced = grammar.compute_ff_tokens();
                grammar.consume_tokens(&forced).map_err(Problem::grammar)?;
                added.extend(forced);
            }
            if grammar.is_stopped() && !grammar.is_error() {
                progress = Progress::Whole;
            } else {
                self.candidates = grammar.compute_mask().map_err(Problem::grammar)?;
            }
        }
        self.tokens.extend(&added);
        self.choices.extend(chosen.map(Some));
        self.choices.resize(self.tokens.len() - self.prompt_len, None);
        self.send(Update::Tokens(added));

        let (prompt, reply) = self.tokens.split_at(self.prompt_len);
        let limit = self.max_tokens.unwrap_or(DEFAULT_LIMIT);
        let patience = if self.exits == 0 { loops::STUCK } else { loops::NOTICEABLE };
        let problem = if reply.len() > limit {
            Problem::CutOff(limit)
        } else if self.tokens.len() > self.context {
            Problem::ContextFull(self.context)
        } else if self.max_tokens.is_none() && Loop::ending(reply, patience).is_some() {
            Problem::Repeating
        } else {
            return Ok(progress);
        };
        // Leaving a run of digits would make up a number.
        let is_digits = |found: &Loop| tokenizer.trie().decode(&reply[found.round()]).iter().all(u8::is_ascii_digit);
        let is_word =
            |token| !tokenizer.ends_reply(token) && !tokenizer.trie().token(token).iter().all(u8::is_ascii_punctuation);
        let found = Loop::ending(reply, loops::NOTICEABLE).filter(|found| !is_digits(found));
        match found.and_then(|found| found.exit(prompt, &self.choices, is_word)) {
            Some((kept, token)) if self.exits < MAX_EXITS => {
                self.rewind(kept)?;
                self.extend(Some(Choice { token, runner_up: None }), tokenizer)
            }
            _ => Err(problem),
        }
    }

    fn rewind(&mut self, kept: usize) -> Result<(), Problem> {
        if let Some(grammar) = &mut self.grammar {
            grammar.rollback(self.choices.len() - kept).map_err(Problem::grammar)?;
        }
        self.exits += 1;
        self.choices.truncate(kept);
        self.tokens.truncate(self.prompt_len + kept);
        self.memory = self.memory.prefix(self.tokens.len());
        self.send(Update::Rewound(kept));
        Ok(())
    }

    fn send(&self, update: Update) {
        if let Some(updates) = &self.updates {
            updates.send(update).ok();
        }
    }

    fn settle(&mut self, progress: Result<Progress, Problem>) {
        if !matches!(progress, Ok(Progress::Unfinished)) {
            self.send(Update::Ended(progress.map(|_| ())));
            self.updates = None;
        }
    }
}

enum Progress {
    Unfinished,
    Whole,
}
