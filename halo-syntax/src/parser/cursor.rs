//! The parser's state: a position among the tokens, and the mistakes found so far.
//!
//! After a mistake the cursor stays silent until the grammar reaches a sure footing (the next
//! declaration, stage, field or statement). That is what makes one mistake one error.

use std::ops::Range;

use super::combinators::no_name;
use super::reuse::Reusable;
use crate::ast::Name;
use crate::lexer::outline;
use crate::lexer::{Kind, Lexed, Token};
use crate::{ErrorKind, FileId, MAX_NESTING, Span, SyntaxError};

pub(super) struct Cursor<'a> {
    pub text: &'a str,
    pub file: FileId,
    tokens: &'a [Token],
    comments: &'a [Token],
    /// Empty unless `text` was taken out of a string literal.
    origins: &'a [(u32, u32)],
    /// The index of the next token.
    pub at: usize,
    errors: Vec<SyntaxError>,
    silent: bool,
    /// Counts the silenced mistakes too.
    pub mistakes: usize,
    /// The first mistake was the end of the text.
    pub unfinished: bool,
    /// How many expressions or types are open around the cursor.
    pub depth: usize,
    /// The depth of the deepest node in the expression being built.
    pub deepest: usize,
    /// How many well-paired brackets are open around the cursor.
    pub enclosures: usize,
    /// The name after `as`, while its type and rules are read.
    pub binding: Option<&'a str>,
    /// Some branch of the union at hand has documentation.
    pub union_is_described: bool,
    /// The index of the token before which a trailing `///` has been taken.
    docs_taken_at: Option<usize>,
    /// The inside of each tag in a string, for the formatter.
    pub tags: Vec<Range<usize>>,
    pub reusable: Reusable,
}

impl<'a> Cursor<'a> {
    pub fn new(file: FileId, text: &'a str, lexed: &'a Lexed, origins: &'a [(u32, u32)]) -> Self {
        Self {
            text,
            file,
            tokens: &lexed.tokens,
            comments: &lexed.comments,
            origins,
            at: 0,
            errors: Vec::new(),
            silent: false,
            mistakes: 0,
            unfinished: false,
            depth: 0,
            deepest: 0,
            enclosures: 0,
            binding: None,
            union_is_described: false,
            docs_taken_at: None,
            tags: Vec::new(),
            reusable: Reusable::default(),
        }
    }

