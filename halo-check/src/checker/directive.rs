//! The directives of agents and pipelines.

use std::time::Duration;

use halo_syntax::Span;
use halo_syntax::ast::{Declaration, DeclarationKind, Expr, ExprKind, Invocation};

use super::arguments::Takes;
use super::{Checker, Glossary};
use crate::diagnostic::codes;
use crate::ir::{self, ModelId, Retry};
use crate::symbol::SymbolKind;

const DIRECTIVES: Glossary = &[
    ("retry", "`@retry(n, delay)`: how often a call is tried again after a transport fault."),
    ("timeout", "Bounds one call of an agent, or the whole run of a pipeline."),
    ("correct", "`@correct(n)`: a reply that breaks a policy or its type goes back to the model."),
    ("cascade", "Models to try in turn when a call has failed."),
    ("expect", "A condition on `output`; when it is broken, the run fails."),
    ("check", "`@check(\"flag\", \"condition\")`: when the condition is broken, the result is kept and flagged."),
    ("checkpoint", "The run is journaled even under `--no-record`."),
];

/// What to write for an annotation that is from another language, or in the wrong place.
pub(super) fn advice(name: &str) -> Option<&'static str> {
    Some(match &*name.to_lowercase() {
        "description" | "describe" | "desc" | "doc" => "write the description in a `///` comment on the line above",
        "default" => "write the default after the type, as in `count: Integer = 1`",
        "oneof" => "`@oneOf` follows a binding, as in `as label: String @oneOf(labels)`",
        "assert" | "expect" | "check" => {
            "write `@expect(\"condition\")` or `@check(\"flag\", \"condition\")` above a schema, or after a binding"
        }
        _ => return None,
    })
}

/// The conditions of `@expect` and the `@check`s as written, since their scope is the caller's to set.
#[derive(Default)]
pub(super) struct Conditions<'a> {
    pub expects: Vec<&'a Expr>,
    pub checks: Vec<&'a Invocation>,
}

#[derive(Clone, Default)]
pub(super) struct Directives {
    pub retry: Option<Retry>,
    pub timeout: Option<Duration>,
    correct: Option<u32>,
    pub cascade: Vec<ModelId>,
    pub checkpoint: bool,
}

impl Directives {
    /// What holds for a call of this agent that is written in that pipeline.
    pub fn within(&self, pipeline: &Self) -> ir::Directives {
        let cascade = if self.cascade.is_empty() { &pipeline.cascade } else { &self.cascade };
        ir::Directives {
            retry: self.retry.or(pipeline.retry),
            timeout: self.timeout,
            correct: self.correct.or(pipeline.correct).unwrap_or(0),
            cascade: cascade.clone(),
        }
    }
}

impl<'a> Checker<'a> {
    pub(super) fn directives(&mut self, declaration: &'a Declaration) -> (Directives, Conditions<'a>) {
        let mut directives = Directives::default();
        let mut conditions = Conditions::default();
        let mut seen: Vec<(&str, Span)> = Vec::new();
        for written in &declaration.directives {
            let unknown = (codes::INVALID_DIRECTIVE, "a directive of an agent or a pipeline");
            match self.known_word(&written.name, DIRECTIVES, SymbolKind::Directive, unknown) {
                None => {}
                Some("expect") => conditions.expects.extend(self.sole_argument(written, "condition")),
                Some("check") if matches!(declaration.kind, DeclarationKind::Agent(_)) => {
                    self.report(codes::INVALID_DIRECTIVE, written.name.span, "an agent takes no `@check`")
                        .help("put it on a schema, a binding or a pipeline");
                }
                Some("check") => conditions.checks.push(written),
                Some(name) => match seen.iter().find(|(earlier, _)| *earlier == name) {
                    Some((_, first)) => self.duplicate("directive", &written.name, *first),
                    None => {
                        seen.push((name, written.name.span));
                        self.directive(written, &mut directives);
                    }
                },
            }
        }
        (directives, conditions)
    }

    fn directive(&mut self, written: &Invocation, directives: &mut Directives) -> Option<()> {
        match &*written.name.text {
            "retry" => {
                let [times, delay] = self.arguments_of(written, Takes::new(["times", "delay"], 2, 1));
                let delay = delay.and_then(|delay| self.duration(delay));
                directives.retry = Some(Retry { times: self.count(times?, 0)?, delay });
            }
            "timeout" => {
                let limit = self.sole_argument(written, "limit")?;
                directives.timeout = match self.duration(limit)? {
                    Duration::ZERO => self.invalid(limit, "a duration above zero"),
                    duration => Some(duration),
                };
            }
            "correct" => {
                let times = self.sole_argument(written, "times")?;
                directives.correct = self.count(times, 0);
            }
            "cascade" => {
                for written in self.variadic(written, "model") {
                    let id = match &written.kind {
                        ExprKind::Model(id) => Some(&*id.text),
                        _ => self.text(written),
                    };
                    directives.cascade.extend(id.map(|id| self.model(id, written.span)));
                }
            }
            _ => {
                self.arguments_of(written, Takes::new([], 0, 0));
                directives.checkpoint = true;
            }
        }
        Some(())
    }

    pub(super) fn refuse_misplaced_directives(&mut self, declaration: &Declaration) {
        let owner = match declaration.kind {
            DeclarationKind::Use(_) => "`use`",
            DeclarationKind::Alias(_) => "an alias",
            DeclarationKind::Policy(_) => "a policy",
            DeclarationKind::Tool(_) => "a tool",
            DeclarationKind::Test(_) => "a test",
            DeclarationKind::Eval(_) => "an evaluation",
            _ => return,
        };
        for directive in declaration.directives.iter().filter(|directive| !directive.name.is_missing()) {
            self.report(codes::INVALID_DIRECTIVE, directive.span, format!("{owner} takes no directives"))
                .help("a directive belongs to the schema, agent or pipeline that follows it");
        }
    }

    /// A rule at the end of a pipeline's last line looks like its binding's, but is one only if it names the binding.
    pub(super) fn warn_of_trailing_directive(&mut self, previous: Option<&Declaration>, declaration: &Declaration) {
        let (Some(previous), Some(first), Some(name)) = (previous, declaration.directives.first(), declaration.name())
        else {
            return;
        };
        let DeclarationKind::Pipeline(pipeline) = &previous.kind else { return };
        let Some(binding) = pipeline.body.stages.last().and_then(|stage| stage.binding.as_ref()) else { return };
        let breaks_line = |from: Span, to: Span| self.source(from.after().to(to)).contains(['\n', '\r']);
        let is_rule = matches!(&*first.name.text, "expect" | "check");
        if is_rule && !breaks_line(previous.span, first.name.span) && breaks_line(first.span, name.span) {
            let (bound, message) = (&binding.name.text, format!("this rule belongs to `{}`, below it", name.text));
            let help = format!(
                "a rule on the binding has to name `{bound}`; if it is meant for `{}`, move it down a line",
                name.text
            );
            self.report(codes::TRAILING_DIRECTIVE, first.span, message).help(help);
        }
    }
}
