//! Stages, and what they bind.

use std::rc::Rc;

use halo_syntax::Span;
use halo_syntax::ast;
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::{SmolStr, format_smolstr};

use super::agent_call::Latest;
use super::flow::{Flow, Typed};
use super::{Body, Local};
use crate::checker::arguments::Takes;
use crate::diagnostic::codes;
use crate::ir::{Binding, Catch, Each, Expr, ExprKind, Rules, Stage, StageKind, Step, TypeId, Yield};

/// The fields of a person's answer.
pub(super) const ANSWER: [(&str, TypeId); 3] =
    [("approved", TypeId::BOOLEAN), ("action", TypeId::STRING), ("text", TypeId::STRING)];

const DEFAULT_QUESTION: &str = "Continue?";

/// What a call gives. One that always fails gives none.
pub(super) struct Outcome {
    pub flow: Flow,
    pub shapes: Rc<[Expr]>,
}

impl Outcome {
    /// A result of which only the type is known.
    pub fn at(flow: Flow, span: Span) -> Self {
        Self { flow, shapes: [Expr { kind: ExprKind::Current, ty: flow.ty, span }].into() }
    }
}

impl Body<'_, '_> {
    pub(super) fn stages(&mut self, written: &[&ast::Stage]) -> Vec<Stage> {
        let mut stages = Vec::with_capacity(written.len());
        for (position, stage) in written.iter().enumerate() {
            self.stage = position;
            self.enter_loops(written);
            let calls = self.agent_calls.len();
            let lowered = self.stage(stage);
            self.note_target_calls(calls);
            stages.push(lowered);
        }
        let read: FxHashSet<_> = self.stages_read.iter().map(|read| read.stage).collect();
        let judged: FxHashSet<_> =
            self.stages_read.iter().filter(|read| !read.only_text).map(|read| read.stage).collect();
        for (position, stage) in stages.iter_mut().enumerate() {
            if let StageKind::Yield(question) = &mut stage.kind {
                question.halts_unless_approved = !read.contains(&position);
                question.halts_on_bare_refusal = !judged.contains(&position) && !self.checker.edition.is_first();
            }
        }
        stages
    }

    fn stage(&mut self, stage: &ast::Stage) -> Stage {
        let (binding, span) = (stage.binding.as_ref(), stage.span);
        match &stage.kind {
            ast::StageKind::Call(ast::Step { catch: None, .. }) | ast::StageKind::Name => {}
            ast::StageKind::Yield(_) | ast::StageKind::Listen(_) => {}
            _ => self.deciding_stage = self.stage,
        }
        let kind = match &stage.kind {
            ast::StageKind::Call(step) => {
                let (step, _) = self.step(step, binding, true);
                return Stage { kind: StageKind::Call(step), bind: Binding::default(), span };
            }
            ast::StageKind::Yield(question) => {
                let answer = self.checker.types.record_of(&ANSWER);
                return Stage {
                    kind: StageKind::Yield(self.question(question)),
                    bind: self.bind_answer(stage, answer),
                    span,
                };
            }
            ast::StageKind::Listen(listen) => {
                return Stage {
                    kind: StageKind::Listen(self.event(listen)),
                    bind: self.bind_answer(stage, TypeId::ANY),
                    span,
                };
            }
            ast::StageKind::Gate(condition) => {
                let condition = self.condition(condition);
                // It may let only some of the alternatives through.
                if self.shapes.len() > 1 {
                    self.shapes = Rc::default();
                }
                StageKind::Gate(condition)
            }
            ast::StageKind::Branch(arms) => self.branch(arms),
            ast::StageKind::FanOut(steps) => self.fan_out(steps, span),
            ast::StageKind::Each(each) => {
                let item_type = binding.and_then(|binding| self.item_type_in(binding));
                let kind = StageKind::Each(self.each(each, binding, item_type, span));
                let untyped = binding.filter(|_| item_type.is_some()).map(|binding| ast::Binding {
                    name: binding.name.clone(),
                    ty: None,
                    rules: Vec::new(),
                });
                let bind = self.bind_result(untyped.as_ref().or(binding), self.spellings(&each.step.call));
                return Stage { kind, bind, span };
            }
            ast::StageKind::Loop(guard) => StageKind::Loop(self.guard(guard, false)),
            ast::StageKind::Until(guard) => StageKind::Loop(self.guard(guard, true)),
            ast::StageKind::Name => StageKind::Branch(Vec::new()),
            ast::StageKind::Error => {
                self.pass_on(Flow::of(TypeId::ERROR), Rc::default());
                StageKind::Branch(Vec::new())
            }
        };
        Stage { kind, bind: self.bind_result(binding, Vec::new()), span }
    }

