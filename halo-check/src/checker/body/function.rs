//! Calls of the built-in functions, in an expression or as a stage.

use halo_syntax::Span;
use halo_syntax::ast::{self, Argument, Name};

use super::Body;
use super::flow::{Flow, Origin, Typed};
use super::signature::Generics;
use crate::checker::names::Meaning;
use crate::diagnostic::codes;
use crate::functions::{self, Content, Definition, FUNCTIONS, Function, Shape, foreign_function};
use crate::ir::{Expr, ExprKind, Format, TypeId};
use crate::symbol::{Symbol, SymbolKind};

pub(super) fn function_symbols() -> impl Iterator<Item = Symbol> {
    FUNCTIONS.iter().map(symbol)
}

fn symbol(definition: &Definition) -> Symbol {
    let detail = definition.signature().into();
    Symbol { detail, ..Symbol::built_in(definition.name, SymbolKind::Function, &definition.help()) }
}

/// A call while its arguments are lowered.
struct Draft {
    definition: &'static Definition,
    generics: Generics,
    /// One entry for each parameter so far.
    arguments: Vec<Option<Typed>>,
    is_sound: bool,
}

impl Body<'_, '_> {
    pub(super) fn call_in_expression(&mut self, call: &ast::Call) -> Typed {
        let (name, span) = (&call.callee, call.span);
        self.checker.offer(name.span, |_| function_symbols().collect());
        let is_callable = name.text == "System"
            || matches!(
                self.checker.names.peek(name),
                Some(Meaning::Agent(_) | Meaning::Tool(_) | Meaning::Pipeline(_))
            );
        // A program's own name wins, but these two were functions in every expression before there were others.
        let is_taken = is_callable && !matches!(&*name.text, "size" | "sum");
        if let Some(definition) = functions::find(&name.text).filter(|_| call.method.is_none() && !is_taken) {
            return self.function(definition, call, false);
        }
        if is_callable {
            let written = self.checker.source(name.span.to(call.method.as_ref().unwrap_or(name).span));
            self.checker
                .report(codes::CALL_IN_EXPRESSION, name.span, format!("an expression cannot call `{written}`"))
                .help("call it in a stage of its own, and bind the result with `as`");
        } else if !self.refuse_method(call) {
            self.unknown_function(name);
        }
        Typed::error(span)
    }

    pub(super) fn unknown_function(&mut self, name: &Name) {
        let (meant, advice) = foreign_function(&name.text);
        let nearest = || self.checker.nearest(&name.text, FUNCTIONS.iter().map(|known| known.name));
        let meant = meant.map(Into::into).or_else(|| advice.is_none().then(nearest).flatten());
        let report = self.checker.report(codes::UNDECLARED, name.span, format!("there is no function `{}`", name.text));
        report.help = advice.map(Into::into);
        report.suggest(meant);
    }

    /// Reports `xs.map(…)`, where `xs` is a value, and says whether the call is of that form.
    pub(super) fn refuse_method(&mut self, call: &ast::Call) -> bool {
        let value = &call.callee;
        let is_value = value.text == "current"
            || self.locals.contains_key(&value.text)
            || self.variable_names().any(|name| name == value.text)
            || self.branch_with_field(self.current.ty, &value.text).is_some();
        let Some(method) = call.method.as_ref().filter(|_| is_value) else { return false };
        let (meant, advice) = foreign_function(&method.text);
        let rest = call.arguments.first().zip(call.arguments.last()).map(|(first, last)| first.span.to(last.span));
        let rest = rest.map(|span| format!(", {}", self.checker.source(span))).unwrap_or_default();
        let report = self.checker.report(codes::UNKNOWN_METHOD, call.span, "a value has no methods");
        report.help(advice.unwrap_or("call a function with the value as its first argument"));
        report.suggest(meant.map(|function| format!("{function}({}{rest})", value.text)));
        true
    }

    /// As a stage, a call that lacks its subject takes the flowing value.
    pub(super) fn function(&mut self, definition: &'static Definition, call: &ast::Call, is_stage: bool) -> Typed {
        self.checker.note(call.callee.span, |_| symbol(definition));
        let shown = self.flows.shown.len();
        let mut arguments: Vec<&Argument> = call.arguments.iter().collect();
        let mut given = Vec::from_iter(self.first_argument(&mut arguments));
        if is_stage && self.lacks_subject(definition, given.first(), &arguments) {
            given.insert(0, self.flowing(call.callee.span));
        }
        let is_variadic =
            matches!(definition.function, Function::Min | Function::Max) && self.gather(&mut given, &mut arguments);
        if definition.content != Content::Whole {
            self.flows.shown.truncate(shown);
        }

        let mut draft = Draft { definition, generics: Generics::default(), arguments: Vec::new(), is_sound: true };
        self.lower_arguments(&mut draft, given, arguments, call.span);
        if definition.content == Content::Nothing {
            self.flows.shown.truncate(shown);
        }
        if !draft.is_sound {
            return Typed::error(call.span);
        }
        let mut flow = self.result(&draft);
        if is_variadic {
            flow.ty = draft.generics.item();
        }
        // Evidence from a chunk names the whole, so `chunks` is also given what the program calls that.
        if let (Function::Chunks, Some(whole)) = (definition.function, &draft.arguments[0]) {
            let name = ExprKind::String(self.name_of(whole).into());
            draft.arguments.push(Some(Typed::new(name, TypeId::STRING, call.span)));
        }
        let arguments = draft.arguments.into_iter().map(|argument| Some(argument?.expr)).collect();
        Typed::with(ExprKind::Call(definition.function, arguments), flow, call.span)
    }

