//! Strings, with their placeholders and blocks.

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
        let mut segments = self.segments(&string.parts, is_address, &mut flow);
        segments.extend(string.ends_in_tag_line.then_some(Segment::DropLineEnd));
        if !is_address {
            let carrier = self.checker.taint.carrier();
            self.checker.literals.templates.push((carrier, string.span));
            flow.literals = self.checker.taint.merge(flow.literals, Some(carrier));
        }
        (segments, flow)
    }

    /// `flow` gains what the placeholders carry.
    fn segments(&mut self, parts: &[StrPart], is_address: bool, flow: &mut Flow) -> Vec<Segment> {
        let segment = |part: &StrPart| match part {
            StrPart::Text(text) => Segment::Text(text.into()),
            StrPart::Placeholder { value: written, .. } => {
                let value = self.placeholder(written);
                self.absorb(flow, value.flow);
                Segment::Placeholder(self.with_null_rule(value.expr, written, is_address))
            }
            StrPart::If { arms, .. } => {
                let arm = |arm: &ast::TextArm| {
                    let condition = arm.condition.as_ref().map(|written| self.part_of(|body| body.condition(written)));
                    (condition.map(|condition| condition.expr), self.segments(&arm.body, is_address, flow))
                };
                Segment::If(arms.iter().map(arm).collect())
            }
            StrPart::For { item, list, body: parts, span } => {
                let list = self.part_of(|body| body.placeholder(list));
                let any_list = self.checker.types.list_of(TypeId::ANY);
                self.require(&list.expr, &[any_list], "`#for` goes through a list");
                self.used_as.extend(list.flow.origin.map(|origin| (origin, any_list)));
                let (index, item_flow) =
                    (ast::Name { text: "index".into(), span: span.after() }, self.item_of(list.flow));
                let segments = self.with_variable(&index, Flow::of(TypeId::INTEGER), |body| {
                    body.with_variable(item, item_flow, |body| body.segments(parts, is_address, flow))
                });
                Segment::For(list.expr, segments)
            }
        };
        parts.iter().map(segment).collect()
    }

    /// Only the last path has nothing to stand in for a field that it lacks.
    fn placeholder(&mut self, written: &ast::Expr) -> Typed {
        let absent = if self.checker.edition.is_first() { Absent::IsNull } else { Absent::Fails };
        match &written.kind {
            ast::ExprKind::Path(path) => self.path(path, absent),
            ast::ExprKind::Access { base, segments } => self.access(base, segments, written.span, absent),
            ast::ExprKind::Binary { op: op @ ast::BinaryOp::Coalesce, left, right, .. } => {
                let (left, right) = (self.expr(left), self.placeholder(right));
                self.combine(*op, left, right, written.span)
            }
            _ => self.expr(written),
        }
    }

    /// The type does not count: an agent that ends badly leaves even a typed binding `null`.
    fn with_null_rule(&self, value: Expr, written: &ast::Expr, is_address: bool) -> Expr {
        let (ty, span) = (value.ty, value.span);
        let kind = if self.checker.edition.is_first() {
            let word = Typed::new(ExprKind::String("null".into()), TypeId::STRING, span).expr;
            ExprKind::Binary(BinaryOp::Coalesce, Box::new(value), Box::new(word))
        } else if is_address {
            ExprKind::NotNull(Box::new(value), self.checker.source(written.span).into())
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
        let is_in_scope = |name: &str| {
            self.locals.contains_key(name)
                || self.variable_names().any(|known| known == name)
                || name == "current" && self.place == ExprContext::Pipeline
        };
        let braces = self.checker.single_braces(string.span, is_in_scope);
        for report in self.checker.template_tag(string.span).into_iter().chain(braces) {
            let carrier = self.checker.taint.carrier();
            self.checker.literals.suspect.push((carrier, report));
            flow.literals = self.checker.taint.merge(flow.literals, Some(carrier));
        }
    }
}
