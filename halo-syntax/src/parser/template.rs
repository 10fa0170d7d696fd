//! Reads a string literal, and pairs the tags of its `#if` and `#for` blocks.

use super::cursor::{Cursor, quoted};
use super::placeholder::TagKind;
use crate::ast::{Expr, ExprKind, Str, StrPart, TextArm};
use crate::lexer::Kind;
use crate::lexer::string::{self, Piece};
use crate::{ErrorKind, MAX_NESTING, Span, SyntaxError};

/// A string as a row of tags with the text before, between and after them. There is one more text than tags.
struct Flat {
    texts: Vec<String>,
    tags: Vec<(TagKind, Span)>,
}

/// A block whose closing tag has yet to come.
struct OpenBlock {
    /// The parts before it.
    outer: Vec<StrPart>,
    block: StrPart,
    /// `if` or `for`.
    name: &'static str,
    span: Span,
}

impl Cursor<'_> {
    pub fn string(&mut self) -> Option<Str> {
        let (token, span) = self.string_token()?;
        let mut flat = self.flat(token.range(), token.kind == Kind::String);
        if flat.tags.is_empty() {
            return Some(Str::of(flat.texts.pop().unwrap_or_default(), span));
        }
        let ends_in_tag_line = flat.remove_tag_lines();
        Some(Str { parts: self.nest(flat), ends_in_tag_line, span })
    }

    fn flat(&mut self, bytes: std::ops::Range<usize>, is_closed: bool) -> Flat {
        let (literal, base, depth) = (&self.text[bytes.clone()], bytes.start, self.depth);
        let (mut flat, mut text) = (Flat { texts: Vec::new(), tags: Vec::new() }, String::new());
        string::read(literal, is_closed, |piece, written| {
            let span = self.span_of(base + written.start..base + written.end);
            let tag = match piece {
                Piece::Text(plain) => return text.push_str(plain),
                Piece::Character(character) => return text.push(character),
                Piece::InvalidEscape => {
                    let message = format!("{} is not a character", quoted(&literal[written]));
                    let error = SyntaxError::new(ErrorKind::InvalidLiteral, span, message);
                    return self.report_in_passing(error.help("write a Unicode scalar value, such as `\\u{e9}`"));
                }
                Piece::Placeholder(placeholder) => match self.placeholder(placeholder, base, span) {
                    value if self.depth > depth => self.mend_bare_keyword(value, span),
                    value => TagKind::Value(value),
                },
                Piece::Tag(tag) => self.tag(&tag, base, span),
            };
            // A block is a level around the expressions in it.
            match tag {
                TagKind::If(_) | TagKind::For(..) => self.depth += 1,
                TagKind::End(_) => self.depth = depth.max(self.depth.saturating_sub(1)),
                TagKind::Value(_) | TagKind::Else(_) => {}
            }
            self.deepest = self.deepest.max(self.depth.min(MAX_NESTING));
            flat.texts.push(std::mem::take(&mut text));
            flat.tags.push((tag, span));
        });
        self.depth = depth;
        flat.texts.push(text);
        flat
    }

    /// Inside a block, `{{else}}` and `{{endif}}` are other languages' tags, and not names.
    fn mend_bare_keyword(&mut self, value: Expr, span: Span) -> TagKind {
        let ExprKind::Path(path) = &value.kind else { return TagKind::Value(value) };
        let (tag, meant) = match &*path.root.text {
            "else" if path.segments.is_empty() => (TagKind::Else(None), "{{#else}}"),
            "endif" if path.segments.is_empty() => (TagKind::End("if"), "{{/if}}"),
            "endfor" if path.segments.is_empty() => (TagKind::End("for"), "{{/for}}"),
            _ => return TagKind::Value(value),
        };
        let error =
            SyntaxError::new(ErrorKind::InvalidPlaceholder, span, format!("there is no tag `{}`", path.root.text));
        self.report_in_passing(error.help(format!("write `{meant}`")).replacement(meant));
        tag
    }

    fn nest(&mut self, Flat { texts, tags }: Flat) -> Vec<StrPart> {
        let (mut parts, mut open) = (Vec::new(), Vec::<OpenBlock>::new());
        let mut tags = tags.into_iter();
        for text in texts {
            match parts.last_mut() {
                _ if text.is_empty() => {}
                Some(StrPart::Text(before)) => before.push_str(&text),
                _ => parts.push(StrPart::Text(text)),
            }
            let Some((tag, span)) = tags.next() else { break };
            let block = match tag {
                TagKind::If(_) | TagKind::For(..) if self.depth + open.len() >= MAX_NESTING => {
                    let message = format!("these blocks nest past the limit of {MAX_NESTING} levels");
                    self.report(SyntaxError::new(ErrorKind::Limit, span, message));
                    return Vec::new();
                }
                TagKind::If(condition) => {
                    StrPart::If { arms: vec![TextArm { condition: Some(condition), body: Vec::new() }], span }
                }
                TagKind::For(item, list) => StrPart::For { item, list, body: Vec::new(), span },
                TagKind::Value(value) => {
                    parts.push(StrPart::Placeholder { value, span });
                    continue;
                }
                TagKind::Else(condition) => {
                    self.next_arm(open.last_mut(), &mut parts, condition, span);
                    continue;
                }
                TagKind::End(name) => {
                    self.close(open.pop(), &mut parts, name, span);
                    continue;
                }
            };
            let name = if matches!(block, StrPart::For { .. }) { "for" } else { "if" };
            open.push(OpenBlock { outer: std::mem::take(&mut parts), block, name, span });
        }
        while let Some(unclosed) = open.pop() {
            let OpenBlock { name, span, .. } = unclosed;
            self.invalid_tag(
                span,
                format!("this `#{name}` never ends"),
                Some(&format!("close it with `{{{{/{name}}}}}`")),
            );
            unclosed.finish(&mut parts);
        }
        parts
    }

    fn next_arm(
        &mut self,
        open: Option<&mut OpenBlock>,
        parts: &mut Vec<StrPart>,
        condition: Option<Expr>,
        span: Span,
    ) {
        let Some(OpenBlock { block: StrPart::If { arms, .. }, .. }) = open else {
            return self.invalid_tag(span, "this `#else` is not directly inside an `#if`".into(), None);
        };
        let Some(last) = arms.last_mut().filter(|last| last.condition.is_some()) else {
            return self.invalid_tag(span, "this `#if` already has its `#else`".into(), None);
        };
        last.body = std::mem::take(parts);
        arms.push(TextArm { condition, body: Vec::new() });
    }

    fn close(&mut self, open: Option<OpenBlock>, parts: &mut Vec<StrPart>, name: &str, span: Span) {
        let Some(open) = open else {
            return self.invalid_tag(span, format!("this `/{name}` has no `#{name}` to close"), None);
        };
        let expected = open.name;
        if expected != name {
            self.invalid_tag(span, format!("expected `/{expected}`, found `/{name}`"), None);
        }
        open.finish(parts);
    }
}

