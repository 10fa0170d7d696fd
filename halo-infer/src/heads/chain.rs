//! The forward-backward algorithm of a linear-chain conditional random field over BIO tags.
//!
//! Tag 0 is outside any span. Tag `1 + 2k` begins a span of kind `k`, and tag `2 + 2k` continues one.

pub(super) const OUTSIDE: usize = 0;

pub(super) fn begins(kind: usize) -> usize {
    1 + 2 * kind
}

pub(super) fn continues(kind: usize) -> usize {
    2 + 2 * kind
}

/// Whether the tag may come after `previous`. A text starts as if after `OUTSIDE`.
pub(super) fn may_follow(previous: usize, tag: usize) -> bool {
    tag == OUTSIDE || tag % 2 == 1 || previous == tag || previous + 1 == tag
}

/// The probabilities of all ways to tag one text. Each table has a row of `tags` numbers for each word.
pub(super) struct Chain<'a> {
    tags: usize,
    /// The weight of each tag, in a row for each tag before it.
    transitions: &'a [f32],
    /// Scaled so that each word's `forward` sums to 1, which keeps a long text from underflowing.
    emissions: Vec<f32>,
    forward: Vec<f32>,
    backward: Vec<f32>,
}

impl<'a> Chain<'a> {
    /// `emissions` has the weight of each tag for each word. All weights are factors, and not logarithms.
    pub fn new(tags: usize, transitions: &'a [f32], mut emissions: Vec<f32>) -> Self {
        let mut forward = vec![0.0; emissions.len()];
        let mut before: Vec<_> = (0..tags).map(|tag| f32::from(tag == OUTSIDE)).collect();
        for (now, emission) in forward.chunks_exact_mut(tags).zip(emissions.chunks_exact_mut(tags)) {
            for (earlier, row) in before.iter().zip(transitions.chunks_exact(tags)).filter(|(it, _)| **it > 0.0) {
                now.iter_mut().zip(row).for_each(|(now, weight)| *now += earlier * weight);
            }
            let total = dot(now, emission).max(f32::MIN_POSITIVE);
            emission.iter_mut().for_each(|weight| *weight /= total);
            now.iter_mut().zip(&*emission).for_each(|(now, weight)| *now *= weight);
            before.copy_from_slice(now);
        }
        let (mut backward, mut ahead) = (vec![1.0; emissions.len()], vec![0.0; tags]);
        for next in (tags..emissions.len()).step_by(tags).rev() {
            (0..tags).for_each(|tag| ahead[tag] = emissions[next + tag] * backward[next + tag]);
            for (now, row) in backward[next - tags..next].iter_mut().zip(transitions.chunks_exact(tags)) {
                *now = dot(row, &ahead);
            }
        }
        Self { tags, transitions, emissions, forward, backward }
    }

    pub fn words(&self) -> usize {
        self.forward.len() / self.tags
    }

    /// The probability that the word has the tag.
    pub fn marginal(&self, word: usize, tag: usize) -> f32 {
        self.forward[word * self.tags + tag] * self.backward[word * self.tags + tag]
    }

    /// The probability that the word has the tag, given that the word before it has `previous`.
    pub fn step(&self, word: usize, previous: usize, tag: usize) -> f32 {
        let at = word * self.tags + tag;
        let onward = self.transitions[previous * self.tags + tag] * self.emissions[at] * self.backward[at];
        onward / self.backward[(word - 1) * self.tags + previous].max(f32::MIN_POSITIVE)
    }

    /// Adds how often each transition is expected to be taken, times `factor`.
    pub fn count_transitions(&self, counts: &mut [f32], factor: f32) {
        let tags = self.tags;
        for word in 1..self.words() {
            for previous in (0..tags).filter(|previous| self.marginal(word - 1, *previous) > 1e-3) {
                let (weight, at) = (factor * self.forward[(word - 1) * tags + previous], word * tags);
                let onward = self.emissions[at..at + tags].iter().zip(&self.backward[at..]);
                let row = counts[previous * tags..].iter_mut().zip(&self.transitions[previous * tags..]);
                row.zip(onward).for_each(|((count, transition), (emission, backward))| {
                    *count += weight * transition * emission * backward
                });
            }
        }
    }
}

fn dot(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}
