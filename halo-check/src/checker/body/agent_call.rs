//! Calls of agents: what the model is told, what it may use, and the agents that its rules call.

use halo_syntax::Span;
use halo_syntax::ast::{self, Argument, Name};
use rustc_hash::FxHashMap;

use super::Body;
use super::flow::{Flow, Origin, Typed};
use super::stage::Outcome;
use crate::checker::directive::Directives;
use crate::checker::one_of;
use crate::checker::policy::{self, add_guards, add_tool_rules, distinct};
use crate::diagnostic::codes;
use crate::ir::{
    AgentCall, AgentId, Call, CallId, Consensus, Constraint, Equipment, Examples, Expr, ExprKind, Extra, Feedback,
    Field, FirstTool, Input, Precheck, Quoting, Rules, Schema, TypeId,
};
use crate::symbol::SymbolKind;

/// The agent call whose signals a guard would read.
#[derive(Clone)]
pub(super) enum Latest {
    Nothing,
    OneOf(Vec<CallId>),
    Unknown,
}

impl Latest {
    pub fn or(self, other: &Self) -> Self {
        const MOST_KNOWN: usize = 64;
        match (self, other) {
            (Self::OneOf(mut calls), Self::OneOf(more)) if calls.len() <= MOST_KNOWN => {
                calls.extend(more);
                calls.sort_unstable();
                calls.dedup();
                Self::OneOf(calls)
            }
            (this, Self::Nothing) => this,
            (Self::Nothing, _) => other.clone(),
            _ => Self::Unknown,
        }
    }
}

impl Body<'_, '_> {
    pub(super) fn agent_call(
        &mut self,
        id: AgentId,
        written: &ast::Call,
        (requires, inherited): (&[Name], &Rules),
        binding: Option<&str>,
        is_caught: bool,
    ) -> (Call, Option<Outcome>) {
        let method = written.method.as_ref().map_or("prompt", |method| &method.text);
        if let Some(method) = &written.method {
            self.checker.offer_words(method.span, SymbolKind::Method, ["prompt"]);
        }
        let reported = self.checker.diagnostics.len();
        let policies = self.checker.required_policies(requires);
        let mut settings = self.checker.agents[id.index()].settings.clone();
        let inputs = written.arguments.iter().filter(|argument| self.is_input_named_as_setting(argument));
        let inputs: Vec<_> = inputs.map(|argument| argument.span).collect();
        let arguments = self.checker.apply_settings(id, &written.arguments, &inputs, &mut settings);
        let is_faulty = self.checker.diagnostics.len() > reported || self.checker.agents[id.index()].is_faulty;

        let mut call = self.checker.bare_call(id, settings, &policies, &self.directives, written.span);
        add_guards(&mut call.rules, inherited);
        add_tool_rules(&mut call.rules, inherited);
        call.task = (method != "prompt").then(|| method.into());
        call.step = binding.map_or_else(|| format!("{}.{method}", written.callee.text), Into::into);
        call.validates |= is_caught;
        self.add_helpers(&mut call, &policies);
        self.bind_arguments(&mut call.offered, &written.arguments);
        self.add_arguments(&mut call, written, &arguments);
        self.checker.refuse_unenforceable(&call);
        self.warn_of_forbidden_tools(&call, written);

        let id = self.register(call);
        self.latest = if is_faulty { Latest::Unknown } else { Latest::OneOf(vec![id]) };
        let carrier = self.checker.taint.carrier();
        self.checker.taint.replies.push((carrier, id));
        let flow = Flow {
            origin: Some(self.flows.origin(Origin::Reply(id))),
            carrier: Some(carrier),
            ..Flow::of(TypeId::ANY)
        };
        (Call::Agent(id), Some(Outcome { flow, shapes: Default::default() }))
    }

