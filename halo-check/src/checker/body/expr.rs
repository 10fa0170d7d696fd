//! Literals and conditions.

use halo_syntax::Span;
use halo_syntax::ast;
use rustc_hash::FxHashMap;

use super::Body;
use super::flow::{Flow, Origin, Typed};
use super::path::Absent;
use crate::checker::arguments::number_text;
use crate::diagnostic::{Diagnostic, codes};
use crate::ir::{BinaryOp, Condition, Expr, ExprKind, Type, TypeId};

impl Body<'_, '_> {
    pub(super) fn expr(&mut self, written: &ast::Expr) -> Typed {
        let shown = self.flows.shown.len();
        let value = self.lower_expr(written);
        let is_test = matches!(value.expr.kind, ExprKind::Binary(op, ..) if op != BinaryOp::Coalesce && value.expr.ty == TypeId::BOOLEAN);
        // A comparison says something about a value without showing it.
        if is_test {
            self.flows.shown.truncate(shown);
        }
        value
    }

    fn lower_expr(&mut self, written: &ast::Expr) -> Typed {
        let span = written.span;
        match &written.kind {
            ast::ExprKind::Null => Typed::new(ExprKind::Null, TypeId::NULL, span),
            ast::ExprKind::Boolean(value) => Typed::new(ExprKind::Bool(*value), TypeId::BOOLEAN, span),
            ast::ExprKind::Duration(milliseconds) => {
                Typed::new(ExprKind::Number((*milliseconds).into()), TypeId::INTEGER, span)
            }
            ast::ExprKind::Unary { op, operand } if number_text(written).is_none() => self.unary(*op, operand, span),
            ast::ExprKind::Number(_) | ast::ExprKind::Unary { .. } => self.number(written),
            ast::ExprKind::String(string) => self.string(string),
            ast::ExprKind::Model(id) => Typed::new(ExprKind::String((&id.text).into()), TypeId::STRING, span),
            ast::ExprKind::Path(path) => self.path(path, Absent::IsNull),
            ast::ExprKind::List(items) => self.list(items, span),
            ast::ExprKind::Object(entries) => self.object(entries.iter().map(|(name, value)| (name, value)), span),
            ast::ExprKind::Call(call) => self.call_in_expression(call),
            ast::ExprKind::Access { base, segments } => self.access(base, segments, span, Absent::IsNull),
            ast::ExprKind::Lambda { .. } => {
                self.checker
                    .report(codes::MISPLACED_LAMBDA, span, "a lambda cannot stand here")
                    .help("it is the argument of a function that goes through a list, as in `map(list, item => …)`");
                Typed::error(span)
            }
            ast::ExprKind::Binary { op, left, right, .. } => self.binary(*op, left, right, span),
            ast::ExprKind::Error => Typed::error(span),
        }
    }

    fn number(&mut self, written: &ast::Expr) -> Typed {
        let Some(number) = self.checker.number(written) else {
            return Typed::error(written.span);
        };
        let ty = if number.as_str().contains(['.', 'e', 'E']) { TypeId::NUMBER } else { TypeId::INTEGER };
        Typed::new(ExprKind::Number(number), ty, written.span)
    }

    fn list(&mut self, items: &[ast::Expr], span: Span) -> Typed {
        let (items, flows): (Vec<_>, Vec<_>) =
            items.iter().map(|item| self.expr(item)).map(|item| (item.expr, item.flow)).unzip();
        self.list_of_lowered(items, flows, span)
    }

    pub(super) fn list_of_lowered(&mut self, items: Vec<Expr>, flows: Vec<Flow>, span: Span) -> Typed {
        let item = self.join_all(flows);
        Typed::with(ExprKind::List(items), self.list_of(item), span)
    }

    /// A path into a value that has no name.
    pub(super) fn access(&mut self, base: &ast::Expr, segments: &[ast::Segment], span: Span, absent: Absent) -> Typed {
        let base = self.part_of(|body| body.expr(base));
        self.steps(base, segments, span, absent)
    }

