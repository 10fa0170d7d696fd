//! Handles the `null` with which a model says that the sources do not give a required field.

use halo_check::ir::{Constraint, Field, Quoting, Type, TypeId, Types};

use crate::failure::{ErrorKind, Failure, Issue};
use crate::json::path;
use crate::value::Value;

/// Whether a model may answer `null` for a field whose type does not allow it. `quoting` is the setting in effect for
/// the field. A list that may be empty needs no `null`, and an object's fields are declined one by one.
pub(crate) fn may_be_declined(types: &Types, field: &Field, quoting: Option<Quoting>) -> bool {
    let is_scalar =
        |ty: &TypeId| matches!(types[*ty], Type::String | Type::Number | Type::Integer | Type::Date | Type::DateTime);
    let needs_items = || {
        field
            .constraints
            .iter()
            .chain(types.constraints(field.ty))
            .any(|rule| matches!(rule, Constraint::MinLength(1..)))
    };
    quoting == Some(Quoting::Quoted)
        && match &types[field.ty] {
            Type::Union(branches) => branches.iter().any(is_scalar),
            Type::Array(item) => needs_items() && types.quotes(*item, quoting),
            _ => is_scalar(&field.ty),
        }
}

/// If a reply failed validation because it gave `null` for a quoted field, returns an error that says so.
pub(crate) fn declined(types: &Types, ty: TypeId, quoting: Option<Quoting>, misfit: &Failure) -> Option<Failure> {
    let null = Value::Null.describe();
    let is_declined = |issue: &&Issue| {
        issue.found == null
            && issue.path.strip_prefix('$').is_some_and(|path| ends_at_declinable_field(types, ty, quoting, path))
    };
    let issues: Vec<_> = misfit.issues.iter().filter(is_declined).collect();
    let first = issues.first()?.path.trim_start_matches(['$', '.']);
    Some(not_given(first, issues.iter().map(|issue| (issue.path.clone(), issue.expected.clone())).collect()))
}

/// The error for required fields that the input lacks. `fields` holds each one's path and type, and `first` is the name
/// to show for the first of them.
pub(crate) fn not_given(first: &str, fields: Vec<(String, String)>) -> Failure {
    let message = match fields.len() {
        ..=1 => format!("the input does not give `{first}`, which is required"),
        count => format!("the input does not give `{first}` and {} more of the required fields", count - 1),
    };
    let found = "null (the input does not give it)";
    let issues = fields.into_iter().map(|(path, expected)| Issue { path, expected, found: found.into() }).collect();
    Failure::new(ErrorKind::SchemaValidationError, message)
        .with_issues(issues)
        .with_help("make the field optional with `?`, or `@derived` if the model is to work it out")
}

/// Whether an issue's path ends at a field that may be declined. The branches of a union are all followed.
fn ends_at_declinable_field(types: &Types, ty: TypeId, quoting: Option<Quoting>, path: &str) -> bool {
    let (mut pending, mut seen) = (vec![(ty, quoting, path)], std::collections::HashSet::new());
    while let Some((ty, quoting, path)) = pending.pop() {
        let (step, rest) = path.split_at(path::first_step(path));
        match &types[ty] {
            _ if step.is_empty() || !seen.insert((ty, quoting, path.len())) => {}
            Type::Optional(present) => pending.push((*present, quoting, path)),
            Type::Union(branches) => pending.extend(branches.iter().map(|branch| (*branch, quoting, path))),
            Type::Array(inner) | Type::Map(inner) => pending.push((*inner, quoting, rest)),
            Type::Schema(id) => {
                let is_named = |field: &&Field| crate::eval::validate::field_path(&field.name)[1..] == *step;
                let Some(field) = types[*id].fields.iter().find(is_named) else { continue };
                let quoting = quoting.max(field.quoting);
                if rest.is_empty() && may_be_declined(types, field, quoting) {
                    return true;
                }
                pending.push((field.ty, quoting, rest));
            }
            _ => {}
        }
    }
    false
}
