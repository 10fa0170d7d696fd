//! The grammar of declarations, and recovery between them.

use chumsky::prelude::*;

use super::Shared;
use super::combinators::{
    Brackets, Commas, Grammar, Input, Rule, absent, attempt, driver, footing, keyword, name, no_name, separator,
    terminal, token, up_to_boundary, when, with_cursor, word,
};
use super::cursor::Cursor;
use super::eval_block::eval;
use super::expression::{annotation, argument, at_call, invocation, no_value};
use super::stage::{body, names};
use super::test_block::test;
use super::types::no_type;
use crate::ast::{
    Agent, Alias, Argument, Declaration, DeclarationKind, Expr, ExprKind, Field, Import, Invocation, Method, Module,
    Name, Parameter, Pipeline, Policy, Schema, Str, Tool, Use,
};
use crate::lexer::Kind;
use crate::lexer::outline::DECLARATION_KEYWORDS;
use crate::{ErrorKind, Span, SyntaxError};

const IMPORTS: Brackets = Brackets { open: Kind::OpenBrace, item: "a name", whole: "the names to import" };
const FIELDS: Brackets = Brackets { open: Kind::OpenBrace, item: "a field", whole: "the schema's fields" };
const PARAMETERS: Brackets =
    Brackets { open: Kind::OpenParen, item: "a parameter", whole: "the pipeline's parameters" };
const METHODS: Brackets = Brackets {
    open: Kind::OpenBrace,
    item: "a method, such as `read status(id: String) -> String`",
    whole: "the tool's methods",
};
const METHOD_PARAMETERS: Brackets = Brackets { whole: "the method's parameters", ..PARAMETERS };
const MODEL: Brackets =
    Brackets { open: Kind::OpenBracket, item: "a setting", whole: "the agent's model and settings" };
const DECLARATION: &str =
    "a declaration (`schema`, `type`, `policy`, `agent`, `tool`, `pipeline`, `test`, `eval` or `use`)";

pub(super) fn module<'a>(shared: &Shared<'a>) -> Rule<'a, Module> {
    let directives = directive(shared).repeated().collect::<Vec<_>>().boxed();
    let kind = choice((
        opener("schema").ignore_then(schema(shared)),
        opener("agent").ignore_then(agent(shared)),
        opener("pipeline").ignore_then(pipeline(shared)),
        opener("type").ignore_then(alias(shared)),
        opener("policy").ignore_then(policy(shared)),
        opener("tool").ignore_then(tool(shared)),
        opener("test").ignore_then(test(shared).map(DeclarationKind::Test).boxed()),
        opener("eval").ignore_then(eval(shared).map(DeclarationKind::Eval).boxed()),
        opener("use").ignore_then(import()),
    ))
    .then_ignore(up_to_boundary(terminal(|_| None::<()>).boxed(), "a new declaration"))
    .recover_with(via_parser(terminal(unknown_declaration)))
    .boxed();
    driver(move |input| with_cursor(input, unchanged).or_else(|| declaration(input, &directives, &kind)))
        .repeated()
        .collect()
        .map(|declarations| Module { declarations })
        .boxed()
}

fn unchanged(cursor: &mut Cursor) -> Option<Declaration> {
    let (declaration, next) = cursor.reusable.take(cursor.at)?;
    cursor.at = next;
    cursor.resume();
    Some(declaration)
}

fn declaration<'a>(
    input: &mut Input<'a, '_>,
    directives: &Rule<'a, Vec<Invocation>>,
    kind: &Rule<'a, DeclarationKind>,
) -> Option<Declaration> {
    let (first, mistakes) =
        with_cursor(input, |cursor| (cursor.kind(0) != Kind::End).then_some((cursor.at, cursor.mistakes)))?;
    let directives = attempt(input, directives)?;
    let keyword = *input.cursor().inner();
    let kind = attempt(input, kind)?;
    with_cursor(input, |cursor| {
        let mut docs = cursor.docs(first..cursor.at);
        if keyword > first {
            for line in cursor.docs_above(keyword) {
                docs = Some(docs.map_or_else(|| line.to_owned(), |above| above + "\n" + line));
            }
        }
        let span = cursor.span_over(first..cursor.at);
        Some(Declaration { docs, directives, kind, broken: cursor.mistakes > mistakes, span })
    })
}

