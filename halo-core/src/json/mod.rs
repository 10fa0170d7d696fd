//! The one JSON reader for all external data.
//!
//! Strict parsing and `Repair` use the same code. Where the text departs from JSON, the reader checks whether its
//! tolerance allows that `Transform`, and either records the change or fails.

mod changes;
mod conversion;
mod error;
mod escape;
mod fenced;
pub(crate) mod path;
mod placeholder;
mod quotes;
mod reader;
mod scalar;
mod space;
mod string;
mod trace;

use crate::limits;
use crate::value::Value;
pub use changes::{Change, RepairStage};
pub(crate) use changes::{Changes, Transform};
pub(crate) use conversion::deserialize_buffered;
pub use conversion::from_serialize;
pub use error::ReadError;
pub(crate) use error::{SyntaxError, SyntaxErrorKind};
pub use fenced::why_not_json;
pub(crate) use fenced::{read_reply, unfenced};
pub(crate) use placeholder::{is_omission, is_placeholder};
pub(crate) use quotes::{starts_with_key, starts_with_name};
pub(crate) use reader::Reader;
pub(crate) use space::is_blank;

/// The most layers of string encoding (JSON inside a JSON string) that `Repair` undoes.
pub(crate) const MAX_ENCODINGS: usize = 3;

/// Strict JSON. A byte order mark may come first.
pub fn read(text: &str) -> Result<Value, ReadError> {
    if text.trim_start_matches('\u{feff}').len() > limits::VALUE_BYTES {
        return Err(SyntaxError { at: 0, cause: SyntaxErrorKind::TooLong }.locate(text));
    }
    read_any_length(text)
}

/// Like [`read`], for a caller that has a limit of its own.
pub fn read_any_length(text: &str) -> Result<Value, ReadError> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    Reader::new(text, None).whole().map_err(|syntax_error| syntax_error.locate(text))
}
