//! Text in `halo.toml` that names variables: `${NAME}`, or `${NAME:-default}`.
//!
//! It is filled in when it is used, so `halo check`, and a run that does not need the setting, work without the variable.

use serde::Deserialize;

use super::Config;
use super::access::Missing;

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Template(Vec<Part>);

#[derive(Clone)]
enum Part {
    Text(String),
    Variable { name: String, default: Option<String> },
}

/// The name of a variable that is not set and has no default.
pub(super) struct Unset(pub String);

pub(super) fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

impl TryFrom<String> for Template {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const MALFORMED: &str = "write a variable as `${NAME}` or `${NAME:-default}`, and the characters `${` as `$${`";
        let (mut parts, mut rest) = (Vec::new(), text.as_str());
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                parts.push(Part::Text(format!("{before}${{")));
                rest = after;
                continue;
            }
            let (inside, after) = after.split_once('}').ok_or(MALFORMED)?;
            let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, text)| (name, Some(text)));
            if !is_variable_name(name) || inside.contains("${") {
                return Err(MALFORMED);
            }
            parts.push(Part::Text(before.into()));
            parts.push(Part::Variable { name: name.into(), default: default.map(Into::into) });
            rest = after;
        }
        parts.push(Part::Text(rest.into()));
        Ok(Self(parts))
    }
}

impl Template {
    /// Its text, if it names no variable.
    pub fn literal(&self) -> Option<String> {
        self.0.iter().map(|part| if let Part::Text(text) = part { Some(text.as_str()) } else { None }).collect()
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| if let Part::Variable { name, .. } = part { Some(name.as_str()) } else { None })
    }

    pub fn fill(&self, config: &Config) -> Result<String, Unset> {
        let fill = |part: &Part| match part {
            Part::Text(text) => Ok(text.clone()),
            Part::Variable { name, default } => {
                config.trimmed(name).or_else(|| default.clone()).ok_or_else(|| Unset(name.clone()))
            }
        };
        self.0.iter().map(fill).collect()
    }
}

impl Unset {
    /// For one of a provider's settings.
    pub fn missing(&self, setting: &str) -> Missing {
        let help = "a `.env` file beside the program can hold it".into();
        Missing::new(format!("a variable for `{setting}` in halo.toml"), &[&self.0], help)
    }

    pub fn failure(&self, setting: &str) -> halo_core::Failure {
        super::invalid(format!("`{}` is not set, and {setting} in halo.toml needs it", self.0))
            .with_help("set it in the environment, or in a `.env` file beside the program")
    }
}