/// The keyword of a declaration, or a word that was surely meant to be it.
fn opener<'a>(keyword: &'static str) -> impl Grammar<'a, Span> {
    terminal(move |cursor| {
        let word = cursor.source(0);
        let exact = word == keyword;
        if !exact && (DECLARATION_KEYWORDS.contains(&word) || cursor.misspelt_declaration() != Some(keyword)) {
            return None;
        }
        cursor.resume();
        Some(if exact { cursor.advance() } else { cursor.misspelt(keyword) })
    })
}

/// Skips to the next declaration, keeping what looks like a name so that its uses stay quiet.
fn unknown_declaration(cursor: &mut Cursor) -> Option<DeclarationKind> {
    if cursor.kind(0) == Kind::End {
        cursor.expected("a declaration after the directive");
        return Some(DeclarationKind::Error(cursor.missing_name()));
    }
    match super::foreign::enumeration(cursor) {
        Some(error) => cursor.report(error),
        None => cursor.unexpected(DECLARATION),
    }
    let named = cursor.is_name(0) && cursor.is_name(1) && cursor.source(1).starts_with(char::is_uppercase);
    cursor.skip_tree();
    let name = named.then(|| cursor.name()).flatten().unwrap_or_else(|| cursor.missing_name());
    while !cursor.at_boundary() {
        cursor.skip_tree();
    }
    Some(DeclarationKind::Error(name))
}

fn directive<'a>(shared: &Shared<'a>) -> Rule<'a, Invocation> {
    let model = terminal(Cursor::model_id).node(|id, span| Expr { kind: ExprKind::Model(id), span });
    let model = model.node(|value, span| Argument { name: None, value, span });
    let cascade = annotation(model.or(argument(shared.expression.clone())).boxed());
    footing(|cursor| cursor.kind(0) == Kind::At && cursor.peek(0).starts_line)
        .ignore_then(when(|cursor| cursor.source(1) == "cascade").ignore_then(cascade).or(shared.annotation.clone()))
        .boxed()
}

fn import<'a>() -> Rule<'a, DeclarationKind> {
    let import = terminal(Cursor::name)
        .then(word("as").ignore_then(name("a name after `as`")).or_not())
        .map(|(name, alias)| Import { name, alias });
    terminal(Cursor::quoted_name)
        .required("a file's path, as in `use \"./shared.halo\" { Name }`", no_name)
        .then(IMPORTS.block(Commas::Required, import.boxed()))
        .map(|(path, imports)| DeclarationKind::Use(Use { path, imports }))
        .boxed()
}

fn schema<'a>(shared: &Shared<'a>) -> Rule<'a, DeclarationKind> {
    // A type left out must not swallow the next field's name.
    let ty = when(|cursor| cursor.kind(1) == Kind::Colon).ignore_then(absent("a type", no_type)).or(shared.ty.clone());
    let field = footing(|cursor| cursor.is_name(0) && cursor.peek(0).starts_line && cursor.enclosures > 0)
        .ignore_then(terminal(Cursor::label))
        .then_ignore(terminal(question_after_name).or_not())
        .then_ignore(separator(Kind::Colon, "after the field's name"))
        .then(ty)
        .then(default(shared))
        .then_ignore(terminal(constraint_after_default).or_not())
        .documented(|((name, ty), default), span, docs| Field { docs, name, ty, default, span });
    name("the schema's name")
        .then(FIELDS.block(Commas::Optional, field))
        .map(|(name, fields)| DeclarationKind::Schema(Schema { name, fields }))
        .boxed()
}

fn default<'a>(shared: &Shared<'a>) -> Rule<'a, Option<Expr>> {
    let value = shared.expression.clone().required("a default value after `=`", no_value);
    token(Kind::Equals).ignore_then(value).or_not().boxed()
}

