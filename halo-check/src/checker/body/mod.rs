//! Whatever holds expressions: a pipeline's body, a condition, a test's values. A [`Body`] knows
//! the names in scope and the value that is flowing.

mod agent_call;
mod binding;
mod bound_arguments;
mod bounds;
mod call;
mod constant;
mod entry;
mod expr;
mod flow;
mod function;
mod host_call;
mod index_call;
mod inputs;
mod loops;
mod null_operands;
mod operators;
mod path;
mod pick;
mod required;
mod scores;
mod signature;
mod stage;
mod template;
mod tool_call;
mod turns;
mod variables;

use std::rc::Rc;

use halo_syntax::Span;
use halo_syntax::ast::{self, Name};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use self::flow::{Flow, Flows, Typed};
use super::Checker;
use super::directive::{Conditions, Directives};
use super::pipeline::Signature;
use crate::ir::{self, CallId, Expr, ExprKind, IndexUse, Param, Pipeline, PipelineId, SchemaId, SlotId, TypeId};
use crate::symbol::{Symbol, SymbolKind};

/// Decides which names there are, besides the bound ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ExprContext {
    /// `current`, `context` and the signals.
    Pipeline,
    /// The schema's fields.
    Schema(SchemaId),
    /// `output`.
    Output,
    /// None.
    Constant,
}

/// A parameter or a binding. The `context.data` spellings are kept under names with a leading dot.
#[derive(Clone)]
struct Local {
    slot: SlotId,
    flow: Flow,
    definition: Option<Span>,
    /// The stage that bound it.
    stage: Option<usize>,
}

/// One read of what a stage bound.
struct StageRead {
    stage: usize,
    /// Of the field `text`, which does not show whether an answer approves.
    only_text: bool,
}

pub(super) struct Body<'c, 'a> {
    checker: &'c mut Checker<'a>,
    place: ExprContext,
    pipeline: Option<PipelineId>,
    directives: Directives,
    locals: FxHashMap<SmolStr, Local>,
    /// What each binding replaced, so that a scope can be left.
    replaced: Vec<(SmolStr, Option<Local>)>,
    /// A name keeps its slot when it is bound again, so that a loop sees the newest value.
    slots: FxHashMap<SmolStr, (SlotId, Option<Span>)>,
    slot_count: usize,
    /// Results are kept under their `context.data` spellings only if something could read them.
    keeps_results: bool,
    current: Flow,
    /// What `current` may be, in more detail than its type: each literal or arm that gives it.
    shapes: Rc<[Expr]>,
    flows: Flows,
    /// The key of each field of an object literal, by the span of its value.
    keys: FxHashMap<Span, Span>,
    /// What a tool or a function takes each of these replies for. It is expected of them unless a type says otherwise.
    used_as: Vec<(flow::OriginId, TypeId)>,
    /// The parameters of the lambdas and the items of the `#for` blocks that are open, from the outermost in.
    variables: Vec<variables::Variable>,
    /// In a binding's rule, the name that stands for the flowing value.
    subject: Option<Name>,
    /// These are the arguments of a test, where a path may stand for a document.
    takes_paths: bool,
    /// The stage of each agent call.
    call_stages: FxHashMap<CallId, usize>,
    /// The latest stage that decides what runs or what flows on, such as a gate or a branch.
    deciding_stage: usize,
    stage: usize,
    stages_read: Vec<StageRead>,
    /// How many times an expression has read a parameter or a binding.
    names_read: usize,
    /// Whether an expression has asked how an agent fared, since this was last reset.
    reads_signals: bool,
    loops: loops::Loops,
    latest: agent_call::Latest,
    agent_calls: Vec<CallId>,
    callees: Vec<PipelineId>,
    index_uses: Vec<IndexUse>,
    calls_checkpointed_agent: bool,
}

impl<'c, 'a> Body<'c, 'a> {
    pub fn new(checker: &'c mut Checker<'a>, place: ExprContext, current: TypeId) -> Self {
        Self {
            checker,
            place,
            pipeline: None,
            directives: Directives::default(),
            locals: FxHashMap::default(),
            replaced: Vec::new(),
            slots: FxHashMap::default(),
            slot_count: 0,
            keeps_results: false,
            current: Flow::of(current),
            shapes: Rc::default(),
            flows: Flows::default(),
            keys: FxHashMap::default(),
            used_as: Vec::new(),
            variables: Vec::new(),
            subject: None,
            takes_paths: false,
            call_stages: FxHashMap::default(),
            deciding_stage: 0,
            stage: 0,
            stages_read: Vec::new(),
            names_read: 0,
            reads_signals: false,
            loops: loops::Loops::default(),
            latest: agent_call::Latest::Nothing,
            agent_calls: Vec::new(),
            callees: Vec::new(),
            index_uses: Vec::new(),
            calls_checkpointed_agent: false,
        }
    }

