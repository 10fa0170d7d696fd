//! The model's thread. It batches all active sequences, so that the weights are read once per step, and it computes a
//! prefix that several prompts share only once.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use crate::compute::{Chunk, Transformer};
use crate::context::{Context, common_prefix_len};
use crate::sequence::{Purpose, Sequence};
use crate::tokenizer::Tokenizer;

/// The most tokens in one step (one forward pass). More would not be faster, and would delay a cancellation, which has
/// to wait for the step to end.
const STEP_TOKENS: usize = 128;
/// The most sequences that are active at once. Further ones wait.
const MAX_ACTIVE: usize = 32;
/// No further sequence starts while the active ones need this many bytes of KV cache.
pub(crate) const ACTIVE_BYTES: usize = 1 << 30;
/// The most finished contexts that are kept as a prefix cache. The newest is kept even if it exceeds `KEPT_BYTES`.
const MAX_KEPT: usize = 8;
const KEPT_BYTES: usize = 256 << 20;
/// If another sequence is about to compute at least this many tokens that a prompt also needs, the
/// prompt waits a step and reuses them.
const WORTH_WAITING: usize = 8;

pub(crate) struct Scheduler {
    model: Transformer,
    tokenizer: Arc<Tokenizer>,
    waiting: VecDeque<Sequence>,
    active: Vec<Sequence>,
    /// Newest first.
    kept: VecDeque<Context>,
}

impl Scheduler {
    pub(crate) fn new(model: Transformer, tokenizer: Arc<Tokenizer>) -> Self {
        Self { model, tokenizer, waiting: VecDeque::new(), active: Vec::new(), kept: VecDeque::new() }
    }

    /// Sequences that are sent together start together. Returns when the last sender is gone.
    pub(crate) fn run(mut self, requests: &Receiver<Vec<Sequence>>) {
        loop {
            if self.active.is_empty() && self.waiting.is_empty() {
                let Ok(sequences) = requests.recv() else { return };
                self.waiting.extend(sequences);
            }
            self.waiting.extend(requests.try_iter().flatten());
            while self.has_room()
                && let Some(sequence) = self.waiting.pop_front()
            {
                self.active.push(sequence);
            }
            self.retire();
            let counts = self.plan();
            self.step(&counts);
            self.retire();
        }
    }

    fn has_room(&self) -> bool {
        let tokens: usize = self.active.iter().map(|sequence| sequence.context.tokens.len() - sequence.borrowed).sum();
        self.active.len() < MAX_ACTIVE && tokens * self.model.cache_bytes_per_token() < ACTIVE_BYTES
    }

    /// How many tokens each active sequence gets in the next step.
    fn plan(&mut self) -> Vec<usize> {
        let mut counts = vec![0; self.active.len()];
        let mut room = STEP_TOKENS;
        // Sequences that are past their prompt go first, so that a long prompt does not stall their decoding.
        let mut order: Vec<_> = (0..self.active.len()).collect();
        order.sort_by_key(|&index| self.active[index].is_reading_prompt());
        for index in order {
            if room == 0 {
                break;
            }
            if self.active[index].is_reading_prompt() {
                self.reuse_prefix(index);
                let this = &self.active[index].context;
                let is_ahead = |(other, &count): (&Sequence, &usize)| {
                    let Context { tokens, cache } = &other.context;
                    count > 0
                        && common_prefix_len(&this.tokens, &tokens[..cache.len() + count])
                            >= this.cache.len() + WORTH_WAITING
                };
                if self.active.iter().zip(&counts).any(is_ahead) {
                    continue;
                }
            }
            counts[index] = self.active[index].context.pending().min(room);
            room -= counts[index];
        }
        counts
    }

    /// Gives the sequence the KV cache of the longest prefix of its tokens that any active or kept
    /// context has computed.
    fn reuse_prefix(&mut self, index: usize) {
        let this = &self.active[index].context;
        // The last token always goes through the model, for its logits.
        let reusable = &this.tokens[..this.tokens.len() - 1];
        let others = self.active.iter().map(|other| &other.context).chain(&self.kept);
        let best = others
            .map(|Context { tokens, cache }| (common_prefix_len(reusable, &tokens[..cache.len()]), cache))
            .max_by_key(|&(len, _)| len);
        if let Some((len, cache)) = best.filter(|&(len, _)| len > this.cache.len()) {
            self.active[index].context.cache = cache.prefix(len);
        }
    }

    fn step(&mut self, counts: &[usize]) {
        let mut chunks = Vec::new();
        let mut finishing = Vec::new();
        for (index, (sequence, &count)) in
            self.active.iter_mut().zip(counts).enumerate().filter(|(_, (_, count))| **count > 0)
        {
            let is_last = count == sequence.context.pending();
            let candidates = sequence.purpose.candidates().filter(|_| is_last);
            finishing.extend(is_last.then_some((index, candidates.is_some())));
            let Context { tokens, cache } = &mut sequence.context;
            chunks.push(Chunk { tokens: &tokens[cache.len()..][..count], cache, candidates });
        }
        let mut rows = self.model.forward(&mut chunks);
        for (index, has_row) in finishing {
            let logits = if has_row { rows.next() } else { None };
            self.active[index].advance(logits.unwrap_or_default(), &self.tokenizer);
        }
    }

    fn retire(&mut self) {
        for sequence in self.active.extract_if(.., |sequence| !sequence.is_wanted()) {
            // Do not keep branches. The caller still holds the context that they came from, and there can be so many
            // that they would evict everything else from the prefix cache.
            let is_branch = sequence.borrowed > 0 && matches!(sequence.purpose, Purpose::Score { .. });
            if sequence.context.cache.len() > 0 && !is_branch {
                self.kept.push_front(sequence.context);
            }
        }
        let mut bytes = 0;
        let fitting = self.kept.iter().take_while(|context| {
            bytes += context.cache.len() * self.model.cache_bytes_per_token();
            bytes <= KEPT_BYTES
        });
        self.kept.truncate(fitting.count().clamp(1, MAX_KEPT));
    }
}
