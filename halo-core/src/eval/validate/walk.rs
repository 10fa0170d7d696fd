//! The walk through a value and its type.

use halo_check::ir::{Constraint, Type, TypeId, Types};
use halo_check::nearest;
use smol_str::SmolStr;

use super::union::Choices;
use super::{Validator, constraint};
use crate::json::{Changes, path};
use crate::value::{Number, Object, Value};
use crate::{Issue, limits};

pub(super) struct Mismatch;

/// `Ok(None)` means that the value is valid as it is, and `Ok(Some(_))` holds a changed value to use instead.
pub(super) type Checked = Result<Option<Value>, Mismatch>;

/// The path to the current value, as a linked list on the stack. It is formatted only for an issue or a change.
#[derive(Clone, Copy)]
pub(super) enum Path<'p> {
    Root,
    Field(&'p Path<'p>, &'p str),
    Item(&'p Path<'p>, usize),
}

impl Path<'_> {
    pub(super) fn spell(&self) -> String {
        match *self {
            Self::Root => path::root(),
            Self::Field(parent, name) => {
                let mut path = parent.spell();
                path::push_field(&mut path, name);
                path
            }
            Self::Item(parent, index) => {
                let mut path = parent.spell();
                path::push_index(&mut path, index);
                path
            }
        }
    }

    pub(super) fn depth(&self) -> usize {
        match self {
            Self::Root => 0,
            Self::Field(parent, _) | Self::Item(parent, _) => parent.depth() + 1,
        }
    }
}

pub(super) struct Walk<'a, 'c> {
    pub(super) settings: Validator<'a>,
    pub(super) types: &'a Types,
    pub(super) changes: Option<&'c mut Changes>,
    /// With `None`, the walk ends at the first mismatch.
    pub(super) issues: Option<Vec<Issue>>,
    pub(super) converts: bool,
    /// How many levels of JSON encoded inside a string the walk has entered.
    pub(super) encodings: usize,
    pub(super) choices: Choices,
    /// While a default is filled in: how many more defaults inside it may be.
    pub(super) defaults_left: Option<usize>,
}

impl<'a, 'c> Walk<'a, 'c> {
    pub(super) fn new(settings: Validator<'a>, changes: Option<&'c mut Changes>, issues: Option<Vec<Issue>>) -> Self {
        let converts = settings.repair.is_some_and(|repair| !repair.allow.is_empty());
        Self {
            settings,
            types: settings.types,
            changes,
            issues,
            converts,
            encodings: 0,
            choices: Choices::default(),
            defaults_left: None,
        }
    }

    #[inline]
    pub(super) fn check(&mut self, ty: TypeId, value: &Value, path: &Path) -> Checked {
        match (ty, value) {
            (TypeId::STRING, Value::String(_))
            | (TypeId::NUMBER, Value::Number(_))
            | (TypeId::BOOLEAN, Value::Bool(_))
            | (TypeId::ANY | TypeId::ERROR, _) => Ok(None),
            _ => self.check_as(ty, ty, value, path),
        }
    }

    /// `written` is the type to name in an issue: `ty`, or the optional type around it.
    fn check_as(&mut self, ty: TypeId, written: TypeId, value: &Value, path: &Path) -> Checked {
        let checked = self.check_shape(ty, written, value, path);
        self.constrain(self.types.constraints(ty), checked, value, path)
    }

    /// Holds a value, whose type has been `checked`, to some constraints.
    #[inline]
    pub(super) fn constrain(
        &mut self,
        constraints: &[Constraint],
        checked: Checked,
        value: &Value,
        path: &Path,
    ) -> Checked {
        if constraints.is_empty() {
            return checked;
        }
        let mut fits = true;
        if checked.is_err() {
            self.mismatch_or_stop(&mut fits)?;
        }
        for rule in constraints {
            let value = if let Ok(Some(changed)) = &checked { changed } else { value };
            // If the value has the wrong type, skip its constraints. A list is the exception, because a wrong length is
            // still worth reporting.
            if (checked.is_ok() || value.as_array().is_some()) && !constraint::holds(rule, value) {
                self.issue(path, || constraint::words(rule, value));
                self.mismatch_or_stop(&mut fits)?;
            }
        }
        if fits { checked } else { Err(Mismatch) }
    }

