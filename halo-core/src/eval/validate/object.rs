//! Validates objects against schemas: fields and their order, unknown fields, and `@expect`.

use std::collections::{HashMap, HashSet};

use halo_check::ir::{Extra, Field, Schema};
use halo_check::nearest;
use smol_str::SmolStr;

use super::constraint;
use super::walk::{Checked, Mismatch, Path, Walk};
use crate::eval;
use crate::value::{Object, Value};

type Entry = (SmolStr, Value);

/// Finds fields by name. It is quickest when they come in the order that they are asked for.
pub(super) struct Lookup<'v> {
    entries: &'v [Entry],
    next: usize,
    index: Option<HashMap<&'v str, usize>>,
}

impl<'v> Lookup<'v> {
    /// Up to this many keys, a linear search is quicker than building a hash index.
    const FEW_KEYS: usize = 32;

    pub(super) fn new(entries: &'v [Entry]) -> Self {
        Self { entries, next: 0, index: None }
    }

    #[inline]
    pub(super) fn find(&mut self, name: &str) -> Option<usize> {
        let entries = self.entries;
        let position = if entries.get(self.next).is_some_and(|(key, _)| key == name) {
            self.next
        } else if entries.len() <= Self::FEW_KEYS {
            entries.iter().position(|(key, _)| key == name)?
        } else {
            let keys = || entries.iter().map(|(key, _)| key.as_str()).zip(0..).collect();
            *self.index.get_or_insert_with(keys).get(name)?
        };
        self.next = position + 1;
        Some(position)
    }
}

/// Builds the validated object. Nothing is copied as long as the output is a prefix of the original's entries.
struct Output<'v> {
    original: &'v [Entry],
    shared: usize,
    copy: Option<Vec<Entry>>,
}

impl Output<'_> {
    #[inline]
    fn push(&mut self, position: usize, changed: Option<Value>) {
        if self.copy.is_none() && changed.is_none() && position == self.shared {
            self.shared += 1;
            return;
        }
        let (key, value) = &self.original[position];
        let copy = self.copy.get_or_insert_with(|| {
            let mut copy = Vec::with_capacity(self.original.len());
            copy.extend_from_slice(&self.original[..self.shared]);
            copy
        });
        copy.push((key.clone(), changed.unwrap_or_else(|| value.clone())));
    }

    fn finish(self) -> Option<Value> {
        match self.copy {
            Some(copy) => Some(Value::Object(copy.into_iter().collect())),
            None if self.shared == self.original.len() => None,
            None => Some(Value::Object(self.original[..self.shared].iter().cloned().collect())),
        }
    }
}

impl Walk<'_, '_> {
    pub(super) fn object(&mut self, schema: &Schema, object: &Object, path: &Path) -> Checked {
        let (types, entries) = (self.types, object.entries());
        let mut lookup = Lookup::new(entries);
        let mut output = Output { original: entries, shared: 0, copy: None };
        let (mut known, mut fits) = (0, true);
        for field in &schema.fields {
            let path = Path::Field(path, &field.name);
            let Some(position) = lookup.find(&field.name) else {
                if !types.is_optional(field.ty) {
                    self.issue(&path, || (types.display(field.ty), "nothing (the field is missing)".into()));
                    self.mismatch_or_stop(&mut fits)?;
                }
                continue;
            };
            known += 1;
            let value = &entries[position].1;
            if self.settings.null_means_absent && value.is_null() && types.is_optional(field.ty) {
                continue;
            }
            match self.field(field, value, &path) {
                Ok(changed) => output.push(position, changed),
                Err(Mismatch) => self.mismatch_or_stop(&mut fits)?,
            }
        }
        if known < entries.len() && schema.extra != Extra::Drop {
            if schema.extra == Extra::Refuse {
                self.mismatch_or_stop(&mut fits)?;
            }
            let declared: HashSet<&str> = schema.fields.iter().map(|field| field.name.as_str()).collect();
            for (position, (key, value)) in entries.iter().enumerate() {
                if declared.contains(key.as_str()) {
                    continue;
                }
                if schema.extra == Extra::Keep {
                    output.push(position, None);
                    continue;
                }
                self.issue(&Path::Field(path, key), || (no_such_field(schema, key, &mut lookup), value.describe()));
                self.mismatch_or_stop(&mut fits)?;
            }
        }
        if !fits {
            return Err(Mismatch);
        }
        let changed = output.finish();
        if !schema.expects.is_empty() && !self.settings.shape_only {
            self.expects(schema, &changed.clone().unwrap_or_else(|| Value::Object(object.clone())), path)?;
        }
        Ok(changed)
    }

    #[inline]
    fn field(&mut self, field: &Field, value: &Value, path: &Path) -> Checked {
        let changed = self.check(field.ty, value, path);
        let mut fits = true;
        if changed.is_err() {
            self.mismatch_or_stop(&mut fits)?;
        }
        for rule in &field.constraints {
            let value = if let Ok(Some(changed)) = &changed { changed } else { value };
            // If the value has the wrong type, skip its constraints. A list is the exception, because a wrong length is
            // still worth reporting.
            if (changed.is_ok() || value.as_array().is_some()) && !constraint::holds(rule, value) {
                self.issue(path, || constraint::words(rule, value));
                self.mismatch_or_stop(&mut fits)?;
            }
        }
        if fits { changed } else { Err(Mismatch) }
    }

    fn expects(&mut self, schema: &Schema, value: &Value, path: &Path) -> Result<(), Mismatch> {
        let mut fits = true;
        for condition in &schema.expects {
            let scope = eval::Scope::of(self.types, value);
            let failure = match scope.truth(&condition.expr) {
                Ok(true) => continue,
                outcome => outcome.err(),
            };
            let found = || match failure {
                None => scope.sides(&condition.expr).unwrap_or_else(|| "an object for which it does not".into()),
                Some(failure) => format!("an object for which it cannot be worked out: {}", failure.message),
            };
            self.issue(path, || (format!("`{}` to hold", condition.text), found()));
            self.mismatch_or_stop(&mut fits)?;
        }
        if fits { Ok(()) } else { Err(Mismatch) }
    }
}

fn no_such_field(schema: &Schema, key: &str, lookup: &mut Lookup) -> String {
    let absent = schema.fields.iter().map(|field| &field.name).filter(|name| lookup.find(name).is_none());
    match nearest(key, absent) {
        Some(name) => format!("no such field (did you mean `{name}`?)"),
        None => "no such field".into(),
    }
}
