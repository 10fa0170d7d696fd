//! A linear layer with a bias, multiplied in 16-bit integers, which is twice as fast as in floats.
//!
//! Each row of weights and each token is scaled to the same Euclidean length before it is rounded. No dot product of
//! two such vectors can overflow 32 bits, so a sum needs no blocks, and is exact on every instruction set.

use super::lanes::{InstructionSet, Kernel, LANES, Lanes, ROUNDER, sum_of};
use crate::pool::{Disjoint, Pool};

/// The length that vectors are scaled to. It leaves room for rounding below `i16::MAX`.
const LENGTH: f32 = 32_000.0;
/// The number of lines in a panel, which is the part of a layer that one task multiplies.
const LINES: usize = 4;
const PANEL: usize = LINES * LANES;
/// The number of tokens that one task multiplies, which is few enough to stay in a core's own cache.
const TOKENS_PER_TASK: usize = 132;

/// Two consecutive weights from each of sixteen rows.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Line([i32; LANES]);

pub(super) struct Linear {
    /// Each panel has one entry for each pair of columns. The last panel is padded with rows of zeros.
    panels: Vec<[Line; LINES]>,
    scales: Vec<f32>,
    biases: Vec<f32>,
}

/// The input of a layer. Each token has its rounded values, two to an `i32`, and then the bits of their scale.
#[derive(Default)]
pub(super) struct Rounded {
    rows: Vec<i32>,
    stride: usize,
}

impl Rounded {
    /// Calls `prepare` with the index and contents of each row of `values`, and then rounds that row.
    #[inline(always)]
    pub(super) fn fill(
        &mut self,
        (set, pool): (InstructionSet, &Pool),
        values: &mut [f32],
        width: usize,
        prepare: impl Fn(usize, &mut [f32]) + Sync,
    ) {
        // The scale takes a whole line, so that rows of a power of two do not all share one set of the cache.
        self.stride = width / 2 + LANES;
        self.rows.resize(values.len() / width * self.stride, 0);
        let values = Disjoint::new(values);
        pool.for_rows(&mut self.rows, self.stride, |token, rounded| {
            // SAFETY: each token is run once, and owns its row.
            let row = unsafe { values.part(token * width, width) };
            set.run(
                #[inline(always)]
                || {
                    prepare(token, row);
                    rounded[width / 2] = round(row, rounded).to_bits().cast_signed();
                },
            );
        });
    }
}

/// Writes `values` to `pairs`, and returns the factor that restores them.
#[inline(always)]
fn round(values: &[f32], pairs: &mut [i32]) -> f32 {
    let scale = sum_of(values, |value| value * value).sqrt() / LENGTH;
    let inverse = if scale.is_normal() { 1.0 / scale } else { 0.0 };
    for (pair, [low, high]) in pairs.iter_mut().zip(values.as_chunks().0) {
        let (low, high) = ((low * inverse + ROUNDER).to_bits(), (high * inverse + ROUNDER).to_bits());
        *pair = (low & 0xffff | high << 16).cast_signed();
    }
    scale
}

impl Linear {
    /// `row` gives the `columns` weights that belong to each bias.
    pub(super) fn new(biases: Vec<f32>, columns: usize, row: impl Fn(usize) -> Vec<f32>) -> Self {
        let mut panels = vec![[Line::default(); LINES]; biases.len().div_ceil(PANEL) * columns / 2];
        let mut pairs = vec![0; columns / 2];
        let pack = |index: usize| {
            let scale = round(&row(index), &mut pairs);
            for (lines, pair) in panels[index / PANEL * columns / 2..].iter_mut().zip(&pairs) {
                lines[index % PANEL / LANES].0[index % LANES] = *pair;
            }
            scale
        };
        let scales = (0..biases.len()).map(pack).collect();
        Self { panels, scales, biases }
    }

    /// Fills `output` with a row for each token of `input`.
    pub(super) fn apply(&self, (set, pool): (InstructionSet, &Pool), input: &Rounded, output: &mut Vec<f32>) {
        let (tokens, panels) = (input.rows.len() / input.stride, self.biases.len().div_ceil(PANEL));
        output.resize(tokens * self.biases.len(), 0.0);
        let output = &Disjoint::new(output);
        pool.run(tokens.div_ceil(TOKENS_PER_TASK) * panels, &|task| {
            let first = task / panels * TOKENS_PER_TASK;
            let tokens = first..tokens.min(first + TOKENS_PER_TASK);
            set.run(Product { layer: self, panel: task % panels, input, tokens, output });
        });
    }
}

/// Multiplies one panel with some tokens. No other task may have both that panel and one of those tokens.
struct Product<'a> {
    layer: &'a Linear,
    panel: usize,
    input: &'a Rounded,
    tokens: std::ops::Range<usize>,
    output: &'a Disjoint<'a, f32>,
}

