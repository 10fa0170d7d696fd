//! The grammar of `eval` blocks.

use chumsky::prelude::*;

use super::Shared;
use super::combinators::{
    Brackets, Commas, Grammar, Rule, footing, keyword, name, no_name, separator, terminal, when, word,
};
use super::cursor::Cursor;
use super::test_block::{self, mock, run};
use super::types::no_type;
use crate::ast::{Eval, EvalStatement, EvalStatementKind};
use crate::lexer::Kind;

const STATEMENTS: Brackets = Brackets {
    open: Kind::OpenBrace,
    item: "`rows`, `mock`, `run`, `score` or `expect`",
    whole: "the evaluation's statements",
};

/// What follows the keyword `eval`.
pub(super) fn eval<'a>(shared: &Shared<'a>) -> Rule<'a, Eval> {
    let value = |what| test_block::value(shared, at_statement, what);
    let binding = word("as")
        .ignore_then(name("a name after `as`"))
        .then_ignore(separator(Kind::Colon, "before the row's schema"))
        .then(when(|cursor| !at_statement(cursor)).ignore_then(shared.ty.clone()).required("a schema", no_type))
        .map(Some)
        .required("`as row: Schema` after the file's path", |_| None);
    let rows = keyword("rows", &[Kind::String])
        .ignore_then(terminal(Cursor::quoted_name).required("a file's path, in quotes", no_name))
        .then(binding)
        .map(|(path, binding)| EvalStatementKind::Rows { path, binding });
    let score = keyword("score", &[Kind::Word])
        .ignore_then(name("a name after `score`"))
        .then_ignore(separator(Kind::Colon, "after the score's name"))
        .then(value("a Boolean, a number or a call of a pipeline"))
        .map(|(name, value)| EvalStatementKind::Score { name, value });
    let expect = keyword("expect", &[Kind::OpenParen]).ignore_then(value("`(condition)` after `expect`"));
    let statement = footing(at_statement)
        .ignore_then(choice((
            rows.boxed(),
            score.boxed(),
            mock(shared, at_statement).map(EvalStatementKind::Mock).boxed(),
            run(shared).map(EvalStatementKind::Run).boxed(),
            expect.map(EvalStatementKind::Expect).boxed(),
        )))
        .node(|kind, span| EvalStatement { kind, span });
    terminal(Cursor::quoted_name)
        .required("the evaluation's name, in quotes", no_name)
        .then(STATEMENTS.block(Commas::Optional, statement))
        .map(|(name, statements)| Eval { name, statements })
        .boxed()
}

fn at_statement(cursor: &Cursor) -> bool {
    match cursor.source(0) {
        "rows" => cursor.kind(1).is_string(),
        "score" => cursor.kind(1) == Kind::Word && cursor.kind(2) == Kind::Colon,
        _ => test_block::at_statement(cursor),
    }
}
