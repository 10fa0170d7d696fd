//! The grammar of `test` blocks.

use chumsky::prelude::*;

use super::Shared;
use super::combinators::{
    Brackets, Commas, Grammar, Rule, footing, keyword, name, no_name, separator, terminal, token, when,
};
use super::cursor::Cursor;
use super::expression::{LIST, no_value};
use super::stage::no_call;
use crate::ast::{Call, Expr, Mock, MockReply, Name, Test, TestStatement, TestStatementKind};
use crate::lexer::Kind;

const STATEMENTS: Brackets =
    Brackets { open: Kind::OpenBrace, item: "`mock`, `run` or `expect`", whole: "the test's statements" };

/// Whether a statement of the enclosing block starts here.
type AtStatement = fn(&Cursor) -> bool;

/// What follows the keyword `test`.
pub(super) fn test<'a>(shared: &Shared<'a>) -> Rule<'a, Test> {
    let expect = keyword("expect", &[Kind::Word, Kind::OpenParen]).ignore_then(choice((
        error(at_statement).map(TestStatementKind::ExpectError),
        keyword("halted", &[Kind::Word, Kind::CloseBrace]).map(|_| TestStatementKind::ExpectHalted),
        value(shared, at_statement, "`(condition)`, `error` or `halted` after `expect`").map(TestStatementKind::Expect),
    )));
    let statement = footing(at_statement)
        .ignore_then(choice((
            mock(shared, at_statement).map(TestStatementKind::Mock),
            run(shared).map(TestStatementKind::Run),
            expect.boxed(),
        )))
        .node(|kind, span| TestStatement { kind, span });
    terminal(Cursor::quoted_name)
        .required("the test's name, in quotes", no_name)
        .then(STATEMENTS.block(Commas::Optional, statement))
        .map(|(name, statements)| Test { name, statements })
        .boxed()
}

pub(super) fn mock<'a>(shared: &Shared<'a>, at_statement: AtStatement) -> Rule<'a, Mock> {
    let calls = keyword("calls", &[Kind::OpenBracket]).ignore_then(
        LIST.list(Commas::Required, shared.expression.clone()).required("`[` after `calls`", |_| Vec::new()),
    );
    let reply = value(shared, at_statement, "a reply after `=>`").map(MockReply::Value);
    keyword("mock", &[Kind::Word])
        .ignore_then(name("an agent or a tool after `mock`"))
        .then(token(Kind::Dot).ignore_then(name("a method after `.`")).or_not())
        .then_ignore(separator(Kind::FatArrow, "before the mock's reply"))
        .then(error(at_statement).map(MockReply::Error).or(reply))
        .then(calls.or_not())
        .map(|(((target, method), reply), calls)| Mock { target, method, reply, calls: calls.unwrap_or_default() })
        .boxed()
}

pub(super) fn run<'a>(shared: &Shared<'a>) -> Rule<'a, Call> {
    keyword("run", &[Kind::Word]).ignore_then(shared.call.clone().required("a pipeline after `run`", no_call)).boxed()
}

/// A value left out must not swallow the next statement's keyword.
pub(super) fn value<'a>(shared: &Shared<'a>, at_statement: AtStatement, what: &'static str) -> Rule<'a, Expr> {
    within_statement(at_statement).ignore_then(shared.expression.clone()).required(what, no_value)
}

fn error<'a>(at_statement: AtStatement) -> Rule<'a, Name> {
    let kind = within_statement(at_statement).ignore_then(terminal(Cursor::name));
    when(|cursor| cursor.kind(1) != Kind::Dot)
        .ignore_then(keyword("error", &[Kind::Word]))
        .ignore_then(kind.required("an error's type, such as `ProviderError`", no_name))
        .boxed()
}

fn within_statement<'a>(at_statement: AtStatement) -> impl Grammar<'a, ()> {
    terminal(move |cursor| (!at_statement(cursor)).then_some(()))
}

pub(super) fn at_statement(cursor: &Cursor) -> bool {
    matches!(cursor.source(0), "mock" | "run" | "expect") && matches!(cursor.kind(1), Kind::Word | Kind::OpenParen)
}
