//! The conversions of `Repair(full)`. A string is converted only to the value that it literally spells,
//! such as `"30"` to `30`.

use halo_check::ir::{Coercion, Type, TypeId};
use smol_str::SmolStr;

use super::walk::{Checked, Path, Walk};
use crate::json::{MAX_ENCODINGS, Reader};
use crate::value::{Number, Value};

impl Walk<'_, '_> {
    /// `None` when no allowed conversion applies.
    pub(super) fn convert(&mut self, ty: TypeId, text: &str, path: &Path) -> Option<Checked> {
        let repair = self.settings.repair?;
        let text = text.trim();
        let allowed = |coercion| repair.allow.contains(&coercion);
        let (coercion, value) = match &self.types[ty] {
            Type::Integer if allowed(Coercion::StrToInt) => (Coercion::StrToInt, Value::Number(integer(text)?)),
            Type::Number if allowed(Coercion::StrToFloat) => {
                (Coercion::StrToFloat, Value::Number(Number::parse(text).ok()?))
            }
            Type::Boolean if allowed(Coercion::StrToBool) => (Coercion::StrToBool, Value::Bool(boolean(text)?)),
            Type::Enum(members) if allowed(Coercion::StrToEnum) => {
                (Coercion::StrToEnum, Value::String(member(members, text)?))
            }
            container @ (Type::Array(_) | Type::Map(_) | Type::Schema(_)) if allowed(Coercion::StrToJson) => {
                let opener = if matches!(container, Type::Array(_)) { '[' } else { '{' };
                if !text.starts_with(opener) || self.encodings == MAX_ENCODINGS {
                    return None;
                }
                // Limit the reader's tolerance so that it does not guess: `"[roof]"` is a label, not a list.
                let mut reader = Reader::new(text, Some(repair.tolerance.min(1))).nested(path.depth());
                (Coercion::StrToJson, reader.whole().ok()?)
            }
            _ => return None,
        };
        if let Some(changes) = &mut self.changes {
            changes.note(coercion.into(), || path.spell());
        }
        if coercion != Coercion::StrToJson {
            return Some(Ok(Some(value)));
        }
        self.encodings += 1;
        let checked = self.check(ty, &value, path);
        self.encodings -= 1;
        Some(checked.map(|changed| changed.or(Some(value))))
    }
}

fn integer(text: &str) -> Option<Number> {
    // In much of the world `2.000` is two thousand.
    if text.ends_with(".000") {
        return None;
    }
    Number::parse(text).ok()?.as_integer()
}

fn boolean(text: &str) -> Option<bool> {
    [("true", true), ("false", false)]
        .into_iter()
        .find(|(word, _)| word.eq_ignore_ascii_case(text))
        .map(|(_, flag)| flag)
}

/// The member that differs from the text only in case, if there is exactly one.
fn member(members: &[SmolStr], text: &str) -> Option<SmolStr> {
    if let Some(exact) = members.iter().find(|member| *member == text) {
        return Some(exact.clone());
    }
    let mut alike = members.iter().filter(|member| {
        if member.is_ascii() {
            member.eq_ignore_ascii_case(text)
        } else {
            text.len() <= member.len() * 3 && member.to_lowercase() == text.to_lowercase()
        }
    });
    alike.next().filter(|_| alike.next().is_none()).cloned()
}
