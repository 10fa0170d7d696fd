//! Warns of a rule that computes with an optional value, and so fails wherever that is left out.

use halo_syntax::ast;
use smol_str::{SmolStr, format_smolstr};

use super::Body;
use crate::diagnostic::{Fix, codes};
use crate::functions::{Function, Shape};
use crate::ir::{BinaryOp, Condition, Expr, ExprKind, PathStep, Type, TypeId};

/// A path as its root and its fields.
type Key = Vec<SmolStr>;

impl Body<'_, '_> {
    /// The condition of an `@expect`.
    pub(in crate::checker) fn expectation(&mut self, written: &ast::Expr) -> Condition {
        let reported = self.checker.diagnostics.len();
        let condition = self.quotable_condition(written);
        if self.checker.diagnostics.len() == reported && !self.checker.broken {
            self.warn_of_null_operands(&condition.expr, &mut Vec::new());
        }
        condition
    }

    /// `present` holds the paths that the conditions around `expr` have found not to be `null`.
    fn warn_of_null_operands(&mut self, expr: &Expr, present: &mut Vec<Key>) {
        use BinaryOp::*;
        let mut operands: Vec<&Expr> = Vec::new();
        match &expr.kind {
            ExprKind::Binary(op @ (And | Or), left, right) => {
                self.warn_of_null_operand(left, present);
                let known = present.len();
                find_present(left, *op == And, present);
                self.warn_of_null_operand(right, present);
                present.truncate(known);
            }
            ExprKind::Binary(Equal | NotEqual | Coalesce, left, right) => {
                self.warn_of_null_operands(left, present);
                self.warn_of_null_operands(right, present);
            }
            ExprKind::Binary(In, item, whole) => {
                self.warn_of_null_operands(item, present);
                operands.push(whole);
            }
            ExprKind::Binary(_, left, right) => operands.extend([&**left, &**right]),
            ExprKind::Call(Function::If, arguments)
                if let [Some(condition), Some(then), Some(otherwise)] = &arguments[..] =>
            {
                operands.push(condition);
                for (outcome, side) in [(true, then), (false, otherwise)] {
                    let known = present.len();
                    find_present(condition, outcome, present);
                    self.warn_of_null_operands(side, present);
                    present.truncate(known);
                }
            }
            ExprKind::Call(function, arguments) => {
                if let (Function::Sum | Function::Mean, [Some(list), None]) = (function, &arguments[..]) {
                    self.warn_of_null_items(*function, list);
                }
                let given = function.definition().parameters.iter().zip(arguments);
                for (shape, argument) in given.filter_map(|((_, shape), argument)| Some((shape, argument.as_ref()?))) {
                    match shape {
                        Shape::Any | Shape::T | Shape::Lambda(_) => self.warn_of_null_operands(argument, present),
                        _ => operands.push(argument),
                    }
                }
            }
            ExprKind::Validate(operand) => self.warn_of_null_operand(operand, present),
            ExprKind::Not(operand) | ExprKind::Negate(operand) => operands.push(operand),
            ExprKind::List(items) => items.iter().for_each(|item| self.warn_of_null_operands(item, present)),
            _ => {}
        }
        operands.into_iter().for_each(|operand| self.warn_of_null_operand(operand, present));
    }

    fn warn_of_null_operand(&mut self, operand: &Expr, present: &mut Vec<Key>) {
        if !self.may_be_null(operand, present) {
            return self.warn_of_null_operands(operand, present);
        }
        let types = &self.checker.types;
        let neutral = match types[types.without_null(operand.ty)] {
            Type::Integer | Type::Number => Some("0"),
            Type::Boolean => Some("false"),
            Type::Array(_) => Some("[]"),
            _ => None,
        };
        let written = self.checker.source(operand.span);
        let filled = neutral.map(|neutral| format!("({written} ?? {neutral})"));
        let skipped = format!("start the rule with `{written} == null ||`");
        let message = format!("`{written}` may be `null`, and this rule then fails");
        let report = self.checker.report(codes::NULL_OPERAND, operand.span, message);
        report.help(filled.as_ref().map_or(skipped.clone(), |filled| format!("write `{filled}`, or {skipped}")));
        report.fixes.extend(filled.map(|replacement| Fix { span: operand.span, replacement }));
    }

    fn warn_of_null_items(&mut self, function: Function, list: &Expr) {
        let types = &self.checker.types;
        if let Type::Array(item) = types[types.without_null(list.ty)]
            && matches!(types[item], Type::Optional(_))
        {
            let message =
                format!("an item of `{}` may be `null`, and this rule then fails", self.checker.source(list.span));
            self.checker.report(codes::NULL_OPERAND, list.span, message).help(format!(
                "`{}` takes only numbers: make the field required, or give it a default",
                function.definition().name
            ));
        }
    }

    /// Whether a name or a field on the way is optional, and has not been tested.
    fn may_be_null(&self, operand: &Expr, present: &[Key]) -> bool {
        let (types, (root, steps)) = (&self.checker.types, split(operand));
        let Some(key) = key(operand) else { return false };
        let mut ty = root.ty;
        for length in 1..=key.len() {
            let is_tested = || present.iter().any(|tested| tested.starts_with(&key[..length]));
            if matches!(types[ty], Type::Optional(_)) && !is_tested() {
                return true;
            }
            ty = match steps.get(length - 1) {
                Some(PathStep::Field(name)) => {
                    self.branch_with_field(ty, name).map_or(TypeId::ANY, |(field, _)| field.ty)
                }
                _ => return false,
            };
        }
        false
    }
}

/// Adds the paths that cannot be `null` if the condition has this outcome.
fn find_present(condition: &Expr, outcome: bool, present: &mut Vec<Key>) {
    use BinaryOp::*;
    match (&condition.kind, outcome) {
        (ExprKind::Not(inner), _) => find_present(inner, !outcome, present),
        (ExprKind::Binary(And, left, right), true) | (ExprKind::Binary(Or, left, right), false) => {
            find_present(left, outcome, present);
            find_present(right, outcome, present);
        }
        (ExprKind::Binary(op @ (Equal | NotEqual), left, right), _) => {
            let are_equal = (*op == Equal) == outcome;
            for (path, other) in [(left, right), (right, left)] {
                let shows_presence = match other.kind {
                    ExprKind::Null => !are_equal,
                    ExprKind::Bool(_) | ExprKind::Number(_) | ExprKind::String(_) => are_equal,
                    _ => false,
                };
                present.extend(key(path).filter(|_| shows_presence));
            }
        }
        _ => {}
    }
}

fn split(expr: &Expr) -> (&Expr, &[PathStep]) {
    match &expr.kind {
        ExprKind::Path(root, steps) => (root, steps),
        _ => (expr, &[]),
    }
}

fn key(expr: &Expr) -> Option<Key> {
    let (root, steps) = split(expr);
    let root = match root.kind {
        ExprKind::Current => SmolStr::default(),
        ExprKind::Slot(slot) => format_smolstr!("{}", slot.0),
        _ => return None,
    };
    let fields =
        steps.iter().map_while(|step| if let PathStep::Field(name) = step { Some(name.clone()) } else { None });
    Some(std::iter::once(root).chain(fields).collect())
}
