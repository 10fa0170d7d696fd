//! `as name: Type`, and the rules that hold a bound value or a pipeline's result to the names in scope.
//!
//! A rule is checked where it is written. If the value is an agent's reply, the call checks it first, so that
//! `@correct` can send a miss back.

use std::rc::Rc;

use halo_syntax::Span;
use halo_syntax::ast::{self, Invocation, Name};
use smol_str::SmolStr;

use super::flow::{Flow, OriginId};
use super::stage::Outcome;
use super::{Body, ExprContext};
use crate::checker::Glossary;
use crate::checker::arguments::Takes;
use crate::checker::directive::Conditions;
use crate::diagnostic::codes;
use crate::ir::{AgentCall, Binding, CallId, Condition, ExprKind, OneOf, SoftCheck, Type, TypeId};
use crate::symbol::SymbolKind;

const RULES: Glossary = &[
    (
        "oneOf",
        "`@oneOf(options)` or `@oneOf(field: options)`: the string has to be one of a list that is known in the run.",
    ),
    ("expect", "A condition that may read any name in scope. `@correct` sends a miss back to the model."),
    ("check", "`@check(\"flag\", \"condition\")`: when the condition is broken, the value is kept and flagged."),
];

impl Body<'_, '_> {
    /// Binds the flowing value, which a type on the binding validates.
    pub(super) fn bind_result(&mut self, binding: Option<&ast::Binding>, spellings: Vec<SmolStr>) -> Binding {
        let mut bound = Binding::default();
        if let Some(binding) = binding {
            let ty = binding.ty.as_ref().map(|written| (self.checker.lower_type(written), written.span));
            bound = self.hold_to(binding, ty);
            bound.slots.push(self.bind_name(&binding.name, self.current));
        }
        bound.slots.extend(spellings.into_iter().map(|key| self.bind(key, None, self.current)));
        bound
    }

    /// Holds the flowing value to a binding's type and rules, without naming it.
    pub(super) fn hold_to(&mut self, binding: &ast::Binding, ty: Option<(TypeId, Span)>) -> Binding {
        let mut bound = Binding { validate: ty, ..Binding::default() };
        ty.into_iter().for_each(|(ty, span)| self.validate(&binding.name, ty, span));
        let (place, origin) = (self.place, self.current.origin);
        for written in &binding.rules {
            let rule = self.checker.glossary_word(&written.name, RULES, SymbolKind::Directive);
            if rule == Some("oneOf") {
                // The options are worked out before the call, when there is no value yet.
                self.place = ExprContext::Constant;
                bound.rules.one_of.extend(self.one_of(written, ty.map(|(ty, _)| ty)));
                continue;
            }
            (self.place, self.subject) = (ExprContext::Output, Some(binding.name.clone()));
            if rule == Some("check") {
                bound.checks.extend(self.soft_check(written));
            } else if let Some(condition) = self.checker.sole_argument(written, "condition") {
                bound.rules.expects.push(self.sent_back(condition, origin, |_| true));
            }
            self.subject = None;
        }
        self.place = place;
        bound
    }

    /// From here on the flowing value has the type that is written at `span`.
    fn validate(&mut self, name: &Name, ty: TypeId, span: Span) {
        let value = self.flowing(name.span);
        self.expect(&value, ty, format_args!("`{}`", name.text));
        if self.checker.types.plain(ty) != TypeId::ANY {
            // Its origin stays, settled, so that a quoted type further on can tell whether it was looked for.
            self.current.carrier = self.checker.taint.validated(self.current.carrier);
        }
        self.current.ty = ty;
        self.shapes = Outcome::at(self.current, span).shapes;
    }

    /// The rules of the pipeline itself, once its stages are lowered.
    pub(super) fn result_rules(
        &mut self,
        returns: Option<TypeId>,
        written: &Conditions,
    ) -> (Vec<Condition>, Vec<SoftCheck>) {
        let origin = self.current.origin;
        self.place = ExprContext::Output;
        self.pass_on(Flow::of(returns.unwrap_or(self.current.ty)), Rc::default());
        let is_current = !self.checker.edition.is_first();
        let tries_again =
            |call: &AgentCall| is_current && (call.directives.correct > 0 || !call.directives.cascade.is_empty());
        let expects = written.expects.iter().map(|condition| self.sent_back(condition, origin, tries_again)).collect();
        (expects, written.checks.iter().filter_map(|check| self.soft_check(check)).collect())
    }

    pub(in crate::checker) fn conditions(&mut self, written: &Conditions) -> (Vec<Condition>, Vec<SoftCheck>) {
        let expects = written.expects.iter().map(|condition| self.expectation(condition)).collect();
        (expects, written.checks.iter().filter_map(|check| self.soft_check(check)).collect())
    }

    fn soft_check(&mut self, written: &Invocation) -> Option<SoftCheck> {
        let [flag, condition] = self.checker.arguments_of(written, Takes::new(["flag", "condition"], 2, 2));
        let (flag, condition) = (flag?, self.expectation(condition?));
        match self.checker.word(flag, "the name of a flag")? {
            blank if blank.trim().is_empty() => self.checker.invalid(flag, "the name of a flag"),
            flag => Some(SoftCheck { flag: flag.into(), condition }),
        }
    }

