//! The grammar of a pipeline's body: its start value and its stages.

use chumsky::prelude::*;

use super::Shared;
use super::combinators::{
    Brackets, Commas, Grammar, Rule, footing, keyword, name, no_name, separator, terminal, token, up_to_boundary, when,
    word,
};
use super::cursor::Cursor;
use super::expression::{ARGUMENTS, at_call, invocation, no_value};
use crate::ast::{Arm, Binding, Body, Call, Each, Expr, Name, Stage, StageKind, Step};
use crate::lexer::Kind;
use crate::{ErrorKind, Span, SyntaxError};

const ARMS: Brackets =
    Brackets { open: Kind::OpenBrace, item: "an arm, such as `(condition) => Call()`", whole: "the arms" };
const BRANCHES: Brackets = Brackets { open: Kind::OpenBrace, item: "a call", whole: "the parallel calls" };

pub(super) fn no_call(span: Span) -> Call {
    Call { callee: no_name(span), method: None, arguments: Vec::new(), span }
}

fn no_step(span: Span) -> Step {
    Step { call: no_call(span), requires: Vec::new(), catch: None, binding: None, span }
}

/// An opening call needs no `|>`, and is the first stage.
pub(super) fn body<'a>(shared: &Shared<'a>) -> Rule<'a, Body> {
    let binding = super::binding::binding(shared);
    let step = step(shared);
    let finish = |kind: Rule<'a, StageKind>| {
        kind.then(binding.clone()).node(|(kind, binding), span| Stage { kind, binding, span })
    };
    let bare_call = |allowed: bool| {
        let operator = terminal(move |cursor| {
            at_bare_call(cursor).then(|| {
                if !allowed {
                    forgot_pipe(cursor)
                }
            })
        });
        finish(operator.ignore_then(step.clone()).map(StageKind::Call).boxed())
    };
    let stage = footing(|cursor| cursor.kind(0).is_stage()).ignore_then(finish(stage_kind(
        shared,
        step.clone(),
        binding.clone(),
    )));
    let stages = up_to_boundary(stage.or(bare_call(false)).boxed(), "a stage, such as `|> Call()`");

    let opening_binding = binding.clone().node(|binding, span| binding.map(|binding| (binding, span)));
    let opening = choice((
        bare_call(true).map(|stage| (None, Some(stage))),
        when(|cursor| cursor.kind(0).is_stage()).map(|()| (None, None)),
        shared.expression.clone().required("a value to start from", no_value).then(opening_binding).map(opening_value),
    ));
    opening.then(stages).node(|((start, first), mut stages), span| {
        stages.splice(0..0, first);
        Body { start, stages, span }
    })
}

/// A start value may be named with `as`, which is then the first stage.
fn opening_value((start, binding): (Expr, Option<(Binding, Span)>)) -> (Option<Expr>, Option<Stage>) {
    match binding {
        Some((binding, span)) => (Some(start), Some(Stage { kind: StageKind::Name, binding: Some(binding), span })),
        None => (Some(start), None),
    }
}

/// Whether a call to an agent, tool or pipeline comes next, as opposed to `size(xs)`.
fn at_bare_call(cursor: &Cursor) -> bool {
    at_call(cursor) && (cursor.kind(1) == Kind::Dot || cursor.source(0).starts_with(char::is_uppercase))
}

fn forgot_pipe(cursor: &mut Cursor) {
    let start = cursor.peek(0).start as usize;
    let error = SyntaxError::new(ErrorKind::Unexpected, cursor.span_of(start..start), "expected `|>` before this call");
    cursor.report(error.replacement("|> "));
}

