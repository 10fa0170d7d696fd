//! A sequence of tokens, with the keys and values that have been computed for it.

use crate::compute::KvCache;

/// Tokens, and the KV cache for the prefix of them that has been run through the model.
#[derive(Clone, Default)]
pub struct Context {
    pub tokens: Vec<u32>,
    pub(crate) cache: KvCache,
}

impl Context {
    /// Makes a context with an empty KV cache.
    pub fn new(tokens: Vec<u32>) -> Self {
        Self { tokens, cache: KvCache::default() }
    }

    /// Makes a context for `tokens` that reuses this KV cache for their common prefix. The last token is never reused,
    /// because it has to go through the model to produce logits.
    pub fn branch(&self, tokens: Vec<u32>) -> Self {
        let shared = common_prefix_len(&self.tokens, &tokens).min(tokens.len().saturating_sub(1));
        Self { cache: self.cache.prefix(shared), tokens }
    }

    /// The number of tokens that have yet to go through the model.
    pub fn pending(&self) -> usize {
        self.tokens.len() - self.cache.len()
    }
}

/// The result of running all of a context's tokens through the model.
pub struct Scored {
    pub context: Context,
    /// For each token in the vocabulary, the log-probability that it comes next. Empty if logits were not requested.
    pub next: Vec<f32>,
}

pub fn common_prefix_len(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