    /// Takes out the first argument if it has no name, and lowers it: its type shows whether it is the subject.
    fn first_argument(&mut self, arguments: &mut Vec<&Argument>) -> Option<Typed> {
        is_plain(arguments.first()?).then(|| self.expr(&arguments.remove(0).value))
    }

    fn lacks_subject(&mut self, definition: &Definition, first: Option<&Typed>, rest: &[&Argument]) -> bool {
        let (required, is_named) = (&definition.parameters[..definition.required], |name: &str| {
            rest.iter().any(|argument| argument.name.as_ref().is_some_and(|given| given.text == name))
        });
        let Some(first) = first else { return !is_named(required[0].0) };
        let unnamed = 1 + rest.iter().filter(|argument| argument.name.is_none()).count();
        let subject = self.accepted(required[0].1);
        let types = &mut self.checker.types;
        // In `|> round(2)`, the 2 is the digits, since a whole number needs no rounding.
        let is_digits =
            definition.function == Function::Round && rest.is_empty() && types.plain(first.expr.ty) == TypeId::INTEGER;
        let has_room = unnamed < definition.parameters.len() && self.current.ty != TypeId::NULL;
        unnamed + required.iter().filter(|(name, _)| is_named(name)).count() < required.len()
            || has_room && (is_digits || !types.may_fit(first.expr.ty, subject))
    }

    /// Turns the values in `min(a, b)` into one list, and says whether there were several.
    fn gather(&mut self, given: &mut Vec<Typed>, rest: &mut Vec<&Argument>) -> bool {
        let more: Vec<_> = rest.extract_if(.., |argument| is_plain(argument)).collect();
        given.extend(more.into_iter().map(|argument| self.expr(&argument.value)));
        let [first, .., last] = &given[..] else { return false };
        let span = first.expr.span.to(last.expr.span);
        let (items, flows) = given.drain(..).map(|value| (value.expr, value.flow)).unzip();
        given.push(self.list_of_lowered(items, flows, span));
        true
    }

    /// `given` are the first arguments, which are lowered already.
    fn lower_arguments(&mut self, draft: &mut Draft, given: Vec<Typed>, rest: Vec<&Argument>, span: Span) {
        let Definition { name: owner, parameters, required, .. } = draft.definition;
        let names: Vec<_> = parameters.iter().skip(given.len()).map(|(name, _)| *name).collect();
        let reported = self.checker.diagnostics.len();
        let matched = self.checker.match_arguments(owner, rest, &names, names.len());
        let mut given = given.into_iter();
        let mut written = matched.values.into_iter();
        for (position, (name, shape)) in parameters.iter().enumerate() {
            let value = match (given.next(), shape) {
                (Some(value), Shape::Lambda(_)) => self.not_a_lambda(draft, name, value.expr.span),
                (Some(value), _) => Some(value),
                (None, Shape::Lambda(_)) => {
                    written.next().flatten().and_then(|lambda| self.lambda(draft, name, lambda))
                }
                (None, _) => written.next().flatten().map(|value| self.expr(value)),
            };
            let value = value.map(|value| self.argument(draft, (name, *shape), value));
            match (&value, shape) {
                (None, _) if !matched.is_complete || self.checker.diagnostics.len() > reported => {
                    draft.is_sound = false
                }
                (None, _) if position < *required => {
                    self.checker.missing_argument(owner, name, span);
                    draft.is_sound = false;
                }
                (None, Shape::Lambda(key)) => self.items_stand_in(draft, **key),
                _ => {}
            }
            draft.arguments.push(value);
        }
        for report in &mut self.checker.diagnostics[reported..] {
            if report.code == codes::UNEXPECTED_ARGUMENT.code && report.help.is_none() && report.span.end <= span.end {
                report.message = format!("this is one argument too many for `{owner}`");
                report.help(format!("it is `{}`", draft.definition.signature()));
            }
        }
    }

    fn lambda(&mut self, draft: &mut Draft, name: &str, written: &ast::Expr) -> Option<Typed> {
        let ast::ExprKind::Lambda { parameter, body } = &written.kind else {
            return self.not_a_lambda(draft, name, written.span);
        };
        let list = draft.arguments.first().and_then(Option::as_ref).map_or(Flow::of(TypeId::ERROR), |list| list.flow);
        let (item, shown) = (self.item_of(list), self.flows.shown.len());
        let value = self.with_variable(parameter, item, |this| this.expr(body));
        // Only `map` passes on what its lambda gives.
        if draft.definition.function != Function::Map {
            self.flows.shown.truncate(shown);
        }
        Some(value)
    }

