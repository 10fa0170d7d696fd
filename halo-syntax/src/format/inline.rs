//! Spaces out values, calls and types. Their tokens say enough, so the tree is not consulted.

use super::layout::Op;
use super::writer::{Gap, Writer};
use crate::lexer::Kind;
use crate::parser::model_id_length;

/// What follows the items of a list.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Commas {
    /// Also after the last, if the list is broken.
    Trailing,
    Never,
}

impl Writer<'_> {
    /// Writes tokens up to the offset `end`.
    pub fn phrase(&mut self, end: u32) {
        self.phrase_while(|writer| writer.next().start < end);
    }

    fn phrase_while(&mut self, goes_on: impl Fn(&Self) -> bool) {
        let mut after_operand = false;
        // What the last token asks for after itself; nothing precedes the first.
        let mut wanted = None;
        while self.next().kind != Kind::End && goes_on(self) {
            let token = self.next();
            if token.kind == Kind::Comma {
                self.end_item(Some(Op::Text(",")));
                continue;
            }
            let previous = self.at.checked_sub(1).map(|index| self.tokens[index].kind);
            if let Some(wanted) = wanted {
                self.gap(match token.kind {
                    Kind::Dot | Kind::Colon => Gap::Tight,
                    Kind::OpenParen if after_operand => Gap::Tight,
                    Kind::Equals if previous == Some(Kind::Greater) => Gap::Tight,
                    Kind::And | Kind::Or => Gap::Line,
                    _ => wanted,
                });
            }
            let is_prefix =
                matches!(token.kind, Kind::Dot | Kind::At | Kind::Not) || token.kind == Kind::Minus && !after_operand;
            let is_operand = match token.kind {
                Kind::Word => !(after_operand && self.source() == "in"),
                Kind::Star => previous == Some(Kind::Dot),
                kind => kind.is_opener() || matches!(kind, Kind::Number | Kind::String),
            };
            if token.kind == Kind::OpenParen && !after_operand {
                self.bracketed(Commas::Never);
            } else if token.kind.is_opener() {
                self.bracketed(Commas::Trailing);
            } else if self.models.contains(&token.start) {
                (0..model_id_length(&self.tokens[self.at..])).for_each(|_| self.token());
            } else {
                self.token();
            }
            wanted = Some(if is_prefix { Gap::Tight } else { Gap::Space });
            after_operand = is_operand;
        }
    }

    /// Writes the brackets that open here, and the comma-separated phrases between them.
    pub fn bracketed(&mut self, commas: Commas) {
        let close = self.closer();
        let item =
            |writer: &mut Self| writer.phrase_while(|writer| writer.at < close && writer.next().kind != Kind::Comma);
        if self.hugs(close) {
            self.token();
            item(self);
            self.end_item(None);
            return self.token();
        }
        let edge = if self.next().kind == Kind::OpenBrace { Gap::Line } else { Gap::Soft };
        self.list(edge, Gap::Line, commas, |writer, _| writer.group(item));
    }

    /// A lone string, list or object stays against its parentheses: a line of its own gains nothing.
    fn hugs(&self, close: usize) -> bool {
        let first = &self.tokens[self.at + 1];
        let last = match first.kind {
            Kind::String => self.at + 1,
            Kind::OpenBrace | Kind::OpenBracket => first.partner.unwrap_or(0) as usize,
            _ => return false,
        };
        let alone = last + 1 == close || last + 2 == close && self.tokens[last + 1].kind == Kind::Comma;
        alone && self.next().kind == Kind::OpenParen && !self.has_comment_before(close)
    }

    fn closer(&self) -> usize {
        self.next().partner.map_or(self.at, |index| index as usize)
    }

    /// Writes the brackets that open here. `item` is given each item's index, and writes it.
    pub fn list(&mut self, edge: Gap, between: Gap, commas: Commas, mut item: impl FnMut(&mut Self, usize)) {
        let close = self.closer();
        let is_empty = close == self.at + 1 && !self.has_comment_before(close);
        self.token();
        if is_empty {
            return self.token();
        }
        self.group(|writer| {
            writer.indented(|writer| {
                let mut index = 0;
                while writer.at < close {
                    writer.gap(if index == 0 { edge } else { between });
                    item(writer, index);
                    let is_last = writer.at + usize::from(writer.next().kind == Kind::Comma) >= close;
                    let comma = if is_last { Op::TrailingComma } else { Op::Text(",") };
                    writer.end_item((commas == Commas::Trailing).then_some(comma));
                    index += 1;
                }
                writer.closing_comments();
            });
            writer.token_after(edge);
        });
    }

    /// Writes `: Type`, up to the offset `end`.
    pub fn annotation(&mut self, end: u32) {
        self.token_after(Gap::Tight);
        self.ty(end);
    }

    /// Writes a space and a type, up to the offset `end`.
    pub fn ty(&mut self, end: u32) {
        self.gap(Gap::Space);
        self.group(|writer| {
            let mut wanted = None;
            let mut in_constraint = false;
            while writer.next().start < end {
                let kind = writer.next().kind;
                if kind == Kind::Comma {
                    writer.end_item(Some(Op::Text(",")));
                    continue;
                }
                match (wanted, kind) {
                    (None, _) => {}
                    (Some(Gap::Space), Kind::Bar) => {
                        writer.indented(|writer| writer.token_after(Gap::Line));
                        continue;
                    }
                    (_, Kind::Less | Kind::Greater | Kind::Question | Kind::CloseParen) => writer.gap(Gap::Tight),
                    (_, Kind::OpenParen) if in_constraint => writer.gap(Gap::Tight),
                    (Some(wanted), _) => writer.gap(wanted),
                }
                if kind == Kind::OpenParen && in_constraint {
                    writer.bracketed(Commas::Trailing);
                    (wanted, in_constraint) = (Some(Gap::Space), false);
                    continue;
                }
                in_constraint = writer.tokens[writer.at - 1].kind == Kind::At;
                writer.token();
                wanted =
                    Some(if matches!(kind, Kind::Less | Kind::At | Kind::OpenParen) { Gap::Tight } else { Gap::Space });
            }
        });
    }
}
