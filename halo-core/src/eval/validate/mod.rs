//! Checks a value against a type.
//!
//! A valid value is walked once and is shared, not copied, unless a part of it has to change. Only an invalid value is
//! walked a second time, to build the messages for its issues.

mod constraint;
mod convert;
mod object;
mod union;
mod walk;

use halo_check::ir::{Repair, TypeId, Types};

use crate::json::{Changes, path};
use crate::{Issue, value::Value};
use walk::{Path, Walk};

/// What an issue has found where a required field is left out.
pub(crate) const MISSING_FIELD: &str = "nothing (the field is missing)";

/// Returns the value with its fields in the schema's order, or else every mismatch, with paths that start at `$`.
pub fn validate(types: &Types, ty: TypeId, value: &Value) -> Result<Value, Vec<Issue>> {
    Validator::new(types).validate(ty, value)
}

/// The path of a field of the root: `$.name`, or `$["due-date"]`.
pub fn field_path(name: &str) -> String {
    let mut path = path::root();
    path::push_field(&mut path, name);
    path
}

#[derive(Clone, Copy)]
pub(crate) struct Validator<'a> {
    pub(crate) types: &'a Types,
    /// Says which strings may be converted.
    pub(crate) repair: Option<&'a Repair>,
    pub(crate) null_means_absent: bool,
    /// Skips `@expect` conditions, which no grammar can express.
    pub(crate) shape_only: bool,
}

impl<'a> Validator<'a> {
    pub(crate) fn new(types: &'a Types) -> Self {
        Self { types, repair: None, null_means_absent: false, shape_only: false }
    }

    pub(crate) fn validate(self, ty: TypeId, value: &Value) -> Result<Value, Vec<Issue>> {
        self.fit(ty, value, None).ok_or_else(|| self.issues(ty, value))
    }

    /// Gives up at the first mismatch. `changes` receives the conversions.
    pub(crate) fn fit(self, ty: TypeId, value: &Value, changes: Option<&mut Changes>) -> Option<Value> {
        let changed = Walk::new(self, changes, None).check(ty, value, &Path::Root).ok()?;
        Some(changed.unwrap_or_else(|| value.clone()))
    }

    pub(crate) fn issues(self, ty: TypeId, value: &Value) -> Vec<Issue> {
        let mut walk = Walk::new(self, None, Some(Vec::new()));
        let _ = walk.check(ty, value, &Path::Root);
        walk.issues.unwrap_or_default()
    }
}
