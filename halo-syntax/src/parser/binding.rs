//! The grammar of `as name: Type`, and of the rules after it.

use chumsky::prelude::*;

use super::Shared;
use super::combinators::{Rule, terminal, token, when, word};
use super::cursor::Cursor;
use crate::ast::Binding;
use crate::lexer::{Kind, Token, is_word_character};
use crate::{ErrorKind, SyntaxError};

pub(super) const RULES: [&str; 3] = ["oneOf", "expect", "check"];

/// How many annotations in a row are looked past for a declaration. It keeps a very long row linear.
const LOOKAHEAD: usize = 64;

pub(super) fn binding<'a>(shared: &Shared<'a>) -> Rule<'a, Option<Binding>> {
    let name = terminal(|cursor| {
        cursor.binding = Some(cursor.source(0));
        Some(cursor.required_name("a name after `as`"))
    });
    word("as")
        .ignore_then(name)
        .then(token(Kind::Colon).ignore_then(shared.ty.clone()).or_not())
        .then(when(at_rule).ignore_then(shared.annotation.clone()).repeated().collect())
        .then_ignore(terminal(|cursor| cursor.binding.take()))
        .map(|((name, ty), rules)| Binding { name, ty, rules })
        .or_not()
        .then_ignore(terminal(rule_without_binding).repeated())
        .boxed()
}

/// Reports and passes a rule that follows a stage with no `as`, where it cannot be a directive either.
fn rule_without_binding(cursor: &mut Cursor) -> Option<()> {
    let rule = cursor.source(1);
    let end = (cursor.kind(0) == Kind::At && RULES.contains(&rule)).then(|| past_annotation(cursor, 0))?;
    if rule != "oneOf" && !cursor.kind(end).is_stage() {
        return None;
    }
    let span = cursor.span_over(cursor.at..cursor.at + 2);
    let error = SyntaxError::new(ErrorKind::Unexpected, span, format!("`@{rule}` needs a binding before it"));
    cursor.report(error.help(format!("write `as name: Type @{rule}(…)`")));
    cursor.at += end;
    Some(())
}

/// `@expect` is also a directive, so at the end of a pipeline it may belong to the declaration below. It is the
/// binding's if it names the binding, and is not laid out as part of that declaration.
fn at_rule(cursor: &Cursor) -> bool {
    if cursor.kind(0) != Kind::At || !RULES.contains(&cursor.source(1)) {
        return false;
    }
    let tokens = cursor.rest();
    let mut end = 0;
    for _ in 0..LOOKAHEAD {
        if cursor.source(end + 1) == "oneOf" {
            return true;
        }
        end = past_annotation(cursor, end);
        if cursor.kind(end) != Kind::At {
            break;
        }
    }
    if !cursor.peek(end).declares {
        return true;
    }
    let own = cursor.peek(2).start as usize..cursor.peek(past_annotation(cursor, 0)).start as usize;
    let names_binding =
        cursor.text[own].split(|next| !is_word_character(next)).any(|word| Some(word) == cursor.binding);
    let indent = |token: &Token| {
        cursor.text[..token.start as usize].bytes().rev().take_while(|byte| b" \t".contains(byte)).count()
    };
    let declaration_line = tokens[1..=end].iter().rev().find(|token| token.starts_line);
    names_binding && declaration_line.is_some_and(|line| !tokens[0].starts_line || indent(&tokens[0]) > indent(line))
}

/// How far ahead the token after the annotation at `ahead` is.
fn past_annotation(cursor: &Cursor, ahead: usize) -> usize {
    let open = cursor.peek(ahead + 2);
    match open.partner {
        Some(close) if open.kind == Kind::OpenParen => close as usize + 1 - cursor.at,
        _ => ahead + 2,
    }
}
