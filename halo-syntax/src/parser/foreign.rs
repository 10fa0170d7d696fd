//! Habits from other languages, each reported with what Halo has for it.

use super::cursor::Cursor;
use crate::lexer::Kind;
use crate::{ErrorKind, Span, SyntaxError};

/// `enum Colour { Red, Green }`
pub(super) fn enumeration(cursor: &Cursor) -> Option<SyntaxError> {
    if cursor.source(0) != "enum" || !cursor.is_name(1) {
        return None;
    }
    let close = cursor.peek(2).partner.filter(|_| cursor.kind(2) == Kind::OpenBrace).map(|close| close as usize);
    let members = (cursor.at + 3..close.unwrap_or(0)).map(|index| cursor.token(index));
    let member = |token: &crate::lexer::Token| match (token.kind, &cursor.text[token.range()]) {
        (Kind::Word, word) => Some(format!("\"{word}\"")),
        (Kind::String, literal) => Some(literal.to_owned()),
        _ => None,
    };
    let members: Option<Vec<_>> = members.filter(|token| token.kind != Kind::Comma).map(member).collect();
    let (name, message) = (cursor.source(1), "an enum is written as a type whose branches are strings");
    Some(match close.zip(members.filter(|members| !members.is_empty())) {
        Some((close, members)) => {
            let meant = format!("type {name} = {}", members.join(" | "));
            let error = SyntaxError::new(ErrorKind::Unexpected, cursor.span_over(cursor.at..close + 1), message);
            error.help(format!("write `{meant}`")).replacement(meant)
        }
        None => SyntaxError::new(ErrorKind::Unexpected, cursor.span_over(cursor.at..cursor.at + 1), message)
            .help(format!("write `type {name} = \"one\" | \"other\"`")),
    })
}

/// Reports an operator that is a function in Halo. `operands` are the tokens of each of its operands.
pub(super) fn operator(
    cursor: &mut Cursor,
    (symbol, function): (&str, &str),
    operands: &[std::ops::Range<usize>],
) -> Span {
    let source = |tokens: &std::ops::Range<usize>| match tokens.is_empty() {
        true => "…",
        false => &cursor.text[cursor.token(tokens.start).start as usize..cursor.token(tokens.end - 1).end as usize],
    };
    let span = cursor.span_over(operands[0].start..cursor.at);
    // A chain of them is one mistake, and must not be copied once for each operator.
    if cursor.is_silent() {
        return span;
    }
    let meant = format!("{function}({})", operands.iter().map(source).collect::<Vec<_>>().join(", "));
    let error = SyntaxError::new(ErrorKind::Unexpected, span, format!("Halo has no `{symbol}` operator"));
    let error = error.help(format!("write `{meant}`"));
    cursor.report(if operands.iter().any(|tokens| tokens.is_empty()) { error } else { error.replacement(meant) });
    span
}

/// Reports `(x) => …` and `(a, b) => …` as an argument, and passes what is before the body.
pub(super) fn bracketed_parameter(cursor: &mut Cursor) -> Option<crate::ast::Name> {
    let close = cursor.peek(0).partner.filter(|_| cursor.kind(0) == Kind::OpenParen && cursor.is_name(1))? as usize;
    if cursor.token(close + 1).kind != Kind::FatArrow {
        return None;
    }
    let (span, is_alone) = (cursor.span_over(cursor.at..close + 1), close == cursor.at + 2);
    cursor.advance();
    let name = cursor.name()?;
    let error = SyntaxError::new(ErrorKind::Unexpected, span, "a lambda has one parameter, with no parentheses");
    let error = error.help(format!("write `{} => …`", name.text));
    cursor.report(if is_alone { error.replacement(&*name.text) } else { error });
    cursor.at = close + 1;
    Some(name)
}
