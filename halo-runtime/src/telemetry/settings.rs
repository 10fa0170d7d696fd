//! The standard `OTEL_*` variables.

use std::collections::BTreeMap;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::config::{Config, web_url};

pub(super) struct Settings {
    pub url: Url,
    pub is_json: bool,
    pub headers: HeaderMap,
    pub timeout: Duration,
    /// The time between exports.
    pub delay: Duration,
    pub resource: BTreeMap<String, String>,
    pub sampler: Sampler,
    pub captures_content: bool,
}

impl Settings {
    /// `None` unless export is asked for. An error names a variable but not its value, which may be secret.
    pub fn read(config: &Config) -> Result<Option<Self>, String> {
        let word = |name: &str| config.env(name).map(|value| value.trim().to_lowercase());
        let exporter = |setting: &str| {
            let names = ["OTLP_TRACES", "OTLP"].map(|scope| format!("OTEL_EXPORTER_{scope}_{setting}"));
            names.into_iter().find_map(|name| Some((config.env(&name)?.trim().to_owned(), name)))
        };
        let Some((endpoint, name)) = exporter("ENDPOINT") else { return Ok(None) };
        let is_unwanted = word("OTEL_TRACES_EXPORTER").is_some_and(|exporters| !exporters.contains("otlp"));
        if is_unwanted || word("OTEL_SDK_DISABLED").as_deref() == Some("true") {
            return Ok(None);
        }

        let mut url = web_url(&endpoint).map_err(|reason| format!("`{name}` {reason}"))?;
        if !name.contains("TRACES") {
            url.set_path(&format!("{}/v1/traces", url.path().trim_end_matches('/')));
        }
        let is_json = match exporter("PROTOCOL").map(|(protocol, name)| (protocol.to_lowercase(), name)) {
            Some((protocol, _)) if protocol == "http/json" => true,
            Some((protocol, name)) if protocol != "http/protobuf" => {
                return Err(format!("`{name}` has to be `http/protobuf` or `http/json`"));
            }
            _ => false,
        };
        let headers = exporter("HEADERS").map(|(text, name)| headers(&text).ok_or_else(|| not_pairs(&name)));
        let delay = "OTEL_BSP_SCHEDULE_DELAY";
        let capture = word("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");

        Ok(Some(Self {
            url,
            is_json,
            headers: headers.transpose()?.unwrap_or_default(),
            timeout: milliseconds(exporter("TIMEOUT"), 10_000)?,
            delay: milliseconds(word(delay).map(|value| (value, delay.into())), 5_000)?,
            resource: resource(config)?,
            sampler: Sampler::read(word("OTEL_TRACES_SAMPLER"), word("OTEL_TRACES_SAMPLER_ARG"))?,
            captures_content: matches!(capture.as_deref(), Some("true" | "span_only" | "span_and_event")),
        }))
    }
}

/// `name=value,name=value`, with percent escapes.
fn pairs(text: &str) -> Option<BTreeMap<String, String>> {
    let decode = |part: &str| Some(percent_decode_str(part.trim()).decode_utf8().ok()?.into_owned());
    let pairs = text.split(',').filter(|pair| !pair.trim().is_empty()).map(|pair| pair.split_once('='));
    pairs.map(|pair| Some((decode(pair?.0)?, decode(pair?.1)?))).collect()
}

fn not_pairs(variable: &str) -> String {
    format!("`{variable}` has to be `name=value` pairs, separated by commas")
}

fn headers(text: &str) -> Option<HeaderMap> {
    let header = |(name, value)| Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?));
    pairs(text)?.into_iter().map(header).collect()
}

fn milliseconds(variable: Option<(String, String)>, default: u64) -> Result<Duration, String> {
    let Some((value, name)) = variable else { return Ok(Duration::from_millis(default)) };
    let count = value.parse().ok().filter(|count| *count > 0);
    count.map(Duration::from_millis).ok_or_else(|| format!("`{name}` has to be a number of milliseconds above 0"))
}

fn resource(config: &Config) -> Result<BTreeMap<String, String>, String> {
    let variable = "OTEL_RESOURCE_ATTRIBUTES";
    let mut resource = pairs(&config.env(variable).unwrap_or_default()).ok_or_else(|| not_pairs(variable))?;
    let service = config.env("OTEL_SERVICE_NAME").or(resource.remove("service.name"));
    resource.insert("service.name".into(), service.unwrap_or_else(|| "halo".into()));
    Ok(resource)
}

/// Decides which traces are exported.
pub(super) struct Sampler {
    /// From 0 to 1.
    fraction: f64,
    follows_parent: bool,
}

impl Sampler {
    fn read(name: Option<String>, argument: Option<String>) -> Result<Self, String> {
        let name = name.as_deref().unwrap_or("parentbased_always_on");
        let fraction = match name.trim_start_matches("parentbased_") {
            "always_on" => 1.0,
            "always_off" => 0.0,
            "traceidratio" => {
                let ratio = argument.map_or(Some(1.0), |ratio| ratio.parse().ok());
                ratio.filter(|ratio| (0.0..=1.0).contains(ratio)).ok_or("`OTEL_TRACES_SAMPLER_ARG` has to be 0 to 1")?
            }
            _ => return Err("`OTEL_TRACES_SAMPLER` has to be `always_on`, `always_off` or `traceidratio`".into()),
        };
        Ok(Self { fraction, follows_parent: name.starts_with("parentbased_") })
    }

    /// `parent` says whether the span's parent is sampled, if it has one.
    pub fn keeps(&self, trace: u128, parent: Option<bool>) -> bool {
        parent.filter(|_| self.follows_parent).unwrap_or(f64::from(trace as u32) < self.fraction * 2_f64.powi(32))
    }
}
