//! What the scheduler puts through the model: tokens, and what is to be done with the scores after them.

use super::compute::Memory;
use super::generation::Generation;
use super::tokenizer::Tokenizer;
use llguidance::toktrie::SimpleVob;
use tokio::sync::oneshot;

/// A token this far behind the likeliest adds nothing to the sum of all.
const NEGLIGIBLE: f32 = 20.0;

/// Tokens, and the memory of as many of them as have been through the model.
#[derive(Clone, Default)]
pub(super) struct Context {
    pub(super) tokens: Vec<u32>,
    pub(super) memory: Memory,
}

impl Context {
    /// `tokens`, with as much of this memory as they share. The last is left out, to give its scores.
    pub(super) fn branch(&self, tokens: Vec<u32>) -> Self {
        let shared = common_start(&self.tokens, &tokens).min(tokens.len().saturating_sub(1));
        Self { memory: self.memory.prefix(shared), tokens }
    }

    /// The tokens that have yet to go through the model.
    pub(super) fn pending(&self) -> usize {
        self.tokens.len() - self.memory.len()
    }
}

/// A context that has been read to its end.
pub(super) struct Read {
    pub(super) context: Context,
    /// The log-probability of each token to come next. Empty if they were not asked for.
    pub(super) next: Vec<f32>,
}

pub(super) struct Sequence {
    pub(super) context: Context,
    /// How many of its tokens are a prompt, which other sequences may share.
    pub(super) prompt_len: usize,
    /// The tokens whose memory it came with, and so does not add.
    pub(super) borrowed: usize,
    pub(super) purpose: Purpose,
}

pub(super) enum Purpose {
    Write(Box<Generation>),
    /// `candidates` is every token, or none. The sender is taken when it is answered.
    Read {
        candidates: Option<SimpleVob>,
        answer: Option<oneshot::Sender<Read>>,
    },
}

impl Sequence {
    pub(super) fn new(context: Context, prompt_len: usize, purpose: Purpose) -> Self {
        Self { borrowed: context.memory.len(), context, prompt_len, purpose }
    }

    /// False once it has ended, or nobody waits for it.
    pub(super) fn is_wanted(&self) -> bool {
        match &self.purpose {
            Purpose::Write(generation) => generation.is_wanted(),
            Purpose::Read { answer, .. } => answer.as_ref().is_some_and(|answer| !answer.is_closed()),
        }
    }

    pub(super) fn is_reading_prompt(&self) -> bool {
        self.context.memory.len() < self.prompt_len
    }

    /// Takes the logits that follow its last token, which are empty if it has no candidates.
    pub(super) fn advance(&mut self, logits: &[f32], tokenizer: &Tokenizer) {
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
    pub(super) fn candidates(&self) -> Option<&SimpleVob> {
        match self {
            Self::Write(generation) => Some(&generation.candidates),
            Self::Read { candidates, .. } => candidates.as_ref(),
        }
    }
}

pub(super) fn common_start(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

pub(super) fn log_softmax(logits: &[f32]) -> Vec<f32> {
    let total = log_sum(logits.iter().copied());
    logits.iter().map(|logit| logit - total).collect()
}

/// The logarithm of the sum of what these are the logarithms of.
pub(super) fn log_sum(logs: impl Iterator<Item = f32> + Clone) -> f32 {
    let peak = logs.clone().fold(f32::NEG_INFINITY, f32::max);
    peak + logs.filter(|log| *log > peak - NEGLIGIBLE).map(|log| (log - peak).exp()).sum::<f32>().ln()
}
