//! Spaces out the expressions and tags inside strings. A placeholder that is only a path stays as it was written.

use super::writer::Writer;
use crate::lexer::lex;
use crate::lexer::placeholder::{self, split_keyword};
use crate::lexer::string::Piece;
use crate::parser::tags;

/// The text has to parse.
pub(super) fn space_out(text: String) -> String {
    if !text.contains("{{") {
        return text;
    }
    let (mut spaced, mut copied) = (String::with_capacity(text.len()), 0);
    for inside in tags(&text) {
        spaced.push_str(&text[copied..inside.start]);
        copied = inside.end;
        let written = &text[inside];
        spaced.push_str(&respaced(written).unwrap_or_else(|| written.into()));
    }
    spaced + &text[copied..]
}

/// `None` if the result would be read differently, as `{{a ?? - b}}` would without its last space.
fn respaced(inside: &str) -> Option<String> {
    let (keyword, rest) = split_keyword(inside);
    let (keyword, rest) = match rest.trim_start().strip_prefix("if") {
        Some(condition) if keyword == "#else" => ("#else if", condition),
        _ => (keyword, rest),
    };
    let lexed = lex(rest);
    let mut writer = Writer::new(rest, &lexed);
    writer.phrase(rest.len() as u32);
    let phrase = writer.layout.print(usize::MAX);
    let whole = format!("{keyword} {phrase}");
    let whole = whole.trim();
    // An object's braces must not touch those of the tag.
    let padding = if whole.starts_with('{') || whole.ends_with('}') { " " } else { "" };
    let respaced = [padding, whole, padding].concat();
    let is_tag = matches!(placeholder::read(&["{{", &respaced, "}}"].concat(), 0).0, Piece::Tag(_));
    (is_tag && super::content(rest, &lexed).eq(super::content(&phrase, &lex(&phrase)))).then_some(respaced)
}
