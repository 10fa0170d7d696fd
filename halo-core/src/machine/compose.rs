//! Evaluates the arguments of an agent call into its prompt.

use halo_check::ir::{AgentCall, Expr, ExprKind, PathStep, Type, TypeId};

use super::Run;
use super::frame::Frame;
use crate::document;
use crate::eval::Scope;
use crate::evidence::Part;
use crate::failure::Failure;
use crate::prompt::{Expected, Prompt, request_to_copy, texts};
use crate::value::Value;

impl Run {
    pub(super) fn prompt(
        &self,
        call: &AgentCall,
        looked_up: Option<&(String, Value)>,
        frame: &Frame,
    ) -> Result<Prompt, Failure> {
        let scope = frame.scope(&self.program.types);
        let narrowed = self.narrow(call, &scope).map_err(|failure| self.log_if_violation(call, failure))?;
        let mut prompt = Prompt { task: call.task.clone(), narrowed, ..Prompt::default() };
        for instruction in &call.instructions {
            let text = self.instruction(instruction, &scope, &mut prompt)?;
            prompt.instructions.extend((!text.is_empty()).then_some(text));
        }
        for input in &call.inputs {
            match scope.value(&input.value)? {
                // Skip a null implicit input: when a pipeline starts with a call, there is no flowing value yet.
                Value::Null if input.label.is_none() => {}
                value => {
                    let value = prompt.take_documents(&input.name, &value, whole_of(&input.value, &scope)?);
                    prompt.parts.push(Part::heading(input.label.as_deref()));
                    prompt.parts.extend(readable(&input.name, &value, self.has_data_keys(input.value.ty)));
                    prompt.inputs.push((input.label.clone(), value));
                }
            }
        }
        if let Some((name, result)) = looked_up {
            let (label, result) = (format!("Result of {name}"), &prompt.take_documents(name, result, None));
            prompt.parts.push(Part::heading(Some(&label)));
            prompt.parts.extend(readable(name, result, true));
            prompt.inputs.push((Some(label), result.clone()));
        }
        let Expected { types, ty } = prompt.expected(self.declared(call));
        let quoted = ty.filter(|ty| call.quotes && types.quotes(*ty, call.quoting));
        prompt.request_to_copy = quoted.map(|ty| request_to_copy(types, ty, call.quoting));
        self.add_turns(call, &scope, &mut prompt)?;
        Ok(prompt)
    }

    pub(super) fn declared(&self, call: &AgentCall) -> Expected<'_> {
        Expected { types: &self.program.types, ty: call.expected }
    }

    /// The expression as its program spells it, to name a source by.
    pub(super) fn name_of(&self, expr: &Expr, scope: &Scope) -> String {
        scope.name_of(expr, &|span| self.program.files[span.file.0 as usize].text.get(span.range()).unwrap_or_default())
    }

    /// Gives an instruction's text, and adds it to the prompt's parts as wording and data. Only the values of its placeholders are
    /// sources for quotes.
    fn instruction(&self, expr: &Expr, scope: &Scope, prompt: &mut Prompt) -> Result<String, Failure> {
        prompt.parts.push(Part::Wording("\n\n".into()));
        let ExprKind::Template(segments) = &expr.kind else { return scope.text(expr) };
        let mut filled = Vec::new();
        let mut fill = |scope: &Scope, expr: &Expr, value: &Value, start: usize| {
            let (name, keys_are_data) = (self.name_of(expr, scope), self.has_data_keys(expr.ty));
            let value = &prompt.take_documents(&name, value, whole_of(expr, scope)?);
            let (text, data) = match texts::needs_escapes(value) {
                true => (texts::readable(value), readable(&name, value, keys_are_data)),
                false => (value.to_text(), vec![Part::Data { name, value: value.clone(), keys_are_data }]),
            };
            filled.extend((!text.is_empty()).then(|| (start..start + text.len(), data)));
            Ok(text)
        };
        let text = scope.render(segments, &mut fill).map_err(|failure| failure.at(expr.span))?;
        let (parts, mut end) = (&mut prompt.parts, 0);
        for (range, data) in filled {
            parts.push(Part::Wording(text.get(end..range.start).unwrap_or_default().into()));
            parts.extend(data);
            end = range.end;
        }
        parts.push(Part::Wording(text.get(end..).unwrap_or_default().into()));
        Ok(text)
    }

    fn has_data_keys(&self, mut ty: TypeId) -> bool {
        while let Type::Array(inner) | Type::Optional(inner) = self.program.types[ty] {
            ty = inner;
        }
        matches!(self.program.types[ty], Type::Map(_) | Type::Any)
    }
}

impl Prompt {
    /// Gives the value with each document in it as its text, and notes the documents. If the value is already the
    /// text of a `whole`, evidence still gets its page, but the model gets no pictures.
    fn take_documents(&mut self, name: &str, value: &Value, whole: Option<Value>) -> Value {
        let mut found = Vec::new();
        let texts = document::as_texts(name, value, &mut found);
        self.documents.extend(found.iter().map(|(_, document)| document.clone()));
        found.extend(whole.map(|whole| (name.to_owned(), whole)));
        self.parts.extend(found.into_iter().map(|(name, value)| Part::Document { name, value }));
        texts
    }
}

/// The document, if the expression is one's `.text`.
fn whole_of(expr: &Expr, scope: &Scope) -> Result<Option<Value>, Failure> {
    let ExprKind::Path(root, steps) = &expr.kind else { return Ok(None) };
    let [before @ .., PathStep::DocumentText] = &steps[..] else { return Ok(None) };
    scope.follow(&scope.value(root)?, before).map(Some)
}

/// The parts of a value, as [`texts::readable`] lays it out.
fn readable(name: &str, value: &Value, keys_are_data: bool) -> Vec<Part> {
    let data = |name: String, value: Value| Part::Data { name, value, keys_are_data };
    let Some(texts) = texts::listed(value) else { return vec![data(name.into(), value.clone())] };
    let item = |(index, (lead, text)): (usize, (String, &str))| {
        [Part::Wording(lead), data(format!("{name}[{index}]"), text.into())]
    };
    texts.into_iter().enumerate().flat_map(item).collect()
}
