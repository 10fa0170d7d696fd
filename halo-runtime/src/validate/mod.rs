#![allow(unused)]
use crate::{Issue, value::Value};
use halo_check::ir::{TypeId, Types};
/// The value with its fields in the schema's order, or every mismatch, with paths from `$`.
pub fn validate(types: &Types, ty: TypeId, value: &Value) -> Result<Value, Vec<Issue>> {
    todo!()
}
/// The path of a field of the root: `$.name`, or `$["due-date"]`.
pub fn field_path(name: &str) -> String {
    todo!()
}
