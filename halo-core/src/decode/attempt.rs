//! Distinguishes a failed attempt at the answer from a template, an echo of the schema, or unrelated data.
//!
//! A failed attempt may be the model's correction of a valid value in the same reply, so the valid
//! value cannot be trusted either.

use std::collections::HashSet;

use halo_check::ir::{Type, TypeId, Types};

use crate::json::is_placeholder;
use crate::value::Value;

const QUOTES: [char; 6] = ['"', '\'', '“', '”', '‘', '’'];

/// How many bytes of a value are inspected. The limit keeps the total work linear.
const GLANCE: usize = 120;

/// The features by which an attempt at a value of one type is recognised.
#[derive(Default)]
pub(super) struct TypeShape<'a> {
    /// The names of the type's fields, at any depth.
    keys: Vec<&'a str>,
    /// The field names that are not nested in another field.
    own_keys: HashSet<&'a str>,
    is_map: bool,
    is_list: bool,
}

impl<'a> TypeShape<'a> {
    /// With no type, any key and any item may be a part of the answer.
    pub(super) fn of_anything() -> Self {
        Self { is_map: true, is_list: true, ..Self::default() }
    }

    pub(super) fn of(types: &'a Types, ty: TypeId) -> Self {
        let (mut type_shape, mut seen, mut pending) = (Self::default(), HashSet::new(), vec![(ty, true)]);
        while let Some((ty, outermost)) = pending.pop() {
            match &types[ty] {
                _ if !seen.insert((ty, outermost)) => {}
                Type::Optional(present) => pending.push((*present, outermost)),
                Type::Union(branches) => pending.extend(branches.iter().map(|branch| (*branch, outermost))),
                Type::Array(item) => {
                    type_shape.is_list |= outermost && !matches!(types[*item], Type::Schema(_));
                    pending.push((*item, outermost));
                }
                Type::Map(_) => type_shape.is_map |= outermost,
                Type::Schema(id) => {
                    for field in &types[*id].fields {
                        type_shape.keys.push(&field.name);
                        type_shape.own_keys.extend(outermost.then_some(field.name.as_str()));
                        pending.push((field.ty, false));
                    }
                }
                _ => {}
            }
        }
        type_shape
    }

    /// Whether the text of an invalid value gives real data, either for one of the type's keys or as a list item.
    pub(super) fn is_attempt(&self, broken: &str) -> bool {
        if broken.contains("\"properties\"") && !self.keys.contains(&"properties") {
            return false;
        }
        (self.is_list && broken.starts_with('[') && starts_with_data(broken))
            || broken
                .match_indices([':', '：'])
                .any(|(at, colon)| self.ends_with_key(&broken[..at]) && starts_with_data(&broken[at + colon.len()..]))
    }

    /// Whether most of an object's keys are top-level fields of the type. For a map, any object qualifies.
    pub(super) fn has_its_keys(&self, value: &Value) -> bool {
        value.as_object().map(|object| object.entries()).is_some_and(|entries| {
            let known = entries.iter().filter(|(key, _)| self.own_keys.contains(key.as_str())).count();
            self.is_map || 2 * known > entries.len()
        })
    }

    fn ends_with_key(&self, text: &str) -> bool {
        let text = text.trim_end().trim_end_matches(QUOTES);
        let is_whole = |before: &str| !before.ends_with(|last: char| last.is_alphanumeric() || last == '_');
        self.is_map || self.keys.iter().any(|key| text.strip_suffix(key).is_some_and(is_whole))
    }
}

/// Whether the text starts with real data rather than a placeholder, a range or a list of choices. An object does not
/// count by itself, because its fields are checked separately.
fn starts_with_data(text: &str) -> bool {
    let text = text.trim_start_matches(|first: char| first.is_whitespace() || first == '[');
    let text = &text[..text.floor_char_boundary(GLANCE)];
    let (value, after) = match text.strip_prefix(QUOTES) {
        Some(inside) => inside.split_once(QUOTES).unwrap_or((inside, "")),
        None if text.starts_with('{') => return false,
        None => text.split_at(text.find([',', '}', ']', '\n', '|', '<', '?', '/', '(']).unwrap_or(text.len())),
    };
    let (value, after) = (value.trim(), after.trim_start());
    let is_choice = after.starts_with('|') || after.starts_with("or ") || value.contains('|');
    let is_range = ["-", "..", " to "].iter().filter_map(|dash| value.split_once(dash)).any(|(low, high)| {
        !text.starts_with(QUOTES) && low.parse::<f64>().is_ok() && high.parse::<f64>().is_ok_and(|high| high >= 0.0)
    });
    let is_blank_to_fill = value.starts_with('<') || !value.contains(char::is_alphanumeric);
    !(is_choice || is_range || is_blank_to_fill || is_placeholder(value, false))
}
