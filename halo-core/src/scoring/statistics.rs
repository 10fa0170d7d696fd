//! Means and shares with their 95% intervals, from running sums. The row is the unit, because the values of one row
//! tend to be right or wrong together.

use super::report::Estimate;

/// The 97.5th percentile of the normal distribution.
const Z: f64 = 1.959_963_984_540_054;

/// A share to which each row adds some hits out of some tries.
#[derive(Clone, Copy, Default)]
pub(super) struct Share {
    rows: f64,
    hits: f64,
    tries: f64,
    hits_squared: f64,
    tries_squared: f64,
    products: f64,
}

impl Share {
    pub fn add(&mut self, hits: f64, tries: f64) {
        self.rows += f64::from(tries > 0.0);
        self.hits += hits;
        self.tries += tries;
        self.hits_squared += hits * hits;
        self.tries_squared += tries * tries;
        self.products += hits * tries;
    }

    /// Wilson's interval, on the number of independent tries that would vary as much as these rows do.
    pub fn estimate(&self) -> Option<Estimate> {
        if self.rows == 0.0 {
            return None;
        }
        let mean = self.hits / self.tries;
        let residuals = self.hits_squared - 2.0 * mean * self.products + mean * mean * self.tries_squared;
        let size = match residuals > 1e-9 {
            true => (mean * (1.0 - mean) * self.tries * self.tries / residuals).min(self.tries.max(self.rows)),
            false => self.rows,
        };
        let spread = Z * Z / size;
        let centre = (mean + spread / 2.0) / (1.0 + spread);
        let radius = (spread * (mean * (1.0 - mean) + spread / 4.0)).sqrt() / (1.0 + spread);
        Some(Estimate { mean, low: (centre - radius).max(0.0).min(mean), high: (centre + radius).min(1.0).max(mean) })
    }
}

/// The mean of any numbers, with Student's interval. One number has an endless interval.
pub(super) fn mean(values: &[f64]) -> Estimate {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count.max(1.0);
    let radius = match values.len() {
        0 | 1 => f64::INFINITY,
        length => {
            let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0);
            student(length - 1) * (variance / count).sqrt()
        }
    };
    Estimate { mean, low: mean - radius, high: mean + radius }
}

/// The mean of a score. One that stays between 0 and 1 is a share, so ten right rows out of ten still leave some doubt.
pub(super) fn mean_score(values: &[f64]) -> Estimate {
    let mut share = Share::default();
    values.iter().for_each(|value| share.add(*value, 1.0));
    let is_share = values.iter().all(|value| (0.0..=1.0).contains(value));
    share.estimate().filter(|_| is_share).unwrap_or_else(|| mean(values))
}

/// The 97.5th percentile of Student's distribution: from a table, and then by the Cornish-Fisher expansion.
fn student(degrees: usize) -> f64 {
    [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306].get(degrees - 1).copied().unwrap_or_else(|| {
        let degrees = degrees as f64;
        Z + (Z.powi(3) + Z) / (4.0 * degrees)
            + (5.0 * Z.powi(5) + 16.0 * Z.powi(3) + 3.0 * Z) / (96.0 * degrees.powi(2))
    })
}
