//! Turns text into a tree and a list of mistakes. It never fails and never panics.

mod binding;
mod combinators;
mod cursor;
mod declaration;
mod eval_block;
mod expression;
mod foreign;
mod placeholder;
mod reuse;
mod stage;
mod template;
mod terminals;
mod test_block;
mod types;

use std::ops::Range;

use chumsky::inspector::SimpleState;
use chumsky::prelude::*;

use self::combinators::{Grammar, Rule, terminal, when};
use self::cursor::Cursor;
use self::expression::no_value;
use self::reuse::Reusable;
pub(crate) use self::terminals::model_id_length;
use crate::ast::{Argument, Call, Entry, Expr, Invocation, Module, Type};
use crate::lexer::outline::DECLARATION_KEYWORDS;
use crate::lexer::string;
use crate::lexer::{Kind, Lexed, lex};
use crate::{ErrorKind, FileId, MAX_NESTING, MAX_SOURCE_BYTES, Span, SyntaxError};

/// A file's tree, and its mistakes in source order.
#[derive(Clone, Debug)]
pub struct Parsed {
    pub module: Module,
    pub errors: Vec<SyntaxError>,
}

#[derive(Clone, Debug)]
pub struct ParsedExpression {
    pub expr: Expr,
    pub errors: Vec<SyntaxError>,
}

#[derive(Clone, Debug)]
pub struct ParsedEntry {
    pub entry: Entry,
    pub errors: Vec<SyntaxError>,
    /// The first mistake is only that the text stops early, so more lines could mend it.
    pub unfinished: bool,
}

/// Parses a file.
pub fn parse(file: FileId, text: &str) -> Parsed {
    reparse(file, text, "", Module::default())
}

/// Gives what [`parse`] gives, and sooner if the file has changed little since `old_text` gave `old`.
pub fn reparse(file: FileId, text: &str, old_text: &str, old: Module) -> Parsed {
    if let Some(error) = too_long(file, text) {
        return Parsed { module: Module::default(), errors: vec![error] };
    }
    let lexed = lex(text);
    let mut cursor = Cursor::new(file, text, &lexed, &[]);
    cursor.reusable = Reusable::new(old, old_text, text, &lexed.tokens);
    let (module, mut cursor) = run(declaration::module(&Shared::new()), &lexed, cursor);
    Parsed { module: module.unwrap_or_default(), errors: cursor.take_errors() }
}

/// Parses the condition quoted in a string literal, as in `@expect("total > 0")`.
/// `text` is the whole file and `literal` is the [`Str::span`](crate::ast::Str::span); spans point
/// into the file.
pub fn parse_expression(text: &str, literal: Span) -> ParsedExpression {
    let source = text.get(literal.range()).unwrap_or_default();
    // A string that never ends was reported with its file.
    if lex(source).tokens.first().is_none_or(|token| token.kind != Kind::String || token.range() != (0..source.len())) {
        return ParsedExpression { expr: no_value(literal), errors: Vec::new() };
    }
    let inside = string::unquote(source, true, literal.start);
    let lexed = lex(&inside.text);
    let rule = expression::expression()
        .required("a condition", no_value)
        .then_ignore(leftovers("an operator or the end of the condition"));
    let (expr, mut cursor) =
        run(rule.boxed(), &lexed, Cursor::new(literal.file, &inside.text, &lexed, &inside.origins));
    ParsedExpression { expr: expr.unwrap_or_else(|| no_value(literal)), errors: cursor.take_errors() }
}

impl Cursor<'_> {
    /// Parses the expression of a tag. `source` stands for the bytes of the text that end at `end`.
    fn embedded(&mut self, source: &str, end: usize) -> Expr {
        let bytes = end - source.len()..end;
        let (lexed, origins, span) = (lex(source), self.origins_of(bytes.clone()), self.span_of(bytes));
        if !lexed.comments.is_empty() {
            self.invalid_tag(span, "a placeholder cannot hold a comment".into(), Some(placeholder::PLAIN_BRACES));
            return no_value(span);
        }
        let mut inner = Cursor::new(self.file, source, &lexed, &origins);
        inner.depth = (self.depth + 1).min(MAX_NESTING);
        let rule = expression::expression().required("a value", no_value).then_ignore(leftovers("an operator or `}}`"));
        let (expr, mut inner) = run(rule.boxed(), &lexed, inner);
        self.deepest = self.deepest.max(inner.deepest);
        let errors = inner.take_errors();
        let is_sound = errors.is_empty();
        for error in errors {
            let kind = if error.kind == ErrorKind::Unexpected { ErrorKind::InvalidPlaceholder } else { error.kind };
            let help = error.help.clone().or(Some(placeholder::PLAIN_BRACES.into()));
            self.report_in_passing(SyntaxError { kind, help, ..error });
        }
        // What follows stray braces may be no expression at all, so its names must not be looked up.
        expr.filter(|_| is_sound).unwrap_or_else(|| no_value(span))
    }
}

