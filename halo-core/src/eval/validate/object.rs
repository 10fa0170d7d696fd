//! Validates objects against schemas: fields, their order and their defaults, unknown fields, and `@expect`.

use std::collections::{HashMap, HashSet};

use halo_check::ir::{Expr, Extra, Field, Quoting, Schema};
use halo_check::nearest;
use smol_str::SmolStr;

use super::walk::{Checked, Mismatch, Path, Walk};
use crate::value::{Object, Value};
use crate::{document, eval, limits};

/// How many defaults may be filled in inside one default.
const NESTED_DEFAULTS: usize = 10_000;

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
        self.add(key, changed.unwrap_or_else(|| value.clone()));
    }

    fn add(&mut self, key: &SmolStr, value: Value) {
        let copy = self.copy.get_or_insert_with(|| {
            let mut copy = Vec::with_capacity(self.original.len());
            copy.extend_from_slice(&self.original[..self.shared]);
            copy
        });
        copy.push((key.clone(), value));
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
        if let Some((block, document)) = document::block_and_document(object) {
            let part = if schema.is_built_in { document } else { block };
            return Ok(Some(self.object(schema, &part, path)?.unwrap_or(Value::Object(part))));
        }
        let (types, entries) = (self.types, object.entries());
        let mut lookup = Lookup::new(entries);
        let mut output = Output { original: entries, shared: 0, copy: None };
        let (mut known, mut fits) = (0, true);
        for field in &schema.fields {
            let path = Path::Field(path, &field.name);
            let position = lookup.find(&field.name);
            known += usize::from(position.is_some());
            let given = position.filter(|position| !(entries[*position].1.is_null() && self.means_absent(field)));
            let checked = match (given, &field.default) {
                (Some(position), _) => {
                    self.field(field, &entries[position].1, &path).map(|changed| output.push(position, changed))
                }
                (None, Some(default)) => {
                    self.default(field, default, &path).map(|value| output.add(&field.name, value))
                }
                (None, None) if types.is_optional(field.ty) => Ok(()),
                (None, None) => Err(self.issue(&path, || (types.display(field.ty), super::MISSING_FIELD.into()))),
            };
            if checked.is_err() {
                self.mismatch_or_stop(&mut fits)?;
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
        let checked = self.check(field.ty, value, path);
        self.constrain(&field.constraints, checked, value, path)
    }

    /// Whether `null` says that the field is left out. A model says so of a quoted field that its sources do not give.
    fn means_absent(&self, field: &Field) -> bool {
        let is_optional = self.types.is_optional(field.ty);
        self.settings.null_means_absent && !self.types.is_required(field)
            || field.default.is_some() && !is_optional && field.quoting == Some(Quoting::Quoted)
    }

    fn default(&mut self, field: &Field, default: &Expr, path: &Path) -> Result<Value, Mismatch> {
        let outer = self.defaults_left;
        let value = match outer == Some(0) || path.depth() > limits::NESTING {
            // A default such as `{}` has defaults of its own, which may lead back to it.
            true => Err("one that holds defaults without end".into()),
            false => eval::Scope::of(self.types, &Value::Null).value(default).map_err(|failure| failure.message),
        };
        let value = value.map_err(|cause| self.issue(path, || ("a default that can be worked out".into(), cause)))?;
        self.defaults_left = Some(outer.map_or(NESTED_DEFAULTS, |left| left - 1));
        let checked = self.field(field, &value, path);
        self.defaults_left = self.defaults_left.filter(|_| outer.is_some());
        Ok(checked?.unwrap_or(value))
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
