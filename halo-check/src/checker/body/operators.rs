//! Operators. An operand that can never suit is an error; one that may is left to the run.

use halo_syntax::Span;
use halo_syntax::ast::{self, UnaryOp};

use super::Body;
use super::flow::{Flow, Typed};
use crate::diagnostic::codes;
use crate::ir::{BinaryOp, Expr, ExprKind, Signal, Type, TypeId};

impl Body<'_, '_> {
    pub(super) fn unary(&mut self, op: UnaryOp, operand: &ast::Expr, span: Span) -> Typed {
        let operand = Box::new(self.expr(operand).expr);
        if op == UnaryOp::Not {
            self.require(&operand, &[TypeId::BOOLEAN], "`!` takes a Boolean");
            return Typed::new(ExprKind::Not(operand), TypeId::BOOLEAN, span);
        }
        let ty = match self.require(&operand, &[TypeId::NUMBER], "`-` takes a number") {
            true => self.numeric(&operand, &operand),
            false => TypeId::ERROR,
        };
        Typed::new(ExprKind::Negate(operand), ty, span)
    }

    pub(super) fn binary(&mut self, op: ast::BinaryOp, left: &ast::Expr, right: &ast::Expr, span: Span) -> Typed {
        let (left, right) = (self.expr(left), self.expr(right));
        self.combine(op, left, right, span)
    }

    pub(super) fn combine(&mut self, written: ast::BinaryOp, left: Typed, right: Typed, span: Span) -> Typed {
        let op = lower(written);
        let (a, b) = (&left.expr, &right.expr);
        let mut flow = Flow::of(TypeId::BOOLEAN);
        match op {
            BinaryOp::And | BinaryOp::Or => _ = self.require_both(a, b, written, (TypeId::BOOLEAN, "Booleans")),
            BinaryOp::Less | BinaryOp::LessOrEqual | BinaryOp::Greater | BinaryOp::GreaterOrEqual => {
                self.require_both(a, b, written, (TypeId::NUMBER, "numbers"));
            }
            BinaryOp::Equal | BinaryOp::NotEqual => self.compare(a, b, span),
            BinaryOp::In => self.membership(a, b, span),
            BinaryOp::Subtract | BinaryOp::Multiply | BinaryOp::Divide => {
                flow.ty = match self.require_both(a, b, written, (TypeId::NUMBER, "numbers")) {
                    false => TypeId::ERROR,
                    true if op == BinaryOp::Divide => TypeId::NUMBER,
                    true => self.numeric(a, b),
                };
            }
            BinaryOp::Add => {
                flow.ty = self.sum(a, b, span);
                flow.carrier = self.checker.taint.merge(left.flow.carrier, right.flow.carrier);
                flow.literals = self.checker.taint.merge(left.flow.literals, right.flow.literals);
            }
            BinaryOp::Coalesce => {
                let present = self.checker.types.without_null(a.ty);
                let is_a_value = matches!((&self.checker.types[present], &b.kind), (Type::Enum(values), ExprKind::String(text)) if values.contains(text));
                let otherwise = Flow { ty: if is_a_value { present } else { b.ty }, ..right.flow };
                // The left side may be `null`, so a type that does not allow that must not reach it.
                flow = match present {
                    TypeId::NULL => right.flow,
                    ty => self.join(Flow { ty, origin: None, ..left.flow }, otherwise),
                };
            }
        }
        Typed::with(ExprKind::Binary(op, Box::new(left.expr), Box::new(right.expr)), flow, span)
    }

    fn require_both(&mut self, a: &Expr, b: &Expr, op: ast::BinaryOp, (ty, plural): (TypeId, &str)) -> bool {
        let types = &mut self.checker.types;
        let Some(wrong) = [a, b].into_iter().find(|operand| !types.may_fit(operand.ty, ty)) else {
            return true;
        };
        self.require(wrong, &[ty], &format!("`{}` takes {plural}", op.symbol()))
    }

    fn numeric(&self, a: &Expr, b: &Expr) -> TypeId {
        let is_integer = |operand: &Expr| self.checker.types.without_null(operand.ty) == TypeId::INTEGER;
        if is_integer(a) && is_integer(b) { TypeId::INTEGER } else { TypeId::NUMBER }
    }

