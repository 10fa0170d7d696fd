//! The grammar of expressions, arguments and calls.

use chumsky::prelude::*;

use super::combinators::{
    Brackets, Commas, Grammar, Input, Rule, attempt, driver, name, nested, separator, terminal, token, when,
    with_cursor,
};
use super::cursor::Cursor;
use super::foreign;
use crate::ast::{Argument, BinaryOp, Call, Expr, ExprKind, Invocation, Name, UnaryOp};
use crate::lexer::Kind;
use crate::{ErrorKind, MAX_NESTING, Span, SyntaxError};

pub(super) const ARGUMENTS: Brackets = Brackets { open: Kind::OpenParen, item: "an argument", whole: "the arguments" };
pub(super) const LIST: Brackets = Brackets { open: Kind::OpenBracket, item: "an item", whole: "the list" };
const OBJECT: Brackets = Brackets { open: Kind::OpenBrace, item: "a `key: value` pair", whole: "the object" };
pub(super) const GROUP: Brackets = Brackets { open: Kind::OpenParen, item: "a value", whole: "the parentheses" };

pub(super) fn no_value(span: Span) -> Expr {
    Expr { kind: ExprKind::Error, span }
}

pub(super) fn expression<'a>() -> Rule<'a, Expr> {
    recursive(|expression| {
        let expression: Rule<'a, Expr> = expression.boxed();
        let value = expression.clone().required("a value", no_value);
        let pair = terminal(Cursor::label).then_ignore(separator(Kind::Colon, "after the key")).then(value.clone());
        let compound = choice((
            GROUP.around(value).map(|inner| inner.kind),
            LIST.list(Commas::Required, expression.clone()).map(ExprKind::List),
            OBJECT.list(Commas::Required, pair.boxed()).map(ExprKind::Object),
            call(arguments(argument(expression))).map(|call| ExprKind::Call(Box::new(call))),
        ));
        let opens = |cursor: &Cursor| cursor.kind(0).is_opener() || at_call(cursor);
        let operand = nested(opens, compound.boxed(), |_| ExprKind::Error)
            .node(|kind, span| Expr { kind, span })
            .then(terminal(|cursor| Some(cursor.segments())))
            .map(|(base, segments)| match segments.is_empty() {
                true => base.kind,
                false => ExprKind::Access { base: Box::new(base), segments },
            })
            .or(terminal(Cursor::leaf))
            .node(|kind, span| Expr { kind, span });
        driver(move |input| operation(input, &operand, 0))
    })
    .boxed()
}

/// Whether `name(` or `name.name(` comes next.
pub(super) fn at_call(cursor: &Cursor) -> bool {
    let method = cursor.kind(1) == Kind::Dot && cursor.is_name(2);
    cursor.is_name(0) && cursor.kind(if method { 3 } else { 1 }) == Kind::OpenParen
}

pub(super) fn argument<'a>(value: Rule<'a, Expr>) -> Rule<'a, Argument> {
    let parameter = terminal(|cursor| match cursor.kind(1) {
        Kind::FatArrow => cursor.name(),
        _ => foreign::bracketed_parameter(cursor),
    });
    let lambda = parameter
        .then_ignore(token(Kind::FatArrow))
        .then(value.clone().required("a value after `=>`", no_value))
        .node(|(parameter, body), span| Expr { kind: ExprKind::Lambda { parameter, body: Box::new(body) }, span });
    let value = lambda.or(value).boxed();
    let is_named = |cursor: &Cursor| matches!(cursor.kind(1), Kind::Colon | Kind::Equals);
    let named = when(is_named)
        .ignore_then(terminal(Cursor::key).map(Some))
        .then_ignore(separator(Kind::Colon, "after the argument's name"))
        .then(value.clone().required("a value after `:`", no_value));
    named.or(value.map(|value| (None, value))).node(|(name, value), span| Argument { name, value, span })
}

