//! The arguments that an agent's call gives to its tools itself, as in `tools: [Orders(user: id)]`.

use halo_syntax::Span;
use halo_syntax::ast::{self, Argument};

use super::Body;
use super::flow::Typed;
use crate::checker::agent::offers_with_arguments;
use crate::checker::names::Meaning;
use crate::checker::pipeline::Parameter;
use crate::diagnostic::codes;
use crate::ir::{Equipment, Expr, Offer};

impl<'a> Body<'_, 'a> {
    pub(super) fn bind_arguments(&mut self, offered: &mut [Offer], arguments: &[Argument]) {
        for written in offers_with_arguments(arguments) {
            let target = match self.checker.names.peek(&written.callee) {
                Some(Meaning::Tool(id)) => Equipment::Tool(id),
                Some(Meaning::Pipeline(id)) => Equipment::Pipeline(id),
                _ => continue,
            };
            if let Some(offer) = offered.iter_mut().find(|offer| offer.target == target)
                && let Some(parameters) = self.bindable(target, written)
            {
                self.bind_offer(offer, &parameters, &written.arguments);
            }
        }
    }

    /// The parameters of a pipeline, or of all the methods of a `Host` tool.
    fn bindable(&mut self, target: Equipment, written: &ast::Call) -> Option<Vec<Parameter<'a>>> {
        let methods = match target {
            Equipment::Pipeline(id) => return Some(self.checker.signatures[id.index()].parameters.clone()),
            Equipment::Tool(id) if self.checker.unknown_tools.contains(&id) => return None,
            Equipment::Tool(id) => self.checker.host_methods.get(&id),
        };
        let parameters = methods.map(|methods| methods.iter().flat_map(|method| method.parameters.clone()).collect());
        if parameters.is_none() {
            let message = format!("`{}` declares no parameters, so none can be bound", written.callee.text);
            self.checker
                .report(codes::UNEXPECTED_ARGUMENT, written.span, message)
                .help("call it from a pipeline, offer that pipeline, and bind its parameter");
        }
        parameters
    }

    fn bind_offer(&mut self, offer: &mut Offer, parameters: &[Parameter], arguments: &[Argument]) {
        let mut names: Vec<_> = parameters.iter().map(|parameter| &*parameter.written.name.text).collect();
        names.sort_unstable();
        names.dedup();
        let matched = self.checker.match_arguments(&offer.name, arguments, &names, 0);
        for (name, written) in names.into_iter().zip(matched.values) {
            let Some(written) = written else { continue };
            if let Some((_, first)) = offer.bound.iter().find(|(earlier, _)| earlier == name) {
                self.checker.duplicate("argument", &ast::Name { text: name.into(), span: written.span }, first.span);
            }
            let takers: Vec<_> = parameters.iter().filter(|parameter| parameter.written.name.text == name).collect();
            let value = self.expr(written);
            offer.bound.push((name.into(), self.bound_value(value, &takers, (name, written.span))));
        }
    }

    /// It is validated before the model is called, because a later error would show it to the model.
    fn bound_value(&mut self, mut value: Typed, takers: &[&Parameter], (name, span): (&str, Span)) -> Expr {
        let types = &self.checker.types.table;
        if let Some(pair) = takers.windows(2).find(|pair| types.plain(pair[0].ty) != types.plain(pair[1].ty)) {
            let message = format!("`{name}` cannot be bound, because the methods give it different types");
            self.checker
                .report(codes::MISMATCH, span, message)
                .label(pair[0].written.span, "declared here")
                .label(pair[1].written.span, "and here");
            return value.expr;
        }
        for parameter in takers {
            let flow = value.flow;
            self.checker.taint.connect(flow.carrier, parameter.carrier);
            self.checker.taint.connect(flow.literals, parameter.literals);
            value = Typed { expr: self.coerce(value, parameter.ty, format_args!("the argument `{name}`")), flow };
        }
        value.expr
    }
}
