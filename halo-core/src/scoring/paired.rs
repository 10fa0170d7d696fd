//! Compares two results of an evaluation row by row, and says whether they differ by more than noise.

use std::collections::HashMap;

use super::report::{Change, Comparison, PerRow, Verdict};
use super::statistics::mean;

/// The chance of a false alarm that is accepted for a whole comparison. It is divided among the scores.
const SIGNIFICANCE: f64 = 0.05;
const PERMUTATIONS: u32 = 9999;
/// A smaller difference between two scores is rounding.
const TOLERANCE: f64 = 1e-9;

/// Rows are matched by their content, and scores by their names. `against` names the earlier result.
pub fn compare_rows(against: &str, before: &PerRow, after: &PerRow) -> Comparison {
    let mut unmatched = HashMap::<_, Vec<_>>::new();
    before.rows.iter().rev().for_each(|row| unmatched.entry(&row.0).or_default().push(row));
    let pairs: Vec<_> = after.rows.iter().filter_map(|row| Some((unmatched.get_mut(&row.0)?.pop()?, row))).collect();
    let shared = after.scores.iter().enumerate().filter_map(|(index, name)| {
        Some((name, before.scores.iter().position(|earlier| earlier == name)?, index)).filter(|_| !pairs.is_empty())
    });
    let shared: Vec<_> = shared.collect();
    let scores = shared.iter().map(|&(name, earlier, later)| {
        let values = pairs.iter().filter_map(|(old, new)| Some((new.1, *old.2.get(earlier)?, *new.2.get(later)?)));
        change(name, &values.collect::<Vec<_>>(), SIGNIFICANCE / shared.len() as f64)
    });
    Comparison {
        against: against.into(),
        matched: pairs.len(),
        added: after.rows.len() - pairs.len(),
        removed: before.rows.len() - pairs.len(),
        scores: scores.collect(),
    }
}

/// `rows` holds each row's line, its earlier score and its later one.
fn change(name: &str, rows: &[(u64, f64, f64)], significance: f64) -> Change {
    let differences: Vec<_> = rows.iter().map(|(_, before, after)| after - before).collect();
    let lines = |sign: f64| {
        let moved = rows.iter().filter(|(_, before, after)| (after - before) * sign > TOLERANCE);
        moved.map(|(line, ..)| *line).collect()
    };
    let (difference, p_value) = (mean(&differences), p_value(&differences));
    let count = rows.len().max(1) as f64;
    Change {
        score: name.into(),
        before: rows.iter().map(|row| row.1).sum::<f64>() / count,
        after: rows.iter().map(|row| row.2).sum::<f64>() / count,
        difference,
        p_value,
        verdict: match p_value < significance {
            false => Verdict::Noise,
            true if difference.mean > 0.0 => Verdict::Better,
            true => Verdict::Worse,
        },
        fixed: lines(1.0),
        broken: lines(-1.0),
    }
}

/// The two-sided chance of a total this far from zero if each difference were as likely to have the other sign.
fn p_value(differences: &[f64]) -> f64 {
    let mut moved: Vec<_> = differences.iter().copied().filter(|difference| difference.abs() > TOLERANCE).collect();
    if moved.iter().all(|difference| (difference.abs() - moved[0].abs()).abs() < TOLERANCE) {
        let gains = moved.iter().filter(|difference| **difference > 0.0).count();
        return sign_test(gains.min(moved.len() - gains), moved.len());
    }
    // Sorted, so that the order of the rows makes no difference.
    moved.sort_by(f64::total_cmp);
    let (observed, mut random) = (moved.iter().sum::<f64>().abs(), SplitMix(0));
    let as_far = (0..PERMUTATIONS).filter(|_| {
        let total = moved.chunks(64).map(|chunk| {
            let signs = random.bits();
            chunk.iter().enumerate().map(|(bit, it)| if signs >> bit & 1 == 0 { *it } else { -it }).sum::<f64>()
        });
        total.sum::<f64>().abs() >= observed - TOLERANCE
    });
    (as_far.count() + 1) as f64 / f64::from(PERMUTATIONS + 1)
}

/// The exact test for differences of one size, which for Booleans is McNemar's. It works in logarithms, because half
/// to the power of the count soon underflows.
fn sign_test(rarer: usize, count: usize) -> f64 {
    let (mut logarithm, mut tail) = (-(count as f64) * std::f64::consts::LN_2, 0.0);
    for successes in 0..=rarer {
        tail += logarithm.exp();
        logarithm += ((count - successes) as f64 / (successes + 1) as f64).ln();
    }
    (2.0 * tail).min(1.0)
}

/// SplitMix64. Its fixed seed makes a verdict the same on every run.
struct SplitMix(u64);

impl SplitMix {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }
}
