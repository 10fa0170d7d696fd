//! The scheduler's unit of work: tokens to run through the model, and what to do with the resulting logits.

use llguidance::toktrie::SimpleVob;
use tokio::sync::oneshot;

use crate::context::{Context, Scored};
use crate::generation::Generation;
use crate::probability::log_softmax;
use crate::tokenizer::Tokenizer;

pub(crate) struct Sequence {
    pub(crate) context: Context,
    /// How many of its tokens are a prompt, which other sequences may share.
    pub(crate) prompt_len: usize,
    /// How many tokens were already in its KV cache when it was submitted. They do not count towards
    /// the scheduler's memory limit.
    pub(crate) borrowed: usize,
    pub(crate) purpose: Purpose,
}

pub(crate) enum Purpose {
    Generate(Box<Generation>),
    /// `candidates` holds every token if logits are wanted, and is `None` otherwise. `answer` becomes `None` once the
    /// result has been sent.
    Score {
        candidates: Option<SimpleVob>,
        answer: Option<oneshot::Sender<Scored>>,
    },
}

impl Sequence {
    pub(crate) fn new(context: Context, prompt_len: usize, purpose: Purpose) -> Self {
        Self { borrowed: context.cache.len(), context, prompt_len, purpose }
    }

    /// False once the sequence has ended or its receiver has been dropped.
    pub(crate) fn is_wanted(&self) -> bool {
        match &self.purpose {
            Purpose::Generate(generation) => generation.is_wanted(),
            Purpose::Score { answer, .. } => answer.as_ref().is_some_and(|answer| !answer.is_closed()),
        }
    }

    pub(crate) fn is_reading_prompt(&self) -> bool {
        self.context.cache.len() < self.prompt_len
    }

    /// Takes the logits that follow its last token, which are empty if it has no candidates.
    pub(crate) fn advance(&mut self, logits: &[f32], tokenizer: &Tokenizer) {
        match &mut self.purpose {
            Purpose::Generate(generation) => generation.advance(&mut self.context, logits, tokenizer),
            Purpose::Score { answer, .. } => {
                if let Some(answer) = answer.take() {
                    answer.send(Scored { context: self.context.clone(), next: log_softmax(logits) }).ok();
                }
            }
        }
    }
}

impl Purpose {
    pub(crate) fn candidates(&self) -> Option<&SimpleVob> {
        match self {
            Self::Generate(generation) => Some(&generation.candidates),
            Self::Score { candidates, .. } => candidates.as_ref(),
        }
    }
}