    /// Lowers an `@expect` on the flowing value, and gives it to each call that makes that value and `is_wanted` at.
    fn sent_back(
        &mut self,
        written: &ast::Expr,
        origin: Option<OriginId>,
        is_wanted: impl Fn(&AgentCall) -> bool,
    ) -> Condition {
        let (reads, names_read) = (self.stages_read.len(), self.names_read);
        let condition = self.expectation(written);
        for (id, is_item) in self.calls_that_can_check(origin, reads) {
            let call = &mut self.checker.program.calls[id.index()];
            let is_same_value = self.current.ty == TypeId::ANY || call.expected == Some(self.current.ty);
            if !is_item && is_same_value && is_wanted(call) {
                call.value_rules.expects.push(condition.clone());
                call.consistency.extend((self.names_read == names_read).then(|| condition.clone()));
                call.validates = true;
            }
        }
        condition
    }

    /// The calls whose reply is sure to meet the rule just lowered, and at which the names it reads have their values.
    fn calls_that_can_check(&self, origin: Option<OriginId>, reads: usize) -> Vec<(CallId, bool)> {
        let mut calls = self.flows.replies(origin);
        calls.retain(|(call, _)| {
            let stage = self.call_stages.get(call).copied().unwrap_or(0);
            let is_bound_since = |read: &super::StageRead| (stage..=self.stage).contains(&read.stage);
            stage >= self.deciding_stage && !self.stages_read[reads..].iter().any(is_bound_since)
        });
        calls
    }

    fn one_of(&mut self, written: &Invocation, ty: Option<TypeId>) -> Vec<OneOf> {
        let Some(ty) = ty else {
            self.checker
                .report(codes::INVALID_CONSTRAINT, written.span, "`@oneOf` needs a binding with a type")
                .help("write one, as in `as label: String @oneOf(labels)`");
            return Vec::new();
        };
        if written.arguments.is_empty() && !self.checker.broken {
            self.checker.missing_argument("oneOf", "options", written.span);
        }
        let mut rules = Vec::new();
        for argument in &written.arguments {
            let reads = self.stages_read.len();
            let options = self.options(&argument.value);
            let Some(path) = self.path_to_text(ty, argument) else { continue };
            let rule = OneOf { path, options };
            for (id, _) in self.calls_that_can_check(self.current.origin, reads) {
                let call = &mut self.checker.program.calls[id.index()];
                if call.expected.is_some_and(|ty| self.checker.types.table.has_text_at(ty, &rule.path)) {
                    call.value_rules.one_of.push(rule.clone());
                    call.validates = true;
                }
            }
            rules.push(rule);
        }
        rules
    }

    fn options(&mut self, written: &ast::Expr) -> crate::ir::Expr {
        let options = self.expr(written);
        self.checker.literals.prompts.extend(options.flow.literals);
        let item = self.item_type(options.expr.ty).unwrap_or(TypeId::NULL);
        let name = match self.branch_with_field(item, "name") {
            Some((field, _)) => field.ty,
            None if matches!(self.checker.types[item], Type::Map(_)) => TypeId::ANY,
            None => item,
        };
        if !self.checker.types.may_fit(name, TypeId::STRING) {
            let found = self.checker.types.show(options.expr.ty);
            let message =
                format!("`@oneOf` takes a list of strings or of `{{ name, description }}`, but this is `{found}`");
            self.checker.report(codes::INVALID_OPERANDS, written.span, message);
        } else if matches!(&options.expr.kind, ExprKind::List(items) if items.is_empty()) {
            self.checker.report(codes::INVALID_OPERANDS, written.span, "`@oneOf` has no options, so no value fits");
        }
        options.expr
    }

    /// The fields that the argument's name leads through, as in `"lines.*.sku"`.
    fn path_to_text(&mut self, whole: TypeId, argument: &ast::Argument) -> Option<Vec<SmolStr>> {
        let mut names = match &argument.name {
            Some(name) if self.branch_with_field(whole, &name.text).is_some() => vec![name.clone()],
            Some(name) => self.dotted_names(&name.text, name.span),
            None => Vec::new(),
        };
        names.retain(|name| name.text != "*");
        let (mut ty, reported) = (whole, self.checker.diagnostics.len());
        for name in &names {
            while let Type::Array(inner) | Type::Map(inner) | Type::Optional(inner) = self.checker.types[ty] {
                ty = inner;
            }
            let found = self.field(ty, name);
            self.unquote_fixes(reported);
            ty = found?.1;
        }
        let path: Vec<_> = names.into_iter().map(|name| name.text).collect();
        if path.len() > halo_syntax::MAX_NESTING || !self.checker.types.table.has_text_at(whole, &path) {
            let message = format!("`@oneOf` applies to a string, not to `{}`", self.checker.types.show(ty));
            let span = argument.name.as_ref().map_or(argument.span, |name| name.span);
            self.checker
                .report(codes::INVALID_CONSTRAINT, span, message)
                .help("name a field that holds strings, as in `@oneOf(team: teams)`");
            return None;
        }
        Some(path)
    }
}
