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

/// Preserves every digit of a number by passing the raw JSON text to the reader. It fails inside a flattened, untagged
/// or internally tagged type, where serde has already parsed that text.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Box::<RawValue>::deserialize(deserializer)?;
        read(text.get()).map_err(de::Error::custom)
    }
}

/// Deserializes a value that serde has already parsed. It rounds numbers to floats, so use it only for display.
pub(crate) fn deserialize_buffered<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    from_serialize(&serde_json::Value::deserialize(deserializer)?).map_err(de::Error::custom)
}
