//! Matches arguments with what takes them, and reads the literals that settings are made of.
//! A reader that gives `None` has reported why.

use std::ops::RangeInclusive;
use std::time::Duration;

use halo_syntax::Span;
use halo_syntax::ast::{Argument, BinaryOp, Expr, ExprKind, Invocation, Name, StrPart, UnaryOp};

use super::{Checker, one_of};
use crate::Number;
use crate::diagnostic::{Explanation, codes};
use crate::symbol::SymbolKind;

/// The arguments of something built in.
#[derive(Clone, Copy)]
pub(super) struct Takes<const N: usize> {
    names: [&'static str; N],
    /// This many, from the first, may be given without their names.
    positional: usize,
    /// This many, from the first, have to be given.
    required: usize,
}

impl<const N: usize> Takes<N> {
    pub const fn new(names: [&'static str; N], positional: usize, required: usize) -> Self {
        Self { names, positional, required }
    }
}

pub(super) struct Matched<'e> {
    /// One entry for each name.
    pub values: Vec<Option<&'e Expr>>,
    /// No argument was refused or lost, so one that is absent was really left out.
    pub is_complete: bool,
}

impl Checker<'_> {
    pub(super) fn match_arguments<'e>(
        &mut self,
        owner: &str,
        arguments: impl IntoIterator<Item = &'e Argument>,
        names: &[&str],
        positional: usize,
    ) -> Matched<'e> {
        let mut matched = Matched { values: vec![None; names.len()], is_complete: !self.broken };
        let (named, unnamed): (Vec<&Argument>, Vec<&Argument>) =
            arguments.into_iter().partition(|argument| argument.name.is_some());
        for (position, argument) in unnamed.iter().enumerate() {
            if bare_word(&argument.value).is_some() {
                self.offer_words(argument.span, SymbolKind::Argument, names);
            }
            if position < positional {
                matched.values[position] = Some(&argument.value);
            } else if position == positional && !self.broken {
                matched.is_complete = false;
                let message = match positional {
                    _ if names.is_empty() => format!("`{owner}` takes no arguments"),
                    _ if positional < names.len() => {
                        format!("this argument of `{owner}` needs a name: {}", one_of(&names[positional..]))
                    }
                    1 => format!("`{owner}` takes one argument"),
                    _ => format!("`{owner}` takes {positional} arguments"),
                };
                self.report(codes::UNEXPECTED_ARGUMENT, argument.span, message);
            }
        }
        for (expected, argument) in (unnamed.len()..).zip(named) {
            let Some(name) = &argument.name else { continue };
            self.offer_words(name.span, SymbolKind::Argument, names);
            let position = match names.get(expected) {
                Some(in_order) if *in_order == name.text => Some(expected),
                _ => names.iter().position(|known| *known == name.text),
            };
            match position.map(|position| matched.values[position].replace(&argument.value)) {
                Some(None) => continue,
                Some(Some(first)) => self.duplicate("argument", name, first.span),
                None => self.unexpected_argument(owner, name, names),
            }
            matched.is_complete = false;
        }
        matched
    }

    pub(super) fn unexpected_argument(&mut self, owner: &str, name: &Name, names: &[&str]) {
        let nearest = self.nearest(&name.text, names);
        let help = match names {
            [] => "it takes none".into(),
            _ => format!("it takes {}", one_of(names)),
        };
        let message = format!("`{owner}` has no argument `{}`", name.text);
        self.report(codes::UNEXPECTED_ARGUMENT, name.span, message).help(help).suggest(nearest);
    }

    pub(super) fn missing_argument(&mut self, owner: &str, name: &str, span: Span) {
        self.report(codes::MISSING_ARGUMENT, span, format!("`{owner}` needs the argument `{name}`"));
    }

    pub(super) fn arguments<'e, const N: usize>(
        &mut self,
        (owner, span): (&str, Span),
        arguments: impl IntoIterator<Item = &'e Argument>,
        takes: Takes<N>,
    ) -> [Option<&'e Expr>; N] {
        let matched = self.match_arguments(owner, arguments, &takes.names, takes.positional);
        for (name, value) in takes.names.iter().zip(&matched.values).take(takes.required) {
            if value.is_none() && matched.is_complete {
                self.missing_argument(owner, name, span);
            }
        }
        std::array::from_fn(|position| matched.values[position])
    }

    pub(super) fn arguments_of<'e, const N: usize>(
        &mut self,
        invocation: &'e Invocation,
        takes: Takes<N>,
    ) -> [Option<&'e Expr>; N] {
        self.arguments((&invocation.name.text, invocation.span), &invocation.arguments, takes)
    }

    pub(super) fn sole_argument<'e>(&mut self, invocation: &'e Invocation, name: &'static str) -> Option<&'e Expr> {
        self.arguments_of(invocation, Takes::new([name], 1, 1))[0]
    }

    /// The arguments of something that takes one or more, all alike, loose or in lists.
    pub(super) fn variadic<'e>(&mut self, invocation: &'e Invocation, what: &str) -> Vec<&'e Expr> {
        let owner = &invocation.name.text;
        for name in invocation.arguments.iter().filter_map(|argument| argument.name.as_ref()) {
            self.report(codes::UNEXPECTED_ARGUMENT, name.span, format!("the arguments of `{owner}` have no names"));
        }
        let values: Vec<_> = invocation.arguments.iter().flat_map(|argument| items(&argument.value)).collect();
        if values.is_empty() && !self.broken {
            self.report(codes::MISSING_ARGUMENT, invocation.span, format!("`{owner}` needs at least one {what}"));
        }
        values
    }

    /// Reports that something other than `wanted` was written.
    pub(super) fn invalid<T>(&mut self, written: &Expr, wanted: &str) -> Option<T> {
        if !self.is_reported(written) {
            self.report(codes::INVALID_ARGUMENT, written.span, format!("expected {wanted}"));
        }
        None
    }

    /// Whether a value that is out of place has an error of its own: a syntax error, or else one for `Env`.
    fn is_reported(&mut self, written: &Expr) -> bool {
        match &written.kind {
            ExprKind::Path(path) if path.root.text == "Env" => self.env_outside_tool(path.span),
            ExprKind::Path(path) => return path.root.is_missing(),
            ExprKind::Binary { op: BinaryOp::Coalesce, left, .. } => return self.is_reported(left),
            kind => return *kind == ExprKind::Error,
        }
        true
    }

    pub(super) fn env_outside_tool(&mut self, span: Span) {
        self.report(codes::ENV_OUTSIDE_TOOL, span, "`Env` can be read only in the settings of a `tool` declaration")
            .help("pass a secret to the tool that needs it, and anything else as a parameter");
    }

    pub(super) fn text<'e>(&mut self, written: &'e Expr) -> Option<&'e str> {
        match &written.kind {
            ExprKind::String(string) => self.plain(string),
            _ => self.invalid(written, "a string literal"),
        }
    }

    pub(super) fn plain<'e>(&mut self, string: &'e halo_syntax::ast::Str) -> Option<&'e str> {
        for part in &string.parts {
            let span = match part {
                StrPart::Text(_) => continue,
                StrPart::Placeholder { value, .. } if self.is_reported(value) => continue,
                StrPart::Placeholder { span, .. } | StrPart::If { span, .. } | StrPart::For { span, .. } => *span,
            };
            self.report(codes::INVALID_ARGUMENT, span, "this text is fixed, so it cannot hold a placeholder")
                .help("write `\\{{` for two braces");
        }
        string.plain()
    }

    /// A name, bare or quoted.
    pub(super) fn word<'e>(&mut self, written: &'e Expr, what: &str) -> Option<&'e str> {
        match (&written.kind, bare_word(written)) {
            (ExprKind::String(string), _) => self.plain(string),
            (_, Some(name)) if !name.is_missing() => Some(&name.text),
            _ => self.invalid(written, what),
        }
    }

    /// The name of a declaration, bare or quoted.
    pub(super) fn name(&mut self, written: &Expr, what: &str) -> Option<Name> {
        let span = bare_word(written).map_or(written.span, |name| name.span);
        Some(Name { text: self.word(written, what)?.into(), span })
    }

    pub(super) fn choice<T: Clone>(&mut self, written: &Expr, what: &str, choices: &[(&str, T)]) -> Option<T> {
        self.choice_under(codes::INVALID_ARGUMENT, written, what, choices)
    }

    pub(super) fn choice_under<T: Clone>(
        &mut self,
        code: &Explanation,
        written: &Expr,
        what: &str,
        choices: &[(&str, T)],
    ) -> Option<T> {
        let words = || choices.iter().map(|(word, _)| *word);
        self.offer_words(written.span, SymbolKind::Constant, words());
        if !matches!(written.kind, ExprKind::String(_)) && bare_word(written).is_none() {
            return self.invalid(written, &one_of(words()));
        }
        let word = self.word(written, what)?;
        let chosen = choices.iter().find(|(known, _)| *known == word);
        if chosen.is_none() {
            let nearest = self.nearest(word, words()).map(|nearest| spelled_like(written, nearest));
            self.report(code, written.span, format!("`{word}` is not {what}"))
                .help(format!("write {}", one_of(words())))
                .suggest(nearest);
        }
        chosen.map(|(_, value)| value.clone())
    }

    pub(super) fn number(&mut self, written: &Expr) -> Option<Number> {
        let Some(text) = number_text(written) else {
            return self.invalid(written, "a number");
        };
        let parsed = Number::parse(&text);
        parsed.map_err(|error| self.report(codes::INVALID_LITERAL, written.span, error.to_string())).ok()
    }

    pub(super) fn float(&mut self, written: &Expr, range: RangeInclusive<f64>) -> Option<f64> {
        let value = self.number(written)?.to_f64();
        if range.contains(&value) {
            return Some(value);
        }
        self.invalid(written, &format!("a number from {} to {}", range.start(), range.end()))
    }

    pub(super) fn integer(&mut self, written: &Expr, range: RangeInclusive<u64>) -> Option<u64> {
        let integer = self.number(written)?.to_integer().and_then(|integer| u64::try_from(integer).ok());
        let (low, high) = (*range.start(), *range.end());
        match integer {
            Some(integer) if range.contains(&integer) => Some(integer),
            _ if high >= u32::MAX.into() && integer.is_none_or(|integer| integer < low) => {
                self.invalid(written, &format!("a whole number, {low} or more"))
            }
            _ => self.invalid(written, &format!("a whole number from {low} to {high}")),
        }
    }

    pub(super) fn count(&mut self, written: &Expr, least: u32) -> Option<u32> {
        self.integer(written, least.into()..=u32::MAX.into()).map(|count| count as u32)
    }

    pub(super) fn flag(&mut self, written: Option<&Expr>) -> Option<bool> {
        match written {
            None => Some(false),
            Some(Expr { kind: ExprKind::Boolean(flag), .. }) => Some(*flag),
            Some(other) => self.invalid(other, "`true` or `false`"),
        }
    }

    pub(super) fn duration(&mut self, written: &Expr) -> Option<Duration> {
        match &written.kind {
            ExprKind::Duration(milliseconds) => Some(Duration::from_millis(*milliseconds)),
            ExprKind::Number(digits) if digits == "0" => Some(Duration::ZERO),
            _ => self.invalid(written, "a duration, such as `500ms`, `30s` or `5m`"),
        }
    }
}

pub(super) fn bare_word(written: &Expr) -> Option<&Name> {
    match &written.kind {
        ExprKind::Path(path) if path.segments.is_empty() => Some(&path.root),
        _ => None,
    }
}

/// The items of a list; anything else is a list of one.
pub(super) fn items(written: &Expr) -> &[Expr] {
    match &written.kind {
        ExprKind::List(items) => items,
        _ => std::slice::from_ref(written),
    }
}

/// The digits of a number literal, with its sign.
pub(super) fn number_text(written: &Expr) -> Option<std::borrow::Cow<'_, str>> {
    match &written.kind {
        ExprKind::Number(digits) => Some(digits.into()),
        ExprKind::Unary { op: UnaryOp::Negate, operand } => match &operand.kind {
            ExprKind::Number(digits) => Some(format!("-{digits}").into()),
            _ => None,
        },
        _ => None,
    }
}

/// A word, in quotes if what it replaces is in quotes.
pub(super) fn spelled_like(written: &Expr, word: String) -> String {
    match written.kind {
        ExprKind::String(_) => format!("{word:?}"),
        _ => word,
    }
}
