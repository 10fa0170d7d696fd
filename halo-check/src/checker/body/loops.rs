//! Loops. On a later cycle, the stage that a loop goes back to sees the value and the names that
//! its end left behind, so from that stage on each has the type of either.

use halo_syntax::ast::{self, Name};
use halo_syntax::{MAX_NESTING, Span};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::Body;
use super::agent_call::Latest;
use super::flow::{Flow, Origin, OriginId, Typed};
use crate::checker::Checker;
use crate::checker::arguments::Takes;
use crate::checker::names::{Meaning, Wanted};
use crate::diagnostic::codes;
use crate::ir::{BinaryOp, Condition, Expr, ExprKind, Loop, LoopKind, Signal, TypeId};
use crate::symbol::SymbolKind;

const WHILE: Takes<3> = Takes::new(["target", "condition", "max"], 3, 3);
const UNTIL: Takes<4> = Takes::new(["target", "condition", "max_cycles", "reason"], 3, 3);

#[derive(Default)]
pub(super) struct Loops {
    /// For each target, the stages of the loops that go back to it, from the innermost out.
    ends: FxHashMap<usize, Vec<usize>>,
    /// By the loop's stage. Empty in the trial, which fills it.
    carried: FxHashMap<usize, Carried>,
    open: Vec<Open>,
    pub has_begun: bool,
}

#[derive(Clone)]
struct Carried {
    current: TypeId,
    /// Each name's type, and whether it names the flowing value.
    names: FxHashMap<SmolStr, (TypeId, bool)>,
}

struct Open {
    target: usize,
    end: usize,
    origin: OriginId,
    /// Stand-ins for what the flowing value and each name hold at the loop's end.
    current: Flow,
    names: Vec<(SmolStr, Flow)>,
    /// The agent calls of the target stage.
    latest: Option<Latest>,
}

/// The earlier stages that a name could stand for.
#[derive(Default)]
struct Targets<'s> {
    bindings: FxHashMap<&'s str, usize>,
    /// The first and the last stage that calls it.
    callees: FxHashMap<&'s str, (usize, usize)>,
}

impl Loops {
    /// Finds where each loop goes back to.
    pub fn plan(checker: &mut Checker, stages: &[&ast::Stage]) -> Self {
        let mut loops = Self::default();
        if !stages.iter().any(|stage| guard_of(stage).is_some()) {
            return loops;
        }
        let mut targets = Targets::default();
        // The outermost loops so far: where each begins and ends, and how deep it nests.
        let mut outermost: Vec<(usize, usize, usize)> = Vec::new();
        for (end, stage) in stages.iter().enumerate() {
            let written = guard_of(stage).and_then(target_of);
            let name = written.and_then(|written| checker.name(written, "the name of an agent or a binding"));
            if let Some(target) = name.and_then(|name| targets.find(checker, &name, stages)) {
                let inner = outermost.partition_point(|(start, ..)| *start < target);
                let depth = 1 + outermost[inner..].iter().map(|(.., depth)| *depth).max().unwrap_or(0);
                match outermost[..inner].last() {
                    Some((_, other, _)) if *other >= target => {
                        checker
                            .report(codes::INVALID_LOOP, stage.span, "this loop goes back into the middle of another")
                            .label(stages[*other].span, "the other loop")
                            .help("go back to where the other loop begins, or to an earlier stage");
                    }
                    _ if depth > MAX_NESTING => {
                        checker.report(
                            codes::LIMIT,
                            stage.span,
                            format!("loops nest past the limit of {MAX_NESTING} levels"),
                        );
                        break;
                    }
                    _ => {
                        outermost.truncate(inner);
                        outermost.push((target, end, depth));
                        loops.ends.entry(target).or_default().push(end);
                    }
                }
            }
            targets.bindings.extend(bindings_of(stage).map(|name| (&*name.text, end)));
            for step in stage.steps() {
                targets.callees.entry(&step.call.callee.text).or_insert((end, end)).1 = end;
            }
        }
        loops
    }

    pub fn any(&self) -> bool {
        !self.ends.is_empty()
    }
}