    /// After `each`, a type that no list could have is meant for each result.
    fn item_type_in(&mut self, binding: &ast::Binding) -> Option<(TypeId, Span)> {
        let written = binding.ty.as_ref()?;
        let ty = self.checker.lower_type(written);
        self.item_type(ty).is_none().then_some((ty, written.span))
    }

    fn bind_answer(&mut self, stage: &ast::Stage, answer: TypeId) -> Binding {
        let (flow, shapes) = (self.current, self.shapes.clone());
        self.pass_on(Flow::of(answer), Rc::default());
        let bound = self.bind_result(stage.binding.as_ref(), self.answer_spellings());
        self.pass_on(flow, shapes);
        bound
    }

    /// The names under `context.data` that a call's result gets.
    pub(super) fn spellings(&self, call: &ast::Call) -> Vec<SmolStr> {
        match &call.method {
            _ if !self.keeps_results => Vec::new(),
            Some(method) => {
                vec![format_smolstr!(".{}.{}", call.callee.text, method.text), format_smolstr!(".{}", method.text)]
            }
            None => vec![format_smolstr!(".{}", call.callee.text)],
        }
    }

    pub(super) fn answer_spellings(&self) -> Vec<SmolStr> {
        self.keeps_results.then(|| ".yield".into()).into_iter().collect()
    }

    /// Its result becomes the flowing value. Also says whether it can give one at all. The step of
    /// an `each` does not bind: there, `binding` only names it in events.
    fn step(&mut self, step: &ast::Step, binding: Option<&ast::Binding>, binds: bool) -> (Step, bool) {
        let name = binding.map(|binding| &*binding.name.text);
        let (call, outcome) = self.call(&step.call, (&step.requires, &Rules::default()), name, step.catch.is_some());
        let mut outcomes: Vec<_> = outcome.into_iter().collect();
        let catch = step.catch.as_ref().map(|written| {
            let latest = self.latest.clone();
            let requires = if self.checker.edition.is_first() { &[] } else { &step.requires[..] };
            let policies = self.checker.required_policies(requires);
            let guards = self.checker.merge_policies(&policies);
            let ((error, (call, outcome)), _) = self.scoped(|body| {
                let ty = body.error_type();
                (body.bind_apart("error", None, Flow::of(ty)), body.call(written, (&[], &guards), name, false))
            });
            self.latest = latest.or(&self.latest);
            outcomes.extend(outcome);
            Catch { error, call, span: written.span }
        });
        let ends = self.pass_on_any(outcomes);
        let bind = if binds { self.bind_result(binding, self.spellings(&step.call)) } else { Binding::default() };
        (Step { call, catch, bind, span: step.span }, ends)
    }

    fn error_type(&mut self) -> TypeId {
        let kinds = crate::ir::ErrorKind::ALL.iter().map(|kind| format_smolstr!("{kind}")).collect();
        let kind = self.checker.types.build(crate::ir::Type::Enum(kinds)).unwrap_or(TypeId::STRING);
        self.checker.types.record_of(&[("type", kind), ("message", TypeId::STRING)])
    }

    /// Passes on whichever of these comes about, and says whether there is any.
    fn pass_on_any(&mut self, outcomes: Vec<Outcome>) -> bool {
        /// Stages that pass a value on would otherwise copy a growing list.
        const MOST_SHAPES: usize = 64;
        let flow = self.join_all(outcomes.iter().map(|outcome| outcome.flow));
        let shapes = match &outcomes[..] {
            [only] => only.shapes.clone(),
            _ => outcomes.iter().flat_map(|outcome| outcome.shapes.iter()).take(MOST_SHAPES).cloned().collect(),
        };
        self.pass_on(flow.unwrap_or(Flow::of(TypeId::ANY)), shapes);
        flow.is_some()
    }

