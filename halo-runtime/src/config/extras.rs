//! `headers` and `extra_body`: what `halo.toml` adds to a provider's requests.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::Config;
use super::template::{Template, Unset};

/// The fields that carry the program's own call, or that decide how the reply has to be read.
#[rustfmt::skip]
const OWN_FIELDS: &[&str] = &[
    "model", "messages", "input", "contents", "system", "instructions", "systemInstruction", "tools", "stream", "n",
];

/// The names are in lower case.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) struct Headers(pub BTreeMap<String, Template>);

/// This starts from any value, because serde's error for one of the wrong type would quote it.
impl TryFrom<toml::Value> for Headers {
    type Error = String;

    fn try_from(written: toml::Value) -> Result<Self, String> {
        let toml::Value::Table(table) = written else {
            return Err(r#"`headers` takes a table, such as `{ "api-key" = "${GATEWAY_KEY}" }`"#.into());
        };
        let mut headers = BTreeMap::new();
        for (name, value) in table {
            halo_check::header::check_name(&name)?;
            let toml::Value::String(value) = value else {
                return Err(format!("the value of the header `{name}` has to be in quotes"));
            };
            if headers.insert(name.to_ascii_lowercase(), value.try_into()?).is_some() {
                return Err(format!("the header `{name}` is given twice"));
            }
        }
        Ok(Self(headers))
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "toml::Table")]
pub(super) struct ExtraBody(Vec<(String, Field)>);

#[derive(Clone)]
enum Field {
    Fixed(Value),
    Text(Template),
    List(Vec<Field>),
    Table(ExtraBody),
}

impl TryFrom<toml::Table> for ExtraBody {
    type Error = String;

    fn try_from(table: toml::Table) -> Result<Self, String> {
        match OWN_FIELDS.iter().find(|field| table.contains_key(**field)) {
            Some(field) => Err(format!("`extra_body` cannot set `{field}`, which Halo decides for each call")),
            None => Self::of(table),
        }
    }
}

impl ExtraBody {
    fn of(table: toml::Table) -> Result<Self, String> {
        table.into_iter().map(|(name, value)| Ok((name, Field::of(value)?))).collect::<Result<_, _>>().map(Self)
    }

    pub fn variables(&self) -> Vec<&str> {
        self.0.iter().flat_map(|(_, field)| field.variables()).collect()
    }

    pub fn fill(&self, config: &Config) -> Result<Map<String, Value>, Unset> {
        self.0.iter().map(|(name, field)| Ok((name.clone(), field.fill(config)?))).collect()
    }
}

impl Field {
    fn of(value: toml::Value) -> Result<Self, String> {
        Ok(match value {
            toml::Value::String(text) => Self::Text(text.try_into()?),
            toml::Value::Integer(integer) => Self::Fixed(integer.into()),
            toml::Value::Float(float) if float.is_finite() => Self::Fixed(float.into()),
            toml::Value::Float(float) => return Err(format!("JSON has no `{float}`")),
            toml::Value::Boolean(flag) => Self::Fixed(flag.into()),
            toml::Value::Datetime(time) => Self::Fixed(time.to_string().into()),
            toml::Value::Array(items) => Self::List(items.into_iter().map(Self::of).collect::<Result<_, _>>()?),
            toml::Value::Table(table) => Self::Table(ExtraBody::of(table)?),
        })
    }

    fn variables(&self) -> Vec<&str> {
        match self {
            Self::Fixed(_) => Vec::new(),
            Self::Text(text) => text.variables().collect(),
            Self::List(items) => items.iter().flat_map(Self::variables).collect(),
            Self::Table(table) => table.variables(),
        }
    }

    fn fill(&self, config: &Config) -> Result<Value, Unset> {
        match self {
            Self::Fixed(value) => Ok(value.clone()),
            Self::Text(text) => text.fill(config).map(Value::String),
            Self::List(items) => items.iter().map(|item| item.fill(config)).collect(),
            Self::Table(table) => table.fill(config).map(Value::Object),
        }
    }
}
