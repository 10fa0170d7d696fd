//! Decides from a value's position in the reply whether it is the answer.
//!
//! A value that fits the type may still be a citation, a field of a larger record, an example, or the start of
//! something longer. An answer is set apart from the prose, and no more of its data follows it. Only the text around
//! the chosen value is read, and only once.

use std::fmt;

use super::remarks;
use crate::json::{is_blank, starts_with_key};
use crate::value::Value;

/// The most words in a key. A longer label is taken for a sentence that ends in a colon.
const LONGEST_KEY_WORDS: usize = 3;

/// A line with one of these labels is a comment on the answer, not a sibling field.
const COMMENT_LABELS: [&str; 6] = ["Note", "Reasoning", "Explanation", "Analysis", "Thought", "Summary"];

/// Why a value that fits is not taken as the answer.
#[derive(Clone, Copy)]
pub(super) enum Misplaced {
    InSentence,
    InRecord,
    Example,
    Continued,
    Incomplete,
}

impl fmt::Display for Misplaced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InSentence => "stands inside a sentence, where it may be a citation, a draft or an example",
            Self::InRecord => "is one field of a larger record",
            Self::Example => "is offered as an example, a draft or a citation, and not as the answer",
            Self::Continued => "is followed by more data, which would be lost",
            Self::Incomplete => "comes with a remark that items were left out",
        })
    }
}

/// Whether the value is given as the answer, going by the text before and after it.
pub(super) fn check_place(value: &Value, before: &str, after: &str) -> Result<(), Misplaced> {
    if before.is_empty() && after.is_empty() {
        return Ok(());
    }
    // Flat lists such as `[1, 2]` and `["a"]` occur in ordinary prose, so they face stricter rules than objects.
    let is_flat = is_flat_list(value);
    if is_field(before, after) {
        Err(Misplaced::InRecord)
    } else if remarks::offer_an_example(before, after, is_flat) || remarks::label_as_no_answer(before, after, is_flat) {
        Err(Misplaced::Example)
    } else if stands_apart(before, after, is_flat) || (!is_flat && remarks::state_plainly(before, after)) {
        Ok(())
    } else {
        Err(Misplaced::InSentence)
    }
}

/// Checks that the value is the complete answer: no more data follows, and no remark says that items were left out.
pub(super) fn check_whole(value: &Value, before: &str, after: &str) -> Result<(), Misplaced> {
    if is_continued(value, after) {
        Err(Misplaced::Continued)
    } else if remarks::admit_an_omission(before, after) && holds_list(value) {
        Err(Misplaced::Incomplete)
    } else {
        Ok(())
    }
}

pub(super) fn is_flat_list(value: &Value) -> bool {
    value.as_array().is_some_and(|items| !items.iter().any(|item| matches!(item, Value::Object(_) | Value::Array(_))))
}

fn holds_list(value: &Value) -> bool {
    match value {
        Value::Object(object) => object.entries().iter().any(|(_, field)| holds_list(field)),
        _ => value.as_array().is_some(),
    }
}

/// Space within a line, and the emphasis or quotes that may surround a value.
fn is_trim(character: char) -> bool {
    character != '\n' && (is_blank(character) || "*_`\"'“”{}".contains(character))
}

/// Whether the value starts a line or a sentence, or follows a colon, a tag or a fence.
fn stands_apart(before: &str, after: &str, is_flat: bool) -> bool {
    let lead = before.trim_end_matches(is_trim);
    let line = last_line(before);
    if line.trim_end().trim_end_matches(|last: char| last.is_ascii_alphanumeric()).ends_with("```") {
        return true;
    }
    let mut backwards = lead.chars().rev();
    match (backwards.next(), backwards.next().unwrap_or(' ')) {
        // A flat list may be the subject of a sentence, as in `[1, 2] are the sources.`
        (None | Some('\n'), _) => !(is_flat && after.trim_start_matches(' ').starts_with(char::is_lowercase)),
        (Some(':' | '：' | '=' | '>' | '▷' | '!' | '！'), _) => true,
        // The value follows a marker such as `[TOOL_CALLS]` or `<![CDATA[`.
        (Some(']' | '['), last) if last.is_ascii_uppercase() => true,
        // The remaining cases exclude flat lists, because a citation such as `[1]` often follows a full stop.
        _ if is_flat => false,
        (Some('.'), _) => !lead.ends_with("e.g."),
        (Some('。' | '?' | ']'), _) => true,
        // No word precedes the value on its line, only something like a bullet, an arrow or a terminal escape code.
        _ if !line.chars().zip(line.chars().skip(1)).any(|(a, b)| a.is_alphabetic() && b.is_alphabetic()) => true,
        // The value is the argument of a call, as in `callback({…})`.
        (Some('('), last) => last.is_alphanumeric(),
        _ => false,
    }
}