impl Kernel for Product<'_> {
    #[inline(always)]
    fn run<L: Lanes>(self) {
        let mut token = self.tokens.start;
        while token < self.tokens.end {
            // A tile is as large as the registers can hold sums for.
            token += match (L::REGISTERS, self.tokens.end - token) {
                (32.., 1) => self.tile::<L, 1, LINES>(token),
                (32.., 2) => self.tile::<L, 2, LINES>(token),
                (32.., 3) => self.tile::<L, 3, LINES>(token),
                (32.., 4 | 7 | 8) => self.tile::<L, 4, LINES>(token),
                (32.., 5) => self.tile::<L, 5, LINES>(token),
                (32.., _) => self.tile::<L, 6, LINES>(token),
                (8.., 4..) => self.tile::<L, 4, 1>(token),
                (_, 2..) => self.tile::<L, 2, 1>(token),
                _ => self.tile::<L, 1, 1>(token),
            };
        }
    }
}

impl Product<'_> {
    /// Computes the panel's outputs for `N` tokens, `WIDE` lines at a time, and returns `N`.
    #[inline(always)]
    fn tile<L: Lanes, const N: usize, const WIDE: usize>(&self, first_token: usize) -> usize {
        let (layer, Rounded { rows, stride }) = (self.layer, self.input);
        let (pairs, outputs) = (stride - LANES, layer.biases.len());
        let panel = &layer.panels[self.panel * pairs..][..pairs];
        let mut tokens: [&[i32]; N] = [&[]; N];
        for token in 0..N {
            tokens[token] = &rows[(first_token + token) * stride..][..pairs];
        }
        for part in 0..LINES / WIDE {
            let mut sums = [[L::load_integers(&[0; LANES]); WIDE]; N];
            for pair in 0..pairs {
                let mut weights = [L::load_integers(&[0; LANES]); WIDE];
                for line in 0..WIDE {
                    weights[line] = L::load_integers(&panel[pair][part * WIDE + line].0);
                }
                for token in 0..N {
                    for line in 0..WIDE {
                        sums[token][line] = L::add_pair_products(sums[token][line], weights[line], tokens[token][pair]);
                    }
                }
            }
            // The sums are copied out with constant indexes, or the compiler would keep them in memory all along.
            let mut products = [[[0.0; LANES]; WIDE]; N];
            for token in 0..N {
                for line in 0..WIDE {
                    products[token][line] = L::from_integers(sums[token][line]).to_array();
                }
            }
            let first_line = self.panel * LINES + part * WIDE;
            let factors = layer.scales.as_chunks().0.iter().zip(layer.biases.as_chunks().0).enumerate();
            for (offset, (line, (scales, biases))) in factors.skip(first_line).take(WIDE).enumerate() {
                for (token, products) in (first_token..).zip(&products) {
                    let scale = f32::from_bits(rows[token * stride + pairs].cast_unsigned());
                    let scaled = L::zero().add_product(L::load(&products[offset]), L::load(scales));
                    // SAFETY: these columns of this token belong to this task alone.
                    let output = unsafe { self.output.part(token * outputs + line * LANES, LANES) };
                    output.copy_from_slice(&L::load(biases).add_scaled(scaled, scale).to_array());
                }
            }
        }
        N
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_matches_plain_arithmetic_at_any_batch_size() {
        let (outputs, columns, pool, mut rng) = (96, 64, Pool::new(3), fastrand::Rng::with_seed(1));
        let mut random = |count: usize| (0..count).map(|_| rng.f32() * 2.0 - 1.0).collect::<Vec<_>>();
        let (mut weights, biases, mut input) = (random(outputs * columns), random(outputs), random(140 * columns));
        // The largest sum, the largest single value, and a row with no length to scale.
        weights[..columns].copy_from_slice(&input[..columns]);
        input[columns] = -1e6;
        input[2 * columns..3 * columns].fill(0.0);
        let layer = Linear::new(biases.clone(), columns, |row| weights[row * columns..][..columns].to_vec());
        let dot = |left: &[f32], right: &[f32]| left.iter().zip(right).map(|(a, b)| a * b).sum::<f32>();
        for set in InstructionSet::available() {
            let apply = |tokens: &[f32]| {
                let (mut rounded, mut output) = (Rounded::default(), Vec::new());
                rounded.fill((set, &pool), &mut tokens.to_vec(), columns, |_, _| {});
                layer.apply((set, &pool), &rounded, &mut output);
                output
            };
            let together = apply(&input);
            for count in 1..10 {
                assert_eq!(apply(&input[..count * columns]), together[..count * outputs], "{set:?}");
            }
            for (token, found) in input.chunks(columns).zip(together.chunks(outputs)) {
                for ((row, bias), found) in weights.chunks(columns).zip(&biases).zip(found) {
                    let tolerance = 1e-4 * (dot(row, row) * dot(token, token)).sqrt();
                    assert!((found - dot(row, token) - bias).abs() <= tolerance, "{set:?}");
                }
            }
        }
    }
}