    fn register(&mut self, call: AgentCall) -> CallId {
        self.calls_checkpointed_agent |= self.checker.agents[call.agent.index()].directives.checkpoint;
        for offer in &call.offered {
            match offer.target {
                Equipment::Pipeline(id) => self.callees.push(id),
                Equipment::Tool(id) => self.note_index_use(id, None),
            }
        }
        let id = CallId(self.checker.program.calls.len() as u32);
        self.checker.program.calls.push(call);
        self.agent_calls.push(id);
        self.call_stages.insert(id, self.stage);
        id
    }

    fn add_arguments(&mut self, call: &mut AgentCall, written: &ast::Call, arguments: &[&Argument]) {
        let mut seen = FxHashMap::default();
        let (mut tool, mut input, mut others) = (None, None, Vec::new());
        self.flows.reads.clear();
        self.flows.shown.clear();
        let reported = self.checker.diagnostics.len();
        for argument in arguments.iter().copied() {
            let name = argument.name.as_ref();
            if let Some(name) = name
                && let Some(first) = seen.insert(&name.text, name.span)
            {
                self.checker.duplicate("argument", name, first);
                continue;
            }
            match (name.map(|name| &*name.text), &argument.value.kind) {
                _ if self.add_turns(call, argument) => {}
                (Some("tool"), _) => tool = Some(&argument.value),
                (Some("input"), _) => input = Some(self.expr(&argument.value)),
                (None, ast::ExprKind::String(_)) => {
                    let instruction = self.expr(&argument.value);
                    call.instructions.push(self.in_prompt(instruction));
                }
                _ => others.push(argument),
            }
        }
        if let Some(tool) = tool {
            // The agent sees the tool's result, and not what the tool was given.
            let before = (std::mem::take(&mut self.flows.reads), std::mem::take(&mut self.flows.shown));
            call.first_tool = self.first_tool(call, tool, &mut others);
            (self.flows.reads, self.flows.shown) = before;
        }
        for Argument { name, value, .. } in others {
            let label = name.as_ref().map(|name| &*name.text).or_else(|| match &value.kind {
                ast::ExprKind::Path(path) if path.root.text != "current" || !path.segments.is_empty() => {
                    Some(self.checker.source(path.span))
                }
                _ => None,
            });
            let input = self.expr(value);
            name.iter().for_each(|name| self.refuse_setting_as_input(name, value, input.flow.ty));
            let name = label.map_or_else(|| self.name_of(&input), Into::into);
            call.inputs.push(Input { label: label.map(Into::into), name, value: self.in_prompt(input) });
        }
        let is_read = self.current.identity.is_some_and(|identity| self.flows.was_read(identity));
        // An argument that is wrong may have been meant to read the rest.
        let is_sound =
            self.checker.diagnostics[reported..].iter().all(|report| report.code == codes::SETTING_AS_INPUT.code);
        if is_read && input.is_none() && is_sound {
            self.refuse_partly_sent_input(written);
        }
        let input = input.or_else(|| (!is_read).then(|| self.flowing(call.span)));
        let input = input.map(|input| Input { label: None, name: self.name_of(&input), value: self.in_prompt(input) });
        call.inputs.extend(input.filter(|input| input.value.ty != TypeId::NULL));
        if let Some(examples) = call.examples.take() {
            call.examples = Some(Examples { input: self.input_type(call), ..examples });
        }
    }

    /// What the pipeline calls a value that has no label.
    pub(super) fn name_of(&self, value: &Typed) -> String {
        let expr = match (&value.expr.kind, &self.shapes[..]) {
            (ExprKind::Current, [only]) => only,
            _ => &value.expr,
        };
        match (&expr.kind, value.flow.identity.and_then(|identity| self.flows.names.get(&identity))) {
            (_, Some(name)) => name.to_string(),
            (ExprKind::Path(..), None) => self.checker.source(expr.span).into(),
            _ => "input".into(),
        }
    }

    fn in_prompt(&mut self, value: Typed) -> Expr {
        self.checker.literals.prompts.extend(value.flow.literals);
        value.expr
    }

