//! What a call costs: a small table that `halo.toml` overrides.

use serde::Deserialize;

use super::Config;
use crate::effect::Model;

/// US dollars for a million tokens: input, cached input, output.
type Rates = [f64; 3];
/// The rates of a whole call whose prompt is longer than this many tokens.
type LongPrompt = Option<(u64, Rates)>;

/// List prices as the data in litellm 1.114.2 gave them on 2026-12-25.
const PRICES: &[(&str, Rates, LongPrompt)] = &[
    ("openai/gpt-4.1", [2.0, 0.5, 8.0], None),
    ("openai/gpt-4.1-mini", [0.4, 0.1, 1.6], None),
    ("openai/gpt-4o", [2.5, 1.25, 10.0], None),
    ("openai/gpt-4o-mini", [0.15, 0.075, 0.6], None),
    ("openai/gpt-5.1", [1.25, 0.125, 10.0], None),
    ("openai/gpt-5.2", [1.75, 0.175, 14.0], None),
    ("openai/gpt-5.4", [2.5, 0.25, 15.0], Some((272_000, [5.0, 0.5, 22.5]))),
    ("openai/gpt-5.4-mini", [0.75, 0.075, 4.5], None),
    ("openai/gpt-5.4-nano", [0.2, 0.02, 1.25], None),
    ("openai/gpt-5.5", [5.0, 0.5, 30.0], Some((272_000, [10.0, 1.0, 45.0]))),
    ("openai/gpt-5.6", [5.0, 0.5, 30.0], Some((272_000, [10.0, 1.0, 45.0]))),
    ("openai/gpt-5.6-luna", [0.2, 0.02, 1.2], Some((272_000, [0.4, 0.04, 1.8]))),
    ("openai/gpt-5.6-sol", [5.0, 0.5, 30.0], Some((272_000, [10.0, 1.0, 45.0]))),
    ("openai/gpt-5.6-terra", [2.0, 0.2, 12.0], Some((272_000, [4.0, 0.4, 18.0]))),
    ("openai/gpt-6-astra", [10.0, 1.0, 50.0], Some((272_000, [20.0, 2.0, 75.0]))),
    ("openai/gpt-6-luna", [0.1, 0.01, 0.5], Some((272_000, [0.2, 0.02, 0.75]))),
    ("openai/gpt-6-sol", [2.0, 0.2, 10.0], Some((272_000, [4.0, 0.4, 15.0]))),
    ("openai/gpt-6.1-sol", [2.0, 0.1, 10.0], Some((272_000, [4.0, 0.2, 15.0]))),
    ("openai/gpt-6.1-terra", [1.0, 0.05, 5.0], Some((272_000, [2.0, 0.1, 7.5]))),
    ("openai/gpt-6.2-astra", [8.0, 0.4, 40.0], Some((272_000, [16.0, 0.8, 60.0]))),
    ("openai/gpt-6.2-sol", [2.0, 0.1, 10.0], Some((272_000, [4.0, 0.2, 15.0]))),
    ("anthropic/claude-fable-5", [10.0, 1.0, 50.0], None),
    ("anthropic/claude-fable-5-1", [10.0, 0.25, 50.0], None),
    ("anthropic/claude-fable-5-2", [8.0, 0.2, 40.0], None),
    ("anthropic/claude-haiku-4-5", [1.0, 0.1, 5.0], None),
    ("anthropic/claude-haiku-5-5", [0.1, 0.01, 0.5], Some((100_000, [0.5, 0.05, 2.5]))),
    ("anthropic/claude-opus-4-5", [5.0, 0.5, 25.0], None),
    ("anthropic/claude-opus-4-6", [5.0, 0.5, 25.0], None),
    ("anthropic/claude-opus-4-7", [5.0, 0.5, 25.0], None),
    ("anthropic/claude-opus-4-8", [5.0, 0.5, 25.0], None),
    ("anthropic/claude-opus-5", [5.0, 0.5, 25.0], None),
    ("anthropic/claude-opus-5-5", [4.0, 0.2, 20.0], None),
    ("anthropic/claude-sonnet-4-5", [3.0, 0.3, 15.0], None),
    ("anthropic/claude-sonnet-4-6", [3.0, 0.3, 15.0], None),
    ("anthropic/claude-sonnet-5", [2.0, 0.2, 10.0], None),
    ("anthropic/claude-sonnet-5-5", [2.0, 0.1, 10.0], None),
    ("google/gemini-2.5-flash", [0.3, 0.03, 2.5], None),
    ("google/gemini-2.5-flash-lite", [0.1, 0.01, 0.4], None),
    ("google/gemini-3.1-flash-lite", [0.25, 0.025, 1.5], None),
    ("google/gemini-3.1-pro-preview", [2.0, 0.2, 12.0], Some((200_000, [4.0, 0.4, 18.0]))),
    ("google/gemini-3.5-flash", [1.5, 0.15, 9.0], None),
    ("google/gemini-3.5-flash-lite", [0.3, 0.03, 2.5], None),
    ("google/gemini-3.6-flash", [0.75, 0.075, 3.75], None),
    ("google/gemini-3.7-flash", [0.75, 0.075, 3.75], None),
    ("google/gemini-3.8-flash", [0.75, 0.075, 3.75], None),
    ("google/gemini-4-carbon", [4.0, 0.2, 20.0], None),
    ("google/gemini-4-hydrogen", [1.5, 0.075, 7.5], None),
    ("google/gemini-4-neon", [3.0, 0.15, 15.0], None),
];

