//! Finds the rows that a model is also shown as examples, on which any score would flatter it.

use std::collections::HashMap;
use std::sync::Arc;

use halo_check::ir::{PipelineId, Program};

use super::key::texts;
use crate::eval::Scope;
use crate::plan::reachable;
use crate::value::Value;

/// A shorter text, such as a language's code, may well be both in an example and in another row.
const TELLING_BYTES: usize = 16;

/// A call's name, and all the texts of one of its examples' input.
type Example = (String, Arc<[String]>);

/// The examples, by each text that is long enough to tell them apart.
#[derive(Default)]
pub struct ExampleInputs(HashMap<String, Vec<Example>>);

impl ExampleInputs {
    /// Those of the examples that are known before a run: files, literals, and the arguments that all rows share.
    pub fn of(program: &Program, entry: PipelineId, shared: &Value) -> Self {
        let nothing = Scope::of(&program.types, &Value::Null);
        let params = program[entry].params.iter().map(|param| {
            let default = || nothing.value(param.default.as_ref()?).ok();
            shared.get(&param.name).cloned().or_else(default).unwrap_or_default()
        });
        let (params, mut inputs) = (params.collect::<Vec<_>>(), HashMap::<_, Vec<_>>::new());
        for pipeline in reachable(program, entry) {
            let scope = if pipeline == entry { Scope { slots: &params, ..nothing } } else { nothing };
            for call in program[pipeline].agent_calls.iter().map(|call| &program[*call]) {
                let list = call.examples.as_ref().and_then(|examples| scope.value(&examples.list).ok());
                let list = list.as_ref().and_then(Value::as_array).unwrap_or_default();
                for texts in list.iter().filter_map(|example| example.get("input")).map(texts) {
                    let (enough, texts) = (telling_length(&texts), Arc::<[_]>::from(texts));
                    for text in texts.iter().filter(|text| text.len() >= enough) {
                        inputs.entry(text.clone()).or_default().push((call.step.clone(), texts.clone()));
                    }
                }
            }
        }
        Self(inputs)
    }

    /// The name of a call with an example whose whole input stands among a row's own arguments, or that has all of them.
    /// In the second case the rest of its input is the same for every row, such as a literal or an `--arg`.
    pub fn call_showing(&self, args: &Value) -> Option<&str> {
        if self.0.is_empty() {
            return None;
        }
        let own = texts(args);
        let enough = telling_length(&own);
        let mut candidates =
            own.iter().filter(|text| text.len() >= enough).filter_map(|text| self.0.get(text)).flatten();
        let is_within = |part: &[String], whole: &[String]| part.iter().all(|text| whole.contains(text));
        candidates.find(|(_, texts)| is_within(texts, &own) || is_within(&own, texts)).map(|(call, _)| call.as_str())
    }
}

fn telling_length(texts: &[String]) -> usize {
    texts.iter().map(String::len).max().unwrap_or(0).min(TELLING_BYTES)
}