fn stage_kind<'a>(
    shared: &Shared<'a>,
    step: Rule<'a, Step>,
    binding: Rule<'a, Option<Binding>>,
) -> Rule<'a, StageKind> {
    let bound_step = step.clone().then(binding).node(|(step, binding), span| Step { binding, span, ..step });
    let condition = word("else").map(|_| None).or(shared.expression.clone().map(Some));
    let arm = condition
        .then_ignore(separator(Kind::FatArrow, "after the arm's condition"))
        .then(bound_step.clone().required("a call after `=>`", no_step))
        .node(|(condition, step), span| Arm { condition, step, span });
    let keyword_stage = |word| invocation(keyword(word, &[Kind::OpenParen]).boxed(), shared.arguments.clone());
    let stage = |operator, what, kind: Rule<'a, StageKind>| {
        token(operator).ignore_then(kind.required(what, |_| StageKind::Error))
    };

    let gate_or_branch =
        ARMS.list(Commas::Optional, arm).map(StageKind::Branch).or(shared.expression.clone().map(StageKind::Gate));
    let fan_out_or_each =
        BRANCHES.list(Commas::Optional, bound_step).map(StageKind::FanOut).or(each(shared, step.clone()));
    let loop_or_until = keyword_stage("loop").map(StageKind::Loop).or(keyword_stage("until").map(StageKind::Until));
    choice((
        stage(Kind::Pipe, "a call after `|>`", step.map(StageKind::Call).boxed()),
        stage(Kind::PipeIf, "`(condition)` or `{` after `|?`", gate_or_branch.boxed()),
        stage(Kind::PipeAll, "`{` or `each` after `|*`", fan_out_or_each.boxed()),
        stage(Kind::PipeLoop, "`loop` or `until` after `|<>`", loop_or_until.boxed()),
        stage(Kind::PipeYield, "`yield` after `|!`", keyword_stage("yield").map(StageKind::Yield).boxed()),
        stage(Kind::PipeListen, "`listen` after `~>`", keyword_stage("listen").map(StageKind::Listen).boxed()),
    ))
    .boxed()
}

fn each<'a>(shared: &Shared<'a>, step: Rule<'a, Step>) -> Rule<'a, StageKind> {
    let options = shared.argument.clone().separated_by(token(Kind::Comma)).allow_trailing().collect::<Vec<_>>();
    let head = name("a name for the item, as in `each(item in items)`")
        .then_ignore(word("in").required("`in` after the item's name", |span| span))
        .then(shared.expression.clone().required("a list after `in`", no_value))
        .then(token(Kind::Comma).ignore_then(options).or_not());
    keyword("each", &[Kind::OpenParen])
        .ignore_then(
            ARGUMENTS.around(head.boxed()).required("`(` after `each`", |span| ((no_name(span), no_value(span)), None)),
        )
        .then_ignore(separator(Kind::FatArrow, "after `each(…)`"))
        .then(step.required("a call after `=>`", no_step))
        .map(|(((item, list), options), step)| {
            StageKind::Each(Each { item, list, options: options.unwrap_or_default(), step })
        })
        .boxed()
}

/// A call with its `requires` and `catch`.
fn step<'a>(shared: &Shared<'a>) -> Rule<'a, Step> {
    let requires = keyword("requires", &[Kind::Word]).ignore_then(names("a policy after `requires`"));
    let catch =
        keyword("catch", &[Kind::Word]).ignore_then(shared.call.clone().required("a call after `catch`", no_call));
    shared
        .call
        .clone()
        .then(requires.or_not())
        .then(catch.or_not())
        .then_ignore(terminal(suffix_out_of_order).or_not())
        .node(|((call, requires), catch), span| Step {
            call,
            requires: requires.unwrap_or_default(),
            catch: catch.map(Box::new),
            binding: None,
            span,
        })
}

/// Reports `catch F() requires P`, `as x requires P` and `as x catch F()`, without moving on.
fn suffix_out_of_order(cursor: &mut Cursor) -> Option<()> {
    let ahead = match (cursor.source(0), cursor.kind(2)) {
        ("as", Kind::Colon) => 4,
        ("as", _) => 2,
        _ => 0,
    };
    let suffix = cursor.source(ahead);
    matches!(suffix, "requires" | "catch").then(|| {
        let span = cursor.span_of(cursor.peek(ahead).range());
        let error = SyntaxError::new(ErrorKind::Unexpected, span, format!("`{suffix}` is out of place"));
        cursor.report(error.help("after a call, the order is `requires A, B`, then one `catch`, then `as`"));
    })
}

/// `A, B`. Between braces a comma may instead lead to the next call or arm.
pub(super) fn names<'a>(what: &'static str) -> impl Grammar<'a, Vec<Name>> {
    terminal(move |cursor| {
        if matches!(cursor.source(0), "system" | "equips" | "requires" | "catch" | "as") {
            cursor.expected(what);
            return Some(vec![cursor.missing_name()]);
        }
        let mut names = vec![cursor.required_name(what)];
        while cursor.kind(0) == Kind::Comma
            && cursor.is_name(1)
            && !matches!(cursor.kind(2), Kind::OpenParen | Kind::Dot | Kind::FatArrow)
        {
            cursor.advance();
            names.extend(cursor.name());
        }
        Some(names)
    })
}
