//! The model's thread. It puts all the replies in the making through the model together, so the
//! weights are read once a step, and it computes a prefix that prompts share only once.

use super::compute::{Memory, Span, Transformer};
use super::generation::Generation;
use super::tokenizer::Tokenizer;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

/// The tokens in one step. More would not be faster, and a cancellation waits for the step to end.
const STEP_TOKENS: usize = 128;
/// Replies in the making; further requests wait.
const MAX_ACTIVE: usize = 32;
/// No further request starts while the active ones' tokens need this much memory.
const ACTIVE_BYTES: usize = 1 << 30;
/// Finished conversations kept for their prefixes. The newest is kept whatever its size.
const MAX_KEPT: usize = 8;
const KEPT_BYTES: usize = 256 << 20;
/// A prompt waits a step for another to compute their common start, if it is at least this long.
const WORTH_WAITING: usize = 8;

pub(super) struct Scheduler {
    model: Transformer,
    tokenizer: Arc<Tokenizer>,
    active: Vec<Generation>,
    /// Newest first.
    kept: VecDeque<(Vec<u32>, Memory)>,
}

impl Scheduler {
    pub(super) fn new(model: Transformer, tokenizer: Arc<Tokenizer>) -> Self {
        Self { model, tokenizer, active: Vec::new(), kept: VecDeque::new() }
    }

    /// Returns when the last sender is gone.
    pub(super) fn run(mut self, requests: &Receiver<Generation>) {
        loop {
            if self.active.is_empty() {
                let Ok(generation) = requests.recv() else { return };
                self.active.push(generation);
            }
            while self.has_room()
                && let Ok(generation) = requests.try_recv()
            {
                self.active.push(generation);
            }
            self.retire();
            let counts = self.plan();
            self.step(&counts);
            self.retire();
        }
    }

    fn has_room(&self) -> bool {
        let tokens: usize = self.active.iter().map(|generation| generation.tokens.len()).sum();
        self.active.len() < MAX_ACTIVE && tokens * self.model.memory_per_token() < ACTIVE_BYTES
    }

    /// How many tokens each active generation gets in the next step.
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
                let this = &self.active[index];
                let is_ahead = |(other, &count): (&Generation, &usize)| {
                    count > 0
                        && common_start(&this.tokens, &other.tokens[..other.memory.len() + count])
                            >= this.memory.len() + WORTH_WAITING
                };
                if self.active.iter().zip(&counts).any(is_ahead) {
                    continue;
                }
            }
            counts[index] = self.active[index].pending().min(room);
            room -= counts[index];
        }
        counts
    }

    /// Takes over the longest start of its tokens that any conversation has computed.
    fn reuse_prefix(&mut self, index: usize) {
        let this = &self.active[index];
        // The last token always goes through the model, for its logits.
        let reusable = &this.tokens[..this.tokens.len() - 1];
        let active = self.active.iter().map(|other| (&other.tokens, &other.memory));
        let sources = active.chain(self.kept.iter().map(|(tokens, memory)| (tokens, memory)));
        let best = sources
            .map(|(tokens, memory)| (common_start(reusable, &tokens[..memory.len()]), memory))
            .max_by_key(|&(len, _)| len);
        if let Some((len, memory)) = best.filter(|&(len, _)| len > this.memory.len()) {
            self.active[index].memory = memory.prefix(len);
        }
    }

    fn step(&mut self, counts: &[usize]) {
        let mut spans = Vec::new();
        let mut choosing = Vec::new();
        for (index, (generation, &count)) in
            self.active.iter_mut().zip(counts).enumerate().filter(|(_, (_, count))| **count > 0)
        {
            let is_last = count == generation.pending();
            choosing.extend(is_last.then_some(index));
            spans.push(Span {
                tokens: &generation.tokens[generation.memory.len()..][..count],
                memory: &mut generation.memory,
                candidates: is_last.then_some(&generation.candidates),
            });
        }
        for (logits, index) in self.model.forward(&mut spans).zip(choosing) {
            self.active[index].advance(logits, &self.tokenizer);
        }
    }

    fn retire(&mut self) {
        for generation in self.active.extract_if(.., |generation| !generation.is_wanted()) {
            if generation.memory.len() > 0 {
                self.kept.push_front((generation.tokens, generation.memory));
            }
        }
        let mut bytes = 0;
        let fitting = self.kept.iter().take_while(|(_, memory)| {
            bytes += memory.len() * self.model.memory_per_token();
            bytes <= KEPT_BYTES
        });
        self.kept.truncate(fitting.count().clamp(1, MAX_KEPT));
    }
}

fn common_start(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
