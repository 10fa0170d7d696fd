//! The one JSON reader for all outside data.
#![allow(unused)]
use crate::value::Value;
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ReadError(String);
/// Strict JSON.
pub fn read(text: &str) -> Result<Value, ReadError> {
    todo!()
}
