//! A weight matrix that is read in place from the mapped file, and its product with a batch of tokens.

use std::cell::RefCell;

use super::dequantize::Dequantize;
use super::lanes::{InstructionSet, Kernel, LANES, Lanes};
use super::q8;
use crate::gguf::{TensorType, Weights};
use crate::pool::{Disjoint, Pool};

/// The number of rows in a panel, which is the part of a matrix that one task multiplies.
pub(super) const PANEL: usize = LANES;

/// The number of rows that are dequantized together, so that they share each load of a token's values.
const ROWS_AT_ONCE: usize = 4;

pub(super) struct Matrix {
    weights: Weights,
    rows: usize,
    columns: usize,
}

impl Matrix {
    /// `weights` holds `rows` rows of `columns` values.
    pub(super) fn new(weights: Weights, rows: usize, columns: usize) -> Self {
        Self { weights, rows, columns }
    }

    /// Fills `output` with as many rows as it holds, from `first` on.
    pub(super) fn read_rows(&self, set: InstructionSet, first: usize, output: &mut [f32]) {
        let bytes = self.row_bytes(first, output.len() / self.columns);
        set.run(Dequantize { kind: self.weights.kind(), bytes, output });
    }

    fn row_bytes(&self, first: usize, count: usize) -> &[u8] {
        let bytes = self.weights.bytes();
        let stride = bytes.len() / self.rows;
        &bytes[first * stride..][..count * stride]
    }

    /// Fills `output` with a row of products for each row of `input`.
    pub(super) fn multiply(&self, set: InstructionSet, pool: &Pool, input: &[f32], output: &mut Vec<f32>) {
        self.multiply_panels(set, pool, input, output, &|_| true);
    }

    /// Computes only the panels for which `wanted` is true. The other columns of `output` hold unspecified values.
    pub(super) fn multiply_panels(
        &self,
        set: InstructionSet,
        pool: &Pool,
        input: &[f32],
        output: &mut Vec<f32>,
        wanted: &(dyn Fn(usize) -> bool + Sync),
    ) {
        output.resize(input.len() / self.columns * self.rows, 0.0);
        if output.is_empty() {
            return;
        }
        if self.weights.kind() == TensorType::Q8_0 {
            let input = q8::quantize(set, pool, input, self.columns);
            self.for_panels(pool, output, wanted, &|first_row, sums| {
                q8::multiply(set, self.row_bytes(first_row, PANEL), &input, sums);
            });
        } else {
            self.for_panels(pool, output, wanted, &|first_row, sums| {
                self.multiply_as_floats(set, first_row, input, sums)
            });
        }
    }

    fn multiply_as_floats(&self, set: InstructionSet, first_row: usize, input: &[f32], sums: &mut [[f32; PANEL]]) {
        thread_local!(static ROWS: RefCell<Vec<f32>> = const { RefCell::new(Vec::new()) });
        ROWS.with_borrow_mut(|rows| {
            rows.resize(ROWS_AT_ONCE * self.columns, 0.0);
            for offset in (0..PANEL).step_by(ROWS_AT_ONCE) {
                self.read_rows(set, first_row + offset, rows);
                set.run(DotProducts { rows: rows.as_chunks().0, input: input.as_chunks().0, sums, offset });
            }
        });
    }

    /// Calls `kernel` for each wanted panel, with its first row and a zeroed sum for every token, then
    /// copies the sums to `output`.
    fn for_panels(
        &self,
        pool: &Pool,
        output: &mut [f32],
        wanted: &(dyn Fn(usize) -> bool + Sync),
        kernel: &(dyn Fn(usize, &mut [[f32; PANEL]]) + Sync),
    ) {
        thread_local!(static SUMS: RefCell<Vec<f32>> = const { RefCell::new(Vec::new()) });
        let tokens = output.len() / self.rows;
        let output = Disjoint::new(output);
        pool.run(self.rows.div_ceil(PANEL), &|panel| {
            if !wanted(panel) {
                return;
            }
            // If the last panel is short, it is moved back to overlap the one before, and the
            // overlapping sums are discarded.
            let start = panel * PANEL;
            let first_row = start.min(self.rows - PANEL);
            SUMS.with_borrow_mut(|buffer| {
                buffer.clear();
                buffer.resize((tokens + 1) * PANEL, 0.0);
                // Align the buffer so that a token's sums fill one cache line and do not straddle two.
                let aligned = buffer.as_ptr().align_offset(64).min(PANEL);
                let sums = &mut buffer[aligned..].as_chunks_mut().0[..tokens];
                kernel(first_row, sums);
                for (token, sums) in sums.iter().enumerate() {
                    // SAFETY: these columns belong to this panel alone.
                    let part = unsafe { output.part(token * self.rows + start, first_row + PANEL - start) };
                    match part.first_chunk_mut() {
                        Some(whole) => *whole = *sums,
                        None => part.copy_from_slice(&sums[start - first_row..]),
                    }
                }
            });
        });
    }
}

