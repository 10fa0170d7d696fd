//! The KV cache of a sequence, and attention over it.
//!
//! The cache is a list of copy-on-write pages. Sequences with a common prefix share the same pages, and a page is
//! copied only when one of them writes to it.

use std::sync::Arc;

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::lanes::{Kernel, LANES, Lanes, exp, sum_of};
use crate::hyperparameters::Hyperparameters;

/// The number of tokens in a page.
const PAGE: usize = LANES;

type Line = [f16; LANES];

/// For each layer and KV head, a page holds `head_width` lines (SIMD vectors) of keys, then as many lines of values. In
/// a key line each lane belongs to a token, and in a value line each lane belongs to a dimension. With this layout,
/// both steps of attention only have to scale lines and add them up.
#[derive(Clone, Default)]
pub(crate) struct KvCache {
    pages: Vec<Arc<Vec<Line>>>,
    len: usize,
}

impl KvCache {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Returns a cache of the first `len` tokens, which shares its pages with this one.
    pub(crate) fn prefix(&self, len: usize) -> Self {
        let len = len.min(self.len);
        Self { pages: self.pages[..len.div_ceil(PAGE)].to_vec(), len }
    }

    pub(super) fn bytes_per_token(shape: &Hyperparameters) -> usize {
        lines_per_page(shape) * size_of::<Line>() / PAGE
    }

    pub(super) fn grow(&mut self, shape: &Hyperparameters, tokens: usize) {
        self.len += tokens;
        self.pages.resize_with(self.len.div_ceil(PAGE), || Arc::new(vec![[f16::ZERO; LANES]; lines_per_page(shape)]));
    }

    /// Stores one token's keys and values for all the heads of a layer.
    pub(super) fn store(
        &mut self,
        shape: &Hyperparameters,
        layer: usize,
        position: usize,
        keys: &[f32],
        values: &[f32],
    ) {
        let page = Arc::make_mut(&mut self.pages[position / PAGE]);
        let (width, slot) = (shape.head_width, position % PAGE);
        let mut narrow = [f16::ZERO; LANES];
        for (head, (keys, values)) in keys.chunks_exact(width).zip(values.chunks_exact(width)).enumerate() {
            let (key_lines, value_lines) = page[first_line(shape, layer, head)..].split_at_mut(width);
            for first in (0..width).step_by(LANES) {
                narrow.convert_from_f32_slice(&keys[first..][..LANES]);
                for (line, key) in key_lines[first..].iter_mut().zip(narrow) {
                    line[slot] = key;
                }
                value_lines[first + slot].convert_from_f32_slice(&values[first..][..LANES]);
            }
        }
    }
}

fn lines_per_page(shape: &Hyperparameters) -> usize {
    first_line(shape, shape.layers, 0)
}

fn first_line(shape: &Hyperparameters, layer: usize, head: usize) -> usize {
    (layer * shape.kv_heads + head) * 2 * shape.head_width
}

/// The query of one attention head for one token. Attention overwrites `vector` with its output.
pub(super) struct Query<'a> {
    pub(super) vector: &'a mut [f32],
    /// The number of tokens that the query attends to, counted from the first.
    pub(super) visible: usize,
}

/// Attention for queries that read the same KV head of the same cache.
pub(super) struct Attend<'a, 'q> {
    pub(super) shape: &'a Hyperparameters,
    pub(super) cache: &'a KvCache,
    pub(super) layer: usize,
    pub(super) head: usize,
    pub(super) queries: &'a mut [Query<'q>],
}

impl Kernel for Attend<'_, '_> {
    #[inline(always)]
    fn run<L: Lanes>(self) {
        // A group of six queries fills the registers with one accumulator per query on AVX2, and with four on AVX-512.
        // A narrow head has only two lines of values.
        match (L::REGISTERS, self.shape.head_width / LANES) {
            (..32, _) => self.in_groups::<L, 1>(),
            (_, ..=2) => self.in_groups::<L, 2>(),
            _ => self.in_groups::<L, 4>(),
        }
    }
}

