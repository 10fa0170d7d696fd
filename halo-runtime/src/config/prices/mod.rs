//! What a call costs: the built-in table of list prices, which `halo.toml` overrides.

mod clouds;
mod table;

use std::fmt;

use halo_core::effect::Model;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use self::table::PRICES;
use super::Config;

/// US dollars per million tokens, in the order: input, cache reads, cache writes, output.
type Rates = [f64; 4];

/// OpenAI and Anthropic charge this multiple of the input rate for writing to a cache.
const CACHE_WRITE_FACTOR: f64 = 1.25;

#[derive(Clone, Copy, Default)]
pub(crate) struct Tokens {
    /// Includes the tokens read from or written to a cache.
    pub input: u64,
    pub cached: u64,
    pub cache_written: u64,
    /// Includes reasoning tokens.
    pub output: u64,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "WrittenPrice")]
pub(crate) struct Price {
    rates: Rates,
    /// A token threshold, and the rates that apply to the whole call if its prompt is longer than that.
    long_prompt: Option<(u64, Rates)>,
    /// The first day on which it applies, in UTC.
    start: Option<Date>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `input` and `output`")]
struct WrittenPrice {
    /// US dollars for a million input tokens. It is required.
    #[serde(alias = "prompt", alias = "input_per_million", alias = "input_per_mtok")]
    input: f64,
    /// US dollars for a million output tokens, which include reasoning tokens. It is required.
    #[serde(alias = "completion", alias = "output_per_million", alias = "output_per_mtok")]
    output: f64,
    /// The price of input that is read from the provider's cache; `input` by default.
    #[serde(alias = "cached-input", alias = "cached", alias = "cache_read")]
    cached_input: Option<f64>,
    /// The price of input that is written to that cache; 1.25 times `input` by default.
    cache_write: Option<f64>,
    /// The first day of this price, in UTC. Until then the model's earlier price applies, or the built-in one.
    #[serde(alias = "start-date", alias = "from")]
    start_date: Option<toml::Value>,
}

impl TryFrom<WrittenPrice> for Price {
    type Error = &'static str;

    fn try_from(written: WrittenPrice) -> Result<Self, Self::Error> {
        let WrittenPrice { input, output, cached_input, cache_write, start_date } = written;
        let rates = [input, cached_input.unwrap_or(input), cache_write.unwrap_or(input * CACHE_WRITE_FACTOR), output];
        if !rates.iter().all(|rate| rate.is_finite() && *rate >= 0.0) {
            return Err("a price is 0 or more US dollars");
        }
        let start = start_date.map(|day| {
            let text = day.as_str().map_or_else(|| day.to_string(), str::to_owned);
            Date::strptime("%Y-%m-%d", text).map_err(|_| "`start_date` takes a day, such as 2027-01-01")
        });
        Ok(Self { start: start.transpose()?, ..Self::new(rates) })
    }
}

/// The prices that `halo.toml` gives one model: a table, or an array of tables that start on different days.
pub(super) struct Schedule(Vec<Price>);

impl<'de> Deserialize<'de> for Schedule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // An untagged enum would hide which setting of a table is wrong.
        deserializer.deserialize_any(ScheduleVisitor)
    }
}

struct ScheduleVisitor;

impl<'de> Visitor<'de> for ScheduleVisitor {
    type Value = Schedule;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a table with `input` and `output`")
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Schedule, A::Error> {
        Ok(Schedule(vec![Price::deserialize(MapAccessDeserializer::new(table))?]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, tables: A) -> Result<Schedule, A::Error> {
        let mut prices = Vec::<Price>::deserialize(SeqAccessDeserializer::new(tables))?;
        prices.sort_by_key(|price| price.start);
        if prices.windows(2).any(|pair| pair[0].start == pair[1].start) {
            return Err(A::Error::custom("each of a model's prices needs a `start_date` of its own"));
        }
        Ok(Schedule(prices))
    }
}

impl Price {
    const fn new(rates: Rates) -> Self {
        Self { rates, long_prompt: None, start: None }
    }

    const fn above(self, prompt_tokens: u64, rates: Rates) -> Self {
        Self { long_prompt: Some((prompt_tokens, rates)), ..self }
    }

    #[allow(dead_code, reason = "a refresh may leave the table with no price that is yet to start")]
    const fn starting(self, day: Date) -> Self {
        Self { start: Some(day), ..self }
    }

    pub fn of(&self, tokens: Tokens) -> f64 {
        let long = self.long_prompt.filter(|(limit, _)| tokens.input > *limit);
        let rates = long.map_or(self.rates, |(_, rates)| rates);
        let fresh = tokens.input.saturating_sub(tokens.cached).saturating_sub(tokens.cache_written);
        let counts = [fresh, tokens.cached, tokens.cache_written, tokens.output];
        counts.iter().zip(rates).map(|(count, rate)| *count as f64 * rate).sum::<f64>() / 1e6
    }
}

impl Config {
    /// In US dollars; `None` when the model has no known price.
    pub(crate) fn cost(&self, model: &Model, tokens: Tokens) -> Option<f64> {
        self.price(&model.provider, &model.name).map(|price| price.of(tokens))
    }

    /// Today's price. It is looked up for each call, so a server that runs past a start date follows it.
    pub(super) fn price(&self, provider: &str, name: &str) -> Option<Price> {
        let today = TimeZone::UTC.to_datetime(Timestamp::now()).date();
        let has_started = |price: &Price| price.start.is_none_or(|start| start <= today);
        let id = format!("{provider}/{name}");
        let ids = [id.as_str(), without_date(&id)];
        let written = |id: &&str| self.file.prices.get(*id)?.0.iter().copied().rfind(has_started);
        let listed = |id: &&str| PRICES.iter().filter(|row| row.0 == *id).map(|row| row.1).rfind(has_started);
        let implied = || match (provider, name.split_once('/')) {
            _ if let Some(cloud) = self.cloud(provider) => self.cloud_price(cloud, (provider, name), has_started),
            // `codex` reports tokens summed over all its requests, so we cannot tell if the long-prompt rate applies.
            ("codex", Some(("cli", model))) => Some(Price { long_prompt: None, ..self.price("openai", model)? }),
            // The vendor's price is the fallback for a call that ends before OpenRouter has reported its cost.
            ("openrouter", Some((vendor @ ("openai" | "google"), model))) => self.price(vendor, model),
            ("openrouter", Some(("anthropic", model))) => self.price("anthropic", &model.replace('.', "-")),
            _ => self.endpoint(provider).ok()?.is_own_ollama(name).then(|| Price::new([0.0; 4])),
        };
        ids.iter().find_map(written).or_else(|| ids.iter().find_map(listed)).or_else(implied)
    }
}

/// Strips the date from a model snapshot's id, such as `-2026-03-17` or `-20251001`.
fn without_date(id: &str) -> &str {
    let is_date =
        |date: &str| date.bytes().filter(|byte| *byte != b'-').map(|byte| byte.is_ascii_digit()).eq([true; 8]);
    id.rsplit_once("-20").filter(|(family, _)| is_date(&id[family.len()..])).map_or(id, |(family, _)| family)
}
