//! Reads what stands between `{{` and `}}`: a path, an expression, or one end of a block.

use std::ops::Range;

use super::combinators::no_name;
use super::cursor::{Cursor, quoted};
use super::expression::no_value;
use crate::ast::{BinaryOp, Expr, ExprKind, Name, Path, Segment, Str};
use crate::lexer::is_word_character;
use crate::lexer::placeholder::{Fallback, Placeholder, Tag, split_keyword};
use crate::{ErrorKind, MAX_NESTING, Span, SyntaxError};

pub(super) const PLAIN_BRACES: &str =
    "a placeholder holds one value, as in `{{ticket.title}}`; for two plain braces write `\\{{`";

pub(super) enum TagKind {
    Value(Expr),
    If(Expr),
    /// `#else if` has a condition.
    Else(Option<Expr>),
    For(Name, Expr),
    /// Closes the block of this name.
    End(&'static str),
}

impl Cursor<'_> {
    /// The tag is part of the string literal that starts at `base`.
    pub fn tag(&mut self, tag: &Tag, base: usize, span: Span) -> TagKind {
        let source = tag.source(&self.text[base..]);
        let end = base + tag.inside.end;
        if tag.escaped_quotes.is_empty() {
            self.tags.push(base + tag.inside.start..end);
        }
        let (written, rest) = split_keyword(&source);
        let keyword = match written {
            "" | "#if" | "#else" | "#for" | "/if" | "/for" => written,
            _ => self.foreign_tag(written, span),
        };
        let kind = match (keyword, after_word(rest, "if")) {
            (_, _) if keyword != written => return stand_in(keyword, span),
            ("#if", _) => return TagKind::If(self.embedded(rest, end)),
            ("#else", Some(condition)) => return TagKind::Else(Some(self.embedded(condition, end))),
            ("#for", _) => return self.loop_head(rest, end, span),
            ("", _) => return TagKind::Value(self.embedded(rest, end)),
            _ => stand_in(keyword, span),
        };
        if !rest.trim().is_empty() {
            self.invalid_tag(span, format!("expected `}}}}` after `{keyword}`"), None);
        }
        kind
    }

