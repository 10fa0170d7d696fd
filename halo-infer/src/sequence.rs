//! What the scheduler puts through the model: tokens, and what is to be done with the scores after them.

use llguidance::toktrie::SimpleVob;
use tokio::sync::oneshot;

use crate::context::{Context, Read};
use crate::generation::Generation;
use crate::probability::log_softmax;
use crate::tokenizer::Tokenizer;

pub(crate) struct Sequence {
    pub(crate) context: Context,
    /// How many of its tokens are a prompt, which other sequences may share.
    pub(crate) prompt_len: usize,
    /// The tokens whose memory it came with, and so does not add.
    pub(crate) borrowed: usize,
    pub(crate) purpose: Purpose,
}

pub(crate) enum Purpose {
    Write(Box<Generation>),
    /// `candidates` is every token, or none. The sender is taken when it is answered.
    Read {
        candidates: Option<SimpleVob>,
        answer: Option<oneshot::Sender<Read>>,
    },
}

impl Sequence {
    pub(crate) fn new(context: Context, prompt_len: usize, purpose: Purpose) -> Self {
        Self { borrowed: context.cache.len(), context, prompt_len, purpose }
    }

    /// False once it has ended, or nobody waits for it.
    pub(crate) fn is_wanted(&self) -> bool {
        match &self.purpose {
            Purpose::Write(generation) => generation.is_wanted(),
            Purpose::Read { answer, .. } => answer.as_ref().is_some_and(|answer| !answer.is_closed()),
        }
    }

    pub(crate) fn is_reading_prompt(&self) -> bool {
        self.context.cache.len() < self.prompt_len
    }

    /// Takes the logits that follow its last token, which are empty if it has no candidates.
    pub(crate) fn advance(&mut self, logits: &[f32], tokenizer: &Tokenizer) {
        match &mut self.purpose {
            Purpose::Write(generation) => generation.advance(&mut self.context, logits, tokenizer),
            Purpose::Read { answer, .. } => {
                if let Some(answer) = answer.take() {
                    answer.send(Read { context: self.context.clone(), next: log_softmax(logits) }).ok();
                }
            }
        }
    }
}

impl Purpose {
    pub(crate) fn candidates(&self) -> Option<&SimpleVob> {
        match self {
            Self::Write(generation) => Some(&generation.candidates),
            Self::Read { candidates, .. } => candidates.as_ref(),
        }
    }
}