    /// The token `ahead` places on. Past the end it is the end token.
    pub fn peek(&self, ahead: usize) -> &'a Token {
        self.token(self.at + ahead)
    }

    pub fn token(&self, index: usize) -> &'a Token {
        &self.tokens[index.min(self.tokens.len() - 1)]
    }

    pub fn rest(&self) -> &'a [Token] {
        &self.tokens[self.at..]
    }

    pub fn kind(&self, ahead: usize) -> Kind {
        self.peek(ahead).kind
    }

    pub fn source(&self, ahead: usize) -> &'a str {
        &self.text[self.peek(ahead).range()]
    }

    /// Whether that token is a word that does not start the next declaration.
    pub fn is_name(&self, ahead: usize) -> bool {
        let token = self.peek(ahead);
        token.kind == Kind::Word && !token.declares
    }

    /// Whether nothing lies between that token and the one before it.
    pub fn touches(&self, ahead: usize) -> bool {
        let index = self.at + ahead;
        index > 0 && self.token(index - 1).end == self.token(index).start
    }

    pub fn advance(&mut self) -> Span {
        let span = self.span_of(self.peek(0).range());
        self.at = (self.at + 1).min(self.tokens.len() - 1);
        span
    }

    pub fn eat(&mut self, kind: Kind) -> Option<Span> {
        (self.kind(0) == kind).then(|| self.advance())
    }

    pub fn eat_word(&mut self, word: &str) -> Option<Span> {
        (self.source(0) == word).then(|| self.advance())
    }

    /// Passes one token, or a whole pair of brackets.
    pub fn skip_tree(&mut self) {
        self.at = self.at.max(self.peek(0).partner.unwrap_or(0) as usize);
        self.advance();
    }

    /// The place in the file of these bytes of the text.
    pub fn span_of(&self, bytes: Range<usize>) -> Span {
        let locate = |offset: u32| {
            let passed = self.origins.partition_point(|&(inner, _)| inner <= offset);
            self.origins[..passed].last().map_or(offset, |&(inner, outer)| outer + (offset - inner))
        };
        Span::new(self.file, locate(bytes.start as u32), locate(bytes.end as u32))
    }

    /// The origins of a text that stands for these bytes, one for one.
    pub fn origins_of(&self, bytes: Range<usize>) -> Vec<(u32, u32)> {
        let (start, end) = (bytes.start as u32, bytes.end as u32);
        let later = &self.origins[self.origins.partition_point(|&(inner, _)| inner <= start)..];
        let inside = later.iter().take_while(|&&(inner, _)| inner <= end).map(|&(inner, outer)| (inner - start, outer));
        std::iter::once((0, self.span_of(bytes).start)).chain(inside).collect()
    }

    /// The place of these tokens; with none, the empty span after the token before.
    pub fn span_over(&self, tokens: Range<usize>) -> Span {
        let end = tokens.end.checked_sub(1).map_or(0, |last| self.token(last).end as usize);
        let start = if tokens.is_empty() { end } else { self.token(tokens.start).start as usize };
        self.span_of(start..end)
    }

    /// The empty span where the next token would be typed.
    pub fn gap(&self) -> Span {
        self.span_over(self.at..self.at)
    }

    pub fn missing_name(&self) -> Name {
        no_name(self.gap())
    }

    /// Whether a declaration, even a misspelt one, or the end of the text comes next.
    pub fn at_boundary(&self) -> bool {
        let token = self.peek(0);
        match token.kind {
            Kind::End => true,
            Kind::At => self.kind(1) == Kind::Word || token.starts_line,
            Kind::Word => {
                token.declares
                    || token.starts_line && outline::at_margin(self.text, token)
                    || self.misspelt_declaration().is_some()
            }
            _ => false,
        }
    }

    pub fn misspelt_declaration(&self) -> Option<&'static str> {
        let fits = |keyword: &&str| outline::has_head_of(keyword, self.rest());
        let word = self.source(0);
        let from_elsewhere = match word {
            "struct" | "interface" | "class" | "record" | "model" => Some("schema"),
            "fn" | "def" | "func" | "function" | "flow" | "workflow" => Some("pipeline"),
            "import" => Some("use"),
            _ => None,
        };
        let mut keywords = outline::DECLARATION_KEYWORDS.into_iter().filter(fits);
        keywords.find(|keyword| from_elsewhere == Some(keyword) || resembles(word, keyword))
    }

    /// The `///` lines above the token at `index`.
    pub fn docs_above(&self, index: usize) -> impl Iterator<Item = &'a str> + use<'a> {
        let after_opener = index > 0 && self.token(index - 1).kind.is_opener();
        self.docs_before(index, move |comment| comment.starts_line || after_opener)
    }

    /// The `///` lines above these tokens, and one that follows them on their last line.
    pub fn docs(&self, tokens: Range<usize>) -> Option<String> {
        let next = tokens.end + usize::from(self.token(tokens.end).kind == Kind::Comma);
        let trailing = self.docs_before(next, |comment| !comment.starts_line && self.docs_taken_at != Some(tokens.end));
        let lines: Vec<_> = self.docs_above(tokens.start).chain(trailing).collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    /// As [`Self::docs`], but what ends with the same token does not get the trailing line too.
    pub fn take_docs(&mut self, tokens: Range<usize>) -> Option<String> {
        let docs = self.docs(tokens.clone());
        self.docs_taken_at = Some(tokens.end);
        docs
    }

    fn docs_before<F: Fn(&Token) -> bool>(
        &self,
        index: usize,
        wanted: F,
    ) -> impl Iterator<Item = &'a str> + use<'a, F> {
        let from = index.checked_sub(1).map_or(0, |previous| self.token(previous).end);
        let (to, text, comments) = (self.token(index).start, self.text, self.comments);
        comments[comments.partition_point(|comment| comment.start < from)..]
            .iter()
            .take_while(move |comment| comment.start < to)
            .filter(move |comment| comment.kind == Kind::DocComment && wanted(comment))
            .map(move |comment| {
                let line = &text[comment.range()][3..];
                line.strip_prefix(' ').unwrap_or(line).trim_end()
            })
    }

    /// The grammar is on a sure footing again, so the next mistake is a new one.
    pub fn resume(&mut self) {
        self.silent = false;
    }

    pub fn is_silent(&self) -> bool {
        self.silent
    }

    pub fn report(&mut self, error: SyntaxError) {
        self.mistakes += 1;
        if !std::mem::replace(&mut self.silent, true) {
            self.errors.push(error);
        }
    }

    /// Reports a mistake that leaves no doubt about how to go on.
    pub fn report_in_passing(&mut self, error: SyntaxError) {
        let silent = self.silent;
        self.report(error);
        self.silent = silent;
    }

    /// Reports something that is not there. More text could supply it if the cursor is at the end.
    pub fn report_absence(&mut self, error: SyntaxError) {
        if self.kind(0) == Kind::End {
            self.unfinished |= self.mistakes == 0;
            // What is missing may be inside the comment, which is reported on its own.
            self.silent |= self.comments.last().is_some_and(|last| last.kind == Kind::OpenComment);
        }
        self.report(error);
    }

    /// Reports that `what` should come next. If the line stops short, the place is its end.
    pub fn expected(&mut self, what: &str) {
        let token = self.peek(0);
        if token.kind == Kind::End || token.starts_line && self.at > 0 && token.kind != Kind::Unknown {
            self.report_absence(SyntaxError::new(ErrorKind::Unexpected, self.gap(), format!("expected {what}")));
        } else {
            self.unexpected(what);
        }
    }

    /// Reports the next token, which stands where `what` should.
    pub fn unexpected(&mut self, what: &str) {
        if self.silent {
            self.mistakes += 1;
            return;
        }
        let source = self.source(0);
        let found = match self.kind(0) {
            kind if kind.is_string() => "a string".to_owned(),
            Kind::Unknown if source == "`" => "a backtick".to_owned(),
            Kind::Unknown => format!("`{}`", source.escape_debug()),
            _ => quoted(source),
        };
        let span = self.span_of(self.peek(0).range());
        let error = SyntaxError::new(ErrorKind::Unexpected, span, format!("expected {what}, found {found}"));
        self.report(match source {
            ";" => error.help("Halo has no semicolons; remove it").replacement(""),
            "“" | "”" | "‘" | "’" | "`" => error.help("a string goes between straight quotes: `\"…\"`"),
            _ => error,
        });
    }

    /// Reports the next token as a slip for `intended`, and passes it.
    pub fn mistaken_for(&mut self, intended: &str, place: &str) -> Span {
        let message = format!("expected `{intended}` {place}, found `{}`", self.source(0));
        let span = self.advance();
        let error = SyntaxError::new(ErrorKind::Unexpected, span, message);
        self.report(error.help(format!("write `{intended}`")).replacement(intended));
        span
    }

    /// Reports that `symbol` was left out, and offers it if nothing else seems to be wrong.
    pub fn lacks(&mut self, symbol: &str, place: &str) {
        let next = self.peek(0);
        let line_stops = next.starts_line || next.kind == Kind::End;
        if line_stops || matches!(next.kind, Kind::Word | Kind::String | Kind::Number) {
            let error = SyntaxError::new(ErrorKind::Unexpected, self.gap(), format!("expected `{symbol}` {place}"));
            self.report_absence(error.replacement(symbol));
        } else {
            self.unexpected(&format!("`{symbol}` {place}"));
        }
    }

    /// Reports the next word as a misspelling of `keyword`, and passes it.
    pub fn misspelt(&mut self, keyword: &str) -> Span {
        let message = format!("{} is not a keyword", quoted(self.source(0)));
        let span = self.advance();
        let error = SyntaxError::new(ErrorKind::MisspeltKeyword, span, message);
        self.report(error.help(format!("did you mean `{keyword}`?")).replacement(keyword));
        span
    }

    /// Gives up the rest of the declaration, because it nests too deeply.
    pub fn too_deep(&mut self, span: Span) {
        let message = format!("this nests deeper than the limit of {MAX_NESTING} levels");
        let help = "each bracket and each operator in a chain is a level; name a part with `as` or `type`";
        self.report(SyntaxError::new(ErrorKind::Limit, span, message).help(help));
        while !self.peek(0).declares && self.kind(0) != Kind::End {
            self.at += 1;
        }
    }

    /// Every error, those of comments included, in source order.
    pub fn take_errors(&mut self) -> Vec<SyntaxError> {
        let mut errors = std::mem::take(&mut self.errors);
        let mut previous_end = None;
        for comment in self.comments {
            let start = comment.start as usize;
            if comment.kind == Kind::OpenComment {
                self.unfinished |= errors.is_empty();
                let error = SyntaxError::new(
                    ErrorKind::Unterminated,
                    self.span_of(start..start + 2),
                    "this comment never ends",
                );
                errors.push(error.help("close it with `*/`"));
            } else if comment.kind == Kind::HashComment {
                let gap = previous_end.replace(comment.end as usize).map(|end| &self.text[end..start]);
                // A run of such lines is one mistake.
                if !gap.is_some_and(|gap| gap.trim_start().is_empty()) {
                    let error = SyntaxError::new(
                        ErrorKind::Unexpected,
                        self.span_of(start..start + 1),
                        "`#` does not start a comment",
                    );
                    errors.push(error.help("write `//`").replacement("//"));
                }
            }
        }
        errors.sort_by_key(|error| error.span.start);
        errors
    }
}

/// Whether `word` is likely to be a slip for `keyword`.
pub(super) fn resembles(word: &str, keyword: &str) -> bool {
    let slips = if keyword.len() > 5 { 2 } else { 1 };
    word.len().abs_diff(keyword.len()) <= slips && strsim::osa_distance(&word.to_lowercase(), keyword) <= slips
}

/// Source text for a message: in backticks, and cut if it is long.
pub(super) fn quoted(source: &str) -> String {
    match source.char_indices().nth(40) {
        Some((cut, _)) => format!("`{}…`", &source[..cut]),
        None => format!("`{source}`"),
    }
}