    /// A step between braces, which leaves the scope and the flowing value as they were.
    fn side_step(&mut self, step: &ast::Step) -> (Step, Option<Outcome>, Vec<(SmolStr, Local)>) {
        let ((step, outcome), bound) = self.scoped(|body| {
            let (step, ends) = body.step(step, step.binding.as_ref(), true);
            (step, ends.then(|| Outcome { flow: body.current, shapes: body.shapes.clone() }))
        });
        (step, outcome, bound)
    }

    fn branch(&mut self, written: &[ast::Arm]) -> StageKind {
        // A condition may single out one of the alternatives.
        self.shapes = Rc::default();
        let (before, mut latest) = (self.latest.clone(), self.latest.clone());
        let (mut arms, mut outcomes) = (Vec::new(), Vec::new());
        let mut names: Vec<(SmolStr, Local, usize)> = Vec::new();
        let mut positions = FxHashMap::default();
        let mut otherwise = None;
        for arm in written {
            if let Some(span) = otherwise.filter(|_| !self.checker.broken) {
                self.checker
                    .report(codes::UNREACHABLE_ARM, arm.span, "this arm comes after `else`, so it never runs")
                    .label(span, "this always matches");
            }
            otherwise = otherwise.or(arm.condition.is_none().then_some(arm.span));
            self.latest = before.clone();
            let condition = arm.condition.as_ref().map(|condition| self.condition(condition).expr);
            let (step, outcome, bound) = self.side_step(&arm.step);
            latest = latest.or(&self.latest);
            arms.push((condition, step));
            let Some(outcome) = outcome else { continue };
            outcomes.push(outcome);
            for (name, local) in bound {
                let position = *positions.entry(name.clone()).or_insert(names.len());
                match names.get_mut(position) {
                    Some((_, earlier, count)) => {
                        (earlier.flow, *count) = (self.join(earlier.flow, local.flow), *count + 1)
                    }
                    None => names.push((name, local, 1)),
                }
            }
        }
        self.latest = latest;
        if otherwise.is_none() {
            outcomes.push(Outcome { flow: self.current, shapes: Rc::default() });
        }
        let ways = outcomes.len();
        self.pass_on_any(outcomes);
        for (name, mut local, count) in names {
            if count < ways {
                let unbound = self.locals.get(&name).map_or(Flow::of(TypeId::NULL), |earlier| earlier.flow);
                local.flow = self.join(local.flow, unbound);
            } else {
                local.flow.identity = self.current.identity.filter(|_| written.iter().all(|arm| binds(arm, &name)));
            }
            self.set_local(name, local);
        }
        StageKind::Branch(arms)
    }

    fn fan_out(&mut self, written: &[ast::Step], span: Span) -> StageKind {
        let (before, mut latest) = (self.latest.clone(), self.latest.clone());
        let (mut steps, mut flows, mut names) = (Vec::new(), Vec::new(), Vec::new());
        let mut seen = FxHashMap::default();
        for branch in written {
            self.latest = before.clone();
            let (step, outcome, bound) = self.side_step(branch);
            latest = latest.or(&self.latest);
            if let Some(ast::Binding { name, .. }) = &branch.binding
                && let Some(first) = seen.insert(&name.text, name.span)
            {
                self.checker.duplicate("name", name, first);
            }
            steps.push(step);
            flows.extend(outcome.map(|outcome| outcome.flow));
            names.extend(bound);
        }
        self.latest = latest;
        names.into_iter().for_each(|(name, local)| self.set_local(name, local));
        let item = self.join_all(flows.iter().copied());
        let list = self.list_of(item);
        self.pass_on(list, Outcome::at(list, span).shapes);
        self.flows.gather(flows, self.current);
        StageKind::Parallel(steps)
    }

