//! Literals, conditions, `size` and `sum`.

use halo_syntax::Span;
use halo_syntax::ast;
use rustc_hash::FxHashMap;

use super::Body;
use super::flow::{Flow, Origin, Typed};
use super::path::Absent;
use crate::checker::arguments::{Takes, number_text};
use crate::diagnostic::{Diagnostic, codes};
use crate::ir::{BinaryOp, Condition, Expr, ExprKind, TypeId};

pub(super) const FUNCTIONS: &[&str] = &["size", "sum"];

impl Body<'_, '_> {
    pub(super) fn expr(&mut self, written: &ast::Expr) -> Typed {
        let shown = self.flows.shown.len();
        let value = self.lower_expr(written);
        let is_test = matches!(value.expr.kind, ExprKind::Binary(op, ..) if op != BinaryOp::Coalesce && value.expr.ty == TypeId::BOOLEAN);
        // A count, a total or a comparison says something about a value without showing it.
        if is_test || matches!(value.expr.kind, ExprKind::Size(_) | ExprKind::Sum(_)) {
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
            ast::ExprKind::Call(call) => self.function(call),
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
        let item = self.join_all(flows);
        Typed::with(ExprKind::List(items), self.list_of(item), span)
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

    pub(super) fn function(&mut self, call: &ast::Call) -> Typed {
        let (name, span) = (&call.callee, call.span);
        if call.method.is_some() || !FUNCTIONS.contains(&&*name.text) {
            let is_callable = name.text == "System" || self.checker.names.is_declared(name);
            let nearest = self.checker.nearest(&name.text, FUNCTIONS).filter(|_| call.method.is_none());
            let message = format!(
                "an expression can call only `size` and `sum`, not `{}`",
                self.checker.source(name.span.to(call.method.as_ref().unwrap_or(name).span))
            );
            let report = self.checker.report(codes::CALL_IN_EXPRESSION, name.span, message).suggest(nearest);
            if is_callable {
                report.help("call it in a stage of its own, and bind the result with `as`");
            }
            return Typed::error(span);
        }
        let [Some(operand)] = self.checker.arguments((&name.text, span), &call.arguments, Takes::new(["value"], 1, 1))
        else {
            return Typed::error(span);
        };
        let operand = Box::new(self.expr(operand).expr);
        let types = &mut self.checker.types;
        if name.text == "size" {
            let sized = [TypeId::STRING, types.list_of(TypeId::ANY), types.object()];
            self.require(&operand, &sized, "`size` takes a string, a list or an object");
            return Typed::new(ExprKind::Size(operand), TypeId::INTEGER, span);
        }
        let ty = if operand.ty == types.list_of(TypeId::INTEGER) { TypeId::INTEGER } else { TypeId::NUMBER };
        let numbers = types.list_of(TypeId::NUMBER);
        self.require(&operand, &[numbers], "`sum` takes a list of numbers");
        Typed::new(ExprKind::Sum(operand), ty, span)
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
        self.expect(&value, TypeId::BOOLEAN, format_args!("a condition"));
        let text = self.checker.source(written.span);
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