    /// Takes the arguments that are meant for the tool out of `arguments`.
    fn first_tool(
        &mut self,
        call: &AgentCall,
        written: &ast::Expr,
        arguments: &mut Vec<&Argument>,
    ) -> Option<FirstTool> {
        let all = std::mem::take(arguments);
        let (name, method) = match &written.kind {
            ast::ExprKind::Path(path) => match &path.segments[..] {
                [] => (path.root.clone(), None),
                [ast::Segment::Field(method)] => (path.root.clone(), Some(method.clone())),
                _ => return self.checker.invalid(written, "the name of a tool or a pipeline"),
            },
            _ => (self.checker.name(written, "the name of a tool or a pipeline")?, None),
        };
        match self.checker.equipped(call.agent, &name)?.target {
            Equipment::Pipeline(id) => {
                method.iter().for_each(|method| self.checker.method_of_pipeline(&name.text, method));
                Some(FirstTool::Pipeline(id, self.pipeline_arguments(id, all, call.span)))
            }
            Equipment::Tool(id) => {
                let mut named;
                (named, *arguments) = all.into_iter().partition(|argument| argument.name.is_some());
                let is_method = |argument: &&Argument| argument.name.as_ref().is_some_and(|name| name.text == "method");
                let method = match (method, named.iter().position(is_method)) {
                    (Some(method), _) => method,
                    (None, Some(position)) => {
                        self.checker.name(&named.remove(position).value, "the name of a method")?
                    }
                    (None, None) => self.natural_method(id, &name)?,
                };
                let (mut tool_call, _) = self.tool_call(id, (&name, &method), named, call.span)?;
                tool_call.screen = call.rules.screen.clone();
                tool_call.log_violations = call.rules.log_violations;
                tool_call.retry = call.directives.retry;
                Some(FirstTool::Tool(Box::new(tool_call)))
            }
        }
    }

    fn warn_of_forbidden_tools(&mut self, call: &AgentCall, written: &ast::Call) {
        let is_list = |argument: &&Argument| {
            argument.name.as_ref().is_some_and(|name| name.text == "tools")
                && matches!(argument.value.kind, ast::ExprKind::List(_))
        };
        let Some(list) = written.arguments.iter().find(is_list) else {
            return;
        };
        for offer in &call.offered {
            let rules = &call.rules.tools;
            let is_usable = match offer.target {
                Equipment::Pipeline(_) => rules.permits(&[&offer.name], None),
                Equipment::Tool(id) => self
                    .checker
                    .methods(id)
                    .is_none_or(|methods| methods.iter().any(|method| rules.permits(&[&offer.name], Some(method)))),
            };
            if !is_usable {
                let message = format!("`{}` is offered, but the policies of this call forbid all of it", offer.name);
                self.checker.report(codes::IDLE_TOOL_RULE, list.value.span, message);
            }
        }
    }

    /// Reports a name that can never be in `tools_called`.
    pub(super) fn check_offered(&mut self, name: &str, span: Span) {
        let Latest::OneOf(calls) = &self.latest else {
            return;
        };
        let mut names = Vec::new();
        for call in calls.iter().map(|id| &self.checker.program[*id]) {
            let Some(offered) = self.checker.callable_names(&call.offered) else { return };
            names.extend(offered.into_iter().chain(call.builtin_tools.iter().cloned()));
        }
        if names.iter().any(|known| known == name) || self.checker.broken {
            return;
        }
        let bare = name
            .rsplit_once('.')
            .or(name.rsplit_once("__"))
            .map(|(_, bare)| bare.to_owned())
            .filter(|bare| names.contains(bare));
        let meant = bare.or_else(|| self.checker.nearest(name, &names)).map(|meant| self.requoted(span, &meant));
        let help = match names.is_empty() {
            true => "the agent is offered no tools: give its call `tools: [...]` or `tools: auto`".into(),
            false => format!("write {}", one_of(&names)),
        };
        self.checker
            .report(codes::NOT_OFFERED, span, format!("the agent is offered no tool called `{name}`"))
            .help(help)
            .suggest(meant);
    }