    /// Lowers something of which at most a part is passed on, so that what it reads does not count as shown.
    pub(super) fn part_of<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let shown = self.flows.shown.len();
        let lowered = lower(self);
        self.flows.shown.truncate(shown);
        lowered
    }

    pub(super) fn object<'e>(
        &mut self,
        entries: impl Iterator<Item = (&'e ast::Name, &'e ast::Expr)>,
        span: Span,
    ) -> Typed {
        let mut seen = FxHashMap::default();
        let (mut fields, mut origins, mut carrier, mut literals) = (Vec::new(), Vec::new(), None, None);
        for (name, value) in entries {
            let value = self.expr(value);
            if let Some(first) = seen.insert(&name.text, name.span) {
                self.checker.duplicate("field", name, first);
                continue;
            }
            self.keys.insert(value.expr.span, name.span);
            origins.extend(value.flow.origin.map(|origin| (name.text.clone(), origin)));
            carrier = self.checker.taint.merge(carrier, value.flow.carrier);
            literals = self.checker.taint.merge(literals, value.flow.literals);
            fields.push((name.text.clone(), value.expr));
        }
        let ty = match self.checker.broken {
            true => TypeId::ERROR,
            false => self.checker.types.record(fields.iter().map(|(name, value)| (name.clone(), value.ty)).collect()),
        };
        let origin = (!origins.is_empty()).then(|| self.flows.origin(Origin::Fields(origins)));
        Typed::with(ExprKind::Object(fields), Flow { ty, identity: None, origin, carrier, literals }, span)
    }

    /// Reports an operand that can be none of these types. The run checks one that may be.
    pub(super) fn require(&mut self, operand: &Expr, any_of: &[TypeId], rule: &str) -> bool {
        let fits = any_of.iter().any(|ty| self.checker.types.may_fit(operand.ty, *ty));
        if !fits {
            let message = format!("{rule}, but this is `{}`", self.checker.types.show(operand.ty));
            self.checker.report(codes::INVALID_OPERANDS, operand.span, message);
        }
        fits
    }

    pub(super) fn condition(&mut self, written: &ast::Expr) -> Condition {
        let value = self.expr(written);
        let text = self.checker.source(written.span);
        if !self.expect(&value, TypeId::BOOLEAN, format_args!("a condition")) {
            let types = &self.checker.types;
            let test = match types[value.expr.ty] {
                Type::Optional(_) => Some(format!("{text} != null")),
                Type::String | Type::Array(_) => Some(format!("size({text}) > 0")),
                _ => None,
            };
            if let Some((report, test)) = self.checker.diagnostics.last_mut().zip(test) {
                report
                    .help
                    .get_or_insert(format!("nothing else counts as true or false: write a test, such as `{test}`"));
            }
        }
        let opens_with_operand =
            matches!(&written.kind, ast::ExprKind::Binary { left, .. } if left.span.start == written.span.start);
        let inner = text.strip_prefix('(').and_then(|text| text.strip_suffix(')')).filter(|_| !opens_with_operand);
        let lines: Vec<_> = inner.unwrap_or(text).trim().lines().map(str::trim).collect();
        Condition { expr: value.expr, text: lines.join(" ") }
    }

    /// A condition, which may be written inside a string.
    pub(in crate::checker) fn quotable_condition(&mut self, written: &ast::Expr) -> Condition {
        let ast::ExprKind::String(literal) = &written.kind else {
            return self.condition(written);
        };
        let file = &self.checker.loaded.files[literal.span.file.0 as usize];
        let parsed = halo_syntax::parse_expression(&file.text, literal.span);
        let was_broken = self.checker.broken;
        self.checker.broken |= !parsed.errors.is_empty();
        if !was_broken {
            self.checker.diagnostics.extend(parsed.errors.into_iter().map(Diagnostic::from));
        }
        let reported = self.checker.diagnostics.len();
        let condition = self.condition(&parsed.expr);
        if self.checker.broken {
            // What is left of a condition that did not parse is lowered only for the editor.
            self.checker.diagnostics.truncate(reported);
        }
        self.checker.broken = was_broken;
        condition
    }
}
