//! Text in the making: its grammar, and the reasons it may end.

use super::loops;
use super::problem::Problem;
use super::sampler::Sampler;
use super::sequence::Context;
use super::tokenizer::Tokenizer;
use llguidance::Matcher;
use llguidance::toktrie::SimpleVob;
use tokio::sync::mpsc::UnboundedSender;

/// The longest reply when `max_tokens` is not set.
const DEFAULT_LIMIT: usize = 2048;

pub(super) enum Update {
    /// The next tokens of the reply.
    Tokens(Vec<u32>),
    Ended(Result<Context, Problem>),
}

/// How far a reply may go.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) prompt_len: usize,
    pub(super) context: usize,
    pub(super) max_tokens: Option<usize>,
    /// The tokens of a wrapper around the reply, which `max_tokens` does not pay for.
    pub(super) uncounted: usize,
}

impl Limits {
    pub(super) fn check(&self, reply: &[u32]) -> Result<(), Problem> {
        let limit = self.max_tokens.unwrap_or(DEFAULT_LIMIT);
        if reply.len() > limit + self.uncounted {
            Err(Problem::CutOff(limit))
        } else if self.prompt_len + reply.len() > self.context {
            Err(Problem::ContextFull(self.context))
        } else if self.max_tokens.is_none() && loops::is_stuck(reply) {
            Err(Problem::Repeating)
        } else {
            Ok(())
        }
    }
}

pub(super) struct Order {
    pub(super) limits: Limits,
    pub(super) grammar: Option<Matcher>,
    /// It writes one value inside a reply, so it ends as soon as the grammar allows.
    pub(super) is_part: bool,
    pub(super) sampler: Sampler,
}

pub(super) struct Generation {
    /// What the grammar allows next.
    pub(super) candidates: SimpleVob,
    order: Order,
    /// `None` once it has ended.
    updates: Option<UnboundedSender<Update>>,
}

impl Generation {
    pub(super) fn start(
        order: Order,
        context: &mut Context,
        updates: UnboundedSender<Update>,
        tokenizer: &Tokenizer,
    ) -> Self {
        let candidates = SimpleVob::alloc_ones(tokenizer.trie().vocab_size());
        let mut generation = Self { candidates, order, updates: Some(updates) };
        let progress = generation.extend(context, None, tokenizer);
        generation.settle(context, progress);
        generation
    }

    /// False once it has ended, or nobody waits for it.
    pub(super) fn is_wanted(&self) -> bool {
        self.updates.as_ref().is_some_and(|updates| !updates.is_closed())
    }

    /// Chooses a token from the logits that follow the context.
    pub(super) fn advance(&mut self, context: &mut Context, logits: &[f32], tokenizer: &Tokenizer) {
        let token = self.order.sampler.choose(logits, &self.candidates).ok_or(Problem::NoScores);
        let progress = token.and_then(|token| self.extend(context, Some(token), tokenizer));
        self.settle(context, progress);
    }

    /// Appends the chosen token and those that the grammar then forces, which need no choice.
    fn extend(
        &mut self,
        context: &mut Context,
        chosen: Option<u32>,
        tokenizer: &Tokenizer,
    ) -> Result<Progress, Problem> {
        if chosen.is_some_and(|token| tokenizer.ends_reply(token)) {
            return Ok(Progress::Whole);
        }
        let mut added = Vec::from_iter(chosen);
        let mut progress = Progress::Unfinished;
        if let Some(grammar) = &mut self.order.grammar {
            grammar.consume_tokens(&added).map_err(Problem::grammar)?;
            if !grammar.is_stopped() {
                let forced = grammar.compute_ff_tokens();
                grammar.consume_tokens(&forced).map_err(Problem::grammar)?;
                added.extend(forced);
            }
            if (grammar.is_stopped() && !grammar.is_error())
                || (self.order.is_part && grammar.is_accepting().map_err(Problem::grammar)?)
            {
                progress = Progress::Whole;
            } else {
                self.candidates = grammar.compute_mask().map_err(Problem::grammar)?;
            }
        }
        context.tokens.extend(&added);
        self.send(Update::Tokens(added));
        let limits = self.order.limits;
        limits.check(&context.tokens[limits.prompt_len..]).map(|()| progress)
    }

    fn send(&self, update: Update) {
        if let Some(updates) = &self.updates {
            updates.send(update).ok();
        }
    }

    fn settle(&mut self, context: &Context, progress: Result<Progress, Problem>) {
        if !matches!(progress, Ok(Progress::Unfinished)) {
            self.send(Update::Ended(progress.map(|_| context.clone())));
            self.updates = None;
        }
    }
}

enum Progress {
    Unfinished,
    Whole,
}