/// Arguments in parentheses that must be there.
pub(super) fn arguments<'a>(argument: Rule<'a, Argument>) -> Rule<'a, Vec<Argument>> {
    let forgotten = terminal(|cursor| {
        let next = cursor.peek(0);
        if next.starts_line
            || matches!(next.kind, Kind::End | Kind::Comma | Kind::Ampersand | Kind::Word | Kind::CloseBrace)
        {
            let error = SyntaxError::new(ErrorKind::Unexpected, cursor.gap(), "expected `(` after this name");
            cursor.report_absence(error.help("with no arguments, write `()`").replacement("()"));
        } else {
            cursor.unexpected("`(` after this name");
        }
        Some(Vec::new())
    });
    ARGUMENTS.list(Commas::Required, argument).recover_with(via_parser(forgotten)).boxed()
}

pub(super) fn call<'a>(arguments: Rule<'a, Vec<Argument>>) -> Rule<'a, Call> {
    terminal(Cursor::name)
        .then(token(Kind::Dot).ignore_then(name("a method after `.`")).or_not())
        .then(arguments)
        .node(|((callee, method), arguments), span| Call { callee, method, arguments, span })
}

pub(super) fn invocation<'a>(name: Rule<'a, Name>, arguments: Rule<'a, Vec<Argument>>) -> Rule<'a, Invocation> {
    name.then(arguments).node(|(name, arguments), span| Invocation { name, arguments, span })
}

/// A directive or a constraint: `@name`, with or without arguments.
pub(super) fn annotation<'a>(argument: Rule<'a, Argument>) -> Rule<'a, Invocation> {
    let arguments = ARGUMENTS.list(Commas::Required, argument).or_not().map(Option::unwrap_or_default);
    invocation(token(Kind::At).ignore_then(name("a name after `@`")).boxed(), arguments.boxed())
}

/// Precedence climbing over the operators that bind tighter than `floor`.
///
/// A chain is read in a loop but makes a deep tree, which every later pass walks by recursion. So
/// the depth of the tree is measured as it grows, and counts against the limit.
fn operation<'a>(input: &mut Input<'a, '_>, operand: &Rule<'a, Expr>, floor: u8) -> Option<Expr> {
    let cursor = input.state();
    let (depth, deepest_elsewhere) = (cursor.depth, cursor.deepest);
    cursor.deepest = depth;
    let first = *input.cursor().inner();
    let mut tree = prefixed(input, operand);
    while let Some(left) = tree.take() {
        if let Some(span) = foreign_operator(input, operand, first, floor) {
            tree = Some(no_value(span));
            continue;
        }
        let Some((op, op_span)) = with_cursor(input, |cursor| binary_operator(cursor, floor)) else {
            tree = Some(left);
            break;
        };
        let right = operation(input, operand, precedence(op)).unwrap_or_else(|| missing_operand(input, op.symbol()));
        let span = left.span.to(right.span).to(op_span);
        let kind = ExprKind::Binary { op, op_span, left: Box::new(left), right: Box::new(right) };
        tree = Some(deepen(input, Expr { kind, span }, op_span));
    }
    let cursor = input.state();
    cursor.deepest = cursor.deepest.max(deepest_elsewhere);
    tree
}

/// Reports and passes the rest of `a % b` or `a ? b : c`, where `a` starts at the token `first`.
fn foreign_operator<'a>(input: &mut Input<'a, '_>, operand: &Rule<'a, Expr>, first: usize, floor: u8) -> Option<Span> {
    let tightest = precedence(BinaryOp::Multiply);
    let (spelling, floor) = with_cursor(input, |cursor| match cursor.source(0) {
        "%" if floor < tightest => Some((("%", "mod"), tightest)),
        "?" if floor == 0 && cursor.kind(1) != Kind::Dot && cursor.depth < MAX_NESTING => Some((("? :", "if"), 0)),
        _ => None,
    })?;
    let mut operands = Vec::from_iter(Some(first..*input.cursor().inner()));
    loop {
        let start = with_cursor(input, |cursor| (cursor.advance(), cursor.at).1);
        input.state().depth += 1;
        operation(input, operand, floor);
        input.state().depth -= 1;
        operands.push(start..*input.cursor().inner());
        if floor == tightest || operands.len() == 3 || with_cursor(input, |cursor| cursor.kind(0)) != Kind::Colon {
            return Some(with_cursor(input, |cursor| foreign::operator(cursor, spelling, &operands)));
        }
    }
}

