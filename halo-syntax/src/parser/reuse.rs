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
pub(super) struct Reusable(VecDeque<Kept>);

struct Kept {
    declaration: Declaration,
    /// Its tokens in the new text.
    tokens: Range<usize>,
    /// By how many bytes.
    moved: i32,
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
        let places: Vec<_> =
            declarations.array_windows().map(|[before, this, after]| place(before, this, after)).collect();
        let inner = declarations.into_iter().skip(1).zip(places);
        Self(
            inner
                .filter_map(|(declaration, place)| place.map(|(tokens, moved)| Kept { declaration, tokens, moved }))
                .collect(),
        )
    }

    /// The declaration that starts at this token, and the token after it.
    pub fn take(&mut self, token: usize) -> Option<(Declaration, usize)> {
        while self.0.pop_front_if(|kept| kept.tokens.start < token).is_some() {}
        let Kept { mut declaration, tokens, moved } = self.0.pop_front_if(|kept| kept.tokens.start == token)?;
        if moved != 0 {
            declaration.shift(moved);
        }
        Some((declaration, tokens.end))
    }
}