/// Multiplies [`ROWS_AT_ONCE`] rows of floats with each token, into that token's sums from `offset` on.
struct DotProducts<'a> {
    rows: &'a [[f32; LANES]],
    input: &'a [[f32; LANES]],
    sums: &'a mut [[f32; PANEL]],
    offset: usize,
}

impl Kernel for DotProducts<'_> {
    #[inline(always)]
    fn run<L: Lanes>(self) {
        let width = self.rows.len() / ROWS_AT_ONCE;
        let rows: [_; ROWS_AT_ONCE] = std::array::from_fn(|row| &self.rows[row * width..][..width]);
        for (token, sums) in self.input.chunks_exact(width).zip(self.sums) {
            let mut totals = [L::zero(); ROWS_AT_ONCE];
            for index in 0..width {
                let values = L::load(&token[index]);
                for row in 0..ROWS_AT_ONCE {
                    totals[row] = totals[row].add_product(L::load(&rows[row][index]), values);
                }
            }
            for row in 0..ROWS_AT_ONCE {
                sums[self.offset + row] = totals[row].to_array().iter().sum();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Makes weights of about 0.1. Any bytes form a valid block, but a byte that may be the high byte of a float is
    /// restricted so that no scale is large or infinite.
    fn random_weights(kind: TensorType, count: usize, rng: &mut fastrand::Rng) -> Weights {
        let mut byte = |index: usize| match (kind, index % 2) {
            (_, 0) => rng.u8(..),
            (TensorType::F32 | TensorType::BF16, _) => rng.u8(0x3c..0x3e) | rng.u8(..2) << 7,
            (TensorType::Q8_0 | TensorType::Q4K | TensorType::Q6K, _) => rng.u8(..0x14) | rng.u8(..2) << 7,
            _ => rng.u8(0x20..0x28) | rng.u8(..2) << 7,
        };
        Weights::in_memory(kind, &(0..kind.bytes_of(count).unwrap()).map(&mut byte).collect::<Vec<_>>())
    }

    #[test]
    fn every_kernel_matches_plain_arithmetic_at_any_batch_size() {
        let (rows, columns, pool, mut rng) = (37, 256, Pool::new(3), fastrand::Rng::with_seed(1));
        let input: Vec<_> = (0..11 * columns).map(|_| rng.f32() * 2.0 - 1.0).collect();
        for kind in TensorType::ALL {
            let matrix = Matrix::new(random_weights(kind, rows * columns, &mut rng), rows, columns);
            // Only the Q8_0 kernels round the input.
            let tolerance = if kind == TensorType::Q8_0 { 1e-2 } else { 1e-5 };
            for set in InstructionSet::available() {
                let (mut together, mut alone, mut weights) = (Vec::new(), Vec::new(), vec![0.0; columns]);
                matrix.multiply(set, &pool, &input, &mut together);
                for (token, products) in input.chunks(columns).zip(together.chunks(rows)) {
                    matrix.multiply(set, &pool, token, &mut alone);
                    assert_eq!(alone, products, "{kind:?} on {set:?}");
                    for (row, product) in products.iter().enumerate() {
                        matrix.read_rows(set, row, &mut weights);
                        let exact: f32 = weights.iter().zip(token).map(|(a, b)| a * b).sum();
                        let norm = weights.iter().map(|weight| weight * weight).sum::<f32>().sqrt();
                        assert!(
                            (product - exact).abs() < tolerance * norm,
                            "{kind:?} on {set:?}: {product} for {exact}"
                        );
                    }
                }
            }
        }
    }
}
