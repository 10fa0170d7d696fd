//! `@quoted` and `@derived`.

use halo_syntax::Span;
use halo_syntax::ast::Invocation;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use super::arguments::Takes;
use super::taint::{Carrier, Reach};
use super::types::Resolved;
use crate::diagnostic::{Diagnostic, Explanation, codes};
use crate::ir::{CallId, Quoting, SchemaId, TypeId};

#[derive(Default)]
pub(super) struct Uses {
    written: Vec<Quoted>,
    /// What [`Checker::quotes`] has worked out.
    known: FxHashMap<(TypeId, Option<Quoting>), bool>,
    /// Each value that may hold a reply and meets a type that quotes.
    pub places: Vec<(Carrier, Span, TypeId)>,
    /// The calls that such a type has flowed back to, and so has told whether to quote.
    pub told: FxHashSet<CallId>,
}

/// A `@quoted` as written. Whether it has anything to apply to is known once all schemas have their fields.
#[derive(Clone, Copy)]
struct Quoted {
    ty: TypeId,
    span: Span,
    code: &'static Explanation,
}

impl Checker<'_> {
    pub(super) fn quote_type(&mut self, resolved: &mut Resolved, written: &Invocation, quoting: Quoting) {
        self.arguments_of(written, Takes::new([], 0, 0));
        if let Some(earlier) = resolved.quoting {
            self.report(codes::INVALID_CONSTRAINT, written.span, format!("this type is already `{earlier}`"))
                .help("a field takes one `@quoted` or one `@derived`, on itself or on its alias");
            return;
        }
        resolved.quoting = Some(quoting);
        if quoting == Quoting::Quoted {
            self.quoting.written.push(Quoted { ty: resolved.ty, span: written.span, code: codes::INVALID_CONSTRAINT });
        }
    }

    pub(super) fn quote_schema(&mut self, id: SchemaId, written: &Invocation) {
        self.arguments_of(written, Takes::new([], 0, 0));
        self.types.table[id].quoting = Some(Quoting::Quoted);
        if !self.broken {
            let ty = self.types.of_schema(id);
            self.quoting.written.push(Quoted { ty, span: written.span, code: codes::INVALID_DIRECTIVE });
        }
    }

    pub(super) fn quotes(&mut self, ty: TypeId, outer: Option<Quoting>) -> bool {
        let Uses { written, known, .. } = &mut self.quoting;
        !written.is_empty() && *known.entry((ty, outer)).or_insert_with(|| self.types.table.quotes(ty, outer))
    }

    /// Only a call can look in its sources, so a reply that no type has flowed back to is never looked for.
    pub(super) fn warn_of_unchecked_quotes(&mut self) {
        let places = std::mem::take(&mut self.quoting.places);
        if places.is_empty() {
            return;
        }
        let untyped_in = self.taint.reply_in(Reach::UntilValidated, |call| self.program[call].expected.is_none());
        let quoted_in = self.taint.reply_in(Reach::Everywhere, |call| self.program[call].quotes);
        let unquoted_in = self.taint.reply_in(Reach::Everywhere, |call| {
            let has_text = |ty| self.types.table.quotes(ty, Some(Quoting::Quoted));
            !self.quoting.told.contains(&call) && self.program[call].expected.is_some_and(has_text)
        });
        // Beside a quoted reply, one with a type of its own may be meant for the derived fields.
        let reply_in = |carrier| untyped_in(carrier).or(unquoted_in(carrier).filter(|_| quoted_in(carrier).is_none()));
        for (carrier, span, ty) in places {
            if let Some(origin) = reply_in(carrier).map(|call| self.program[call].span) {
                self.unchecked_quote(span, ty).label(origin, "the reply comes from here");
            }
        }
    }

    pub(super) fn unchecked_quote(&mut self, span: Span, ty: TypeId) -> &mut Diagnostic {
        let ty = self.types.show(ty);
        let message = format!("`{ty}` is quoted, but a reply reaches it that was not looked for in its sources");
        let report = self.report(codes::UNCHECKED_QUOTE, span, message);
        report.help(format!("give the agent call itself a quoted type, as in `as reply: {ty}`"));
        report
    }

    pub(super) fn refuse_idle_quoting(&mut self) {
        for Quoted { ty, span, code } in self.quoting.written.clone() {
            if !self.quotes(ty, Some(Quoting::Quoted)) && self.types.incomplete.is_empty() {
                let message = format!("`{}` has no string or number for `@quoted` to apply to", self.types.show(ty));
                self.report(code, span, message)
                    .help("enums and Booleans are judgements and are never quoted, and neither is a `@derived` field");
            }
        }
    }
}