impl Targets<'_> {
    fn find(&self, checker: &mut Checker, name: &Name, stages: &[&ast::Stage]) -> Option<usize> {
        let known = || self.bindings.keys().chain(self.callees.keys());
        checker.offer_words(name.span, SymbolKind::Variable, known());
        if let Some(stage) = self.bindings.get(&*name.text) {
            return Some(*stage);
        }
        match self.callees.get(&*name.text) {
            Some((first, last)) if first == last => return Some(*first),
            _ if checker.broken => {}
            Some((first, last)) => {
                checker
                    .report(codes::INVALID_LOOP, name.span, format!("`{}` is called in more than one stage", name.text))
                    .label(stages[*first].span, "here")
                    .label(stages[*last].span, "and here")
                    .help("bind the stage to go back to with `as`, and name that binding");
            }
            None => {
                // A misspelt callee is the mistake, and is reported where it stands.
                let nearest = checker.nearest(&name.text, known());
                let is_misspelt =
                    |text: &String| !checker.names.is_declared(&Name { text: text.into(), span: name.span });
                if checker.names.is_declared(name)
                    && nearest.as_ref().is_some_and(|text| self.callees.contains_key(&**text) && is_misspelt(text))
                {
                    return None;
                }
                checker
                    .report(codes::INVALID_LOOP, name.span, format!("no earlier stage binds or calls `{}`", name.text))
                    .suggest(nearest);
            }
        }
        None
    }
}

impl Body<'_, '_> {
    /// Opens the loops that go back to the stage at hand.
    pub(super) fn enter_loops(&mut self, stages: &[&ast::Stage]) {
        if self.stage == 0 {
            self.loops.has_begun = false;
        }
        for end in self.loops.ends.get(&self.stage).cloned().into_iter().flatten().rev() {
            self.enter_loop(stages, end);
        }
    }

    fn enter_loop(&mut self, stages: &[&ast::Stage], end: usize) {
        let target = self.stage;
        let carried = self.loops.carried.remove(&end);
        let origin = self.flows.origin(Origin::Later);
        let entering = self.current;
        let ty = carried.as_ref().map_or(TypeId::ANY, |carried| carried.current);
        let current = self.stand_in(ty);
        let flow = self.join(entering, Flow { origin: Some(origin), ..current });
        let shape = |ty, span| Expr { kind: ExprKind::Current, ty, span };
        let first = self.shapes.is_empty().then(|| shape(entering.ty, stages[target].span));
        let shapes = self.shapes.iter().cloned().chain(first).chain([shape(ty, stages[end].span)]).collect();
        self.pass_on(flow, shapes);

        let mut bound = FxHashMap::default();
        let mut names = Vec::new();
        for (position, stage) in stages.iter().enumerate().take(end).skip(target) {
            for (name, definition) in self.names_bound_by(stage) {
                if bound.insert(name.clone(), position).is_none() {
                    names.push((name, definition));
                }
            }
        }
        let mut open = Open { target, end, origin, current, names: Vec::new(), latest: None };
        for (name, definition) in names {
            let known = carried.as_ref().and_then(|carried| carried.names.get(&name));
            let (ty, is_current) = known.copied().unwrap_or((TypeId::ANY, false));
            let later = self.stand_in(ty);
            let before = self.locals.get(&name).map(|local| (local.flow, local.stage));
            let first = before.map_or(Flow::of(TypeId::NULL), |(flow, _)| flow);
            let mut flow = self.join(first, later);
            flow.identity = self.current.identity.filter(|_| is_current && first.identity == entering.identity);
            self.bind(name.clone(), definition, flow);
            if let Some(local) = self.locals.get_mut(&name) {
                local.stage = before.and_then(|(_, stage)| stage).or(bound.get(&name).copied());
            }
            open.names.push((name, later));
        }
        self.loops.open.push(open);
        self.loops.has_begun = true;
        self.latest = Latest::Unknown;
    }

    fn stand_in(&mut self, ty: TypeId) -> Flow {
        let taint = &mut self.checker.taint;
        Flow { carrier: Some(taint.carrier()), literals: Some(taint.carrier()), ..Flow::of(ty) }
    }

    fn carry_back(&mut self, flow: Flow, stand_in: Flow) {
        self.checker.taint.connect(flow.carrier, stand_in.carrier);
        self.checker.taint.connect(flow.literals, stand_in.literals);
    }

    fn names_bound_by(&self, stage: &ast::Stage) -> Vec<(SmolStr, Option<Span>)> {
        let mut spellings: Vec<_> = stage.steps().flat_map(|step| self.spellings(&step.call)).collect();
        if matches!(stage.kind, ast::StageKind::Yield(_) | ast::StageKind::Listen(_)) {
            spellings.extend(self.answer_spellings());
        }
        let bindings = bindings_of(stage).map(|name| (name.text.clone(), Some(name.span)));
        bindings.chain(spellings.into_iter().map(|name| (name, None))).collect()
    }