impl Attend<'_, '_> {
    /// Processes the queries in groups to save loads: the queries of a group share each load of a line, and a query's
    /// `SUMS` accumulators share each load of a factor.
    #[inline(always)]
    fn in_groups<L: Lanes, const SUMS: usize>(self) {
        let first_line = first_line(self.shape, self.layer, self.head);
        let (pages, mut scores, mut rest) = (&self.cache.pages[..], Vec::new(), self.queries);
        while !rest.is_empty() {
            rest = match rest.len() {
                1 => attend::<L, 1, SUMS>(pages, first_line, rest, &mut scores),
                2 => attend::<L, 2, SUMS>(pages, first_line, rest, &mut scores),
                3 => attend::<L, 3, SUMS>(pages, first_line, rest, &mut scores),
                4 | 5 | 8 => attend::<L, 4, SUMS>(pages, first_line, rest, &mut scores),
                _ => attend::<L, 6, SUMS>(pages, first_line, rest, &mut scores),
            };
        }
    }
}

/// Computes attention for the first `N` queries, and returns the remaining ones.
#[inline(always)]
fn attend<'a, 'q, L: Lanes, const N: usize, const SUMS: usize>(
    pages: &[Arc<Vec<Line>>],
    first_line: usize,
    queries: &'a mut [Query<'q>],
    scores: &mut Vec<[f32; PAGE]>,
) -> &'a mut [Query<'q>] {
    let (queries, rest) = queries.split_at_mut(N);
    let width = queries[0].vector.len();
    let visible = queries.iter().map(|query| query.visible).max().unwrap_or(0);
    let pages = &pages[..visible.div_ceil(PAGE)];
    scores.resize(N * pages.len(), [0.0; PAGE]);

    let vectors: [&[f32]; N] = std::array::from_fn(|query| &*queries[query].vector);
    for first in (0..pages.len()).step_by(SUMS) {
        let indexes = indexes_from::<SUMS>(first, pages.len());
        let mut keys: [&[Line]; SUMS] = [&[]; SUMS];
        for sum in 0..SUMS {
            keys[sum] = &pages[indexes[sum]][first_line..][..width];
        }
        let sums = add_lines([[L::zero(); SUMS]; N], keys, vectors);
        for query in 0..N {
            for sum in 0..SUMS {
                scores[query * pages.len() + indexes[sum]] = sums[query][sum].to_array();
            }
        }
    }

    let mut totals = [0.0; N];
    for (query, scores) in scores.chunks_exact_mut(pages.len()).enumerate() {
        totals[query] = exponentiate(scores, queries[query].visible, (width as f32).sqrt().recip());
    }

    for first in (0..width / LANES).step_by(SUMS) {
        let parts = indexes_from::<SUMS>(first, width / LANES);
        let mut sums = [[L::zero(); SUMS]; N];
        for (index, page) in pages.iter().enumerate() {
            let (mut values, mut weights): ([&[Line]; SUMS], [&[f32]; N]) = ([&[]; SUMS], [&[]; N]);
            for sum in 0..SUMS {
                values[sum] = &page[first_line + width + parts[sum] * PAGE..][..PAGE];
            }
            for query in 0..N {
                weights[query] = &scores[query * pages.len() + index];
            }
            sums = add_lines(sums, values, weights);
        }
        for query in 0..N {
            for sum in 0..SUMS {
                let (found, output) =
                    (sums[query][sum].to_array(), &mut queries[query].vector[parts[sum] * LANES..][..LANES]);
                for lane in 0..LANES {
                    output[lane] = found[lane] / totals[query];
                }
            }
        }
    }
    rest
}

/// Returns `COUNT` consecutive indexes from `first`, clamped to `end - 1`. Repeating the last index means that a short
/// remainder needs no special code.
#[inline(always)]
fn indexes_from<const COUNT: usize>(first: usize, end: usize) -> [usize; COUNT] {
    std::array::from_fn(|offset| (first + offset).min(end - 1))
}

