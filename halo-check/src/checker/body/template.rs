//! Strings and their placeholders.

use halo_syntax::ast::{self, StrPart};

use super::flow::{Flow, Typed};
use super::path::Absent;
use super::{Body, ExprContext};
use crate::ir::{BinaryOp, Expr, ExprKind, Segment, TypeId};

impl Body<'_, '_> {
    pub(super) fn string(&mut self, string: &ast::Str) -> Typed {
        let (kind, mut flow) = match string.plain() {
            Some(text) => (ExprKind::String(text.into()), Flow::of(TypeId::STRING)),
            None => {
                let (segments, flow) = self.template(string, self.checker.literals.in_addresses.contains(&string.span));
                (ExprKind::Template(segments), flow)
            }
        };
        self.note_foreign_syntax(string, &mut flow);
        Typed::with(kind, flow, string.span)
    }

    /// In an address, which says what a tool acts on, a placeholder may not be `null`.
    pub(super) fn template(&mut self, string: &ast::Str, is_address: bool) -> (Vec<Segment>, Flow) {
        let mut flow = Flow::of(TypeId::STRING);
        let mut segments = Vec::with_capacity(string.parts.len());
        for part in &string.parts {
            let (path, fallbacks) = match part {
                StrPart::Text(text) => {
                    segments.push(Segment::Text(text.into()));
                    continue;
                }
                StrPart::Placeholder { path, fallbacks, .. } => (path, fallbacks),
            };
            let Typed { expr, flow: filling } = self.placeholder(path, fallbacks);
            flow.carrier = self.checker.taint.merge(flow.carrier, filling.carrier);
            flow.literals = self.checker.taint.merge(flow.literals, filling.literals);
            segments.push(Segment::Placeholder(self.with_null_rule(expr, path, is_address)));
        }
        if !is_address {
            let carrier = self.checker.taint.carrier();
            self.checker.literals.templates.push((carrier, string.span));
            flow.literals = self.checker.taint.merge(flow.literals, Some(carrier));
        }
        (segments, flow)
    }

    fn placeholder(&mut self, path: &ast::Path, fallbacks: &[ast::Expr]) -> Typed {
        // Only the last path has nothing to stand in for a field that it lacks.
        let last = if self.checker.edition.is_first() { Absent::IsNull } else { Absent::Fails };
        let absent = |position: usize| if position == fallbacks.len() { last } else { Absent::IsNull };
        let mut value = self.path(path, absent(0));
        for (position, written) in (1..).zip(fallbacks) {
            let fallback = match &written.kind {
                ast::ExprKind::Path(path) => self.path(path, absent(position)),
                _ => self.expr(written),
            };
            value = self.combine(ast::BinaryOp::Coalesce, value, fallback, path.span.to(written.span));
        }
        value
    }

    /// The type does not count: an agent that ends badly leaves even a typed binding `null`.
    fn with_null_rule(&self, value: Expr, path: &ast::Path, is_address: bool) -> Expr {
        let (ty, span) = (value.ty, value.span);
        let kind = if self.checker.edition.is_first() {
            let word = Typed::new(ExprKind::String("null".into()), TypeId::STRING, span).expr;
            ExprKind::Binary(BinaryOp::Coalesce, Box::new(value), Box::new(word))
        } else if is_address {
            ExprKind::NotNull(Box::new(value), self.checker.source(path.span).into())
        } else {
            return value;
        };
        Expr { kind, ty, span }
    }

    /// Notes what another template language would have filled in. Where the text goes decides
    /// whether that is a mistake.
    fn note_foreign_syntax(&mut self, string: &ast::Str, flow: &mut Flow) {
        if self.pipeline.is_none() || !self.checker.source(string.span).contains('{') {
            return;
        }
        let is_in_scope =
            |name: &str| self.locals.contains_key(name) || name == "current" && self.place == ExprContext::Pipeline;
        let braces = self.checker.single_braces(string.span, is_in_scope);
        for report in self.checker.template_tag(string.span).into_iter().chain(braces) {
            let carrier = self.checker.taint.carrier();
            self.checker.literals.suspect.push((carrier, report));
            flow.literals = self.checker.taint.merge(flow.literals, Some(carrier));
        }
    }
}
