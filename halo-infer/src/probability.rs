//! Arithmetic on log-probabilities.

/// A term whose logarithm is this far below the largest is too small to affect the sum, and is skipped.
const NEGLIGIBLE: f32 = 20.0;

pub fn log_softmax(logits: &[f32]) -> Vec<f32> {
    let total = log_sum(logits.iter().copied());
    logits.iter().map(|logit| logit - total).collect()
}

/// Log-sum-exp: given the logarithms of some numbers, returns the logarithm of their sum.
pub fn log_sum(logs: impl Iterator<Item = f32> + Clone) -> f32 {
    let peak = logs.clone().fold(f32::NEG_INFINITY, f32::max);
    peak + logs.filter(|log| *log > peak - NEGLIGIBLE).map(|log| (log - peak).exp()).sum::<f32>().ln()
}
