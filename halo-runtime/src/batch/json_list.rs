//! Turns JSON that is laid out as a list, or with values over several lines, into JSON Lines.

use std::fmt;

use serde::de::{self, Deserializer as _, SeqAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::text::Text;
use crate::store::{Error, Result};

/// Converts a JSON list one item at a time, so that memory use does not grow with the list.
pub(super) fn from_list(list: &Text) -> Result<Text> {
    let lines = Text::empty(&list.name)?;
    let mut reader = Deserializer::from_reader(list.reader()?);
    let read = reader.deserialize_seq(Items(&lines)).and_then(|()| reader.end());
    read.map(|()| lines).map_err(|error| malformed(list, &error))
}

/// Converts a sequence of concatenated objects, as `jq` prints them.
pub(super) fn from_sequence(sequence: &Text) -> Result<Text> {
    let lines = Text::empty(&sequence.name)?;
    for item in Deserializer::from_reader(sequence.reader()?).into_iter::<Box<RawValue>>() {
        append(&lines, &item.map_err(|error| malformed(sequence, &error))?)?;
    }
    Ok(lines)
}

fn malformed(text: &Text, error: &serde_json::Error) -> Error {
    let help = "give one JSON list of objects, or one object on each line";
    Error::invalid(format!("`{}` cannot be read as JSON: {error}", text.name), help)
}

/// Appends an item as one line. A JSON string cannot contain a raw line break, so replacing them changes no value.
fn append(lines: &Text, item: &RawValue) -> Result<()> {
    lines.append(&(item.get().replace(['\n', '\r'], " ") + "\n"))
}

struct Items<'a>(&'a Text);

impl<'de> Visitor<'de> for Items<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<Box<RawValue>>()? {
            append(self.0, &item).map_err(de::Error::custom)?;
        }
        Ok(())
    }
}
