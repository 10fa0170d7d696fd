//! A program with a type `Root` and a policy `Rules`, and short ways to put data through them.

use halo_check::ir::{OutputRules, Program, TypeId};
use halo_core::decode::{Decoded, Decoder};
use halo_core::event::{Event, Site};
use halo_core::value::Value;
use halo_core::{Failure, json};

pub const FULL: &str = "Repair(full, tolerance: 2)";
pub const STRICT: &str = "Repair(off)";

/// What the cases may name in their types.
const SHAPES: &str = r#"
schema Note { text: String }
schema Memo { title: String, text: String? }
schema Person { name: String, age: Integer, active: Boolean?, tags: Array<String>? }
schema Reading { value: Number }
schema Ticket { level: Level }
schema Search { tool: "search", query: String }
schema Finish { tool: "finish", result: Integer }
schema Team { lead: Person }
type Level = "low" | "high"
"#;

pub struct Setup {
    pub program: Program,
    pub ty: TypeId,
}

impl Setup {
    pub fn new(ty: &str, rules: &str) -> Self {
        Self::with(SHAPES, ty, rules)
    }

    #[track_caller]
    pub fn with(declarations: &str, ty: &str, rules: &str) -> Self {
        let source = format!("{declarations}\ntype Root = {ty}\npolicy Rules: {rules}\n");
        let mut checked = halo_check::check_text(&source);
        checked.diagnostics.retain(halo_check::Diagnostic::is_error);
        let report = || halo_check::render_all(&checked.diagnostics, &checked.files, false);
        let program = checked.program.unwrap_or_else(|| panic!("{}", report()));
        let ty = program.named_types.iter().find(|(name, _)| name == "Root").unwrap().1;
        Self { program, ty }
    }

    pub fn rules(&self) -> &OutputRules {
        &self.program.named_policies[0].1.output
    }

    pub fn decoder(&self) -> Decoder<'_> {
        let (types, rules, expected) = (&self.program.types, self.rules(), Some(self.ty));
        Decoder { types, rules, expected, validates: true, null_means_absent: false, shape_only: false, tokens: None }
    }

    pub fn decode(&self, reply: &str) -> Decoded {
        self.decoder().decode(reply, &Site::default())
    }

    /// The valid value as compact JSON, or one line for each issue.
    pub fn validate(&self, text: &str) -> Result<String, Vec<String>> {
        let valid = halo_core::eval::validate::validate(&self.program.types, self.ty, &value(text));
        valid.map(|value| value.to_string()).map_err(|issues| issues.iter().map(ToString::to_string).collect())
    }
}

#[track_caller]
pub fn value(text: &str) -> Value {
    json::read(text).unwrap_or_else(|error| panic!("{error}: {text}"))
}

pub fn decode(ty: &str, rules: &str, reply: &str) -> Result<Value, Failure> {
    Setup::new(ty, rules).decode(reply).value
}

/// Each change as `stage transform path`.
pub fn changes(events: &[Event]) -> Vec<String> {
    let Some(Event::CoercionSuccess { changes, .. }) = events.last() else { return Vec::new() };
    changes.iter().map(|change| format!("{:?} {} {}", change.stage, change.transform, change.path)).collect()
}

/// Each case is a type, a reply, and its value as JSON.
#[track_caller]
pub fn recovers(rules: &str, cases: &[(&str, &str, &str)]) {
    report(cases.iter().filter_map(|(ty, reply, expected)| match decode(ty, rules, reply) {
        Ok(found) if found == value(expected) => None,
        Ok(found) => Some(format!("{reply}\n  gave {found}")),
        Err(failure) => Some(format!("{reply}\n  {failure}")),
    }));
}

/// Each case is a type, a reply, and a part of the error.
#[track_caller]
pub fn refuses(rules: &str, cases: &[(&str, &str, &str)]) {
    report(cases.iter().filter_map(|(ty, reply, cause)| match decode(ty, rules, reply) {
        Ok(found) => Some(format!("{reply}\n  gave {found}")),
        Err(failure) if failure.to_string().contains(cause) => None,
        Err(failure) => Some(format!("{reply}\n  lacks {cause:?}: {failure}")),
    }));
}

/// Fails with every fault at once.
#[track_caller]
pub fn report(faults: impl Iterator<Item = String>) {
    let faults: Vec<_> = faults.collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}
