//! Chooses one of several classes for a sentence's vector, by multinomial logistic regression.

use super::linear::{Linear, normalize, schedule, softmax};
use crate::compute::LANES;

/// Stopping after about this many steps is what keeps a few examples from being learned by heart.
const STEPS: usize = 12_000;
const PASSES: std::ops::RangeInclusive<usize> = 4..=40;
const RATE: f32 = 2.5;
/// The input that the bias is the weight of. It is small, so that the bias moves no faster than the other weights.
const BIAS_INPUT: f32 = 0.2;

pub struct Classifier {
    /// The mean of the examples. What they all share says nothing about a class, and only slows the descent.
    mean: Vec<f32>,
    layer: Linear,
    classes: usize,
}

fn width(dimension: usize) -> usize {
    (dimension + 1).next_multiple_of(LANES)
}

impl Classifier {
    /// Each example is a vector of this dimension and its class, which is below `classes`.
    pub fn fit(examples: &[(&[f32], usize)], dimension: usize, classes: usize) -> Self {
        let mut mean = vec![0.0; dimension];
        for (vector, _) in examples {
            mean.iter_mut().zip(*vector).for_each(|(mean, value)| *mean += value / examples.len() as f32);
        }
        let layer = Linear::new(width(dimension), vec![0.0; width(dimension) * classes]);
        let mut classifier = Self { mean, layer, classes };
        let inputs: Vec<_> = examples.iter().map(|(vector, _)| classifier.input(vector)).collect();
        let passes = (STEPS / examples.len().max(1)).clamp(*PASSES.start(), *PASSES.end());
        let mut gradient = vec![0.0; classes];
        for (example, factor) in schedule(examples.len(), passes) {
            classifier.layer.scores(&inputs[example], &mut gradient);
            softmax(&mut gradient);
            gradient[examples[example].1] -= 1.0;
            classifier.layer.descend(&inputs[example], &gradient, RATE * factor);
        }
        classifier
    }

    /// The probability of each class.
    pub fn probabilities(&self, vector: &[f32]) -> Vec<f32> {
        let mut scores = vec![0.0; self.classes];
        self.layer.scores(&self.input(vector), &mut scores);
        softmax(&mut scores);
        scores
    }

    fn input(&self, vector: &[f32]) -> Vec<f32> {
        let mut input: Vec<_> = vector.iter().zip(&self.mean).map(|(value, mean)| value - mean).collect();
        normalize(&mut input);
        input.push(BIAS_INPUT);
        input.resize(width(self.mean.len()), 0.0);
        input
    }

    /// All that it has learned. Files hold these, so their order may not change.
    pub fn parameters(&self) -> Vec<f32> {
        [&self.mean[..], &self.layer.weights].concat()
    }

    /// `None` if there are not as many parameters as a classifier of this shape has.
    pub fn from_parameters(parameters: &[f32], dimension: usize, classes: usize) -> Option<Self> {
        let (mean, weights) = parameters.split_at_checked(dimension)?;
        let layer = Linear::new(width(dimension), weights.into());
        (Some(weights.len()) == width(dimension).checked_mul(classes)).then(|| Self {
            mean: mean.into(),
            layer,
            classes,
        })
    }
}