/// For every query `q` and accumulator `s`, adds `lines[s][i] * factors[q][i]` to `sums[q][s]`, over all `i`.
#[inline(always)]
fn add_lines<L: Lanes, const N: usize, const SUMS: usize>(
    mut sums: [[L; SUMS]; N],
    lines: [&[Line]; SUMS],
    factors: [&[f32]; N],
) -> [[L; SUMS]; N] {
    let len = lines[0].len();
    for sum in 0..SUMS {
        assert!(lines[sum].len() == len);
    }
    for query in 0..N {
        assert!(factors[query].len() == len);
    }
    for index in 0..len {
        let mut wide = [L::zero(); SUMS];
        for sum in 0..SUMS {
            wide[sum] = L::widen(&lines[sum][index]);
        }
        for query in 0..N {
            for sum in 0..SUMS {
                sums[query][sum] = sums[query][sum].add_scaled(wide[sum], factors[query][index]);
            }
        }
    }
    sums
}

/// Computes an unnormalized softmax in place, and returns the total to divide by. Tokens from `visible` on get exactly
/// zero, so whatever else a shared page holds has no effect.
#[inline(always)]
fn exponentiate(scores: &mut [[f32; PAGE]], visible: usize, scale: f32) -> f32 {
    scores.as_flattened_mut()[visible..].fill(f32::NEG_INFINITY);
    let mut peaks = [f32::NEG_INFINITY; PAGE];
    for page in &*scores {
        for (peak, &score) in peaks.iter_mut().zip(page) {
            *peak = if score > *peak { score } else { *peak };
        }
    }
    let peak = peaks.into_iter().fold(f32::NEG_INFINITY, f32::max);
    for score in scores.as_flattened_mut() {
        // Weights below e^-40 become zero. They add nothing, and their products would be subnormal, which is slow.
        let power = (*score - peak) * scale;
        *score = if power < -40.0 { 0.0 } else { exp(power) };
    }
    sum_of(scores.as_flattened(), |score| score)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::lanes::InstructionSet;

    fn plain_attention(query: &[f32], keys: &[Vec<f32>], values: &[Vec<f32>]) -> Vec<f32> {
        let dot = |key: &Vec<f32>| key.iter().zip(query).map(|(a, b)| a * b).sum::<f32>();
        let weights: Vec<_> = keys.iter().map(|key| (dot(key) / (query.len() as f32).sqrt()).exp()).collect();
        let mixed = |at: usize| weights.iter().zip(values).map(|(weight, value)| weight * value[at]).sum::<f32>();
        (0..query.len()).map(|at| mixed(at) / weights.iter().sum::<f32>()).collect()
    }

    #[test]
    fn every_kernel_matches_plain_arithmetic_in_any_group() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (head_width, tokens, count) in [(16, 1, 1), (64, 64, 3), (64, 70, 18), (80, 100, 8), (128, 37, 5)] {
            let shape = Hyperparameters {
                layers: 1,
                width: head_width,
                feed_forward: 0,
                heads: 1,
                kv_heads: 1,
                head_width,
                vocabulary: 0,
                context: tokens,
                epsilon: 0.0,
                rope_base: 0.0,
            };
            // Use multiples of 1/64, which the cache's `f16` holds exactly.
            let [keys, values, queries] = [tokens, tokens, count].map(|rows| {
                let row = |_| (0..head_width).map(|_| f32::from(rng.i8(..)) / 64.0).collect();
                (0..rows).map(row).collect::<Vec<Vec<f32>>>()
            });
            let mut cache = KvCache::default();
            cache.grow(&shape, tokens);
            (0..tokens).for_each(|token| cache.store(&shape, 0, token, &keys[token], &values[token]));
            for set in InstructionSet::available() {
                let attend = |queries: &[Vec<f32>], first: usize| {
                    let mut found = queries.to_vec();
                    let asked = (first..).zip(&mut found).map(|(at, vector)| Query { vector, visible: tokens - at });
                    let queries = &mut asked.collect::<Vec<_>>();
                    set.run(Attend { shape: &shape, cache: &cache, layer: 0, head: 0, queries });
                    found
                };
                for (at, found) in attend(&queries, 0).into_iter().enumerate() {
                    let plain = plain_attention(&queries[at], &keys[..tokens - at], &values);
                    assert!(found.iter().zip(plain).all(|(a, b)| (a - b).abs() < 1e-4), "{head_width} on {set:?}");
                    assert_eq!(attend(&queries[at..=at], at), [found], "{head_width} on {set:?}");
                }
            }
        }
    }
}
