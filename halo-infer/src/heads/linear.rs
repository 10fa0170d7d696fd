//! A linear layer, and the order and step sizes of its gradient descent.

use crate::compute::{InstructionSet, Kernel, LANES, Lanes};

/// Most outputs are already right for most examples. Leaving their weights alone saves most of a step's time.
const NEGLIGIBLE_GRADIENT: f32 = 2e-3;

/// Each output has a row of weights. A bias is the weight of an input that is always the same.
pub(super) struct Linear {
    instructions: InstructionSet,
    /// A multiple of [`LANES`].
    inputs: usize,
    pub weights: Vec<f32>,
}

impl Linear {
    pub fn new(inputs: usize, weights: Vec<f32>) -> Self {
        Self { instructions: InstructionSet::best(), inputs, weights }
    }

    pub fn scores(&self, input: &[f32], scores: &mut [f32]) {
        self.instructions.run(Products { weights: &self.weights, input: &input[..self.inputs], scores });
    }

    /// `gradient` is that of the loss with respect to each score.
    pub fn descend(&mut self, input: &[f32], gradient: &[f32], rate: f32) {
        let rows = self.weights.chunks_exact_mut(self.inputs).zip(gradient);
        let mut rows = rows.filter(|(_, gradient)| gradient.abs() > NEGLIGIBLE_GRADIENT);
        self.instructions.run(
            #[inline(always)]
            || {
                for (row, gradient) in &mut rows {
                    row.iter_mut().zip(input).for_each(|(weight, value)| *weight -= rate * gradient * value);
                }
            },
        );
    }
}

struct Products<'a> {
    weights: &'a [f32],
    input: &'a [f32],
    scores: &'a mut [f32],
}

impl Kernel for Products<'_> {
    #[inline(always)]
    fn run<L: Lanes>(self) {
        let (input, _) = self.input.as_chunks::<LANES>();
        for (row, score) in self.weights.chunks_exact(self.input.len()).zip(self.scores) {
            // Two sums, so that one addition need not wait for the last.
            let mut sums = [L::zero(); 2];
            for (weights, values) in row.as_chunks::<LANES>().0.iter().zip(input) {
                sums = [sums[1], sums[0].add_product(L::load(weights), L::load(values))];
            }
            let lanes = sums[0].add_scaled(sums[1], 1.0).to_array();
            let quarters: [f32; 4] =
                std::array::from_fn(|lane| (lanes[lane] + lanes[lane + 8]) + (lanes[lane + 4] + lanes[lane + 12]));
            *score = (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
        }
    }
}

/// The index of the example for each step, with a factor for the step's size that falls from 1 to 0.
pub(super) fn schedule(examples: usize, passes: usize) -> impl Iterator<Item = (usize, f32)> {
    let mut random = fastrand::Rng::with_seed(0);
    let order = (0..passes).flat_map(move |_| {
        let mut order: Vec<_> = (0..examples).collect();
        random.shuffle(&mut order);
        order
    });
    order.enumerate().map(move |(step, example)| (example, 1.0 - step as f32 / (examples * passes) as f32))
}

/// Scales a vector to length 1, unless it is all zeros.
pub(super) fn normalize(vector: &mut [f32]) {
    let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::EPSILON);
    vector.iter_mut().for_each(|value| *value /= length);
}

/// Turns scores into probabilities.
pub(super) fn softmax(scores: &mut [f32]) {
    let peak = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    scores.iter_mut().for_each(|score| *score = crate::compute::exp(*score - peak));
    let total: f32 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= total);
}