    fn each(
        &mut self,
        each: &ast::Each,
        binding: Option<&ast::Binding>,
        item_type: Option<(TypeId, Span)>,
        span: Span,
    ) -> Each {
        let list = self.expr(&each.list);
        let ty = self.item_type(list.flow.ty).unwrap_or(TypeId::ERROR);
        let item = Flow { ty, identity: None, origin: None, ..list.flow };
        let any_list = self.checker.types.list_of(TypeId::ANY);
        let items = match self.checker.types[list.flow.ty] {
            crate::ir::Type::Array(_) => {
                self.flow_back(list.flow.origin, any_list);
                list.expr
            }
            _ => self.coerce(list, any_list, format_args!("what `each` goes through")),
        };
        let [concurrency, limit] =
            self.checker.arguments(("each", span), &each.options, Takes::new(["concurrency", "limit"], 0, 0));
        let concurrency = concurrency.map(|written| self.cap(written, "concurrency", 1));
        let limit = limit.map(|written| self.cap(written, "limit", 0));

        let before = self.latest.clone();
        let ((item, index, step, result), _) = self.scoped(|body| {
            body.pass_on(item, Rc::default());
            let index = body.bind_apart("index", None, Flow::of(TypeId::INTEGER));
            let item = body.bind_apart(&each.item.text, Some(each.item.span), body.current);
            body.introduce(&each.item);
            let (mut step, ends) = body.step(&each.step, binding, false);
            if let Some(binding) = binding.filter(|_| item_type.is_some()) {
                step.bind = body.hold_to(binding, item_type);
            }
            (item, index, step, ends.then_some(body.current))
        });
        self.latest = Latest::or(before, &self.latest);
        let list = self.list_of(result);
        self.pass_on(list, Outcome::at(list, span).shapes);
        Each { items, item, index, concurrency, limit, step }
    }

    /// A count, which may be computed.
    pub(super) fn cap(&mut self, written: &ast::Expr, name: &str, least: u32) -> Expr {
        let value = self.expr(written);
        if matches!(value.expr.kind, ExprKind::Number(_)) && self.checker.count(written, least).is_none() {
            return Typed::error(written.span).expr;
        }
        self.coerce(value, TypeId::INTEGER, format_args!("`{name}`"))
    }

    fn question(&mut self, written: &ast::Invocation) -> Yield {
        let is_attached = |argument: &&ast::Argument| {
            argument.name.is_none() && matches!(argument.value.kind, ast::ExprKind::List(_))
        };
        let (lists, others): (Vec<_>, Vec<_>) = written.arguments.iter().partition(is_attached);
        let has_named_message =
            others.iter().any(|argument| argument.name.as_ref().is_some_and(|name| name.text == "msg"));
        let (loose, others): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|argument| has_named_message && argument.name.is_none());
        let [message, attached] =
            self.checker.arguments(("yield", written.span), others, Takes::new(["msg", "attachments"], 2, 0));
        let message = match message {
            Some(message) => self.expr(message),
            None => Typed::new(ExprKind::String(DEFAULT_QUESTION.into()), TypeId::STRING, written.span),
        };
        let attachments = lists.iter().chain(&loose).map(|argument| &argument.value).chain(attached);
        let attachments =
            attachments.flat_map(crate::checker::arguments::items).map(|item| self.expr(item).expr).collect();
        Yield { message: message.expr, attachments, halts_unless_approved: true, halts_on_bare_refusal: false }
    }

    fn event(&mut self, written: &ast::Invocation) -> String {
        let Some(event) = self.checker.sole_argument(written, "event") else {
            return String::new();
        };
        let name: Option<String> = match &event.kind {
            ast::ExprKind::Path(path) if path.root.text != "Env" => {
                Some(self.checker.source(path.span).split_whitespace().collect())
            }
            ast::ExprKind::String(text) => self.checker.plain(text).map(Into::into),
            _ => self.checker.invalid(event, "the name of an event, such as `Github.PullRequestMerged`"),
        };
        self.checker.events.extend(name.clone());
        name.unwrap_or_default()
    }
}

fn binds(arm: &ast::Arm, name: &str) -> bool {
    arm.step.binding.as_ref().is_some_and(|binding| binding.name.text == name)
}
