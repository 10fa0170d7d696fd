//! `Validate`, and `@expect` on an agent, are written without knowing the reply's type. Once each
//! call's type has flowed back to it, they are checked against that.

use halo_syntax::Span;
use halo_syntax::ast::{self, ExprKind};
use rustc_hash::FxHashSet;

use super::Checker;
use super::arguments::items;
use super::body::{Body, ExprContext};
use crate::diagnostic::codes;
use crate::ir::{CheckKind, TypeId};

/// A rule as it was written.
pub(super) enum ReplyRule {
    /// The field, the comparison and the value.
    Validate(Box<[ast::Expr; 3]>),
    Expect(ast::Expr),
}

impl Checker<'_> {
    pub(super) fn check_reply_rules(&mut self) {
        let rules = std::mem::take(&mut self.reply_rules);
        let mut seen = FxHashSet::default();
        let mut uses = Vec::new();
        for call in &self.program.calls {
            // Where text is expected, a rule reads whatever JSON that text holds.
            let Some(ty) = call.expected.filter(|ty| self.types.plain(*ty) != TypeId::STRING) else { continue };
            for check in &call.rules.output.checks {
                if let CheckKind::Validate(condition) = &check.kind
                    && seen.insert((condition.expr.span, ty))
                {
                    uses.extend(rules.get(&condition.expr.span).map(|rule| (rule, ty, call.span)));
                }
            }
        }
        // One rule may meet several types, and an editor can show only one meaning for a name.
        let notes = std::mem::take(&mut self.notes);
        self.broken = false;
        for (rule, ty, call) in uses {
            let reported = self.diagnostics.len();
            match rule {
                ReplyRule::Validate(parts) => Body::new(self, ExprContext::Constant, ty).check_comparison(parts),
                ReplyRule::Expect(condition) => _ = Body::new(self, ExprContext::Output, ty).expectation(condition),
            }
            self.blame_rule(reported, call, format!("this call has to give `{}`", self.types.show(ty)));
        }
        self.notes = notes;
    }

    /// Turns the errors since `reported` into errors of a rule that cannot work at this call.
    pub(super) fn blame_rule(&mut self, reported: usize, call: Span, label: String) {
        for report in &mut self.diagnostics[reported..] {
            if report.is_error() {
                report.code = codes::UNWORKABLE_RULE.code;
            }
            report.label(call, label.clone());
        }
    }

    /// A `Validate` reads only the reply, so any other path in it is taken for a field or for text.
    pub(super) fn refuse_quoted_paths(&mut self, field: &ast::Expr, value: &ast::Expr) {
        let starts_with = |written: &ast::Expr, starts: &[&str]| {
            let ExprKind::String(string) = &written.kind else { return false };
            string.plain().is_some_and(|text| starts.iter().any(|start| text.starts_with(start)))
        };
        let names = ["context.data.", "context.input.", "context.current"];
        let values = items(value).iter().filter(|item| starts_with(item, &names) || starts_with(item, &["$."]));
        let field = starts_with(field, &names).then_some((field, "look for a field called"));
        for (written, effect) in field.into_iter().chain(values.map(|item| (item, "compare with the text"))) {
            let message = format!("`Validate` would {effect} {}", self.source(written.span));
            self.report(codes::UNWORKABLE_RULE, written.span, message)
                .help("a policy reads no names: compare two values in a gate, `|? (a == b)`, or in `@expect`");
        }
    }
}
