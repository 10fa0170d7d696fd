#![allow(unused)]
use crate::{
    Failure,
    event::{Event, Site},
    value::Value,
};
use halo_check::ir::{OutputRules, Repair, TypeId, Types};
#[derive(Clone, Copy)]
pub struct Decoder<'a> {
    pub types: &'a Types,
    pub rules: &'a OutputRules,
    pub expected: Option<TypeId>,
    /// Validate against `expected` now. Under `Repair` that happens in any case.
    pub validates: bool,
    /// The provider sent `null` for each optional field that it left out.
    pub null_means_absent: bool,
    /// The reply's length as the provider counted it, for `MaxTokens`.
    pub tokens: Option<u64>,
}
pub struct Decoded {
    pub value: Result<Value, Failure>,
    /// The `grammar.enforce.*` and `output.coercion.*` events.
    pub events: Vec<Event>,
}
impl Decoder<'_> {
    /// Puts a reply through `EnforceGrammar`, `Repair`, the checks and the type.
    pub fn decode(&self, reply: &str, site: &Site) -> Decoded {
        todo!()
    }
    /// The smallest setting under which a reply that failed would pass all rules and fit the type.
    pub fn smallest_repair(&self, reply: &str) -> Option<Repair> {
        todo!()
    }
}
/// From 0 to 1: field by field for JSON, and by word overlap for text.
pub fn agreement(samples: &[Value]) -> f64 {
    todo!()
}
