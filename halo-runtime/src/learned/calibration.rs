//! Turns `precision` into the confidence that an answer needs, from answers to rows that had not been learned.

use serde::{Deserialize, Serialize};

/// The 90th percentile of the normal distribution. A threshold is chosen by a lower bound of its precision, because the
/// one that just passes on these rows would miss on new rows half the time.
const Z: f64 = 1.281_551_565_544_600_4;

/// What happens if only answers with at least this confidence are given.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Threshold {
    pub confidence: f32,
    pub answered: usize,
    pub right: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Calibration {
    pub rows: usize,
    /// From the strictest. Only one that lies just above a wrong answer can be the best, so only those are kept.
    thresholds: Vec<Threshold>,
}

impl Calibration {
    /// Each answer is its confidence and whether it was right. `rows` also counts those that got no answer.
    pub fn new(mut answers: Vec<(f32, bool)>, rows: usize) -> Self {
        answers.sort_by(|one, other| other.0.total_cmp(&one.0));
        let (mut thresholds, mut last) = (Vec::new(), Threshold { confidence: 1.0, answered: 0, right: 0 });
        for equals in answers.chunk_by(|one, other| one.0 == other.0) {
            let right = equals.iter().filter(|(_, is_right)| *is_right).count();
            thresholds.extend((right < equals.len() && last.answered > 0).then_some(last));
            last = Threshold {
                confidence: equals[0].0,
                answered: last.answered + equals.len(),
                right: last.right + right,
            };
        }
        thresholds.push(last);
        Self { rows, thresholds }
    }

    /// The threshold that answers the most rows at this precision, or else why there is none.
    pub fn threshold(&self, precision: f64) -> Result<Threshold, String> {
        let found = self.thresholds.iter().rfind(|it| it.answered > 0 && lower_bound(it) >= precision);
        found.copied().ok_or_else(|| {
            let needed = (Z * Z * precision / (1.0 - precision)).ceil();
            match self.rows {
                rows if (rows as f64) < needed => {
                    format!("{rows} rows are too few: it takes at least {needed}, all right")
                }
                rows => format!("of {rows} rows, too few of its surest answers were right"),
            }
        })
    }
}

/// Wilson's.
fn lower_bound(Threshold { answered, right, .. }: &Threshold) -> f64 {
    let (share, spread) = (*right as f64 / *answered as f64, Z * Z / *answered as f64);
    (share + spread / 2.0 - (spread * (share * (1.0 - share) + spread / 4.0)).sqrt()) / (1.0 + spread)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_stops_before_the_answers_that_are_often_wrong() {
        let answers = (0..200).map(|rank| (1.0 - rank as f32 / 200.0, rank < 100 || rank % 2 == 1));
        let calibration = Calibration::new(answers.collect(), 200);
        let Threshold { answered, right, .. } = calibration.threshold(0.95).unwrap();
        assert_eq!((answered, right), (104, 102));
        assert_eq!(calibration.threshold(0.5).unwrap().answered, 200);
        assert_eq!(calibration.threshold(0.99).err().unwrap(), "of 200 rows, too few of its surest answers were right");
    }

    #[test]
    fn answers_of_equal_confidence_stand_or_fall_together() {
        let calibration = Calibration::new((0..100).map(|row| (0.5, row < 80)).collect(), 100);
        assert!(calibration.threshold(0.9).is_err());
    }
}
