//! A sequence of tokens, with the keys and values that have been computed for it.

use crate::compute::KvCache;

/// Tokens, and the memory of as many of them as have been through the model.
#[derive(Clone, Default)]
pub struct Context {
    pub tokens: Vec<u32>,
    pub(crate) cache: KvCache,
}

impl Context {
    /// None of the tokens has been through the model yet.
    pub fn new(tokens: Vec<u32>) -> Self {
        Self { tokens, cache: KvCache::default() }
    }

    /// `tokens`, with as much of this memory as they share. The last is left out, to give its scores.
    pub fn branch(&self, tokens: Vec<u32>) -> Self {
        let shared = common_prefix_len(&self.tokens, &tokens).min(tokens.len().saturating_sub(1));
        Self { cache: self.cache.prefix(shared), tokens }
    }

    /// The tokens that have yet to go through the model.
    pub fn pending(&self) -> usize {
        self.tokens.len() - self.cache.len()
    }
}

/// A context that has been read to its end.
pub struct Read {
    pub context: Context,
    /// The log-probability of each token to come next. Empty if they were not asked for.
    pub next: Vec<f32>,
}

pub fn common_prefix_len(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
