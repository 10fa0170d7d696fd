#![allow(unused)]
use crate::{Failure, effect::Response, value::Value};
use halo_check::ir::Screen;
/// The redacted text, or a `PolicyViolation` that names the category and never the match.
/// `what` is such as "the prompt".
pub fn text(screen: &Screen, what: &str, text: String) -> Result<String, Failure> {
    todo!()
}
pub fn value(screen: &Screen, what: &str, value: Value) -> Result<Value, Failure> {
    todo!()
}
/// Screens all of a reply, a tool's result or an error's message. A blocked reply keeps its usage.
pub fn response(screen: &Screen, response: Response) -> Response {
    todo!()
}