    pub fn lower_pipeline(checker: &'c mut Checker<'a>, id: PipelineId) -> Pipeline {
        let signature = &checker.signatures[id.index()];
        let body = &signature.written.body;
        let (directives, conditions) = checker.directives(signature.declaration);
        let opening = body.start.as_ref().and_then(opening_call);
        let start = body.start.as_ref().filter(|_| opening.is_none());
        let stages: Vec<_> = opening.iter().chain(&body.stages).collect();

        let mut loops = loops::Loops::plan(checker, &stages);
        if loops.any() {
            // What a loop carries back is known only at its end. A trial that takes all of it for
            // dynamic finds that out, and is then forgotten.
            let (diagnostics, calls) = (checker.diagnostics.len(), checker.program.calls.len());
            let (replies, writes) = (checker.taint.replies.len(), checker.taint.writes.len());
            let notes = std::mem::take(&mut checker.notes);
            let mut trial = Body::in_pipeline(checker, id, &directives, loops);
            trial.run(id, start, &stages, &Conditions::default());
            loops = trial.loops;
            checker.diagnostics.truncate(diagnostics);
            checker.program.calls.truncate(calls);
            checker.taint.replies.truncate(replies);
            checker.taint.writes.truncate(writes);
            checker.notes = notes;
        }
        Body::in_pipeline(checker, id, &directives, loops).run(id, start, &stages, &conditions)
    }

    fn in_pipeline(checker: &'c mut Checker<'a>, id: PipelineId, directives: &Directives, loops: loops::Loops) -> Self {
        let text = checker.source(checker.signatures[id.index()].declaration.span);
        Self {
            pipeline: Some(id),
            directives: directives.clone(),
            keeps_results: text.contains("context"),
            loops,
            ..Self::new(checker, ExprContext::Constant, TypeId::NULL)
        }
    }

    fn run(
        &mut self,
        id: PipelineId,
        start: Option<&ast::Expr>,
        stages: &[&ast::Stage],
        conditions: &Conditions,
    ) -> Pipeline {
        let signature = &self.checker.signatures[id.index()];
        let &Signature { declaration, written, returns, carrier, literals, .. } = signature;
        let variables = self.checker.variables.filter(|_| written.name.is_missing());
        let params = match variables {
            Some(variables) => self.session_variables(variables),
            None => self.parameters(id),
        };

        self.place = ExprContext::Pipeline;
        let start = match start {
            Some(start) => self.expr(start),
            None => variables
                .and_then(|_| self.local(crate::variable::LAST, written.name.span))
                .unwrap_or_else(|| Typed::new(ExprKind::Null, TypeId::NULL, written.name.span)),
        };
        self.pass_on(start.flow, [start.expr.clone()].into());
        let mut stages = self.stages(stages);
        stages.extend(variables.map(|_| self.hand_back(written.name.span)));

        let return_span = written.returns.as_ref().map_or(written.name.span, |ty| ty.span);
        if let Some(ty) = returns.filter(|_| !declaration.broken) {
            let result = self.flowing(return_span);
            self.expect(&result, ty, format_args!("the result of `{}`", written.name.text));
        }
        self.checker.taint.connect(self.current.carrier, carrier);
        self.checker.taint.connect(self.current.literals, literals);
        self.settle_calls();

        let (expects, checks) = self.result_rules(returns, conditions);
        self.callees.sort_unstable();
        self.callees.dedup();
        Pipeline {
            name: written.name.text.to_string(),
            doc: declaration.docs.clone(),
            params,
            slot_count: self.slot_count,
            start: start.expr,
            stages,
            returns,
            expects,
            checks,
            timeout: self.directives.timeout,
            checkpoint: self.directives.checkpoint || self.calls_checkpointed_agent,
            agent_calls: std::mem::take(&mut self.agent_calls),
            callees: std::mem::take(&mut self.callees),
            index_uses: std::mem::take(&mut self.index_uses),
            span: written.name.span,
            return_span,
        }
    }

    fn parameters(&mut self, id: PipelineId) -> Vec<Param> {
        let mut params = Vec::new();
        for parameter in self.checker.signatures[id.index()].parameters.clone() {
            let ast::Parameter { name, docs, default, span, .. } = parameter.written;
            let default = default.as_ref().map(|default| {
                let default = self.expr(default);
                if self.expect(&default, parameter.ty, format_args!("the default of `{}`", name.text)) {
                    self.check_bounds(&default.expr, parameter.ty, &[]);
                }
                self.checker.taint.connect(default.flow.literals, parameter.literals);
                default.expr
            });
            let flow = Flow { carrier: parameter.carrier, literals: parameter.literals, ..Flow::of(parameter.ty) };
            let flow = self.flows.identified(flow);
            self.bind_name(name, flow);
            params.push(Param { name: name.text.clone(), doc: docs.clone(), ty: parameter.ty, default, span: *span });
        }
        params
    }

