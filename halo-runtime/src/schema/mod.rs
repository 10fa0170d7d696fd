#![allow(unused)]
use halo_check::ir::{Pipeline, TypeId, Types};
/// JSON Schema 2020-12. The root is written out, not a `$ref`; named schemas inside it are in `$defs`.
pub fn json_schema(types: &Types, ty: TypeId) -> serde_json::Value {
    todo!()
}
/// The object of a pipeline's arguments.
pub fn arguments_schema(types: &Types, pipeline: &Pipeline) -> serde_json::Value {
    todo!()
}
