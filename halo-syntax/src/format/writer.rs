//! Copies tokens and comments to the layout, in order. The formatter chooses only the whitespace
//! between them and the commas of lists, so it has no way to lose or reorder anything.

use std::collections::HashSet;

use super::layout::{Layout, Op};
use crate::lexer::{Kind, Lexed, Token};

/// What goes between two tokens.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gap {
    Tight,
    Space,
    /// Nothing, or a line end if the group is broken.
    Soft,
    /// A space, or a line end if the group is broken.
    Line,
    /// A line end.
    Hard,
    /// A line end, and an empty line if the author left one.
    Paragraph,
    /// An empty line.
    Blank,
}

pub(super) struct Writer<'a> {
    /// Its line ends are all `\n`.
    text: &'a str,
    pub tokens: &'a [Token],
    /// Those not yet written.
    comments: &'a [Token],
    /// The index of the next token.
    pub at: usize,
    /// Where the last token or comment ended.
    written: usize,
    /// Where bare model ids start. Their tokens must go on touching.
    pub models: HashSet<u32>,
    pub layout: Layout<'a>,
}

impl<'a> Writer<'a> {
    pub fn new(text: &'a str, lexed: &'a Lexed) -> Self {
        let (tokens, comments) = (&lexed.tokens, &lexed.comments);
        Self { text, tokens, comments, at: 0, written: 0, models: HashSet::new(), layout: Layout::default() }
    }

    pub fn next(&self) -> &'a Token {
        &self.tokens[self.at]
    }

    pub fn source(&self) -> &'a str {
        &self.text[self.next().range()]
    }

    /// Writes the next token. Its gap has to be written first.
    pub fn token(&mut self) {
        self.layout.push(Op::Text(self.source()));
        self.written = self.next().end as usize;
        self.at = (self.at + 1).min(self.tokens.len() - 1);
    }

    pub fn token_after(&mut self, gap: Gap) {
        self.gap(gap);
        self.token();
    }

    pub fn group(&mut self, write: impl FnOnce(&mut Self)) {
        self.layout.push(Op::Open { forced: false });
        write(self);
        self.layout.push(Op::Close);
    }

    pub fn indented(&mut self, write: impl FnOnce(&mut Self)) {
        self.layout.push(Op::Indent);
        write(self);
        self.layout.push(Op::Dedent);
    }

    /// Ends an item of a list: passes its comma if it has one, and writes `comma` instead.
    pub fn end_item(&mut self, comma: Option<Op<'a>>) {
        let next = self.next();
        if (next.kind == Kind::Comma || next.kind.is_closer()) && self.line_ends_before(next) == 0 {
            self.comments_on_this_line();
        }
        self.at += usize::from(next.kind == Kind::Comma);
        comma.into_iter().for_each(|comma| self.layout.push(comma));
    }

    /// Whether a comment lies between here and the token at `index`.
    pub fn has_comment_before(&self, index: usize) -> bool {
        self.comments.first().is_some_and(|comment| comment.start < self.tokens[index].start)
    }

    fn has_comment(&self) -> bool {
        self.has_comment_before(self.at)
    }

    /// How many line ends, up to two, lie between what was last written and `token`.
    fn line_ends_before(&self, token: &Token) -> usize {
        let between = self.text.get(self.written..token.start as usize).unwrap_or_default();
        between.bytes().filter(|&byte| byte == b'\n').take(2).count()
    }

    fn comment(&mut self) {
        if let Some(comment) = self.comments.split_off_first() {
            self.layout.push(Op::Comment(self.text[comment.range()].trim_end()));
            self.written = comment.end as usize;
        }
    }

    /// Writes the comments that go on from what was last written.
    fn comments_on_this_line(&mut self) {
        while self.has_comment() && self.line_ends_before(&self.comments[0]) == 0 {
            self.layout.push(Op::Space);
            self.comment();
        }
    }

    /// Whether the next token is on the line where the next run of comments ends.
    fn run_leads_to_token(&self) -> bool {
        let mut end = self.comments[0].end as usize;
        let later = self.comments[1..].iter().take_while(|comment| comment.start < self.next().start);
        later.chain([self.next()]).all(|next| {
            let between = std::mem::replace(&mut end, next.end as usize)..next.start as usize;
            next.kind != Kind::End && !self.text[between].contains('\n')
        })
    }

    /// Writes the comments that end the current line.
    fn trailing_comments(&mut self) -> bool {
        let found = self.has_comment()
            && self.line_ends_before(&self.comments[0]) == 0
            && self.written > 0
            && !self.run_leads_to_token();
        if found {
            self.comments_on_this_line();
            self.layout.push(Op::Hard);
        }
        found
    }

    /// Writes a run of comments as a line of its own.
    fn comment_line(&mut self) {
        self.layout.push(Op::Hard);
        self.comment();
        self.comments_on_this_line();
        self.layout.push(Op::Hard);
    }

    fn keep_empty_line(&mut self) {
        let next = if self.has_comment() { &self.comments[0] } else { self.next() };
        if self.line_ends_before(next) > 1 {
            self.layout.push(Op::Blank);
        }
    }

    /// Writes the whitespace and the comments before the next token.
    pub fn gap(&mut self, gap: Gap) {
        let mut interrupted = self.trailing_comments();
        match gap {
            Gap::Tight => {}
            Gap::Space => self.layout.push(Op::Space),
            Gap::Soft => self.layout.push(Op::Soft),
            Gap::Line => self.layout.push(Op::Line),
            Gap::Hard | Gap::Paragraph => self.layout.push(Op::Hard),
            Gap::Blank => self.layout.push(Op::Blank),
        }
        if gap == Gap::Paragraph {
            self.keep_empty_line();
        }
        // A comment that cuts a line in two leaves a continuation.
        let hang = |writer: &mut Self| {
            if matches!(gap, Gap::Tight | Gap::Space) {
                writer.layout.push(Op::Hang);
            }
        };
        while self.has_comment() && !self.run_leads_to_token() {
            hang(self);
            self.comment_line();
            self.keep_empty_line();
            interrupted = true;
        }
        if interrupted {
            hang(self);
        }
        while self.has_comment() {
            if gap == Gap::Tight {
                self.layout.push(Op::Space);
            }
            self.comment();
            self.layout.push(Op::Space);
        }
    }

    /// Writes the comments before a closing bracket, which belong inside the brackets.
    pub fn closing_comments(&mut self) {
        if !self.trailing_comments() {
            self.comments_on_this_line();
        }
        while self.has_comment() {
            self.keep_empty_line();
            self.comment_line();
        }
    }

    /// Keeps with a declaration the indented comments right below it, such as a disabled last stage.
    pub fn hanging_comments(&mut self) {
        self.trailing_comments();
        let text = self.text;
        let column =
            |token: &Token| text[..token.start as usize].bytes().rev().take_while(|byte| b" \t".contains(byte)).count();
        let margin = column(self.next());
        while self.has_comment() {
            let comment = &self.comments[0];
            let hangs = comment.kind != Kind::DocComment && column(comment) > margin;
            if !hangs || self.line_ends_before(comment) != 1 || self.run_leads_to_token() {
                break;
            }
            self.comment_line();
        }
    }
}
