//! The grammar of types and their constraints.

use chumsky::prelude::*;

use super::combinators::{
    Brackets, Commas, Grammar, Rule, absent, attempt, driver, nested, terminal, token, when, with_cursor,
};
use super::cursor::Cursor;
use super::expression::GROUP;
use crate::ast::{Invocation, Type, TypeKind};
use crate::lexer::Kind;
use crate::{ErrorKind, Span, SyntaxError};

const TYPE_ARGUMENTS: Brackets = Brackets { open: Kind::Less, item: "a type", whole: "the type's arguments" };
const CONSTRAINTS: [&str; 7] = ["min", "max", "minLength", "maxLength", "pattern", "format", "derived"];
const DIRECTIVES: [&str; 8] = ["retry", "timeout", "correct", "cascade", "expect", "check", "checkpoint", "extra"];

pub(super) fn no_type(span: Span) -> Type {
    Type { kind: TypeKind::Error, span }
}

/// A type that must be there.
pub(super) fn required_type<'a>(annotation: Rule<'a, Invocation>) -> Rule<'a, Type> {
    recursive(|ty| {
        let ty: Rule<'a, Type> = ty.boxed();
        let arguments = nested(
            |cursor| cursor.kind(0) == Kind::Less,
            TYPE_ARGUMENTS.list(Commas::Required, ty.clone().required("a type", no_type)),
            |span| vec![no_type(span)],
        );
        let named = terminal(Cursor::name)
            .then(arguments.or_not())
            .map(|(name, arguments)| TypeKind::Named { name, arguments: arguments.unwrap_or_default() });
        let group =
            nested(|cursor| cursor.kind(0) == Kind::OpenParen, GROUP.around(ty.required("a type", no_type)), no_type);
        let primary = choice((
            terminal(foreign_type),
            named,
            terminal(Cursor::quoted_name).map(|literal| TypeKind::Literal { text: literal.text, docs: None }),
            group.map(|inner| inner.kind),
        ))
        .node(|kind, span| Type { kind, span });
        let branch = primary.then(token(Kind::Question).or_not()).node(|(inner, question), span| match question {
            Some(_) => Type { kind: TypeKind::Optional(Box::new(inner)), span },
            None => inner,
        });
        let later_branch = token(Kind::Bar).ignore_then(branch.clone().required("a type after `|`", no_type));
        let (branch, later_branch) = (described(branch), described(later_branch.boxed()));
        let union = branch.or(later_branch.clone()).then(later_branch.repeated().collect::<Vec<_>>()).node(
            |(first, mut branches), span| {
                if branches.is_empty() {
                    return first;
                }
                branches.insert(0, first);
                Type { kind: TypeKind::Union(branches), span }
            },
        );
        let constraints = when(at_constraint).ignore_then(annotation).repeated().collect::<Vec<_>>();
        union.then(constraints).node(|(inner, constraints), span| {
            if constraints.is_empty() {
                return inner;
            }
            Type { kind: TypeKind::Constrained { inner: Box::new(inner), constraints }, span }
        })
    })
    .recover_with(via_parser(absent("a type", no_type)))
    .boxed()
}

/// Gives a string that starts its line in a union the `///` lines above it, and the one after it.
fn described<'a>(branch: Rule<'a, Type>) -> Rule<'a, Type> {
    driver(move |input| {
        let first = *input.cursor().inner();
        let mut ty = attempt(input, &branch)?;
        with_cursor(input, |cursor| {
            let is_last = cursor.kind(0) != Kind::Bar;
            if let (TypeKind::Literal { docs, .. }, true) = (&mut ty.kind, cursor.token(first).starts_line) {
                // A comment after the last branch describes the field or the alias, unless other branches have one.
                *docs = match is_last && !cursor.union_is_described {
                    true => cursor.docs_above(first).map(str::to_owned).reduce(|above, line| above + "\n" + &line),
                    false => cursor.take_docs(first..cursor.at),
                };
                cursor.union_is_described |= docs.is_some();
            }
            cursor.union_is_described &= !is_last;
        });
        Some(ty)
    })
    .boxed()
}

/// After `type Name = String`, an `@` may belong to the type or to the next declaration. The name
/// decides. The layout does for `@quoted`, which suits both, and for an unknown name.
fn at_constraint(cursor: &Cursor) -> bool {
    let name = cursor.source(1);
    cursor.kind(0) == Kind::At
        && !(cursor.binding.is_some() && super::binding::RULES.contains(&name))
        && (cursor.enclosures > 0
            || CONSTRAINTS.contains(&name)
            || !DIRECTIVES.contains(&name) && !cursor.peek(0).starts_line)
}

/// Types as other languages write them: `String[]`, `[String]` and `{ name: String }`.
fn foreign_type(cursor: &mut Cursor) -> Option<TypeKind> {
    use Kind::*;
    let item = match [cursor.kind(0), cursor.kind(1), cursor.kind(2)] {
        [Word, OpenBracket, CloseBracket] => cursor.source(0),
        [OpenBracket, Word, CloseBracket] => cursor.source(1),
        [OpenBrace, ..] => {
            let error = SyntaxError::new(
                ErrorKind::Unexpected,
                cursor.span_of(cursor.peek(0).range()),
                "expected a type, found `{`",
            );
            cursor.report(error.help("declare these fields as a `schema`, and write its name here"));
            cursor.skip_tree();
            return Some(TypeKind::Error);
        }
        _ => return None,
    };
    let span = cursor.span_over(cursor.at..cursor.at + 3);
    cursor.at += 3;
    let error = SyntaxError::new(ErrorKind::Unexpected, span, "a list's type is written with `Array`");
    cursor.report(error.help(format!("write `Array<{item}>`")).replacement(format!("Array<{item}>")));
    Some(TypeKind::Error)
}
