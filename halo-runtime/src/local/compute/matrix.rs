//! A matrix of weights, left where it lies in the mapped file, and its product with a batch of tokens.

use super::lanes::{InstructionSet, LANES};
use super::pool::{Disjoint, Pool};
use crate::local::files::Weights;
use candle_core::quantized::{GgmlDType, GgmlType, k_quants};
use std::cell::RefCell;

/// The rows that one task multiplies.
pub(super) const PANEL: usize = LANES;

pub(super) struct Matrix {
    weights: Weights,
    rows: usize,
    columns: usize,
}

/// Calls a generic function with candle's type for a kind of block.
macro_rules! for_block_type {
    ($kind:expr, $matrix:ident.$method:ident($($argument:expr),*)) => {
        match $kind {
            GgmlDType::F32 => $matrix.$method::<f32>($($argument),*),
            GgmlDType::F16 => $matrix.$method::<half::f16>($($argument),*),
            GgmlDType::BF16 => $matrix.$method::<half::bf16>($($argument),*),
            GgmlDType::Q4_0 => $matrix.$method::<k_quants::BlockQ4_0>($($argument),*),
            GgmlDType::Q4_1 => $matrix.$method::<k_quants::BlockQ4_1>($($argument),*),
            GgmlDType::Q5_0 => $matrix.$method::<k_quants::BlockQ5_0>($($argument),*),
            GgmlDType::Q5_1 => $matrix.$method::<k_quants::BlockQ5_1>($($argument),*),
            GgmlDType::Q8_0 => $matrix.$method::<k_quants::BlockQ8_0>($($argument),*),
            GgmlDType::Q8_1 => $matrix.$method::<k_quants::BlockQ8_1>($($argument),*),
            GgmlDType::Q2K => $matrix.$method::<k_quants::BlockQ2K>($($argument),*),
            GgmlDType::Q3K => $matrix.$method::<k_quants::BlockQ3K>($($argument),*),
            GgmlDType::Q4K => $matrix.$method::<k_quants::BlockQ4K>($($argument),*),
            GgmlDType::Q5K => $matrix.$method::<k_quants::BlockQ5K>($($argument),*),
            GgmlDType::Q6K => $matrix.$method::<k_quants::BlockQ6K>($($argument),*),
            GgmlDType::Q8K => $matrix.$method::<k_quants::BlockQ8K>($($argument),*),
        }
    };
}

impl Matrix {
    /// `weights` holds `rows` rows of `columns` values.
    pub(super) fn new(weights: Weights, rows: usize, columns: usize) -> Self {
        Self { weights, rows, columns }
    }

    pub(super) fn read_row(&self, row: usize, output: &mut [f32]) {
        for_block_type!(self.weights.kind(), self.dequantize(row, output));
    }

    /// Fills `output` with a row of products for each row of `input`.
    pub(super) fn multiply(&self, set: InstructionSet, pool: &Pool, input: &[f32], output: &mut Vec<f32>) {
        self.multiply_panels(set, pool, input, output, &|_| true);
    }

    /// Computes only the wanted panels, and leaves any values in the other columns of `output`.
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
        #[cfg(target_arch = "x86_64")]
        if self.weights.kind() == GgmlDType::Q8_0 && set != InstructionSet::Baseline {
            let input = super::q8_x86::quantize(set, pool, input, self.columns);
            let bytes = self.weights.bytes();
            let stride = bytes.len() / self.rows;
            return self.for_panels(pool, output, wanted, &|first_row, sums| {
                super::q8_x86::multiply(set, &bytes[first_row * stride..][..PANEL * stride], &input, sums);
            });
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _ = set;
        for_block_type!(self.weights.kind(), self.multiply_with_candle(pool, input, output, wanted));
    }

    fn multiply_with_candle<T: GgmlType>(
        &self,
        pool: &Pool,
        input: &[f32],
        output: &mut [f32],
        wanted: &(dyn Fn(usize) -> bool + Sync),
    ) {
        let width = self.columns / T::VecDotType::BLCK_SIZE;
        let mut quantized = vec![T::VecDotType::zeros(); input.len() / self.columns * width];
        pool.for_rows(&mut quantized, width, |token, blocks| {
            T::VecDotType::from_float(&input[token * self.columns..][..self.columns], blocks);
        });
        self.for_panels(pool, output, wanted, &|first_row, sums| {
            for (token, sums) in quantized.chunks_exact(width).zip(sums) {
                for (row, sums) in (first_row..).step_by(4).zip(sums.as_chunks_mut::<4>().0) {
                    let [a, b, c, d] = [0, 1, 2, 3].map(|offset| self.blocks::<T>(row + offset));
                    *sums = T::vec_dot_4(self.columns, a, b, c, d, token).into();
                }
            }
        });
    }

    /// Has `kernel` add up each panel for every token, starting from zero, and stores the sums.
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
            // A short last panel starts early, and its first sums are thrown away.
            let start = panel * PANEL;
            let first_row = start.min(self.rows - PANEL);
            SUMS.with_borrow_mut(|buffer| {
                buffer.clear();
                buffer.resize((tokens + 1) * PANEL, 0.0);
                // A token's sums should fill one cache line, not straddle two.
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

    fn dequantize<T: GgmlType>(&self, row: usize, output: &mut [f32]) {
        T::to_float(self.blocks::<T>(row), output);
    }

    fn blocks<T: GgmlType>(&self, row: usize) -> &[T] {
        let width = self.columns / T::BLCK_SIZE;
        // SAFETY: candle's blocks are plain numbers, valid for any bits. `Weights` are aligned.
        let (_, blocks, _) = unsafe { self.weights.bytes().align_to::<T>() };
        &blocks[row * width..][..width]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random(count: usize, seed: u64) -> Vec<f32> {
        let mut rng = fastrand::Rng::with_seed(seed);
        (0..count).map(|_| rng.f32() * 2.0 - 1.0).collect()
    }

    #[test]
    fn every_kernel_matches_plain_arithmetic_at_any_batch_size() {
        let (rows, columns, pool) = (37, 256, Pool::new(3));
        let input = random(11 * columns, 2);
        for kind in [GgmlDType::Q8_0, GgmlDType::Q4_0, GgmlDType::Q4K, GgmlDType::Q6K, GgmlDType::F16] {
            let matrix = Matrix::new(Weights::quantized(&random(rows * columns, 1), kind), rows, columns);
            for set in InstructionSet::available() {
                let (mut together, mut alone, mut weights) = (Vec::new(), Vec::new(), vec![0.0; columns]);
                matrix.multiply(set, &pool, &input, &mut together);
                for (token, products) in input.chunks(columns).zip(together.chunks(rows)) {
                    matrix.multiply(set, &pool, token, &mut alone);
                    assert_eq!(alone, products, "{kind:?} on {set:?}");
                    for (row, product) in products.iter().enumerate() {
                        matrix.read_row(row, &mut weights);
                        let exact: f32 = weights.iter().zip(token).map(|(a, b)| a * b).sum();
                        assert!((product - exact).abs() < 0.1, "{kind:?} on {set:?}: {product} for {exact}");
                    }
                }
            }
        }
    }
}
