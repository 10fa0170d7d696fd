//! The list prices of models on Azure, Bedrock and Vertex.

use super::table::PRICES;
use super::{Price, without_date};
use crate::config::{Cloud, Config};

/// What Vertex adds to Claude's price anywhere but at its global endpoint.
const REGIONAL_FACTOR: f64 = 1.1;
/// These are older than that premium.
const WITHOUT_PREMIUM: &[&str] = &["claude-opus-4", "claude-opus-4-1", "claude-sonnet-4"];

impl Config {
    pub(super) fn cloud_price(
        &self,
        cloud: Cloud,
        (provider, name): (&str, &str),
        has_started: impl Fn(&Price) -> bool,
    ) -> Option<Price> {
        match cloud {
            // A deployment is named after its model unless its owner chose otherwise.
            Cloud::Azure => self.price("openai", name),
            Cloud::Vertex if name.starts_with("claude") => {
                let name = name.split('@').next()?;
                let is_plain =
                    name.starts_with("claude-3") || WITHOUT_PREMIUM.contains(&name) || self.is_global(provider);
                Some(self.price("anthropic", name)?.times(if is_plain { 1.0 } else { REGIONAL_FACTOR }))
            }
            Cloud::Vertex => self.price("google", name),
            Cloud::Bedrock => {
                let (scope, model) = bedrock_model(name);
                let rows = PRICES.iter().filter_map(|(id, price)| Some((id.strip_prefix("bedrock/")?, price)));
                let rows = rows.filter(|(id, _)| id.contains(model) && bedrock_model(id) == (scope, model));
                rows.map(|(_, price)| *price).rfind(has_started)
            }
        }
    }
}

/// Whether an id or an ARN is a global inference profile's, which costs less, and the model without its version.
fn bedrock_model(id: &str) -> (bool, &str) {
    const SCOPES: &[&str] = &["global", "regional", "us", "us-gov", "eu", "apac", "au", "ca", "in", "jp"];
    let id = id.rsplit('/').next().unwrap_or(id);
    let (scope, model) = id.split_once('.').filter(|(scope, _)| SCOPES.contains(scope)).unwrap_or(("", id));
    let model = model.split(':').next().unwrap_or(model);
    (scope == "global", without_date(model.strip_suffix("-v1").unwrap_or(model)))
}

impl Price {
    fn times(self, factor: f64) -> Self {
        let scaled = |rates: [f64; 4]| rates.map(|rate| rate * factor);
        Self {
            rates: scaled(self.rates),
            long_prompt: self.long_prompt.map(|(limit, rates)| (limit, scaled(rates))),
            ..self
        }
    }
}
