//! Agent declarations, and the settings that a call may override.

use halo_syntax::Span;
use halo_syntax::ast::{self, Argument, Declaration, Name};

use super::arguments::{bare_word, items};
use super::body::{Body, ExprContext};
use super::directive::Directives;
use super::names::{Meaning, Wanted};
use super::policy::distinct;
use super::reply_rules::ReplyRule;
use super::{Checker, Glossary};
use crate::diagnostic::codes;
use crate::graph::dependency_order;
use crate::ir::{self, AgentCall, AgentId, Check, CheckKind, Effort, Equipment, Offer, TypeId};
use crate::model;
use crate::symbol::SymbolKind;

pub(super) const SETTINGS: Glossary = &[
    ("temp", "Short for `temperature`, from 0 to 2."),
    ("temperature", "The sampling temperature, from 0 to 2."),
    ("top_p", "Samples from this share of the probability, from 0 to 1."),
    ("max_tokens", "The longest reply, in tokens. A reply that is cut off is a `ProviderError`."),
    ("seed", "A whole number that makes sampling repeatable, where the provider can."),
    ("effort", "How much the model reasons: `none`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`."),
    ("stop", "A text, or a list of texts. The answer ends before the first of them."),
    ("precision", "From 0.5 to 0.999. A learned model declines inputs on which it would be right less often."),
    ("max_steps", "How many turns the agent may take with its tools; 20 by default."),
    ("tools", "What the agent may choose to call: a list of what it equips, or `auto` for all."),
    ("builtin_tools", "The tools of a CLI driver that stay on, such as `[\"Read\", \"Edit\"]`."),
];

/// How many validators and samplers one call may bring with it, theirs included.
const MAX_HELPERS: usize = 64;

#[derive(Clone, Default)]
pub(super) struct Settings {
    sampling: ir::Settings,
    max_steps: Option<u32>,
    precision: Option<f64>,
    offered: Vec<Offer>,
    builtin_tools: Vec<String>,
}

#[derive(Default)]
pub(super) struct Agent {
    pub settings: Settings,
    pub directives: Directives,
    pub equips: Vec<Offer>,
    pub policies: Vec<usize>,
    /// From `@expect`.
    checks: Vec<Check>,
    /// Part of its declaration was wrong or lost, so nothing more is said about what it lacks.
    pub is_faulty: bool,
    /// The agents that its rules call never end, or are too many.
    pub is_endless: bool,
}

/// The entries of `tools:` that bind arguments, such as `Orders(user: id)`.
pub(super) fn offers_with_arguments(arguments: &[Argument]) -> impl Iterator<Item = &ast::Call> {
    let lists = arguments.iter().filter(|argument| argument.name.as_ref().is_some_and(|name| name.text == "tools"));
    lists.flat_map(|list| items(&list.value)).filter_map(|item| match &item.kind {
        ast::ExprKind::Call(call) if call.method.is_none() => Some(&**call),
        _ => None,
    })
}

impl<'a> Checker<'a> {
    pub(super) fn lower_agents(&mut self) {
        for (declaration, agent) in self.names.agents.clone() {
            self.broken = declaration.broken;
            self.lower_agent(declaration, agent);
        }
        self.refuse_endless_helpers();
    }

    fn lower_agent(&mut self, declaration: &'a Declaration, written: &ast::Agent) {
        let id = AgentId(self.agents.len() as u32);
        let name = &written.name;
        let reported = self.diagnostics.len();
        let (directives, conditions) = self.directives(declaration);
        let model = match &written.model {
            Some(model) => self.model(&model.text, model.span),
            None => self.intern_model(""),
        };
        let system = written.system.as_ref().and_then(|text| self.plain(text)).map(Into::into);
        let tag = written.system.as_ref().and_then(|text| self.template_tag(text.span));
        self.diagnostics.extend(tag);
        self.program.agents.push(ir::Agent { name: name.text.to_string(), model, system, span: name.span });

        let mut agent = Agent { directives, policies: self.required_policies(&written.requires), ..Agent::default() };
        for written in conditions.expects {
            let reported = self.diagnostics.len();
            let condition = Body::new(self, ExprContext::Output, TypeId::ANY).expectation(written);
            if self.diagnostics.len() == reported && !self.broken {
                self.reply_rules.insert(condition.expr.span, ReplyRule::Expect(written.clone()));
            }
            let text = format!("@expect({:?})", condition.text);
            agent.checks.push(Check { kind: CheckKind::Validate(condition), policy: name.text.to_string(), text });
        }
        let mut equipped = rustc_hash::FxHashMap::default();
        for name in &written.equips {
            match self.equipment(name).map(|offer| (equipped.insert(&name.text, name.span), offer)) {
                Some((Some(first), _)) => self.duplicate("tool", name, first),
                Some((None, offer)) => agent.equips.push(offer),
                None => agent.is_faulty = true,
            }
        }
        agent.is_faulty |= declaration.broken;
        self.agents.push(agent);

        let mut settings = Settings::default();
        for other in self.apply_settings(id, &written.settings, &[], &mut settings) {
            match &other.name {
                Some(setting) => {
                    _ = self.known_word(
                        setting,
                        SETTINGS,
                        SymbolKind::Argument,
                        (codes::UNEXPECTED_ARGUMENT, "a setting of an agent"),
                    )
                }
                None if self.broken => {}
                None => {
                    _ = self.report(codes::UNEXPECTED_ARGUMENT, other.span, "a setting needs a name, as in `temp: 0.2`")
                }
            }
        }
        for binding in offers_with_arguments(&written.settings) {
            self.report(codes::INVALID_ARGUMENT, binding.span, "only a call of an agent can bind a tool's arguments")
                .help("move `tools:` to the call");
        }
        let call = self.bare_call(id, settings.clone(), &[], &Directives::default(), name.span);
        self.refuse_unenforceable(&call);
        self.agents[id.index()].settings = settings;
        self.agents[id.index()].is_faulty |= self.diagnostics.len() > reported;
    }