    /// After a stage that loops go back to, remembers the agent calls that it made.
    pub(super) fn note_target_calls(&mut self, calls_before: usize) {
        let opened_here = self.loops.open.iter_mut().rev().take_while(|open| open.target == self.stage);
        for open in opened_here.filter(|_| self.agent_calls.len() > calls_before) {
            open.latest = Some(self.latest.clone());
        }
    }

    pub(super) fn guard(&mut self, written: &ast::Invocation, is_until: bool) -> Loop {
        let [target, condition, cap, reason] = if is_until {
            self.checker.arguments_of(written, UNTIL)
        } else {
            let [target, condition, max] = self.checker.arguments_of(written, WHILE);
            [target, condition, max, None]
        };
        if let Some(name) = target.and_then(crate::checker::arguments::bare_word) {
            self.note_target(name);
        }
        let open = self.loops.open.pop_if(|open| open.end == self.stage);
        // A loop that was refused still has its signals, and says nothing more about them.
        self.loops.has_begun = true;
        let signals = match &open {
            Some(open) => open.latest.clone().unwrap_or_else(|| self.latest.clone()),
            None => Latest::Unknown,
        };
        let latest = std::mem::replace(&mut self.latest, signals);
        let lost = || Typed::error(written.span).expr;
        self.reads_signals = false;
        let mut condition = match condition {
            Some(condition) => self.quotable_condition(condition),
            None => Condition { expr: lost(), text: String::new() },
        };
        self.latest = latest;
        let calls_agent = open.as_ref().is_some_and(|open| open.latest.is_some());
        if is_until && calls_agent && !self.reads_signals && !self.checker.edition.is_first() {
            condition.expr = unless_agent_gave_up(condition.expr);
        }
        let kind = if is_until {
            let max_cycles = cap.map_or_else(lost, |cap| self.cap(cap, "max_cycles", 1));
            LoopKind::Until { max_cycles, reason: reason.map(|reason| self.expr(reason).expr) }
        } else {
            LoopKind::While { max: cap.map_or_else(lost, |cap| self.cap(cap, "max", 0)) }
        };
        if self.shapes.len() > 1 {
            self.shapes = Default::default();
        }
        Loop { target: open.map_or(0, |open| self.leave_loop(open)), condition, kind }
    }

    fn note_target(&mut self, name: &Name) {
        const CALLEE: Wanted = Wanted::new(&[SymbolKind::Agent, SymbolKind::Tool, SymbolKind::Pipeline], "");
        if self.locals.contains_key(&*name.text) {
            self.note_local(&name.text, name.span);
        } else if matches!(
            self.checker.names.peek(name),
            Some(Meaning::Agent(_) | Meaning::Tool(_) | Meaning::Pipeline(_))
        ) {
            self.checker.resolve(name, CALLEE);
        }
    }

    fn leave_loop(&mut self, open: Open) -> usize {
        if let Some(ty) = self.flows.settled(open.origin) {
            self.flow_back(self.current.origin, ty);
        }
        self.carry_back(self.current, open.current);
        let mut names = FxHashMap::default();
        for (name, later) in open.names {
            if let Some(flow) = self.locals.get(&name).map(|local| local.flow) {
                self.carry_back(flow, later);
                names.insert(name, (flow.ty, flow.identity == self.current.identity));
            }
        }
        self.loops.carried.insert(open.end, Carried { current: self.current.ty, names });
        open.target
    }
}

/// An agent that ends badly leaves its input flowing, which a condition must not take for its reply.
fn unless_agent_gave_up(condition: Expr) -> Expr {
    let span = condition.span;
    let test = |kind| Expr { kind, ty: TypeId::BOOLEAN, span };
    let ended_well = test(ExprKind::Not(Box::new(test(ExprKind::Signal(Signal::AgentReportedError)))));
    test(ExprKind::Binary(BinaryOp::And, Box::new(ended_well), Box::new(condition)))
}

fn guard_of(stage: &ast::Stage) -> Option<&ast::Invocation> {
    match &stage.kind {
        ast::StageKind::Loop(guard) | ast::StageKind::Until(guard) => Some(guard),
        _ => None,
    }
}

fn target_of(guard: &ast::Invocation) -> Option<&ast::Expr> {
    let is_target = |argument: &&ast::Argument| argument.name.as_ref().is_none_or(|name| name.text == "target");
    guard.arguments.iter().find(is_target).map(|argument| &argument.value)
}

fn bindings_of(stage: &ast::Stage) -> impl Iterator<Item = &Name> {
    let inner = stage.steps().filter_map(|step| step.binding.as_ref());
    inner.chain(&stage.binding).map(|binding| &binding.name)
}