/// OpenAI and Anthropic charge this share of the input rate again for writing to a cache.
const CACHE_WRITE_PREMIUM: f64 = 0.25;

/// A snapshot that does not cost what its family does.
const DEARER_SNAPSHOT: &str = "openai/gpt-4o-2024-05-13";

#[derive(Clone, Copy, Default)]
pub(crate) struct Tokens {
    /// Those read from a cache or written to one included.
    pub input: u64,
    pub cached: u64,
    pub cache_written: u64,
    /// Reasoning included.
    pub output: u64,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(try_from = "WrittenPrice")]
pub(crate) struct Price {
    rates: Rates,
    long_prompt: LongPrompt,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `input` and `output`")]
struct WrittenPrice {
    #[serde(alias = "prompt", alias = "input_per_million", alias = "input_per_mtok")]
    input: f64,
    #[serde(alias = "completion", alias = "output_per_million", alias = "output_per_mtok")]
    output: f64,
    #[serde(alias = "cached-input", alias = "cached", alias = "cache_read")]
    cached_input: Option<f64>,
}

impl TryFrom<WrittenPrice> for Price {
    type Error = &'static str;

    fn try_from(written: WrittenPrice) -> Result<Self, Self::Error> {
        let rates = [written.input, written.cached_input.unwrap_or(written.input), written.output];
        let is_valid = rates.iter().all(|rate| rate.is_finite() && *rate >= 0.0);
        is_valid.then_some(Self { rates, long_prompt: None }).ok_or("a price is 0 or more US dollars")
    }
}

impl Price {
    pub fn of(&self, tokens: Tokens) -> f64 {
        let long = self.long_prompt.filter(|(limit, _)| tokens.input > *limit);
        let rates = long.map_or(self.rates, |(_, rates)| rates);
        let counts = [tokens.input.saturating_sub(tokens.cached), tokens.cached, tokens.output];
        let premium = tokens.cache_written as f64 * rates[0] * CACHE_WRITE_PREMIUM;
        (counts.iter().zip(rates).map(|(count, rate)| *count as f64 * rate).sum::<f64>() + premium) / 1e6
    }
}

impl Config {
    /// In US dollars; `None` when the model has no known price.
    pub(crate) fn cost(&self, model: &Model, tokens: Tokens) -> Option<f64> {
        self.price(&model.provider, &model.name).map(|price| price.of(tokens))
    }

    pub(super) fn price(&self, provider: &str, name: &str) -> Option<Price> {
        let id = format!("{provider}/{name}");
        let ids = [id.as_str(), if id == DEARER_SNAPSHOT { &id } else { without_date(&id) }];
        let listed = || {
            let (_, rates, long_prompt) = PRICES.iter().find(|(listed, ..)| ids.contains(listed))?;
            Some(Price { rates: *rates, long_prompt: *long_prompt })
        };
        let implied = || match (provider, name.strip_prefix("cli/")) {
            ("codex", Some(model)) => self.price("openai", model),
            _ => self.endpoint(provider).ok()?.is_own_ollama(name).then(Price::default),
        };
        ids.iter().find_map(|id| self.file.prices.get(*id).copied()).or_else(listed).or_else(implied)
    }
}

/// Snapshots end in `-2026-03-17` or `-20251001`.
fn without_date(id: &str) -> &str {
    let is_date =
        |date: &str| date.bytes().filter(|byte| *byte != b'-').map(|byte| byte.is_ascii_digit()).eq([true; 8]);
    id.rsplit_once("-20").filter(|(family, _)| is_date(&id[family.len()..])).map_or(id, |(family, _)| family)
}
