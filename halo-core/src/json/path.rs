//! Spells the path of a part of a value, such as `$.items[2]["due-date"]`.

use crate::value::Value;

/// Longer keys are truncated, because a key may be huge and is repeated in the path of everything below it.
const SHOWN_CHARS: usize = 100;

pub(crate) fn root() -> String {
    let mut path = String::with_capacity(32);
    path.push('$');
    path
}

pub(crate) fn push_field(path: &mut String, name: &str) {
    let plain = name.len() <= SHOWN_CHARS
        && name.as_bytes().first().is_some_and(|first| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if plain {
        path.push('.');
        path.push_str(name);
        return;
    }
    let shown = match name.char_indices().nth(SHOWN_CHARS) {
        Some((cut, _)) => Value::from(format!("{}…", &name[..cut])),
        None => Value::from(name),
    };
    path.push_str(&format!("[{shown}]"));
}

/// The length of the first step (`.name`, `["name"]` or `[2]`) of a path whose `$` has been removed.
pub(crate) fn first_step(path: &str) -> usize {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let next = path.char_indices().skip(1).find(|(_, character)| {
        is_quoted ^= *character == '"' && !is_escaped;
        is_escaped = *character == '\\' && !is_escaped;
        !is_quoted && matches!(character, '.' | '[')
    });
    next.map_or(path.len(), |(at, _)| at)
}

pub(crate) fn push_index(path: &mut String, index: usize) {
    fn push_digits(path: &mut String, number: usize) {
        if number >= 10 {
            push_digits(path, number / 10);
        }
        path.push(char::from(b'0' + (number % 10) as u8));
    }
    path.push('[');
    push_digits(path, index);
    path.push(']');
}