    fn not_a_lambda(&mut self, draft: &Draft, name: &str, span: Span) -> Option<Typed> {
        let field = self.checker.source(span).trim_matches(['"', '\'']);
        let field = if self.branch_with_field(draft.generics.item(), field).is_some() {
            format!(".{field}")
        } else {
            String::new()
        };
        let message = format!("`{name}` of `{}` is a lambda", draft.definition.name);
        if !self.checker.broken {
            let report = self.checker.report(codes::INVALID_ARGUMENT, span, message).help("write `item => …`");
            report.suggest((!field.is_empty()).then(|| format!("item => item{field}")));
        }
        None
    }

    /// Holds an argument to its parameter, and learns `T` and `U` from it.
    fn argument(&mut self, draft: &mut Draft, (name, shape): (&str, Shape), mut value: Typed) -> Typed {
        let (owner, accepted) = (draft.definition.name, self.accepted(shape));
        let types = &self.checker.types;
        let has_text = types.table.is_readable(value.expr.ty) && shape == Shape::Text;
        let rule = match shape {
            _ if has_text => format!("`{owner}` takes text, such as a document's `.text`"),
            Shape::Lambda(result) => format!("the lambda of `{owner}` has to give `{result}`"),
            _ => format!("`{owner}` takes `{shape}` as `{name}`"),
        };
        draft.is_sound &= value.expr.ty != TypeId::ERROR && self.require(&value.expr, &[accepted], &rule);
        if shape == Shape::Integer && draft.is_sound {
            let fraction = self.misfit(&value.expr, accepted, format_args!("`{name}`"));
            self.checker.diagnostics.extend(fraction);
        }
        if let ExprKind::String(text) = &value.expr.kind {
            let dates = self.accepted(Shape::Either(&[Shape::Date, Shape::DateTime]));
            let wanted = if draft.definition.function == Function::Date { dates } else { accepted };
            self.checker.diagnostics.extend(self.outside_text(text, value.expr.span, wanted));
            if shape == Shape::Pattern {
                let pattern = self.checker.compiled(text, value.expr.span);
                value.expr = Expr { kind: pattern.map_or(ExprKind::Null, ExprKind::Pattern), ..value.expr };
            } else if wanted == dates {
                value.flow.ty = if Format::Date.admits(text) { TypeId::DATE } else { TypeId::DATE_TIME };
            }
        }
        self.learn(&mut draft.generics, shape, value.flow.ty);
        // `size` and `sum` have never told a model what to reply.
        let is_telling = !matches!(draft.definition.function, Function::Size | Function::Sum)
            && !matches!(shape, Shape::Either(_) | Shape::Lambda(_));
        self.used_as.extend(value.flow.origin.filter(|_| is_telling).map(|origin| (origin, accepted)));
        value
    }

    /// Without a lambda, each item is its own key.
    fn items_stand_in(&mut self, draft: &mut Draft, key: Shape) {
        let (item, accepted) = (draft.generics.item(), self.accepted(key));
        self.learn(&mut draft.generics, key, item);
        if let Some(Some(list)) = draft.arguments.first().filter(|_| !self.checker.types.may_fit(item, accepted)) {
            let (owner, item) = (draft.definition.name, self.checker.types.show(item));
            let message = format!("`{owner}` needs `{key}` items, but these are `{item}`");
            self.checker
                .report(codes::INVALID_OPERANDS, list.expr.span, message)
                .help("say what to use of each item, as in `by: item => item.name`");
            draft.is_sound = false;
        }
    }

    fn result(&mut self, draft: &Draft) -> Flow {
        let Draft { definition, generics, arguments, .. } = draft;
        let types: Vec<_> = arguments.iter().map(|argument| Some(argument.as_ref()?.flow.ty)).collect();
        let mut flow = Flow::of(self.result_type(definition, generics, &types));
        let flows = arguments.iter().map(|argument| argument.as_ref().map(|argument| argument.flow));
        let flows: Vec<_> = flows.map(|flow| flow.unwrap_or(Flow::of(TypeId::NULL))).collect();
        if definition.content != Content::Nothing {
            flows.iter().for_each(|argument| self.absorb(&mut flow, *argument));
        }
        use Function::*;
        let origin = match definition.function {
            Filter | Sort | Unique | Slice | Reverse => flows[0].origin.map(Origin::Chosen),
            Flatten | First | Last | Min | Max => flows[0].origin.map(Origin::FromList),
            If => self.flows.either(flows[1].origin, flows[2].origin).map(Origin::Chosen),
            _ => None,
        };
        Flow { origin: origin.map(|origin| self.flows.origin(origin)), ..flow }
    }
}

fn is_plain(argument: &Argument) -> bool {
    argument.name.is_none() && !matches!(argument.value.kind, ast::ExprKind::Lambda { .. })
}
