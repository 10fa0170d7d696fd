//! Finds what a call means, and lowers calls of pipelines and of `System`.

use halo_syntax::Span;
use halo_syntax::ast::{self, Argument, Name};

use super::Body;
use super::agent_call::Latest;
use super::flow::{Flow, Typed};
use super::function::function_symbols;
use super::stage::Outcome;
use crate::checker::Glossary;
use crate::checker::arguments::Takes;
use crate::checker::names::{Meaning, Wanted};
use crate::checker::pipeline::Parameter;
use crate::diagnostic::codes;
use crate::functions::{self, foreign_function};
use crate::ir::{Call, Expr, PipelineId, Rules, TypeId};
use crate::symbol::SymbolKind;

const CALLEE: Wanted = Wanted {
    built_in: &["System"],
    ..Wanted::new(&[SymbolKind::Agent, SymbolKind::Tool, SymbolKind::Pipeline], "an agent, a tool or a pipeline")
};

const SYSTEM: Glossary = &[
    ("Print", "`Print(value?)`: shows a value on stderr, and passes the flowing value on."),
    ("Log", "`Log(msg?)`: logs a value, and passes the flowing value on."),
    ("Value", "`Value(value)`: makes this the flowing value."),
    ("Pick", "`Pick(value?, fields: […])`: keeps these fields of an object, or of each in a list."),
    ("Sleep", "`Sleep(duration)`: waits, and passes the flowing value on."),
    ("Now", "`Now()`: the present moment as a `DateTime`, in UTC."),
    ("Fail", "`Fail(msg)`: fails with an `EvaluationError`."),
];

pub(super) type Lowered = (Call, Option<Outcome>);

impl Body<'_, '_> {
    /// `binding` names the step in events. The call after `catch` takes the same input as the one
    /// that failed, so it has the `inherited` rules of its step that guard data and tools.
    pub(super) fn call(
        &mut self,
        call: &ast::Call,
        (requires, inherited): (&[Name], &Rules),
        binding: Option<&str>,
        is_caught: bool,
    ) -> Lowered {
        let callee = &call.callee;
        self.checker.offer(callee.span, |_| function_symbols().collect());
        let is_declared = self.checker.names.is_declared(callee);
        let lowered = match functions::find(&callee.text).filter(|_| call.method.is_none() && !is_declared) {
            Some(definition) => Some(value_of(self.function(definition, call, true))),
            None if callee.text == "System" => self.system(call),
            None if !is_declared && self.refuse_foreign_call(call) => None,
            None => match self.checker.resolve(callee, CALLEE) {
                Some(Meaning::Agent(id)) => {
                    return self.agent_call(id, call, (requires, inherited), binding, is_caught);
                }
                Some(Meaning::Tool(id)) => return self.tool_step(id, call, (requires, inherited), binding),
                Some(Meaning::Pipeline(id)) => Some(self.pipeline_call(id, call)),
                _ => {
                    self.latest = Latest::Unknown;
                    self.checker.required_policies(requires);
                    self.stray_arguments(&call.arguments);
                    return value_of(Typed::error(call.span));
                }
            },
        };
        for name in requires {
            if self.checker.resolve(name, Wanted::POLICY).is_some() {
                let message = format!("`{}` cannot be enforced on a call of `{}`", name.text, callee.text);
                let help = "a policy guards a call of an agent or a tool: require it on one of those";
                self.checker.report(codes::UNENFORCEABLE, name.span, message).help(help);
            }
        }
        lowered.unwrap_or_else(|| value_of(Typed::error(call.span)))
    }

    /// Reports a stage that calls a method of a value, or a function by another language's name or a misspelt one.
    fn refuse_foreign_call(&mut self, call: &ast::Call) -> bool {
        let name = &call.callee.text;
        let is_near = || functions::FUNCTIONS.iter().any(|known| strsim::osa_distance(known.name, name) == 1);
        let is_function = call.method.is_none()
            && name.starts_with(char::is_lowercase)
            && (foreign_function(name) != (None, None) || is_near());
        if is_function {
            self.unknown_function(&call.callee);
        }
        is_function || self.refuse_method(call)
    }

    /// The arguments of a call that is wrong. Only placeholders are sure to be expressions.
    pub(super) fn stray_arguments(&mut self, arguments: &[Argument]) {
        for argument in arguments {
            if let ast::ExprKind::String(string) = &argument.value.kind {
                self.template(string, false);
            }
        }
    }

    fn pipeline_call(&mut self, id: PipelineId, call: &ast::Call) -> Lowered {
        if let Some(method) = &call.method {
            self.checker.method_of_pipeline(&call.callee.text, method);
            return value_of(Typed::error(call.span));
        }
        let arguments = self.pipeline_arguments(id, &call.arguments, call.span);
        self.latest = Latest::Unknown;
        let signature = &self.checker.signatures[id.index()];
        let flow = Flow {
            carrier: signature.carrier,
            literals: signature.literals,
            ..Flow::of(signature.returns.unwrap_or(TypeId::ANY))
        };
        (Call::Pipeline(id, arguments), Some(Outcome::at(flow, call.span)))
    }