fn last_line(text: &str) -> &str {
    text.rsplit_once('\n').map_or(text, |(_, line)| line)
}

/// The start of a line of YAML, TOML or a Markdown list of fields: `age: 36`, `- **Age:** 36`, `age = 36`.
struct Field<'t> {
    key: &'t str,
    is_nested: bool,
    value: &'t str,
}

impl<'t> Field<'t> {
    fn read(line: &'t str) -> Option<Self> {
        let text = without_bullet(line);
        let in_key = |next: char| next.is_alphanumeric() || " _-*'\"".contains(next);
        let (key, rest) = text.split_at(text.find(|next| !in_key(next))?);
        let (key, value) = (key.trim_matches(is_trim), rest.strip_prefix([':', '：', '='])?);
        let is_key = (1..=LONGEST_KEY_WORDS).contains(&key.split_whitespace().count()) && !value.starts_with("//");
        is_key.then(|| Self { key, is_nested: text.len() < line.len(), value: value.trim_matches(is_trim) })
    }

    /// Whether the key looks like an identifier rather than a heading.
    fn is_code(&self) -> bool {
        self.key.starts_with(char::is_lowercase) && !self.key.contains(' ')
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(char::is_lowercase) && text.chars().all(|next| next.is_alphanumeric() || "._-".contains(next))
}

fn without_bullet(line: &str) -> &str {
    let text = line.trim_start();
    text.strip_prefix("- ").or_else(|| text.strip_prefix("* ")).unwrap_or(text)
}

/// Whether the value belongs to a key that has other keys around it.
fn is_field(before: &str, after: &str) -> bool {
    let mut above = before.rsplit('\n');
    let own_line = above.next().unwrap_or_default();
    let is_below_key = without_bullet(own_line).is_empty();
    let key_line = if is_below_key { above.next().unwrap_or_default() } else { own_line };
    // Several fields may share a line, as in `name: Ada, spouse: {…}`.
    let (same_line, key_text) = key_line.rsplit_once([',', ';']).map_or(("", key_line), |(a, b)| (a, b.trim_start()));
    let Some(field) = Field::read(key_text).filter(|field| field.value.is_empty()) else { return false };
    let is_heading = is_below_key && own_line.is_empty() && !field.is_code();
    if is_heading || (!field.is_nested && remarks::names_the_answer(field.key)) {
        return false;
    }
    let is_sibling = |line: &str| {
        let is_table_header =
            line.strip_prefix('[').and_then(|rest| rest.trim_end().strip_suffix(']')).is_some_and(is_name);
        line.starts_with("```yaml")
            || (is_table_header && field.is_code())
            || Field::read(line).is_some_and(|other| {
                (other.key != field.key || field.is_nested) && (field.is_code() || !COMMENT_LABELS.contains(&other.key))
            })
    };
    // For a heading, only adjacent lines count as siblings. For an identifier key all lines do, because a record may
    // contain blank lines and long values.
    let reach = if field.is_code() { usize::MAX } else { 1 };
    let mut below = after.split('\n');
    let rest_of_line = below.next().and_then(|rest| rest.strip_prefix([',', ';'])).unwrap_or_default();
    let is_near = |(distance, line): (usize, &str)| {
        is_sibling(line) && (distance == 0 || Field::read(line).is_some_and(|other| other.is_code()))
    };
    // The first case covers keyword arguments, as in `Person(name="Ada", spouse={…})`.
    is_sibling(same_line.split_once('(').map_or(same_line, |(_, arguments)| arguments))
        || is_sibling(same_line)
        || is_sibling(rest_of_line)
        || above.take(reach).enumerate().any(is_near)
        || below.take(reach).enumerate().any(is_near)
}

/// Whether another item or field comes after the closing bracket.
fn is_continued(value: &Value, after: &str) -> bool {
    let next = after.trim_start_matches(|next: char| is_blank(next) || matches!(next, ',' | '+' | '`'));
    if value.as_array().is_none() {
        return starts_with_key(next);
    }
    let line = next.lines().next().unwrap_or_default().trim_end();
    let item_end = match line.chars().next() {
        Some(quote @ ('"' | '\'')) => line[1..].split_once(quote).map(|(_, rest)| rest),
        Some('0'..='9') => Some(line.trim_start_matches(|digit: char| digit.is_ascii_digit() || digit == '.')),
        _ => None,
    };
    let is_next_line = after[..after.len() - next.len()].trim_matches([' ', '\r']) == "\n";
    item_end.is_some_and(|rest| rest.is_empty() || rest.starts_with(',')) || (is_next_line && line.starts_with("- "))
}
