//! Values written outside a pipeline: in the `Validate` rule and in tests.

use halo_syntax::Span;
use halo_syntax::ast::{self, Argument, BinaryOp, Name, Segment};

use super::Body;
use super::flow::Typed;
use super::path::Absent;
use crate::diagnostic::codes;
use crate::ir::{Condition, Expr, ExprKind, PathStep, PipelineId, TypeId};

const COMPARISONS: [BinaryOp; 7] = [
    BinaryOp::Equal,
    BinaryOp::NotEqual,
    BinaryOp::Less,
    BinaryOp::LessOrEqual,
    BinaryOp::Greater,
    BinaryOp::GreaterOrEqual,
    BinaryOp::In,
];

impl Body<'_, '_> {
    /// `Validate("field", "<=", value)`, where the field is a path into the reply.
    pub(in crate::checker) fn field_comparison(
        &mut self,
        field: &ast::Expr,
        op: &ast::Expr,
        value: &ast::Expr,
    ) -> Option<Condition> {
        let op = self.checker.choice(op, "a comparison", &COMPARISONS.map(|op| (op.symbol(), op)));
        let right = self.expr(value);
        let path = self.checker.word(field, "the name of a field")?;
        let step = |part: &str| match (part, part.parse()) {
            ("", _) => None,
            ("*", _) => Some(PathStep::Each),
            ("length", _) => Some(PathStep::Length),
            (_, Ok(index)) => Some(PathStep::Index(index)),
            (name, Err(_)) => Some(PathStep::Field(name.into())),
        };
        let Some(steps) = path.trim_start_matches("$.").split('.').map(step).collect() else {
            return self.checker.invalid(field, "a field's name, or several joined by dots");
        };
        let mut left =
            Typed::new(ExprKind::Path(Box::new(self.flowing(field.span).expr), steps), TypeId::ANY, field.span);
        // A field that is missing, or of another kind, differs from every value and would always pass.
        let kind = [TypeId::STRING, TypeId::NUMBER, TypeId::BOOLEAN]
            .into_iter()
            .find(|kind| op == Some(BinaryOp::NotEqual) && self.checker.types.may_fit(right.expr.ty, *kind));
        if let Some(kind) = kind {
            left = Typed::new(ExprKind::Validate(Box::new(left.expr)), kind, field.span);
        }
        let text = format!("{path} {} {}", op?.symbol(), self.checker.source(value.span));
        Some(Condition { expr: self.combine(op?, left, right, field.span.to(value.span)).expr, text })
    }

    /// Checks a `Validate` that was well formed against the type of the flowing value.
    pub(in crate::checker) fn check_comparison(&mut self, [field, op, value]: &[ast::Expr; 3]) {
        let op = self.checker.choice(op, "a comparison", &COMPARISONS.map(|op| (op.symbol(), op)));
        let (Some(op), Some(path)) = (op, self.checker.word(field, "the name of a field")) else { return };
        let segment = |name: Name| match (&*name.text, name.text.parse()) {
            ("*", _) => Segment::Wildcard(name.span),
            (_, Ok(index)) => Segment::Index(index, name.span),
            (_, Err(_)) => Segment::Field(name),
        };
        let names = self.dotted_names(path.trim_start_matches("$."), field.span);
        let segments: Vec<_> = names.into_iter().map(segment).collect();
        let reported = self.checker.diagnostics.len();
        let left = self.steps(self.flowing(field.span), &segments, field.span, Absent::IsNull);
        self.unquote_fixes(reported);
        let right = self.expr(value);
        self.combine(op, left, right, field.span.to(value.span));
    }

    pub(in crate::checker) fn run_arguments(
        &mut self,
        id: PipelineId,
        run: &ast::Call,
        checks_types: bool,
    ) -> Vec<Option<Expr>> {
        if let Some(method) = &run.method {
            self.checker.method_of_pipeline(&run.callee.text, method);
        }
        let reported = self.checker.diagnostics.len();
        self.takes_paths = true;
        let arguments = self.pipeline_arguments(id, &run.arguments, run.span);
        if !checks_types {
            let is_about_types =
                |code| [codes::MISMATCH, codes::NOT_IN_ENUM, codes::UNKNOWN_FIELD].iter().any(|kind| kind.code == code);
            self.checker.diagnostics.extract_if(reported.., |report| is_about_types(report.code)).for_each(drop);
        }
        arguments
    }

    pub(in crate::checker) fn mocked_value(&mut self, written: &ast::Expr, answers_yield: bool) -> Expr {
        let value = self.expr(written);
        if answers_yield && matches!(value.expr.kind, ExprKind::Object(_)) {
            let types = &mut self.checker.types;
            let fields = super::stage::ANSWER.map(|(name, ty)| (name, types.or_null(ty)));
            let answer = types.record_of(&fields);
            self.expect(&value, answer, format_args!("the answer"));
        }
        value.expr
    }

    pub(in crate::checker) fn mocked_arguments(&mut self, arguments: &[Argument], span: Span) -> Expr {
        for unnamed in arguments.iter().filter(|argument| argument.name.is_none()) {
            self.checker.report(
                codes::UNEXPECTED_ARGUMENT,
                unnamed.span,
                "an agent gives a tool its arguments by name",
            );
        }
        let named = arguments.iter().filter_map(|argument| Some((argument.name.as_ref()?, &argument.value)));
        self.object(named, span).expr
    }
}
