//! Chooses the next token from the model's scores.

use llguidance::toktrie::SimpleVob;

pub struct Sampler {
    temperature: f32,
    top_p: f32,
    rng: fastrand::Rng,
}

impl Sampler {
    /// Without a temperature, decoding is greedy, because small models do best that way.
    pub fn new(temperature: Option<f64>, top_p: Option<f64>, seed: Option<u64>) -> Self {
        Self {
            temperature: temperature.unwrap_or(0.0) as f32,
            top_p: top_p.unwrap_or(1.0) as f32,
            rng: seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed),
        }
    }

    /// Returns `None` if every candidate's logit is NaN or negative infinity, as happens with damaged weights.
    pub fn choose(&mut self, logits: &[f32], candidates: &SimpleVob) -> Option<u32> {
        let (mut best, mut peak) = (None, f32::NEG_INFINITY);
        candidates.iter_set_entries(|token| {
            if logits[token] > peak {
                (best, peak) = (Some(token as u32), logits[token]);
            }
        });
        let best = best?;
        Some(if self.temperature > 0.0 { self.draw(logits, candidates, peak).unwrap_or(best) } else { best })
    }

    /// Returns a sampler with the same settings, whose random numbers are derived from this one's seed.
    pub fn fork(&mut self) -> Self {
        Self { rng: self.rng.fork(), ..*self }
    }

    fn draw(&mut self, logits: &[f32], candidates: &SimpleVob, peak: f32) -> Option<u32> {
        // Skip the tokens below this floor. Their combined probability is less than one in a thousand.
        let floor = peak - 20.0 * self.temperature;
        let mut weighted = Vec::new();
        candidates.iter_set_entries(|token| {
            if logits[token] > floor {
                weighted.push((token as u32, ((logits[token] - peak) / self.temperature).exp()));
            }
        });
        let mut total: f32 = weighted.iter().map(|&(_, weight)| weight).sum();
        if self.top_p < 1.0 {
            weighted.sort_by(|a, b| b.1.total_cmp(&a.1));
            total = running_totals(&weighted).find(|&(_, sum)| sum >= self.top_p * total).map_or(total, |(_, sum)| sum);
        }
        let draw = self.rng.f32() * total;
        running_totals(&weighted).find(|&(_, sum)| draw < sum).map(|(token, _)| token)
    }
}

fn running_totals(weighted: &[(u32, f32)]) -> impl Iterator<Item = (u32, f32)> {
    weighted.iter().scan(0.0, |sum, &(token, weight)| {
        *sum += weight;
        Some((token, *sum))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Counts how often each of four tokens is drawn in 1,000 tries. The likeliest token is not a candidate.
    fn draws(temperature: f64, top_p: f64) -> [usize; 4] {
        let logits = [0.6, 0.3, 0.1, 9.0].map(f32::ln);
        let candidates = SimpleVob::from_slice(&[true, true, true, false]);
        let mut sampler = Sampler::new(Some(temperature), Some(top_p), Some(7));
        let mut counts = [0; 4];
        for _ in 0..1000 {
            counts[sampler.choose(&logits, &candidates).unwrap() as usize] += 1;
        }
        counts
    }

    #[test]
    fn draws_follow_temperature_and_top_p() {
        let cases = [
            (0.0, 1.0, [1000, 0, 0, 0]),
            (1.0, 1.0, [600, 300, 100, 0]),
            (0.5, 1.0, [783, 196, 21, 0]),
            (1.0, 0.8, [667, 333, 0, 0]),
        ];
        for (temperature, top_p, expected) in cases {
            let counts = draws(temperature, top_p);
            let close = |(count, expected): (&usize, usize)| count.abs_diff(expected) <= expected.min(45);
            assert!(counts.iter().zip(expected).all(close), "{counts:?} at {temperature}, {top_p}");
        }
    }
}