fn constraint_after_default(cursor: &mut Cursor) -> Option<()> {
    let span =
        (cursor.kind(0) == Kind::At && cursor.enclosures > 0).then(|| cursor.span_over(cursor.at..cursor.at + 2))?;
    let error = SyntaxError::new(ErrorKind::Unexpected, span, "a constraint belongs before the default");
    cursor.report(error.help("write it after the type, as in `count: Integer @min(0) = 1`"));
    Some(())
}

fn question_after_name(cursor: &mut Cursor) -> Option<()> {
    let span = cursor.eat(Kind::Question)?;
    let error = SyntaxError::new(ErrorKind::Unexpected, span, "`?` belongs after the type, not the name");
    cursor.report(error.help("an optional field is written `name: String?`"));
    Some(())
}

fn alias<'a>(shared: &Shared<'a>) -> Rule<'a, DeclarationKind> {
    name("the type's name")
        .then_ignore(separator(Kind::Equals, "after the type's name"))
        .then(shared.ty.clone())
        .map(|(name, ty)| DeclarationKind::Alias(Alias { name, ty }))
        .boxed()
}

fn policy<'a>(shared: &Shared<'a>) -> Rule<'a, DeclarationKind> {
    let rule = invocation(name("a rule, such as `Require(JSON)`").boxed(), shared.arguments.clone());
    let and = terminal(|cursor| {
        match cursor.kind(0) {
            Kind::Ampersand => _ = cursor.advance(),
            Kind::And | Kind::Comma => _ = cursor.mistaken_for("&", "between rules"),
            _ if at_call(cursor) => cursor.lacks("&", "between rules"),
            _ => return None,
        }
        Some(())
    });
    name("the policy's name")
        .then_ignore(separator(Kind::Colon, "after the policy's name"))
        .then(rule.clone())
        .then(and.ignore_then(rule).repeated().collect::<Vec<_>>())
        .map(|((name, first), mut rules)| {
            rules.insert(0, first);
            rules.retain(|rule| !rule.name.is_missing());
            DeclarationKind::Policy(Policy { name, rules })
        })
        .boxed()
}

fn tool<'a>(shared: &Shared<'a>) -> Rule<'a, DeclarationKind> {
    let host = when(|cursor| cursor.source(0) == "Host")
        .ignore_then(terminal(Cursor::name))
        .node(|name, span| Invocation { name, arguments: Vec::new(), span })
        .then(METHODS.block(Commas::Optional, method(shared)));
    let built_in = invocation(name("a provider, such as `MCP(…)`").boxed(), shared.arguments.clone());
    name("the tool's name")
        .then_ignore(separator(Kind::Colon, "after the tool's name"))
        .then(host.or(built_in.map(|provider| (provider, Vec::new()))))
        .map(|(name, (provider, methods))| DeclarationKind::Tool(Tool { name, provider, methods }))
        .boxed()
}

fn method<'a>(shared: &Shared<'a>) -> Rule<'a, Method> {
    let parameters = METHOD_PARAMETERS.list(Commas::Required, parameter(shared));
    footing(|cursor| cursor.is_name(0) && cursor.peek(0).starts_line && cursor.enclosures > 0)
        .ignore_then(terminal(method_writes))
        .then(name("the method's name"))
        .then(parameters.required("`(` after the method's name", |_| Vec::new()))
        .then(terminal(return_arrow).ignore_then(shared.ty.clone()).or_not())
        .documented(|(((writes, name), parameters), returns), span, docs| Method {
            docs,
            writes,
            name,
            parameters,
            returns,
            span,
        })
}

/// There is no default, because a write that was taken for a read would be repeated after a crash.
fn method_writes(cursor: &mut Cursor) -> Option<bool> {
    if cursor.is_name(0) && cursor.kind(1) == Kind::OpenParen {
        let span = cursor.span_over(cursor.at..cursor.at + 1);
        let error = SyntaxError::new(ErrorKind::Unexpected, span, "a method starts with `read` or `write`");
        cursor.report(error.help("put `read` before its name if it changes nothing, and `write` otherwise"));
        return Some(true);
    }
    cursor.eat_word("read").map(|_| false).or_else(|| cursor.eat_word("write").map(|_| true))
}

enum Clause {
    System(Option<Str>),
    Equips(Vec<Name>),
    Requires(Vec<Name>),
}

