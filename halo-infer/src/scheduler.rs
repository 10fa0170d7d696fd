//! The model's thread. It puts all the sequences through the model together, so the weights are
//! read once a step, and it computes a prefix that prompts share only once.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use crate::compute::{Chunk, Transformer};
use crate::context::{Context, common_prefix_len};
use crate::sequence::{Purpose, Sequence};
use crate::tokenizer::Tokenizer;

/// The tokens in one step. More would not be faster, and a cancellation waits for the step to end.
const STEP_TOKENS: usize = 128;
/// Sequences under way; further ones wait.
const MAX_ACTIVE: usize = 32;
/// No further request starts while the active ones' tokens need this much memory.
pub(crate) const ACTIVE_BYTES: usize = 1 << 30;
/// Finished conversations kept for their prefixes. The newest is kept whatever its size.
const MAX_KEPT: usize = 8;
const KEPT_BYTES: usize = 256 << 20;
/// A prompt waits a step for another to compute their common start, if it is at least this long.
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
        // Replies go first, so that a long prompt does not stall them.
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

    /// Takes over the longest start of its tokens that any conversation has computed.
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
            // Whoever branches from a context keeps it, and its many branches would crowd out the rest.
            let is_branch = sequence.borrowed > 0 && matches!(sequence.purpose, Purpose::Read { .. });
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
