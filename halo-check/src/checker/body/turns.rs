//! `examples(…)` and `history(…)`, the arguments of an agent call that become turns of its conversation.

use halo_syntax::ast::{self, Argument};
use rustc_hash::FxHashSet;

use super::flow::Typed;
use super::{Body, ExprContext};
use crate::checker::arguments::Takes;
use crate::examples::marker;
use crate::ir::{AgentCall, CallId, Examples, Expr, ExprKind, Extra, Field, Schema, TypeId};

impl Body<'_, '_> {
    /// Adds the argument to the call if it is one of the two, and says whether it is.
    pub(super) fn add_turns(&mut self, call: &mut AgentCall, argument: &Argument) -> bool {
        let Some(written) = marker(argument, "examples").or(marker(argument, "history")) else { return false };
        let (name, is_history) = (&written.callee, written.callee.text == "history");
        let first =
            if is_history { call.history.as_ref() } else { call.examples.as_ref().map(|examples| &examples.list) };
        first.into_iter().for_each(|first| self.checker.duplicate("argument", name, first.span));
        let owner = (name.text.as_str(), written.span);
        if is_history {
            let [Some(list)] = self.checker.arguments(owner, &written.arguments, Takes::new(["list"], 1, 1)) else {
                return true;
            };
            let (turns, message) = (self.expr(list), self.checker.message_type());
            let ty = self.checker.types.list_of(message);
            let ty = self.checker.types.or_null(ty);
            call.history = Some(self.coerce(turns, ty, format_args!("the history")));
        } else {
            let [list, nearest] =
                self.checker.arguments(owner, &written.arguments, Takes::new(["list", "nearest"], 1, 1));
            let nearest = nearest.and_then(|count| self.checker.count(count, 1));
            call.examples = list.map(|list| Examples { list: self.example_list(list), input: TypeId::ANY, nearest });
        }
        true
    }

    fn example_list(&mut self, written: &ast::Expr) -> Expr {
        let ast::ExprKind::String(path) = &written.kind else {
            // Examples are not the call's input, so reading the flowing value for them does not stand for sending it.
            let reads = self.flows.reads.len();
            let list = self.part_of(|body| body.expr(written));
            self.flows.reads.truncate(reads);
            return list.expr;
        };
        self.checker.plain(path);
        let loaded = self.checker.loaded;
        match loaded.examples.get(&path.span) {
            Some(list) => Body::new(self.checker, ExprContext::Constant, TypeId::NULL).expr(list).expr,
            None => Typed::error(written.span).expr,
        }
    }

    /// What an example has to give as its `input`, once the call's inputs are known.
    pub(super) fn input_type(&mut self, call: &AgentCall) -> TypeId {
        let mut names = FxHashSet::default();
        // A model reads a document as its text, so that is what an example gives.
        let table = &self.checker.types.table;
        let types: Vec<_> = call.inputs.iter().map(|input| input.value.ty).collect();
        let types: Vec<_> =
            types.into_iter().map(|ty| if table.is_readable(ty) { TypeId::STRING } else { ty }).collect();
        match &call.inputs[..] {
            [_] => types[0],
            [_, _, ..] if call.inputs.iter().all(|input| names.insert(&input.name)) => {
                self.checker.types.record(call.inputs.iter().map(|input| (&input.name).into()).zip(types).collect())
            }
            _ => TypeId::ANY,
        }
    }

    /// Holds the examples of a call to its types, once the expected one has flowed back.
    pub(super) fn check_examples(&mut self, id: CallId) {
        let call = &self.checker.program[id];
        let (Some(Examples { list, input, .. }), output) = (call.examples.clone(), call.expected) else { return };
        let types = &mut self.checker.types;
        let schema = types.table.add_schema(Schema { name: "Example".into(), extra: Extra::Drop, ..Schema::default() });
        types.add_field(schema, Field::new("input", input), None);
        types.add_field(schema, Field::new("output", output.unwrap_or(TypeId::ANY)), None);
        let example = types.of_schema(schema);
        let (values, ty, what) = match &list.kind {
            ExprKind::List(items) => (&items[..], example, "an example"),
            _ => (std::slice::from_ref(&list), types.list_of(example), "the examples"),
        };
        for value in values {
            match self.misfit(value, ty, format_args!("{what}")) {
                Some(mut report) => {
                    let form = "an example is `{ input, output }`; with several inputs, `input` holds each by name";
                    report.help.get_or_insert_with(|| form.into());
                    self.checker.diagnostics.push(report);
                }
                None => self.check_bounds(value, ty, &[]),
            }
        }
    }
}
