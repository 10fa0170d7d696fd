//! Makes values through serde. Each goes through JSON text, so that the reader's rules and limits apply.

use serde::de::{self, Deserialize, Deserializer};
use serde::ser::Serialize;
use serde_json::value::RawValue;

use super::read;
use crate::value::Value;

pub fn from_serialize(value: &impl Serialize) -> Result<Value, String> {
    let text = serde_json::to_string(value).map_err(|error| error.to_string())?;
    read(&text).map_err(|error| error.to_string())
}

/// Keeps every digit, because it hands the JSON text to the reader. Inside a flattened, untagged or
/// internally tagged type serde has already parsed that text, and this fails.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Box::<RawValue>::deserialize(deserializer)?;
        read(text.get()).map_err(de::Error::custom)
    }
}

/// Works where serde has already parsed the text. It rounds numbers to floats, so it is for display and not for results.
pub(crate) fn deserialize_buffered<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    from_serialize(&serde_json::Value::deserialize(deserializer)?).map_err(de::Error::custom)
}