    pub(super) fn pipeline_arguments<'e>(
        &mut self,
        id: PipelineId,
        arguments: impl IntoIterator<Item = &'e Argument> + Clone,
        span: Span,
    ) -> Vec<Option<Expr>> {
        self.callees.push(id);
        let signature = &self.checker.signatures[id.index()];
        let (owner, parameters) = (&signature.written.name.text, signature.parameters.clone());
        if signature.declaration.broken {
            return Vec::new();
        }
        self.declared_arguments((owner, span), &parameters, arguments)
    }

    /// One entry for each parameter. The first required one takes the flowing value, unless it is given.
    pub(super) fn declared_arguments<'e>(
        &mut self,
        (owner, span): (&str, Span),
        parameters: &[Parameter],
        arguments: impl IntoIterator<Item = &'e Argument> + Clone,
    ) -> Vec<Option<Expr>> {
        let names: Vec<_> = parameters.iter().map(|parameter| &*parameter.written.name.text).collect();
        if self.checker.notes.indexes {
            for name in arguments.clone().into_iter().filter_map(|argument| argument.name.as_ref()) {
                if let Some(position) = names.iter().position(|known| *known == name.text) {
                    self.checker.note(name.span, |checker| checker.parameter_symbol(parameters[position]));
                }
            }
        }
        let matched = self.checker.match_arguments(owner, arguments, &names, names.len());
        let takes_flowing =
            parameters.iter().position(|parameter| parameter.is_required).filter(|_| self.current.ty != TypeId::NULL);
        let mut lowered = Vec::with_capacity(names.len());
        for (position, (parameter, name)) in parameters.iter().zip(names).enumerate() {
            let value = match matched.values[position] {
                Some(written) => Some(self.expr(written)),
                None if !parameter.is_required || !matched.is_complete => None,
                None if takes_flowing == Some(position) => Some(self.flowing(span)),
                None => {
                    self.checker.missing_argument(owner, name, span);
                    None
                }
            };
            if let Some(value) = &value {
                self.expect(value, parameter.ty, format_args!("the argument `{name}` of `{owner}`"));
                self.checker.taint.connect(value.flow.carrier, parameter.carrier);
                self.checker.taint.connect(value.flow.literals, parameter.literals);
            }
            lowered.push(value.map(|value| value.expr));
        }
        lowered
    }

    fn system(&mut self, call: &ast::Call) -> Option<Lowered> {
        let Some(method) = &call.method else {
            self.checker.report(
                codes::UNKNOWN_METHOD,
                call.callee.span,
                "`System` needs a method, as in `System.Print()`",
            );
            return None;
        };
        let Some(name) = self.checker.known_word(
            method,
            SYSTEM,
            SymbolKind::Method,
            (codes::UNKNOWN_METHOD, "a method of `System`"),
        ) else {
            self.stray_arguments(&call.arguments);
            return None;
        };
        if name == "Pick" {
            return self.pick(call);
        }
        if name == "Now" {
            self.checker.arguments((name, call.span), &call.arguments, Takes::new([], 0, 0));
            return Some((Call::Now, Some(Outcome::at(Flow::of(TypeId::DATE_TIME), call.span))));
        }
        let takes = match name {
            "Print" => Takes::new(["value"], 1, 0),
            "Log" => Takes::new(["msg"], 1, 0),
            "Value" => Takes::new(["value"], 1, 1),
            "Sleep" => Takes::new(["duration"], 1, 1),
            _ => Takes::new(["msg"], 1, 1),
        };
        let [argument] = self.checker.arguments((name, call.span), &call.arguments, takes);
        let passed_on = Some(Outcome { flow: self.current, shapes: self.shapes.clone() });
        Some(match name {
            "Print" => (Call::Print(self.expr_or_flowing(argument, call.span).expr), passed_on),
            "Log" => (Call::Log(self.expr_or_flowing(argument, call.span).expr), passed_on),
            "Value" => value_of(self.expr(argument?)),
            "Sleep" => (Call::Sleep(self.checker.duration(argument?)?), passed_on),
            _ => (Call::Fail(self.expr(argument?).expr), None),
        })
    }

    pub(super) fn expr_or_flowing(&mut self, written: Option<&ast::Expr>, span: Span) -> Typed {
        match written {
            Some(written) => self.expr(written),
            None => self.flowing(span),
        }
    }
}

pub(super) fn value_of(value: Typed) -> Lowered {
    let outcome = Outcome { flow: value.flow, shapes: [value.expr.clone()].into() };
    (Call::Value(value.expr), Some(outcome))
}