    fn equipment(&mut self, name: &Name) -> Option<Offer> {
        let target = match self.resolve(name, Wanted::EQUIPMENT)? {
            Meaning::Tool(id) => Equipment::Tool(id),
            Meaning::Pipeline(id) => Equipment::Pipeline(id),
            _ => return None,
        };
        Some(Offer { name: name.text.to_string(), target, bound: Vec::new() })
    }

    /// What `name` means, if the agent equips it.
    pub(super) fn equipped(&mut self, id: AgentId, name: &Name) -> Option<Offer> {
        let target = self.equipment(name)?.target;
        let agent = &self.agents[id.index()];
        let found = agent.equips.iter().find(|offer| offer.target == target).cloned();
        if found.is_none() && !agent.is_faulty {
            let ir::Agent { name: agent, span, .. } = self.program[id].clone();
            self.report(codes::NOT_EQUIPPED, name.span, format!("`{agent}` does not equip `{}`", name.text))
                .label(span, "declared here")
                .help(format!("add `equips {}` to the agent", name.text));
        }
        found
    }

    /// Gives back the arguments that are not settings, which include those at `inputs` whatever their names.
    pub(super) fn apply_settings<'e>(
        &mut self,
        agent: AgentId,
        arguments: &'e [Argument],
        inputs: &[Span],
        settings: &mut Settings,
    ) -> Vec<&'e Argument> {
        let mut others = Vec::new();
        let mut seen: Vec<(&str, Span)> = Vec::new();
        for argument in arguments {
            let value = &argument.value;
            if let (None, Some(word)) = (&argument.name, bare_word(value)) {
                self.offer_words(word.span, SymbolKind::Argument, SETTINGS.iter().map(|(name, _)| name));
            }
            let known = argument
                .name
                .as_ref()
                .filter(|_| !inputs.contains(&argument.span))
                .and_then(|name| Some((name, self.glossary_word(name, SETTINGS, SymbolKind::Argument)?)));
            let Some((name, setting)) = known else {
                others.push(argument);
                continue;
            };
            let setting = if setting == "temp" { "temperature" } else { setting };
            if let Some((_, first)) = seen.iter().find(|(earlier, _)| *earlier == setting) {
                self.duplicate("setting", name, *first);
                continue;
            }
            seen.push((setting, name.span));
            match setting {
                "temperature" => settings.sampling.temperature = self.float(value, 0.0..=2.0),
                "top_p" => settings.sampling.top_p = self.float(value, 0.0..=1.0),
                "max_tokens" => settings.sampling.max_tokens = self.count(value, 1),
                "seed" => settings.sampling.seed = self.integer(value, 0..=u64::MAX),
                "effort" => {
                    let levels = Effort::ALL.map(|level| (level.name(), level));
                    settings.sampling.effort = self.choice(value, "a level of effort", &levels);
                }
                "stop" => settings.sampling.stop = items(value).iter().filter_map(|it| self.stop_text(it)).collect(),
                "precision" => settings.precision = self.float(value, 0.5..=0.999),
                "max_steps" => settings.max_steps = self.count(value, 1),
                "tools" => settings.offered = self.offered(agent, value),
                _ => {
                    let names = items(value).iter().filter_map(|name| self.word(name, "the name of a tool"));
                    settings.builtin_tools = names.map(Into::into).collect();
                }
            }
        }
        others
    }

    fn stop_text(&mut self, written: &ast::Expr) -> Option<String> {
        match self.text(written)? {
            "" => self.invalid(written, "a text that is not empty"),
            text => Some(text.into()),
        }
    }

    fn offered(&mut self, id: AgentId, written: &ast::Expr) -> Vec<Offer> {
        let agent = &self.agents[id.index()];
        if bare_word(written).is_some_and(|word| word.text == "auto") {
            let all = agent.equips.clone();
            if all.is_empty() && !agent.is_faulty {
                let message = format!("`{}` equips nothing, so `auto` offers it no tools", self.program[id].name);
                self.report(codes::NOT_EQUIPPED, written.span, message).help("add `equips` and a tool to the agent");
            }
            return all;
        }
        let mut offered: Vec<Offer> = Vec::new();
        for item in items(written) {
            let name = match &item.kind {
                ast::ExprKind::Call(call) if call.method.is_none() => Some(call.callee.clone()),
                _ => self.name(item, "the name of a tool or a pipeline"),
            };
            let offer = name.and_then(|name| self.equipped(id, &name));
            offered.extend(offer.filter(|new| offered.iter().all(|old| old.target != new.target)));
        }
        offered
    }

    /// A call with nothing to say yet, and without the rules that call other agents.
    pub(super) fn bare_call(
        &self,
        id: AgentId,
        settings: Settings,
        step_policies: &[usize],
        pipeline: &Directives,
        span: Span,
    ) -> AgentCall {
        let agent = &self.agents[id.index()];
        let mut rules = self.merge_policies(&[&agent.policies, step_policies].concat());
        rules.output.checks.extend_from_slice(&agent.checks);
        let directives = agent.directives.within(pipeline);
        AgentCall {
            agent: id,
            task: None,
            step: String::new(),
            instructions: Vec::new(),
            inputs: Vec::new(),
            examples: None,
            history: None,
            first_tool: None,
            offered: settings.offered,
            expected: None,
            value_rules: Default::default(),
            consistency: Vec::new(),
            quoting: None,
            quotes: false,
            validates: directives.correct > 0 || !directives.cascade.is_empty(),
            settings: settings.sampling,
            max_steps: settings.max_steps,
            precision: settings.precision,
            builtin_tools: settings.builtin_tools,
            directives,
            rules,
            span,
        }
    }

    pub(super) fn refuse_unenforceable(&mut self, call: &AgentCall) {
        let agent = &self.program[call.agent];
        let mut models = std::iter::once(&agent.model).chain(&call.directives.cascade);
        let fault = models.find_map(|id| {
            let id = self.full_id(*id);
            let (provider, _, kind) = model::split(id).ok()?;
            let reason = model::unenforceable(call, kind)
                .or_else(|| model::unsupported_settings(call, provider, kind).next())
                .or_else(|| model::beyond_driver(call, provider))?;
            Some((reason, format!("`{}` runs on `{id}`", agent.name)))
        });
        let fault = fault.or_else(|| {
            let kind = |id: &ir::ModelId| model::split(self.full_id(*id)).ok().map(|(.., kind)| kind);
            let kinds: Option<Vec<_>> =
                std::iter::once(&agent.model).chain(&call.directives.cascade).map(kind).collect();
            let help = format!("`{}` runs on `{}`", agent.name, self.full_id(agent.model));
            Some((model::unused_setting(call, &kinds?)?, help))
        });
        if let Some((reason, help)) = fault.filter(|_| !self.agents[call.agent.index()].is_faulty) {
            self.report(codes::UNENFORCEABLE, call.span, reason).help(help);
        }
    }

    fn refuse_endless_helpers(&mut self) {
        let helpers = |agent: &Agent| {
            let helpers = distinct(&agent.policies).flat_map(|id| self.policies[id].helpers());
            helpers.map(|(id, span)| (id.index(), span)).collect::<Vec<_>>()
        };
        let edges: Vec<_> = self.agents.iter().map(helpers).collect();
        let (order, cycles) = dependency_order(&edges);
        for (agent, position) in cycles {
            let (helper, span) = edges[agent][position];
            self.agents[agent].is_endless = true;
            let message =
                format!("calling `{}` leads back to this rule, which calls it again", self.program.agents[helper].name);
            self.report(codes::POLICY_CYCLE, span, message)
                .help("name an agent that does not require this policy, or require the policy on the step");
        }
        let mut counts = vec![0; edges.len()];
        for id in order {
            if edges[id].iter().any(|(helper, _)| self.agents[*helper].is_endless) {
                self.agents[id].is_endless = true;
                continue;
            }
            counts[id] = edges[id].iter().map(|(helper, _)| 1 + counts[*helper]).sum();
            if counts[id] > MAX_HELPERS {
                self.agents[id].is_endless = true;
                let ir::Agent { name, span, .. } = &self.program.agents[id];
                let message =
                    format!("one call of `{name}` is past the limit of {MAX_HELPERS} validators and samplers");
                self.report(codes::LIMIT, *span, message);
            }
        }
    }
}