    fn sum(&mut self, a: &Expr, b: &Expr, span: Span) -> TypeId {
        if a.ty == TypeId::ERROR || b.ty == TypeId::ERROR {
            return TypeId::ERROR;
        }
        let types = &mut self.checker.types;
        let kinds = [TypeId::NUMBER, TypeId::STRING, types.list_of(TypeId::ANY)];
        match kinds.map(|kind| types.may_fit(a.ty, kind) && types.may_fit(b.ty, kind)) {
            [true, false, false] => self.numeric(a, b),
            [false, true, false] => TypeId::STRING,
            [false, false, true] => match (&types[a.ty], &types[b.ty]) {
                (&Type::Array(a), &Type::Array(b)) => {
                    let item = types.join(a, b);
                    types.list_of(item)
                }
                _ => kinds[2],
            },
            [false, false, false] => {
                let message = format!("cannot add `{}` and `{}`", types.show(a.ty), types.show(b.ty));
                let help = "`+` takes two numbers, two strings or two lists; a placeholder puts any value into text";
                self.checker.report(codes::INVALID_OPERANDS, span, message).help(help);
                TypeId::ERROR
            }
            _ => TypeId::ANY,
        }
    }

    /// Reports two values that can never be equal. Anything may be compared with `null`.
    fn compare(&mut self, a: &Expr, b: &Expr, span: Span) {
        for (literal, other) in [(a, b), (b, a)] {
            if let ExprKind::String(text) = &literal.kind
                && let Some(report) = self.outside_enum(text, literal.span, other.ty)
            {
                return self.checker.diagnostics.push(report);
            }
        }
        let types = &mut self.checker.types;
        if a.ty != TypeId::NULL && b.ty != TypeId::NULL && !types.may_fit(a.ty, b.ty) {
            let message = format!("cannot compare `{}` with `{}`", types.show(a.ty), types.show(b.ty));
            self.checker
                .report(codes::INVALID_OPERANDS, span, message)
                .help("they are never equal, since nothing is converted");
        }
    }

    fn membership(&mut self, item: &Expr, whole: &Expr, span: Span) {
        let types = &mut self.checker.types;
        match (&item.kind, &whole.kind, &types[types.without_null(whole.ty)]) {
            (ExprKind::String(name), ExprKind::Signal(Signal::ToolsCalled), _) => self.check_offered(name, item.span),
            (_, ExprKind::List(candidates), _) => {
                candidates.iter().for_each(|candidate| self.compare(item, candidate, span))
            }
            (_, _, &Type::Array(ty)) => self.compare(item, &Expr { kind: ExprKind::Current, ty, span }, span),
            _ => {
                let (list, object) = (types.list_of(TypeId::ANY), types.object());
                let is_list = types.may_fit(whole.ty, list);
                if !is_list
                    && self.require(whole, &[TypeId::STRING, object], "`in` looks in a list, a string or an object")
                {
                    self.require(item, &[TypeId::STRING], "in a string or an object, `in` looks for a string");
                }
            }
        }
    }
}

fn lower(op: ast::BinaryOp) -> BinaryOp {
    match op {
        ast::BinaryOp::Or => BinaryOp::Or,
        ast::BinaryOp::And => BinaryOp::And,
        ast::BinaryOp::Equal => BinaryOp::Equal,
        ast::BinaryOp::NotEqual => BinaryOp::NotEqual,
        ast::BinaryOp::Less => BinaryOp::Less,
        ast::BinaryOp::LessOrEqual => BinaryOp::LessOrEqual,
        ast::BinaryOp::Greater => BinaryOp::Greater,
        ast::BinaryOp::GreaterOrEqual => BinaryOp::GreaterOrEqual,
        ast::BinaryOp::In => BinaryOp::In,
        ast::BinaryOp::Coalesce => BinaryOp::Coalesce,
        ast::BinaryOp::Add => BinaryOp::Add,
        ast::BinaryOp::Subtract => BinaryOp::Subtract,
        ast::BinaryOp::Multiply => BinaryOp::Multiply,
        ast::BinaryOp::Divide => BinaryOp::Divide,
    }
}
