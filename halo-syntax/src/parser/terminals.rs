//! Reads the leaves of the tree: names, paths, numbers and model ids.

use super::cursor::{Cursor, quoted};
use crate::ast::{ExprKind, ModelId, Name, Path, Segment};
use crate::lexer::{Kind, Token, string};
use crate::{ErrorKind, Span, SyntaxError};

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

    pub fn string_token(&mut self) -> Option<(Token, Span)> {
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

    pub fn path(&mut self) -> Option<Path> {
        let first = self.at;
        let root = self.name()?;
        let segments = self.segments();
        Some(Path { root, segments, span: self.span_over(first..self.at) })
    }

    /// The `.field`, `.0` and `.*` that come next.
    pub fn segments(&mut self) -> Vec<Segment> {
        let mut segments = Vec::new();
        loop {
            if self.eat(Kind::Dot).is_some() {
                segments.push(self.segment());
            } else if let Some(segment) = self.bracketed_index() {
                segments.push(segment);
            } else {
                break;
            }
        }
        if let (Some(Segment::Field(method)), Kind::OpenParen, true) = (segments.last(), self.kind(0), self.touches(0))
        {
            let error = SyntaxError::new(ErrorKind::Unexpected, method.span, "a value has no methods");
            self.report(
                error.help(format!("the value is a function's first argument: write `{}(value, …)`", method.text)),
            );
            self.skip_tree();
            segments.pop();
            self.segments_after_method();
        }
        segments
    }

    /// Passes the rest of a chain such as `.map(…).length`, which has been reported.
    fn segments_after_method(&mut self) {
        while self.kind(0) == Kind::Dot && self.is_name(1) {
            self.at += 2;
            if self.kind(0) == Kind::OpenParen {
                self.skip_tree();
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

/// `digits` units of `scale` milliseconds, if that is a whole number that fits.
fn milliseconds(digits: &str, scale: u128) -> Option<u64> {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let scaled = format!("{whole}{fraction}").parse::<u128>().ok()?.checked_mul(scale)?;
    let divisor = 10u128.checked_pow(fraction.len() as u32)?;
    scaled.is_multiple_of(divisor).then(|| u64::try_from(scaled / divisor).ok())?
}