    fn check_shape(&mut self, ty: TypeId, written: TypeId, value: &Value, path: &Path) -> Checked {
        let types = self.types;
        match (&types[ty], value) {
            (Type::Any | Type::Error, _)
            | (Type::Null | Type::Optional(_), Value::Null)
            | (Type::Boolean, Value::Bool(_))
            | (Type::Number, Value::Number(_))
            | (Type::String, Value::String(_)) => Ok(None),
            (Type::Integer, Value::Number(number)) if is_plain_integer(number) => Ok(None),
            (Type::Integer, Value::Number(number)) if let Some(integer) = number.as_integer() => {
                Ok(Some(Value::Number(integer)))
            }
            (Type::Enum(members), Value::String(text)) if members.contains(text) => Ok(None),
            (date, Value::String(text)) if let Some(format) = date.format() => match format.admits(text) {
                true => Ok(None),
                false => Err(self.issue(path, || (format.expected().into(), value.describe()))),
            },
            (Type::Optional(present), _) => self.check_as(*present, written, value, path),
            (Type::Array(item), Value::Array(items)) => self.list(*item, items, path),
            (Type::Map(member), Value::Object(object)) => self.map(*member, object, path),
            (Type::Schema(schema), Value::Object(object)) => self.object(&types[*schema], object, path),
            (Type::Union(branches), _) => self.union(ty, branches, written, value, path),
            (_, Value::String(text))
                if self.converts
                    && let Some(checked) = self.convert(ty, text, path) =>
            {
                checked
            }
            _ => Err(self.mismatch(written, value, path)),
        }
    }

    fn list(&mut self, item_type: TypeId, items: &[Value], path: &Path) -> Checked {
        let parts = items.iter().enumerate().map(|(index, item)| (item, Path::Item(path, index)));
        Ok(self.each(item_type, parts)?.map(|changed| changed.into_iter().collect()))
    }

    fn map(&mut self, member_type: TypeId, object: &Object, path: &Path) -> Checked {
        let entries = object.entries();
        let parts = entries.iter().map(|(key, member)| (member, Path::Field(path, key)));
        let keys = entries.iter().map(|(key, _)| SmolStr::clone(key));
        Ok(self.each(member_type, parts)?.map(|changed| Value::Object(keys.zip(changed).collect())))
    }

    /// Checks each part against `ty`. Returns all the parts if any of them changed, and `None` otherwise.
    fn each<'v>(
        &mut self,
        ty: TypeId,
        parts: impl ExactSizeIterator<Item = (&'v Value, Path<'v>)> + Clone,
    ) -> Result<Option<Vec<Value>>, Mismatch> {
        if ty == TypeId::ANY {
            return Ok(None);
        }
        let (mut copy, mut fits) = (None, true);
        for (index, (part, path)) in parts.clone().enumerate() {
            match (self.check(ty, part, &path), &mut copy) {
                (Ok(None), None) => {}
                (Ok(Some(changed)), None) => {
                    let mut all = Vec::with_capacity(parts.len());
                    all.extend(parts.clone().take(index).map(|(earlier, _)| earlier.clone()));
                    all.push(changed);
                    copy = Some(all);
                }
                (Ok(changed), Some(all)) => all.push(changed.unwrap_or_else(|| part.clone())),
                (Err(Mismatch), _) => self.mismatch_or_stop(&mut fits)?,
            }
        }
        if fits { Ok(copy) } else { Err(Mismatch) }
    }

    /// Notes a mismatch in `fits`. Returns `Ok`, so that the walk continues, only if it is still collecting issues.
    pub(super) fn mismatch_or_stop(&self, fits: &mut bool) -> Result<(), Mismatch> {
        *fits = false;
        if self.issues.as_ref().is_some_and(|issues| issues.len() < limits::ISSUES) { Ok(()) } else { Err(Mismatch) }
    }

    /// `words` gives what was expected and what was found.
    #[cold]
    pub(super) fn issue(&mut self, path: &Path, words: impl FnOnce() -> (String, String)) -> Mismatch {
        if let Some(issues) = self.issues.as_mut().filter(|issues| issues.len() < limits::ISSUES) {
            let (expected, found) = words();
            issues.push(Issue { path: path.spell(), expected, found });
        }
        Mismatch
    }

    pub(super) fn mismatch(&mut self, ty: TypeId, value: &Value, path: &Path) -> Mismatch {
        let types = self.types;
        self.issue(path, || (types.display(ty), describe(types, ty, value, matches!(path, Path::Root))))
    }
}

fn is_plain_integer(number: &Number) -> bool {
    let text = number.as_str();
    text != "-0" && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
}

fn describe(types: &Types, ty: TypeId, value: &Value, is_root: bool) -> String {
    match (&types[ty], value) {
        (Type::Optional(present), _) => describe(types, *present, value, is_root),
        (Type::Enum(members), Value::String(text)) if let Some(member) = nearest(text, members) => {
            format!("{} (did you mean {member:?}?)", value.describe())
        }
        // A reply that could not be parsed as JSON is passed on as a string, and fails here, so give the parse error.
        (_, Value::String(text)) if is_root && let Some(cause) = crate::json::why_not_json(text) => {
            format!("text that is not JSON: {cause}")
        }
        (Type::Integer, Value::Number(number)) if number.to_decimal().is_integer() => {
            format!("{}, which does not fit in 64 bits", value.describe())
        }
        _ => value.describe(),
    }
}
