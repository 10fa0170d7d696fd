//! Operators. An operand that can never suit is an error; one that may is left to the run.

use halo_syntax::Span;
use halo_syntax::ast::{self, UnaryOp};

use super::Body;
use super::flow::{Flow, Origin, Typed};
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
        if op.orders() {
            return self.order(written, left, right, span);
        }
        let (a, b) = (&left.expr, &right.expr);
        let mut flow = Flow::of(TypeId::BOOLEAN);
        match op {
            BinaryOp::And | BinaryOp::Or => _ = self.require_both(a, b, written, (TypeId::BOOLEAN, "Booleans")),
            BinaryOp::Less | BinaryOp::LessOrEqual | BinaryOp::Greater | BinaryOp::GreaterOrEqual => {}
            BinaryOp::Equal | BinaryOp::NotEqual => self.compare(a, b, span),
            BinaryOp::In => self.membership(a, b, span),
            BinaryOp::Subtract | BinaryOp::Multiply | BinaryOp::Divide => {
                flow.ty = match self.require_both(a, b, written, (TypeId::NUMBER, "numbers")) {
                    false => self.advise_on_dates(a, b),
                    true if op == BinaryOp::Divide => TypeId::NUMBER,
                    true => self.numeric(a, b),
                };
            }
            BinaryOp::Add => {
                flow.ty = self.sum(a, b, span);
                self.absorb(&mut flow, left.flow);
                self.absorb(&mut flow, right.flow);
            }
            BinaryOp::Coalesce => {
                let present = self.checker.types.without_null(a.ty);
                let is_a_value = match (&self.checker.types[present], &b.kind) {
                    (Type::Enum(values), ExprKind::String(text)) => values.contains(text),
                    (other, ExprKind::String(text)) => other.format().is_some_and(|format| format.admits(text)),
                    _ => false,
                };
                let origin = right.flow.origin.map(|origin| self.flows.origin(Origin::Chosen(origin)));
                let otherwise = Flow { ty: if is_a_value { present } else { b.ty }, origin, ..right.flow };
                // The left side may be `null`, so a type that does not allow that must not reach it.
                flow = match present {
                    TypeId::NULL => right.flow,
                    ty => self.join(Flow { ty, origin: None, ..left.flow }, otherwise),
                };
            }
        }
        Typed::with(ExprKind::Binary(op, Box::new(left.expr), Box::new(right.expr)), flow, span)
    }

    /// `<` and its like take two numbers, two strings or two dates. Beside a date, a string has to be one.
    fn order(&mut self, written: ast::BinaryOp, left: Typed, right: Typed, span: Span) -> Typed {
        let types = &self.checker.types;
        let kinds = [types.plain(left.expr.ty), types.plain(right.expr.ty)];
        let kind = [TypeId::DATE, TypeId::DATE_TIME, TypeId::STRING].into_iter().find(|kind| kinds.contains(kind));
        let operands = [left, right].map(|operand| operand.expr);
        // Beside a dynamic value, `"18"` is a number in quotes by mistake, and would put "9" after it.
        let is_number =
            |operand: &Expr| matches!(&operand.kind, ExprKind::String(text) if crate::Number::parse(text).is_ok());
        let is_slip = kinds.contains(&TypeId::ANY) && operands.iter().any(is_number);
        let kind = kind.filter(|_| !is_slip);
        let [left, right] = match kind {
            _ if let Some(listed) =
                operands.iter().find(|operand| matches!(types[types.plain(operand.ty)], Type::Enum(_))) =>
            {
                let message = format!("the values of `{}` have no order", types.show(listed.ty));
                self.checker
                    .report(codes::INVALID_OPERANDS, listed.span, message)
                    .help("list the values that are meant, as in `level in [\"high\", \"critical\"]`");
                operands
            }
            Some(kind) if kinds.iter().all(|other| self.checker.types.may_fit(*other, kind)) => {
                operands.map(|expr| self.coerce(Typed { flow: Flow::of(expr.ty), expr }, kind, format_args!("this")))
            }
            Some(_) => {
                let [left, right] = kinds.map(|kind| self.checker.types.show(kind));
                let help = match kinds.contains(&TypeId::DATE) && kinds.contains(&TypeId::DATE_TIME) {
                    true => "take the day of the `DateTime` with `date(…)`".into(),
                    false => format!("`{}` takes two numbers, two strings or two dates", written.symbol()),
                };
                self.checker
                    .report(codes::INVALID_OPERANDS, span, format!("cannot order `{left}` and `{right}`"))
                    .help(help);
                operands
            }
            None => {
                self.require_both(
                    &operands[0],
                    &operands[1],
                    written,
                    (TypeId::NUMBER, if is_slip { "a number here" } else { "numbers, strings or dates" }),
                );
                operands
            }
        };
        Typed::new(ExprKind::Binary(lower(written), Box::new(left), Box::new(right)), TypeId::BOOLEAN, span)
    }

    /// Adds help to the error just reported, if it is about arithmetic on a date.
    fn advise_on_dates(&mut self, a: &Expr, b: &Expr) -> TypeId {
        let types = &self.checker.types;
        let has_date = [a, b].iter().any(|operand| types[types.plain(operand.ty)].format().is_some());
        if let Some(report) = self.checker.diagnostics.last_mut().filter(|_| has_date) {
            report.help("write `add_days(date, days)` or `days_between(from, to)`");
        }
        TypeId::ERROR
    }

    fn require_both(&mut self, a: &Expr, b: &Expr, op: ast::BinaryOp, (ty, plural): (TypeId, &str)) -> bool {
        let types = &mut self.checker.types;
        let Some(wrong) = [a, b].into_iter().find(|operand| !types.may_fit(operand.ty, ty)) else {
            return true;
        };
        self.require(wrong, &[ty], &format!("`{}` takes {plural}", op.symbol()))
    }

    fn numeric(&self, a: &Expr, b: &Expr) -> TypeId {
        let is_integer = |operand: &Expr| self.checker.types.plain(operand.ty) == TypeId::INTEGER;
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
                self.advise_on_dates(a, b)
            }
            _ => TypeId::ANY,
        }
    }

    /// Reports two values that can never be equal. Anything may be compared with `null`.
    fn compare(&mut self, a: &Expr, b: &Expr, span: Span) {
        for (literal, other) in [(a, b), (b, a)] {
            if let ExprKind::String(text) = &literal.kind
                && let Some(report) = self.outside_text(text, literal.span, other.ty)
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