    /// Reports another template language's tag, and gives the keyword that Halo has for it.
    fn foreign_tag(&mut self, written: &str, span: Span) -> &'static str {
        let (keyword, help) = match written {
            "#each" | "#foreach" => ("#for", "write `{{#for item in list}}`"),
            "/each" | "#endfor" | "/foreach" => ("/for", "write `{{/for}}`"),
            "#unless" => ("#if", "write `{{#if !condition}}`"),
            "#endif" | "/unless" => ("/if", "write `{{/if}}`"),
            "#elif" | "#elseif" | "#elsif" => ("#else", "write `{{#else if condition}}`"),
            _ => ("", "the tags are `#if`, `#else`, `/if`, `#for` and `/for`; for two plain braces write `\\{{`"),
        };
        self.invalid_tag(span, format!("there is no tag {}", quoted(written)), Some(help));
        keyword
    }

    /// `item in list`, which ends at the offset `end`.
    fn loop_head(&mut self, head: &str, end: usize, span: Span) -> TagKind {
        let head = head.trim_start();
        let (name, rest) = head.split_at(head.find(|next| !is_word_character(next)).unwrap_or(head.len()));
        let is_name = name.starts_with(|first: char| !first.is_ascii_digit());
        let Some(list) = after_word(rest, "in").filter(|_| is_name) else {
            self.invalid_tag(
                span,
                "expected a name and `in` after `#for`".into(),
                Some("write `{{#for item in list}}`"),
            );
            return stand_in("#for", span);
        };
        let start = end - head.len();
        let item = Name { text: name.into(), span: self.span_of(start..start + name.len()) };
        TagKind::For(item, self.embedded(list, end))
    }

    pub fn invalid_tag(&mut self, span: Span, message: String, help: Option<&str>) {
        let error = SyntaxError::new(ErrorKind::InvalidPlaceholder, span, message);
        self.report_in_passing(SyntaxError { help: help.map(Into::into), ..error });
    }

    /// A path and its defaults, as the expression that they stand for.
    pub fn placeholder(&mut self, placeholder: Placeholder, base: usize, span: Span) -> Expr {
        let Placeholder { segments, mut fallbacks, closed } = placeholder;
        let mut path = self.placeholder_path(&segments, base);
        let is_unfinished = |segments: &[Range<usize>]| segments.iter().any(Range::is_empty);
        let lacks_field = is_unfinished(&segments)
            || fallbacks.iter().any(|(fallback, _)| matches!(fallback, Fallback::Path(path) if is_unfinished(path)));
        let message = if path.root.is_missing() {
            Some("expected a value after `{{`")
        } else if lacks_field {
            Some("expected a field after `.` in this placeholder")
        } else if fallbacks.iter().any(|(fallback, _)| matches!(fallback, Fallback::Missing)) {
            Some("expected a value after `??`")
        } else {
            (!closed).then_some("expected `}}` to close this placeholder")
        };
        if let Some(message) = message {
            self.invalid_tag(span, message.into(), Some(PLAIN_BRACES));
        }
        // Each `??` becomes one level of an expression.
        if fallbacks.len() >= MAX_NESTING {
            let message = format!("this placeholder nests past the limit of {MAX_NESTING} levels");
            self.report_in_passing(SyntaxError::new(ErrorKind::Limit, span, message));
            fallbacks.clear();
        }
        // What follows stray braces may be no name at all, so it must not be looked up.
        if !closed && path.segments.is_empty() {
            path.root = no_name(path.root.span.after());
        }
        let first = Expr { span: path.span, kind: ExprKind::Path(path) };
        fallbacks.into_iter().fold(first, |left, (fallback, written)| {
            let right = self.fallback(fallback, written, base);
            let (op_span, span) = (left.span.after(), left.span.to(right.span));
            let kind = ExprKind::Binary { op: BinaryOp::Coalesce, op_span, left: left.into(), right: right.into() };
            Expr { kind, span }
        })
    }

    fn placeholder_path(&self, segments: &[Range<usize>], base: usize) -> Path {
        let name = |written: &Range<usize>| {
            let bytes = base + written.start..base + written.end;
            Name { text: self.text[bytes.clone()].into(), span: self.span_of(bytes) }
        };
        let mut names = segments.iter().map(name);
        let root = names.next().unwrap_or_default();
        let mut span = root.span;
        let segments = names.inspect(|name| span = span.to(name.span)).map(placeholder_segment).collect();
        Path { root, segments, span }
    }

    fn fallback(&self, fallback: Fallback, written: Range<usize>, base: usize) -> Expr {
        let bytes = base + written.start..base + written.end;
        let span = self.span_of(bytes.clone());
        let kind = match (fallback, &self.text[bytes]) {
            (Fallback::Path(_), "null") => ExprKind::Null,
            (Fallback::Path(_), word @ ("true" | "false")) => ExprKind::Boolean(word == "true"),
            (Fallback::Path(segments), _) => ExprKind::Path(self.placeholder_path(&segments, base)),
            (Fallback::Text(text), _) => ExprKind::String(Str::of(text, span)),
            (Fallback::Number, digits) => ExprKind::Number(digits.to_owned()),
            (Fallback::Missing, _) => ExprKind::Error,
        };
        Expr { kind, span }
    }
}

/// A tag of this kind whose expression has been lost, or that takes none.
fn stand_in(keyword: &str, span: Span) -> TagKind {
    match keyword {
        "#if" => TagKind::If(no_value(span)),
        "#else" => TagKind::Else(None),
        "#for" => TagKind::For(no_name(span.after()), no_value(span)),
        "/if" => TagKind::End("if"),
        "/for" => TagKind::End("for"),
        _ => TagKind::Value(no_value(span)),
    }
}

fn after_word<'t>(text: &'t str, word: &str) -> Option<&'t str> {
    text.trim_start().strip_prefix(word).filter(|rest| !rest.starts_with(is_word_character))
}

fn placeholder_segment(mut name: Name) -> Segment {
    if name.text == "*" {
        return Segment::Wildcard(name.span);
    }
    if let Ok(index) = name.text.parse() {
        return Segment::Index(index, name.span);
    }
    if name.text.starts_with(['"', '\'']) {
        name.text = name.text[1..name.text.len() - 1].into();
    }
    Segment::Field(name)
}