fn agent<'a>(shared: &Shared<'a>) -> Rule<'a, DeclarationKind> {
    let settings = shared.argument.clone().separated_by(token(Kind::Comma)).allow_trailing().collect::<Vec<_>>();
    let model = terminal(Cursor::model_id)
        .map(Some)
        .required("a model id, such as `local/default`", |_| None)
        .then(token(Kind::Comma).ignore_then(settings).or_not());
    let clause = choice((
        keyword("system", &[Kind::String, Kind::OpenString])
            .ignore_then(terminal(Cursor::string).map(Some).required("a string after `system`", |_| None))
            .map(Clause::System),
        keyword("equips", &[Kind::Word]).ignore_then(names("a tool after `equips`")).map(Clause::Equips),
        keyword("requires", &[Kind::Word]).ignore_then(names("a policy after `requires`")).map(Clause::Requires),
    ));
    let clause =
        footing(|cursor| cursor.peek(0).starts_line && matches!(cursor.source(0), "system" | "equips" | "requires"))
            .ignore_then(clause);
    let head = name("the agent's name")
        .then(
            MODEL
                .around(model.boxed())
                .required("the agent's model in brackets, such as `[local/default]`", |_| (None, None)),
        )
        .map(|(name, (model, settings))| Agent {
            name,
            model,
            settings: settings.unwrap_or_default(),
            system: None,
            equips: Vec::new(),
            requires: Vec::new(),
        });
    let parts =
        head.then(up_to_boundary(clause.boxed(), "`system`, `equips`, `requires` or a new declaration")).boxed();
    driver(move |input| {
        let (mut agent, clauses) = attempt(input, &parts)?;
        for clause in clauses {
            match clause {
                Clause::System(Some(second)) if agent.system.is_some() => {
                    let error = SyntaxError::new(
                        ErrorKind::Unexpected,
                        second.span,
                        "this agent already has a `system` prompt",
                    );
                    input.state().report(error.help("join the two in one string"));
                }
                Clause::System(prompt) => agent.system = prompt,
                Clause::Equips(tools) => agent.equips.extend(tools),
                Clause::Requires(policies) => agent.requires.extend(policies),
            }
        }
        Some(DeclarationKind::Agent(agent))
    })
    .boxed()
}

fn parameter<'a>(shared: &Shared<'a>) -> Rule<'a, Parameter> {
    let untyped = when(|cursor| matches!(cursor.kind(0), Kind::Comma | Kind::CloseParen | Kind::Equals))
        .ignore_then(absent("the parameter's type, as in `text: String`", no_type));
    terminal(Cursor::name)
        .then(untyped.or(separator(Kind::Colon, "after the parameter's name").ignore_then(shared.ty.clone())))
        .then(default(shared))
        .documented(|((name, ty), default), span, docs| Parameter { docs, name, ty, default, span })
}

fn return_arrow(cursor: &mut Cursor) -> Option<Span> {
    match (cursor.kind(0), cursor.kind(1), cursor.kind(2)) {
        (Kind::FatArrow, ..) | (Kind::Colon, Kind::Word, Kind::Colon) => {
            Some(cursor.mistaken_for("->", "before the return type"))
        }
        _ => cursor.eat(Kind::Arrow),
    }
}

fn pipeline<'a>(shared: &Shared<'a>) -> Rule<'a, DeclarationKind> {
    let (parameter, arrow) = (parameter(shared), terminal(return_arrow));
    let returns =
        arrow.ignore_then(shared.ty.clone()).then_ignore(separator(Kind::Colon, "after the pipeline's return type"));
    let returns =
        returns.map(Some).or(separator(Kind::Colon, "after the pipeline's parameters").map(|()| None)).boxed();
    name("the pipeline's name")
        .then(PARAMETERS.list(Commas::Required, parameter).required("`(` after the pipeline's name", |_| Vec::new()))
        .then(returns)
        .then(body(shared))
        .map(|(((name, parameters), returns), body)| {
            DeclarationKind::Pipeline(Pipeline { name, parameters, returns, body })
        })
        .boxed()
}
