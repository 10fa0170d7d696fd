//! The expressions of an `eval` block.

use halo_syntax::ast::{self, Name};

use super::Body;
use super::flow::Flow;
use crate::checker::names::Meaning;
use crate::diagnostic::codes;
use crate::ir::{Scorer, TypeId};

impl Body<'_, '_> {
    pub(in crate::checker) fn with_row(mut self, name: &Name, ty: TypeId) -> Self {
        self.bind_name(name, Flow::of(ty));
        self
    }

    /// Binds each score's name to the list of its values, in which a Boolean is 1 or 0.
    pub(in crate::checker) fn with_scores(mut self, names: &[&Name]) -> Self {
        let list = self.checker.types.list_of(TypeId::NUMBER);
        for name in names {
            self.bind_name(name, Flow::of(list));
        }
        self
    }

    pub(in crate::checker) fn scorer(&mut self, name: &Name, written: &ast::Expr) -> Scorer {
        let (scorer, ty) = if let ast::ExprKind::Call(call) = &written.kind
            && let Some(Meaning::Pipeline(_)) = self.checker.names.peek(&call.callee)
            && let Some(judge) = self.checker.called_pipeline(call)
        {
            let returns = self.checker.signatures[judge.index()].returns;
            (Scorer::Judge(judge, self.run_arguments(judge, call, true)), returns.unwrap_or(TypeId::ANY))
        } else {
            let reported = self.checker.diagnostics.len();
            let value = self.expr(written).expr;
            let reports = self.checker.diagnostics[reported..].iter_mut();
            for report in reports.filter(|report| report.code == codes::CALL_IN_EXPRESSION.code) {
                report.help = Some("a judge is a pipeline, and its call has to be the whole score".into());
            }
            let ty = value.ty;
            (Scorer::Value(value), ty)
        };
        let types = &self.checker.types;
        let is_score = |ty| [TypeId::BOOLEAN, TypeId::NUMBER].iter().any(|wanted| types.always_fits(ty, *wanted));
        if !is_score(ty) && !types.is_dynamic(ty) && ty != TypeId::ERROR {
            let help = match is_score(types.without_null(ty)) {
                true => "say what `null` scores, as in `… ?? 0`",
                false => "compare it with what the row expects, or give it to a pipeline that returns a Boolean",
            };
            let message =
                format!("the score `{}` is `{}`, and not a Boolean or a number", name.text, types.table.display(ty));
            self.checker.report(codes::INVALID_SCORE, written.span, message).help(help);
        }
        scorer
    }
}
