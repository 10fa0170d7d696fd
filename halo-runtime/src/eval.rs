#![allow(unused)]
use crate::{Failure, value::Value};
use halo_check::ir::{Condition, Types};
/// Evaluates a rule that reads only the flowing value.
pub(crate) fn holds(types: &Types, condition: &Condition, current: &Value) -> Result<bool, Failure> {
    todo!()
}