/// The inside of each tag in the strings of a file.
pub(crate) fn tags(text: &str) -> Vec<Range<usize>> {
    let lexed = lex(text);
    run(declaration::module(&Shared::new()), &lexed, Cursor::new(FileId(0), text, &lexed, &[])).1.tags
}

/// Parses one entry of the REPL.
pub fn parse_entry(file: FileId, text: &str) -> ParsedEntry {
    let nothing = || Entry::Declarations(Module::default());
    if let Some(error) = too_long(file, text) {
        return ParsedEntry { entry: nothing(), errors: vec![error], unfinished: false };
    }
    let lexed = lex(text);
    let shared = Shared::new();
    let body = stage::body(&shared).then_ignore(leftovers("a stage, such as `|> Call()`"));
    let rule = when(at_declarations)
        .ignore_then(declaration::module(&shared))
        .map(Entry::Declarations)
        .or(body.map(Entry::Body));
    let (entry, mut cursor) = run(rule.boxed(), &lexed, Cursor::new(file, text, &lexed, &[]));
    let errors = cursor.take_errors();
    ParsedEntry { entry: entry.unwrap_or_else(nothing), errors, unfinished: cursor.unfinished }
}

fn at_declarations(cursor: &Cursor) -> bool {
    let named = cursor.kind(1).is_string()
        || cursor.kind(1) == Kind::Word && cursor.source(1) != "in" && cursor.source(0) != "eval";
    matches!(cursor.kind(0), Kind::At | Kind::End)
        || named && (DECLARATION_KEYWORDS.contains(&cursor.source(0)) || cursor.misspelt_declaration().is_some())
}

/// Reports whatever is left of the text, and passes it.
fn leftovers<'a>(what: &'static str) -> impl Grammar<'a, ()> {
    terminal(move |cursor| {
        if cursor.kind(0) != Kind::End {
            cursor.unexpected(what);
            cursor.at += cursor.rest().len() - 1;
        }
        Some(())
    })
}

fn too_long(file: FileId, text: &str) -> Option<SyntaxError> {
    (text.len() > MAX_SOURCE_BYTES).then(|| {
        let message = format!("this file is larger than the limit of {} MiB", MAX_SOURCE_BYTES >> 20);
        SyntaxError::new(ErrorKind::Limit, Span::new(file, 0, 0), message)
            .help("split it into several, joined by `use`")
    })
}

fn run<'a, O: 'a>(rule: Rule<'a, O>, lexed: &'a Lexed, cursor: Cursor<'a>) -> (Option<O>, Cursor<'a>) {
    let mut state = SimpleState(cursor);
    let before_end = &lexed.tokens[..lexed.tokens.len() - 1];
    let output = rule.parse_with_state(before_end, &mut state).into_output();
    debug_assert!(output.is_some(), "every rule recovers, so every text has a tree");
    (output, state.0)
}

/// The rules that several parts of the grammar use, built once for a parse.
struct Shared<'a> {
    expression: Rule<'a, Expr>,
    argument: Rule<'a, Argument>,
    arguments: Rule<'a, Vec<Argument>>,
    call: Rule<'a, Call>,
    annotation: Rule<'a, Invocation>,
    ty: Rule<'a, Type>,
}

impl Shared<'_> {
    fn new() -> Self {
        let expression = expression::expression();
        let argument = expression::argument(expression.clone());
        let arguments = expression::arguments(argument.clone());
        let annotation = expression::annotation(argument.clone());
        Self {
            call: expression::call(arguments.clone()),
            ty: types::required_type(annotation.clone()),
            expression,
            argument,
            arguments,
            annotation,
        }
    }
}