fn prefixed<'a>(input: &mut Input<'a, '_>, operand: &Rule<'a, Expr>) -> Option<Expr> {
    let prefixes: Vec<_> = with_cursor(input, |cursor| std::iter::from_fn(|| unary_operator(cursor)).collect());
    let mut tree = match (attempt(input, operand), prefixes.last()) {
        (Some(found), _) => found,
        (None, Some((UnaryOp::Not, _))) => missing_operand(input, "!"),
        (None, Some((UnaryOp::Negate, _))) => missing_operand(input, "-"),
        (None, None) => return None,
    };
    for (op, op_span) in prefixes.into_iter().rev() {
        let span = op_span.to(tree.span);
        tree = deepen(input, Expr { kind: ExprKind::Unary { op, operand: Box::new(tree) }, span }, op_span);
    }
    Some(tree)
}

/// Counts the level that `tree`'s operator adds.
fn deepen(input: &mut Input, tree: Expr, op_span: Span) -> Expr {
    with_cursor(input, |cursor| {
        cursor.deepest += 1;
        if cursor.deepest <= MAX_NESTING {
            return tree;
        }
        cursor.too_deep(op_span);
        no_value(tree.span)
    })
}

fn missing_operand(input: &mut Input, operator: &str) -> Expr {
    with_cursor(input, |cursor| {
        cursor.expected(&format!("a value after `{operator}`"));
        no_value(cursor.gap())
    })
}

fn unary_operator(cursor: &mut Cursor) -> Option<(UnaryOp, Span)> {
    match cursor.kind(0) {
        Kind::Not => Some((UnaryOp::Not, cursor.advance())),
        Kind::Minus => Some((UnaryOp::Negate, cursor.advance())),
        _ => None,
    }
}

fn binary_operator(cursor: &mut Cursor, floor: u8) -> Option<(BinaryOp, Span)> {
    let source = cursor.source(0);
    let op = match source {
        "||" | "|" | "or" => BinaryOp::Or,
        "&&" | "&" | "and" => BinaryOp::And,
        "==" | "=" => BinaryOp::Equal,
        "!=" => BinaryOp::NotEqual,
        "<" => BinaryOp::Less,
        "<=" => BinaryOp::LessOrEqual,
        ">" if cursor.kind(1) == Kind::Equals && cursor.touches(1) => BinaryOp::GreaterOrEqual,
        ">" => BinaryOp::Greater,
        "in" => BinaryOp::In,
        "??" => BinaryOp::Coalesce,
        "+" => BinaryOp::Add,
        "-" => BinaryOp::Subtract,
        "*" => BinaryOp::Multiply,
        "/" => BinaryOp::Divide,
        _ => return None,
    };
    // After a field's default, `in:` is the next field.
    let is_label = cursor.kind(0) == Kind::Word && cursor.kind(1) == Kind::Colon;
    // `| > Agent.call()` is a broken stage, not a broken `||`.
    if precedence(op) <= floor || is_label || source == "|" && cursor.enclosures == 0 {
        return None;
    }
    let span = match op {
        BinaryOp::GreaterOrEqual => cursor.advance().to(cursor.advance()),
        _ if source == op.symbol() => cursor.advance(),
        _ => cursor.mistaken_for(op.symbol(), "between two values"),
    };
    Some((op, span))
}

fn precedence(op: BinaryOp) -> u8 {
    use BinaryOp::*;
    match op {
        Or => 1,
        And => 2,
        Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual | In => 3,
        Coalesce => 4,
        Add | Subtract => 5,
        Multiply | Divide => 6,
    }
}
