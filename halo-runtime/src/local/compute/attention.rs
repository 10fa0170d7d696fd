//! What a sequence remembers of its tokens (the key and value cache), and attention over it.
//!
//! The memory is a list of shared pages. Sequences that start alike point at the same pages, and a
//! page is copied only when one of them writes to it.

use super::lanes::{Kernel, LANES, Lanes, exp};
use crate::local::files::Shape;
use half::f16;
use half::slice::HalfFloatSliceExt;
use std::sync::Arc;

/// The tokens in a page.
const PAGE: usize = LANES;

type Line = [f16; LANES];

/// For each layer and head, a page holds `head_width` lines of keys, in which a lane is a token, then
/// as many of values, in which a lane is a dimension. Both steps of attention then just scale and add lines.
#[derive(Clone, Default)]
pub(in crate::local) struct Memory {
    pages: Vec<Arc<Vec<Line>>>,
    len: usize,
}

impl Memory {
    pub(in crate::local) fn len(&self) -> usize {
        self.len
    }

    /// The memory of the first `len` tokens.
    pub(in crate::local) fn prefix(&self, len: usize) -> Self {
        let len = len.min(self.len);
        Self { pages: self.pages[..len.div_ceil(PAGE)].to_vec(), len }
    }

    pub(super) fn bytes_per_token(shape: &Shape) -> usize {
        lines_per_page(shape) * size_of::<Line>() / PAGE
    }

    pub(super) fn grow(&mut self, shape: &Shape, tokens: usize) {
        self.len += tokens;
        self.pages.resize_with(self.len.div_ceil(PAGE), || Arc::new(vec![[f16::ZERO; LANES]; lines_per_page(shape)]));
    }

    /// Stores one token's keys and values for all the heads of a layer.
    pub(super) fn store(&mut self, shape: &Shape, layer: usize, position: usize, keys: &[f32], values: &[f32]) {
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

fn lines_per_page(shape: &Shape) -> usize {
    first_line(shape, shape.layers, 0)
}

fn first_line(shape: &Shape, layer: usize, head: usize) -> usize {
    (layer * shape.memory_heads + head) * 2 * shape.head_width
}

/// One head of one token. Attention replaces the query in `vector` with its result.
pub(super) struct Query<'a> {
    pub(super) vector: &'a mut [f32],
    /// How many tokens it sees: those before it, and itself.
    pub(super) visible: usize,
}

/// Attention for queries that read the same head of the same memory.
pub(super) struct Attend<'a, 'q> {
    pub(super) shape: &'a Shape,
    pub(super) memory: &'a Memory,
    pub(super) layer: usize,
    pub(super) head: usize,
    pub(super) queries: &'a mut [Query<'q>],
}

impl Kernel for Attend<'_, '_> {
    #[inline(always)]
    fn run<L: Lanes>(self) {
        let first_line = first_line(self.shape, self.layer, self.head);
        let (pages, mut scores, mut rest) = (&self.memory.pages[..], Vec::new(), self.queries);
        // Queries in a group share each load from memory. Six fill AVX2's registers.
        while !rest.is_empty() {
            rest = match rest.len() {
                1 => attend::<L, 1>(pages, first_line, rest, &mut scores),
                2 => attend::<L, 2>(pages, first_line, rest, &mut scores),
                3 => attend::<L, 3>(pages, first_line, rest, &mut scores),
                4 | 5 | 8 => attend::<L, 4>(pages, first_line, rest, &mut scores),
                _ => attend::<L, 6>(pages, first_line, rest, &mut scores),
            };
        }
    }
}

/// Answers the first `N` queries and returns the others.
#[inline(always)]
fn attend<'a, 'q, L: Lanes, const N: usize>(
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
    for (index, page) in pages.iter().enumerate() {
        let sums = add_lines([L::zero(); N], &page[first_line..][..width], vectors);
        for query in 0..N {
            scores[query * pages.len() + index] = sums[query].to_array();
        }
    }

    let mut totals = [0.0; N];
    for (query, scores) in scores.chunks_exact_mut(pages.len()).enumerate() {
        totals[query] = exponentiate(scores, queries[query].visible, (width as f32).sqrt().recip());
    }

    for first in (0..width).step_by(LANES) {
        let mut sums = [L::zero(); N];
        for (index, page) in pages.iter().enumerate() {
            let mut weights: [&[f32]; N] = [&[]; N];
            for query in 0..N {
                weights[query] = &scores[query * pages.len() + index];
            }
            sums = add_lines(sums, &page[first_line + width + first..][..PAGE], weights);
        }
        for query in 0..N {
            let (sum, output) = (sums[query].to_array(), &mut queries[query].vector[first..][..LANES]);
            for lane in 0..LANES {
                output[lane] = sum[lane] / totals[query];
            }
        }
    }
    rest
}

/// Adds the lines to each sum, each line scaled by that sum's factor for it.
#[inline(always)]
fn add_lines<L: Lanes, const N: usize>(mut sums: [L; N], lines: &[Line], factors: [&[f32]; N]) -> [L; N] {
    for query in 0..N {
        assert!(factors[query].len() == lines.len());
    }
    for index in 0..lines.len() {
        let line = L::widen(&lines[index]);
        for query in 0..N {
            sums[query] = sums[query].add_scaled(line, factors[query][index]);
        }
    }
    sums
}

/// Softmax, short of the division by the total that it returns. Tokens out of sight get exactly zero,
/// so whatever else a shared page holds has no effect.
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
        // Smaller weights add nothing, and their products would be subnormal, which is slow.
        let power = (*score - peak) * scale;
        *score = if power < -40.0 { 0.0 } else { exp(power) };
    }
    let mut totals = [0.0; PAGE];
    for page in &*scores {
        for (total, score) in totals.iter_mut().zip(page) {
            *total += score;
        }
    }
    totals.into_iter().sum()
}