    /// Adds the `Precheck` and `Consensus` rules of the agent's and the step's policies.
    fn add_helpers(&mut self, call: &mut AgentCall, step_policies: &[usize]) {
        let agent = &self.checker.agents[call.agent.index()];
        let calls_helpers = !agent.is_endless;
        for id in distinct(&[&agent.policies, step_policies].concat()) {
            let policy = &self.checker.policies[id];
            let (prechecks, consensus) = (policy.prechecks.clone(), policy.consensus.clone());
            for rule in prechecks {
                let validator =
                    rule.validator.filter(|_| calls_helpers).map(|agent| self.validator(agent, &call.rules));
                call.rules.prechecks.push(self.precheck(rule, validator, call.span));
            }
            for policy::Consensus { sampler, samples, threshold, halts } in
                consensus.into_iter().filter(|_| calls_helpers)
            {
                let sampler = self.helper(sampler, "sample", &call.rules);
                call.rules.consensus.push(Consensus { sampler: self.register(sampler), samples, threshold, halts });
            }
        }
    }

    fn helper(&mut self, (id, span): (AgentId, Span), task: &str, guarded: &Rules) -> AgentCall {
        let settings = self.checker.agents[id.index()].settings.clone();
        let mut call = self.checker.bare_call(id, settings, &[], &Directives::default(), span);
        call.step = format!("{}.{task}", self.checker.program[id].name);
        add_guards(&mut call.rules, guarded);
        let reported = self.checker.diagnostics.len();
        self.add_helpers(&mut call, &[]);
        // Its own prechecks are about the pipelines that call it by name.
        self.checker
            .diagnostics
            .extract_if(reported.., |report| report.code == codes::UNWORKABLE_RULE.code)
            .for_each(drop);
        self.checker.refuse_unenforceable(&call);
        call
    }

    fn validator(&mut self, agent: (AgentId, Span), guarded: &Rules) -> CallId {
        let call = AgentCall {
            expected: Some(self.verdict_type()),
            validates: true,
            ..self.helper(agent, "validate", guarded)
        };
        self.register(call)
    }

    fn verdict_type(&mut self) -> TypeId {
        if let Some(ty) = self.checker.verdict {
            return ty;
        }
        let types = &mut self.checker.types;
        let id = types.table.add_schema(Schema { name: "Verdict".into(), extra: Extra::Drop, ..Schema::default() });
        let fraction = vec![Constraint::Min(0.into()), Constraint::Max(1.into())];
        let fields = [
            ("is_valid", TypeId::BOOLEAN, Vec::new()),
            ("score", TypeId::NUMBER, fraction),
            ("feedback", types.or_null(TypeId::STRING), Vec::new()),
        ];
        for (name, ty, constraints) in fields {
            types.add_field(id, Field { constraints, quoting: Some(Quoting::Derived), ..Field::new(name, ty) }, None);
        }
        *self.checker.verdict.insert(types.of_schema(id))
    }

    fn precheck(&mut self, rule: policy::Precheck, validator: Option<CallId>, span: Span) -> Precheck {
        let required = rule.required.into_iter().map(|name| {
            let value = self.required_value(&name, span);
            (name.text.into(), value)
        });
        let required = required.collect();
        let feedback = match rule.feedback {
            policy::Feedback::Record => Feedback::Record,
            policy::Feedback::Prepend(prefix) => Feedback::Prepend { prefix },
            policy::Feedback::Bind(name) => {
                let ty = self.checker.types.or_null(TypeId::STRING);
                Feedback::Bind(self.bind(name.text, None, Flow::of(ty)))
            }
        };
        Precheck { required, validator, threshold: rule.threshold, feedback, halts: rule.halts }
    }
}
