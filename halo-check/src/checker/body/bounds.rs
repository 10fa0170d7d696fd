//! Holds the literals in a default or an example to their constraints, which otherwise only a run checks.

use halo_syntax::ast;

use super::Body;
use crate::diagnostic::codes;
use crate::ir::{Constraint, Expr, ExprKind, Field, Measured, Type, TypeId};

impl Body<'_, '_> {
    pub(in crate::checker) fn default_of(&mut self, field: &Field, written: &ast::Expr) -> Expr {
        let default = self.expr(written);
        if self.expect(&default, field.ty, format_args!("the default of `{}`", field.name)) {
            self.check_bounds(&default.expr, field.ty, &field.constraints);
        }
        default.expr
    }

    /// `constraints` are those of the field that holds the value.
    pub(super) fn check_bounds(&mut self, expr: &Expr, ty: TypeId, constraints: &[Constraint]) {
        let table = &self.checker.types.table;
        let ty = table.without_null(ty);
        let measured = match &expr.kind {
            ExprKind::Number(number) => Some(Measured::Number(number)),
            ExprKind::String(text) => Some(Measured::Text(text)),
            ExprKind::List(items) => Some(Measured::Items(items.len())),
            _ => None,
        };
        let mut all = constraints.iter().chain(table.constraints(ty));
        if let Some(expected) = measured.and_then(|value| Some(all.find(|rule| !rule.admits(value))?.expected(value))) {
            self.checker.report(codes::MISMATCH, expr.span, format!("this has to be {expected}"));
        }
        match (&expr.kind, self.checker.types[ty].clone()) {
            (ExprKind::List(items), Type::Array(item)) => {
                items.iter().for_each(|expr| self.check_bounds(expr, item, &[]))
            }
            (ExprKind::Object(entries), Type::Map(value)) => {
                entries.iter().for_each(|(_, expr)| self.check_bounds(expr, value, &[]));
            }
            (ExprKind::Object(entries), Type::Schema(id)) => {
                for (name, expr) in entries {
                    let Some((field, _)) = self.checker.types.field(id, name) else { continue };
                    let (ty, constraints) = (field.ty, field.constraints.clone());
                    self.check_bounds(expr, ty, &constraints);
                }
            }
            _ => {}
        }
    }
}
