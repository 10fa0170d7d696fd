//! The one JSON reader for all outside data.
//!
//! Strict reading and `Repair` share every line of it. Where the text leaves JSON, the reader asks
//! whether its tolerance covers that [`Transform`], and either notes the change or stops.

mod changes;
mod error;
mod escape;
pub(crate) mod path;
mod placeholder;
mod quotes;
mod reader;
mod scalar;
mod space;
mod string;

pub(crate) use changes::{Changes, Transform};
pub use error::ReadError;
pub(crate) use error::{Cause, Flaw};
pub(crate) use placeholder::{is_omission, is_placeholder};
pub(crate) use quotes::{starts_with_key, starts_with_name};
pub(crate) use reader::Reader;
pub(crate) use space::is_blank;

use crate::limits;
use crate::value::Value;

/// Of JSON in a string in JSON in a string, as far as `Repair` undoes them.
pub(crate) const MAX_ENCODINGS: usize = 3;

/// Strict JSON. A byte order mark may come first.
pub fn read(text: &str) -> Result<Value, ReadError> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if text.len() > limits::VALUE_BYTES {
        return Err(Flaw { at: 0, cause: Cause::TooLong }.locate(text));
    }
    Reader::new(text, None).whole().map_err(|flaw| flaw.locate(text))
}
