//! Finds the declarations of an earlier parse that an edit cannot have changed.
//!
//! How a declaration reads depends on the comments around it and on the first few tokens of the
//! next. So it is kept only if it and both its neighbours are free of mistakes and clear of the edit.

use std::collections::VecDeque;
use std::ops::Range;

use crate::ast::{Declaration, Module};
use crate::lexer::Token;
use crate::shift::Shift;

/// What the parser may take in place of reading, in source order.
#[derive(Default)]
pub(super) struct Reusable {
    /// For each declaration: its tokens in the new text and how far it moved, if it can be kept.
    places: VecDeque<Option<(Range<usize>, i32)>>,
    declarations: VecDeque<Declaration>,
}

impl Reusable {
    /// `tokens` are those of `new`.
    pub fn new(Module { declarations }: Module, old: &str, new: &str, tokens: &[Token]) -> Self {
        let same_start = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
        let same_end = old.bytes().rev().zip(new.bytes().rev()).take_while(|(old, new)| old == new).count();
        let edit_end = same_start.max(old.len() - same_end);
        let place = |before: &Declaration, this: &Declaration, after: &Declaration| {
            let moved = match before.span.to(after.span).range() {
                _ if before.broken || this.broken || after.broken => return None,
                bytes if bytes.end < same_start => 0,
                bytes if bytes.start > edit_end => new.len() as i32 - old.len() as i32,
                _ => return None,
            };
            let search = |offset: u32| {
                tokens.binary_search_by_key(&offset.saturating_add_signed(moved), |token| token.start).ok()
            };
            // A quote or a `/*` in the edit can turn what follows into a string or a comment.
            search(before.span.start)?;
            Some((search(this.span.start)?..search(after.span.start)?, moved))
        };
        let inner = declarations.array_windows().map(|[before, this, after]| place(before, this, after));
        Self { places: std::iter::once(None).chain(inner).collect(), declarations: declarations.into() }
    }

    /// The declaration that starts at this token, and the token after it.
    pub fn take(&mut self, token: usize) -> Option<(Declaration, usize)> {
        loop {
            let place = self.places.pop_front_if(|place| place.as_ref().is_none_or(|(it, _)| it.start <= token))?;
            let mut declaration = self.declarations.pop_front()?;
            if let Some((tokens, moved)) = place.filter(|(tokens, _)| tokens.start == token) {
                if moved != 0 {
                    declaration.shift(moved);
                }
                return Some((declaration, tokens.end));
            }
        }
    }
}
