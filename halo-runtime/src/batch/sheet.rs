//! Writes results as CSV or TSV, with a column for each field.

use std::borrow::Cow;

use halo_check::ir::{Call, Extra, Pipeline, PipelineId, Program, Schema, StageKind, Type, TypeId, Types};
use halo_core::plan::{Completion, Ending, reachable_calls};
use halo_core::value::Value;

use crate::store::{Error, Result};

const BEFORE: [&str; 2] = ["row", "status"];
/// The column for the part of a result that has no column of its own, so that nothing is lost.
const REST: &str = "output";
/// This column is present only if the pipeline quotes evidence.
const EVIDENCE: &str = "evidence";
const AFTER: [&str; 3] = ["error", "reason", "run"];
/// The prefix for a field whose name would clash with another column or look like a formula.
const FIELD_PREFIX: &str = "output.";

#[derive(Clone)]
pub struct Sheet {
    separator: u8,
    fields: Vec<String>,
    has_rest: bool,
    has_evidence: bool,
}

/// Escapes text so that a spreadsheet does not run it as a formula, by putting an apostrophe in front.
///
/// Formula-like text that already starts with apostrophes gets one more, so that the escaping can always be undone.
pub fn escape_formula(text: &str) -> Cow<'_, str> {
    let start = text.trim_start_matches('\'');
    let is_formula = start.starts_with(['\t', '\r', '\n'])
        || start.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{text}").into() } else { text.into() }
}

fn schema(types: &Types, ty: TypeId) -> Option<&Schema> {
    match types[ty] {
        Type::Schema(id) => Some(&types[id]),
        Type::Optional(present) => schema(types, present),
        _ => None,
    }
}

/// The result type as far as the pipeline's last stage reveals it, for example through the fields of an object literal.
fn last_type(pipeline: &Pipeline) -> Option<TypeId> {
    let Some(last) = pipeline.stages.last() else { return Some(pipeline.start.ty) };
    let StageKind::Call(step) = &last.kind else { return None };
    let literal = if let Call::Value(value) = &step.call { Some(value.ty) } else { None };
    step.bind.validate.map(|(ty, _)| ty).or(literal)
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => escape_formula(text).into(),
        other => other.to_string(),
    }
}

impl Sheet {
    pub(super) fn new(separator: u8, program: &Program, pipeline: PipelineId) -> Self {
        let has_evidence = reachable_calls(program, pipeline).any(|(call, _)| call.quotes);
        let (types, pipeline) = (&program.types, &program[pipeline]);
        let declared = pipeline.returns.and_then(|ty| schema(types, ty));
        let known = declared.or_else(|| schema(types, last_type(pipeline)?));
        let fields = known.iter().flat_map(|schema| &schema.fields).map(|field| field.name.to_string()).collect();
        Self { separator, fields, has_rest: declared.is_none_or(|schema| schema.extra == Extra::Keep), has_evidence }
    }

    /// Reconstructs the sheet that wrote this header. A header truncated by a crash is accepted if it is a prefix of
    /// this sheet's.
    pub(super) fn with_header(&self, header: &[u8]) -> Option<Self> {
        if self.header().ok()?.starts_with(header) {
            return Some(self.clone());
        }
        let mut reader = csv::ReaderBuilder::new().delimiter(self.separator).from_reader(header);
        let names: Vec<_> = reader.headers().ok()?.iter().collect();
        let results = names.strip_prefix(&BEFORE)?.strip_suffix(&AFTER)?;
        let has_evidence = results.last() == Some(&EVIDENCE);
        let results = &results[..results.len() - usize::from(has_evidence)];
        let fields = results.iter().filter(|name| **name != REST);
        let fields = fields.map(|name| name.strip_prefix(FIELD_PREFIX).unwrap_or(name).into()).collect();
        let earlier = Self { separator: self.separator, fields, has_rest: results.contains(&REST), has_evidence };
        (earlier.header().ok()? == header).then_some(earlier)
    }

    pub(super) fn header(&self) -> Result<Vec<u8>> {
        let fields = self.fields.iter().map(|name| {
            let is_taken =
                BEFORE.iter().chain(&AFTER).chain([&REST, &EVIDENCE]).any(|taken| taken.eq_ignore_ascii_case(name));
            let needs_prefix = is_taken || name.starts_with(FIELD_PREFIX) || escape_formula(name) != name.as_str();
            format!("{}{name}", if needs_prefix { FIELD_PREFIX } else { "" })
        });
        let rest = self.has_rest.then(|| REST.into()).into_iter().chain(self.has_evidence.then(|| EVIDENCE.into()));
        self.record(BEFORE.map(String::from).into_iter().chain(fields).chain(rest).chain(AFTER.map(String::from)))
    }

    pub(super) fn line(&self, row: u64, ending: &Ending, run: Option<&str>) -> Result<Vec<u8>> {
        let output = if let Ending::Completed(Completion { output, .. }) = ending { output } else { &Value::Null };
        let fields = self.fields.iter().map(|name| output.get(name).map(cell).unwrap_or_default());
        let evidence = match ending.evidence() {
            [] => String::new(),
            evidence => serde_json::to_string(evidence)?,
        };
        let rest = self.has_rest.then(|| cell(&self.without_fields(output)));
        let rest = rest.into_iter().chain(self.has_evidence.then_some(evidence));
        let error = if let Ending::Failed(failure) = ending { Some(failure.to_string()) } else { None };
        let after = [error.map(|error| error.replace("\n  ", "; ")), ending.reason(), run.map(String::from)];
        let after = after.map(|text| escape_formula(&text.unwrap_or_default()).into_owned());
        self.record([row.to_string(), ending.status().into()].into_iter().chain(fields).chain(rest).chain(after))
    }

    pub(super) fn opening_without_result(&self, row: u64, status: &str) -> String {
        let separator = char::from(self.separator).to_string();
        let columns = self.fields.len() + usize::from(self.has_rest) + usize::from(self.has_evidence);
        format!("{row}{separator}{status}{}", separator.repeat(1 + columns))
    }

    fn without_fields(&self, output: &Value) -> Value {
        let Some(object) = output.as_object().filter(|_| !self.fields.is_empty()) else { return output.clone() };
        let has_column = |name: &str| self.fields.iter().any(|field| field == name);
        let others: Vec<_> = object.entries().iter().filter(|(name, _)| !has_column(name)).cloned().collect();
        if others.is_empty() { Value::Null } else { Value::Object(others.into_iter().collect()) }
    }

    fn record(&self, cells: impl Iterator<Item = String>) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        let mut writer =
            csv::WriterBuilder::new().delimiter(self.separator).buffer_capacity(256).from_writer(&mut text);
        let written = writer.write_record(cells).and_then(|()| Ok(writer.flush()?));
        drop(writer);
        written.map(|()| text).map_err(|error| Error::Storage(error.to_string()))
    }
}
