//! Turns bytes into text.

use encoding_rs::Encoding;

use crate::error::{ErrorKind, ReadError, Result};
use crate::limits;

/// A byte order mark takes precedence over `encoding`.
pub fn decode(bytes: &[u8], encoding: &'static Encoding) -> Result<String> {
    limits::check_text(bytes.len())?;
    match encoding.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        (_, encoding, _) => Err(ReadError::new(ErrorKind::Damaged, format!("it is not {} text", encoding.name()))
            .with_help("save it as UTF-8")),
    }
}