    /// Makes this the flowing value.
    fn pass_on(&mut self, flow: Flow, shapes: Rc<[Expr]>) {
        self.current = self.flows.identified(flow);
        self.shapes = shapes;
    }

    fn flowing(&self, span: Span) -> Typed {
        Typed { expr: Expr { kind: ExprKind::Current, ty: self.current.ty, span }, flow: self.current }
    }

    fn new_slot(&mut self) -> SlotId {
        self.slot_count += 1;
        SlotId(self.slot_count as u32 - 1)
    }

    fn set_local(&mut self, name: SmolStr, local: Local) {
        if let Some(identity) = local.flow.identity.filter(|_| !name.starts_with('.')) {
            self.flows.names.insert(identity, name.clone());
        }
        let replaced = self.locals.insert(name.clone(), local);
        self.replaced.push((name, replaced));
    }

    fn bind(&mut self, name: SmolStr, definition: Option<Span>, flow: Flow) -> SlotId {
        let (slot, definition) = match self.slots.get(&name) {
            Some(known) => *known,
            None => (self.new_slot(), definition),
        };
        self.slots.insert(name.clone(), (slot, definition));
        let stage = (self.place == ExprContext::Pipeline).then_some(self.stage);
        self.set_local(name, Local { slot, flow, definition, stage });
        slot
    }

    fn bind_name(&mut self, name: &Name, flow: Flow) -> SlotId {
        let slot = self.bind(name.text.clone(), Some(name.span), flow);
        self.introduce(name);
        slot
    }

    /// Binds a name that hides any other of its spelling, and lasts until the scope is left.
    fn bind_apart(&mut self, name: &str, definition: Option<Span>, flow: Flow) -> SlotId {
        let slot = self.new_slot();
        self.set_local(name.into(), Local { slot, flow, definition, stage: None });
        slot
    }

    fn introduce(&mut self, name: &Name) {
        self.refuse_reserved(name);
        self.note_local(&name.text, name.span);
    }

    fn note_local(&mut self, key: &str, span: Span) {
        if self.checker.notes.indexes
            && let Some(local) = self.locals.get(key)
        {
            let symbol = self.local_symbol(key, local);
            self.checker.note(span, |_| symbol);
        }
    }

    fn local_symbol(&self, key: &str, local: &Local) -> Symbol {
        let name = key.rsplit('.').next().unwrap_or(key);
        let symbol = self.checker.typed_symbol(name, SymbolKind::Variable, local.flow.ty);
        match self.parameter_in(local.slot) {
            Some(parameter) => Symbol { detail: symbol.detail, ..self.checker.parameter_symbol(parameter) },
            None => Symbol { definition: local.definition, ..symbol },
        }
    }

    fn parameter_in(&self, slot: SlotId) -> Option<super::pipeline::Parameter<'a>> {
        self.checker.signatures[self.pipeline?.index()].parameters.get(slot.index()).copied()
    }

    /// Runs `lower` and takes back what it bound, which is given to the caller instead.
    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> (T, Vec<(SmolStr, Local)>) {
        let outer = std::mem::take(&mut self.replaced);
        let (current, shapes) = (self.current, self.shapes.clone());
        let result = lower(self);
        (self.current, self.shapes) = (current, shapes);
        let mut bound: Vec<(SmolStr, Local)> = Vec::new();
        for (name, replaced) in std::mem::replace(&mut self.replaced, outer).into_iter().rev() {
            let local = match replaced {
                Some(replaced) => self.locals.insert(name.clone(), replaced),
                None => self.locals.remove(&name),
            };
            if bound.iter().all(|(newer, _)| *newer != name) {
                bound.extend(local.map(|local| (name, local)));
            }
        }
        (result, bound)
    }

    /// Once the expected types have flowed back, finishes the calls that depend on them.
    fn settle_calls(&mut self) {
        for (origin, ty) in std::mem::take(&mut self.used_as) {
            self.flow_back(Some(origin), ty);
        }
        self.agent_calls.clone().into_iter().for_each(|call| self.check_examples(call));
        let calls = &mut self.checker.program.calls;
        // A call comes after the agents that its rules call.
        for id in self.agent_calls.iter().rev() {
            let call: &mut ir::AgentCall = &mut calls[id.index()];
            call.validates &= call.expected.is_some();
            let expected = call.expected;
            let samplers: Vec<_> = call.rules.consensus.iter().map(|consensus| consensus.sampler).collect();
            for sampler in samplers {
                calls[sampler.index()].expected = expected;
            }
        }
    }
}

/// A call in place of the start value is the first stage.
fn opening_call(start: &ast::Expr) -> Option<ast::Stage> {
    let ast::ExprKind::Call(call) = &start.kind else {
        return None;
    };
    let step = ast::Step { call: (**call).clone(), requires: Vec::new(), catch: None, binding: None, span: start.span };
    Some(ast::Stage { kind: ast::StageKind::Call(step), binding: None, span: start.span })
}