impl OpenBlock {
    /// Makes `parts` the block's last body, and leaves in it the parts around the block.
    fn finish(mut self, parts: &mut Vec<StrPart>) {
        let inner = std::mem::replace(parts, self.outer);
        match &mut self.block {
            StrPart::For { body, .. } => *body = inner,
            StrPart::If { arms, .. } => _ = arms.last_mut().map(|last| last.body = inner),
            _ => {}
        }
        parts.push(self.block);
    }
}

impl Flat {
    /// Removes each line that holds only a block's tag, and says whether the last line was one.
    fn remove_tag_lines(&mut self) -> bool {
        let is_blank = |text: &str| text.bytes().all(|byte| b" \t\r".contains(&byte));
        let last = self.tags.len() - 1;
        let stands_alone = |(index, (tag, _)): (usize, &(TagKind, Span))| {
            let (before, after) = (&self.texts[index], &self.texts[index + 1]);
            let before = before.rsplit_once('\n').map(|(_, line)| line).or((index == 0).then_some(before));
            let after = after.split_once('\n').map(|(line, _)| line).or((index == last).then_some(after));
            !matches!(tag, TagKind::Value(_)) && before.is_some_and(is_blank) && after.is_some_and(is_blank)
        };
        let alone: Vec<_> = self.tags.iter().enumerate().map(stands_alone).collect();
        let ends_in_tag_line = alone[last] && !self.texts[last + 1].contains('\n');
        for (index, _) in alone.into_iter().enumerate().filter(|(_, alone)| *alone) {
            let before = &mut self.texts[index];
            before.truncate(before.rfind('\n').map_or(0, |end| end + 1));
            let after = &mut self.texts[index + 1];
            after.drain(..after.find('\n').map_or(after.len(), |end| end + 1));
        }
        ends_in_tag_line
    }
}
