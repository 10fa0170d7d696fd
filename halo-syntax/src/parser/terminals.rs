//! Reads the leaves of the tree: names, paths, numbers, strings and model ids.

use std::ops::Range;

use super::combinators::no_name;
use super::cursor::{Cursor, quoted};
use crate::ast::{Expr, ExprKind, ModelId, Name, Path, Segment, Str, StrPart};
use crate::lexer::string::{self, Fallback, Piece, Placeholder};
use crate::lexer::{Kind, Token};
use crate::{ErrorKind, MAX_NESTING, Span, SyntaxError};

const DURATION_UNITS: [(&str, u128); 5] = [("ms", 1), ("s", 1_000), ("m", 60_000), ("h", 3_600_000), ("d", 86_400_000)];

impl Cursor<'_> {
    pub fn name(&mut self) -> Option<Name> {
        self.is_name(0).then(|| Name { text: self.source(0).into(), span: self.advance() })
    }

    pub fn required_name(&mut self, what: &str) -> Name {
        self.name().unwrap_or_else(|| {
            self.expected(what);
            self.missing_name()
        })
    }

    /// A string in which braces mean nothing: a field's name, a file's path, an enum's value.
    pub fn quoted_name(&mut self) -> Option<Name> {
        let (token, span) = self.string_token()?;
        let text = string::unquote(&self.text[token.range()], token.kind == Kind::String, 0).text;
        Some(Name { text: text.into(), span })
    }

    /// The name of a field or an argument, bare or quoted.
    pub fn key(&mut self) -> Option<Name> {
        self.name().or_else(|| self.quoted_name())
    }

    /// The name before a `:`. An unquoted `due-date` is reported and taken whole.
    pub fn label(&mut self) -> Option<Name> {
        let first = self.at;
        let name = self.key()?;
        while self.kind(0) == Kind::Minus && self.touches(0) && self.is_name(1) && self.touches(1) {
            self.at += 2;
        }
        if self.at == first + 1 {
            return Some(name);
        }
        let text = &self.text[self.token(first).start as usize..self.token(self.at - 1).end as usize];
        let span = self.span_over(first..self.at);
        let error = SyntaxError::new(ErrorKind::Unexpected, span, "a name with a `-` needs quotes");
        self.report(error.help(format!("write `\"{text}\"`")).replacement(format!("\"{text}\"")));
        Some(Name { text: text.into(), span })
    }

    fn string_token(&mut self) -> Option<(Token, Span)> {
        let token = *self.peek(0);
        let span = token.kind.is_string().then(|| self.advance())?;
        if token.kind == Kind::OpenString {
            let literal = &self.text[token.range()];
            let quote = &literal[..string::interior(literal, false).start];
            let opening = self.span_of(token.start as usize..token.start as usize + quote.len());
            let error = SyntaxError::new(ErrorKind::Unterminated, opening, "this string never ends");
            if quote.len() == 3 {
                self.unfinished |= self.mistakes == 0;
                self.report(error.help("close it with `\"\"\"`"));
            } else {
                self.report(
                    error.help(format!(
                        "close it with `{quote}` on the same line, or put several lines between `\"\"\"`"
                    )),
                );
            }
        }
        Some((token, span))
    }

    pub fn string(&mut self) -> Option<Str> {
        let (token, span) = self.string_token()?;
        let (literal, base) = (&self.text[token.range()], token.start as usize);
        let mut parts = Vec::new();
        let mut text = String::new();
        string::read(literal, token.kind == Kind::String, |piece, written| {
            let span = self.span_of(base + written.start..base + written.end);
            match piece {
                Piece::Text(plain) => text.push_str(plain),
                Piece::Character(character) => text.push(character),
                Piece::InvalidEscape => {
                    let message = format!("{} is not a character", quoted(&literal[written]));
                    let error = SyntaxError::new(ErrorKind::InvalidLiteral, span, message);
                    self.report_in_passing(error.help("write a Unicode scalar value, such as `\\u{e9}`"));
                }
                Piece::Placeholder(placeholder) => {
                    if !text.is_empty() {
                        parts.push(StrPart::Text(std::mem::take(&mut text)));
                    }
                    parts.push(self.placeholder(placeholder, base, span));
                }
            }
        });
        if !text.is_empty() {
            parts.push(StrPart::Text(text));
        }
        Some(Str { parts, span })
    }

    fn placeholder(&mut self, placeholder: Placeholder, base: usize, span: Span) -> StrPart {
        let Placeholder { segments, mut fallbacks, closed } = placeholder;
        let mut path = self.placeholder_path(&segments, base);
        let is_unfinished = |segments: &[Range<usize>]| segments.iter().any(Range::is_empty);
        let lacks_field = is_unfinished(&segments)
            || fallbacks.iter().any(|(fallback, _)| matches!(fallback, Fallback::Path(path) if is_unfinished(path)));
        let message = if path.root.is_missing() {
            Some("expected a name after `{{`")
        } else if lacks_field {
            Some("expected a field after `.` in this placeholder")
        } else if fallbacks.iter().any(|(fallback, _)| matches!(fallback, Fallback::Missing)) {
            Some("expected a path, a number or plain text in quotes after `??`")
        } else {
            (!closed).then_some("expected `}}` to close this placeholder")
        };
        if let Some(message) = message {
            let help = "a placeholder holds one path, as in `{{ticket.title}}`; for two plain braces write `\\{{`";
            self.report_in_passing(SyntaxError::new(ErrorKind::InvalidPlaceholder, span, message).help(help));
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
        let fallbacks = fallbacks.into_iter().map(|(fallback, written)| self.fallback(fallback, written, base));
        StrPart::Placeholder { path, fallbacks: fallbacks.collect(), span }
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
            (Fallback::Text(text), _) => {
                let parts = (!text.is_empty()).then_some(StrPart::Text(text)).into_iter().collect();
                ExprKind::String(Str { parts, span })
            }
            (Fallback::Number, digits) => ExprKind::Number(digits.to_owned()),
            (Fallback::Missing, _) => ExprKind::Error,
        };
        Expr { kind, span }
    }

    pub fn path(&mut self) -> Option<Path> {
        let first = self.at;
        let root = self.name()?;
        let mut segments = Vec::new();
        loop {
            if self.eat(Kind::Dot).is_some() {
                segments.push(self.segment());
            } else if let Some(segment) = self.bracketed_index() {
                segments.push(segment);
            } else {
                return Some(Path { root, segments, span: self.span_over(first..self.at) });
            }
        }
    }

    fn segment(&mut self) -> Segment {
        if let Some(span) = self.eat(Kind::Star) {
            Segment::Wildcard(span)
        } else if let Ok(index) = self.source(0).parse() {
            Segment::Index(index, self.advance())
        } else {
            Segment::Field(self.quoted_name().unwrap_or_else(|| self.required_name("a field after `.`")))
        }
    }

    /// `items[0]`, as other languages write it.
    fn bracketed_index(&mut self) -> Option<Segment> {
        if self.kind(0) != Kind::OpenBracket || !self.touches(0) || self.kind(2) != Kind::CloseBracket {
            return None;
        }
        let index: u32 = self.source(1).parse().ok()?;
        let span = self.span_over(self.at..self.at + 3);
        self.at += 3;
        let error = SyntaxError::new(ErrorKind::Unexpected, span, "an index follows a dot");
        self.report(error.help(format!("write `.{index}`")).replacement(format!(".{index}")));
        Some(Segment::Index(index, span))
    }

    /// A literal or a path.
    pub fn leaf(&mut self) -> Option<ExprKind> {
        let constant = match (self.kind(0), self.source(0)) {
            (Kind::Number, _) => return Some(self.number()),
            (Kind::Word, "null") => ExprKind::Null,
            (Kind::Word, "true") => ExprKind::Boolean(true),
            (Kind::Word, "false") => ExprKind::Boolean(false),
            (Kind::Word, _) => return self.path().map(ExprKind::Path),
            _ => return self.string().map(ExprKind::String),
        };
        self.advance();
        Some(constant)
    }

    fn number(&mut self) -> ExprKind {
        let source = self.source(0);
        let span = self.advance();
        let digits_end = source.find(|next: char| !next.is_ascii_digit() && next != '.').unwrap_or(source.len());
        let (digits, suffix) = source.split_at(digits_end);
        let is_exponent = suffix.strip_prefix(['e', 'E']).is_some_and(|power| power.parse::<i64>().is_ok());
        if suffix.is_empty() || is_exponent {
            return ExprKind::Number(source.to_owned());
        }
        let unit = DURATION_UNITS.iter().find(|(unit, _)| *unit == suffix);
        let (problem, help) = match unit.map(|&(_, scale)| milliseconds(digits, scale)) {
            Some(Some(length)) => return ExprKind::Duration(length),
            Some(None) => (
                "is too long or too fine for a duration",
                "a duration is a whole number of milliseconds that fits in 64 bits",
            ),
            None => (
                "is neither a number nor a duration",
                "numbers look like `1500` or `0.5`; durations like `500ms`, `30s`, `5m`, `1h` or `2d`",
            ),
        };
        let message = format!("{} {problem}", quoted(source));
        self.report(SyntaxError::new(ErrorKind::InvalidLiteral, span, message).help(help));
        ExprKind::Error
    }

    /// Whether `name:` comes next, as opposed to the `llama3:8b` of a model id.
    pub fn at_setting(&self) -> bool {
        self.kind(0) == Kind::Word && self.kind(1) == Kind::Colon && !self.touches(2)
    }

    /// A model id is a string, or a run of tokens with nothing between them.
    pub fn model_id(&mut self) -> Option<ModelId> {
        if let Some(Name { text, span }) = self.quoted_name() {
            return Some(ModelId { text: text.into(), span });
        }
        if !self.is_name(0) || self.at_setting() {
            return None;
        }
        let first = self.at;
        self.at += model_id_length(self.rest());
        let bytes = self.token(first).start as usize..self.token(self.at - 1).end as usize;
        Some(ModelId { text: self.text[bytes.clone()].to_owned(), span: self.span_of(bytes) })
    }
}

/// How many tokens make up the bare model id that starts with the first.
pub(crate) fn model_id_length(tokens: &[Token]) -> usize {
    use Kind::*;
    let joins = |pair: &&[Token]| {
        pair[0].end == pair[1].start && matches!(pair[1].kind, Word | Number | Minus | Slash | Dot | Colon | At | Plus)
    };
    1 + tokens.windows(2).take_while(joins).count()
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

/// `digits` units of `scale` milliseconds, if that is a whole number that fits.
fn milliseconds(digits: &str, scale: u128) -> Option<u64> {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let scaled = format!("{whole}{fraction}").parse::<u128>().ok()?.checked_mul(scale)?;
    let divisor = 10u128.checked_pow(fraction.len() as u32)?;
    scaled.is_multiple_of(divisor).then(|| u64::try_from(scaled / divisor).ok())?
}
