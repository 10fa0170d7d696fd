//! The state of a reply that is being generated: its grammar, its sampler and its stopping conditions.

use llguidance::toktrie::SimpleVob;
use tokio::sync::mpsc::UnboundedSender;

use crate::context::Context;
use crate::error::Error;
use crate::grammar::Grammar;
use crate::repetition;
use crate::sampler::Sampler;
use crate::tokenizer::Tokenizer;

/// The longest reply, in tokens, when `max_tokens` is not set.
const DEFAULT_LIMIT: usize = 2048;

pub(crate) enum Update {
    /// The next tokens of the reply.
    Tokens(Vec<u32>),
    Ended(Result<Context, Error>),
}

/// The limits on a reply's length. All sizes are in tokens.
#[derive(Clone, Copy)]
pub struct Limits {
    pub prompt_len: usize,
    pub context: usize,
    pub max_tokens: Option<usize>,
    /// The number of tokens in a wrapper around the reply. They do not count towards `max_tokens`.
    pub uncounted: usize,
}

impl Limits {
    pub fn check(&self, reply: &[u32]) -> Result<(), Error> {
        let limit = self.max_tokens.unwrap_or(DEFAULT_LIMIT);
        if reply.len() > limit + self.uncounted {
            Err(Error::CutOff(limit))
        } else if self.prompt_len + reply.len() > self.context {
            Err(Error::ContextFull(self.context))
        } else if self.max_tokens.is_none() && repetition::is_stuck(reply) {
            Err(Error::Repeating)
        } else {
            Ok(())
        }
    }
}

pub struct GenerationOptions {
    pub limits: Limits,
    pub grammar: Option<Grammar>,
    /// Whether this generates a single value inside a larger reply. If so, it stops as soon as the grammar accepts.
    pub is_part: bool,
    pub sampler: Sampler,
}

pub(crate) struct Generation {
    /// The tokens that the grammar allows next.
    pub(crate) candidates: SimpleVob,
    options: GenerationOptions,
    /// `None` once the generation has ended.
    updates: Option<UnboundedSender<Update>>,
}

impl Generation {
    pub(crate) fn start(
        options: GenerationOptions,
        context: &mut Context,
        updates: UnboundedSender<Update>,
        tokenizer: &Tokenizer,
    ) -> Self {
        let candidates = SimpleVob::alloc_ones(tokenizer.trie().vocab_size());
        let mut generation = Self { candidates, options, updates: Some(updates) };
        let progress = generation.extend(context, None, tokenizer);
        generation.settle(context, progress);
        generation
    }

    /// False once the generation has ended or its receiver has been dropped.
    pub(crate) fn is_wanted(&self) -> bool {
        self.updates.as_ref().is_some_and(|updates| !updates.is_closed())
    }

    /// Chooses a token from the logits that follow the context.
    pub(crate) fn advance(&mut self, context: &mut Context, logits: &[f32], tokenizer: &Tokenizer) {
        let token = self.options.sampler.choose(logits, &self.candidates).ok_or(Error::NoScores);
        let progress = token.and_then(|token| self.extend(context, Some(token), tokenizer));
        self.settle(context, progress);
    }

    /// Appends the chosen token, then any tokens that the grammar forces, since those need no sampling.
    fn extend(&mut self, context: &mut Context, chosen: Option<u32>, tokenizer: &Tokenizer) -> Result<Progress, Error> {
        if chosen.is_some_and(|token| tokenizer.ends_reply(token)) {
            return Ok(Progress::Whole);
        }
        let mut added = Vec::from_iter(chosen);
        let mut progress = Progress::Unfinished;
        if let Some(Grammar(grammar)) = &mut self.options.grammar {
            grammar.consume_tokens(&added).map_err(Error::grammar)?;
            if !grammar.is_stopped() {
                let forced = grammar.compute_ff_tokens();
                grammar.consume_tokens(&forced).map_err(Error::grammar)?;
                added.extend(forced);
            }
            if (grammar.is_stopped() && !grammar.is_error())
                || (self.options.is_part && grammar.is_accepting().map_err(Error::grammar)?)
            {
                progress = Progress::Whole;
            } else {
                self.candidates = grammar.compute_mask().map_err(Error::grammar)?;
            }
        }
        context.tokens.extend(&added);
        self.send(Update::Tokens(added));
        let limits = self.options.limits;
        limits.check(&context.tokens[limits.prompt_len..]).map(|()| progress)
    }

    fn send(&self, update: Update) {
        if let Some(updates) = &self.updates {
            updates.send(update).ok();
        }
    }

    fn settle(&mut self, context: &Context, progress: Result<Progress, Error>) {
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
