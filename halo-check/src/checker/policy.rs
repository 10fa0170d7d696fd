//! Policies and their rules.

use halo_syntax::Span;
use halo_syntax::ast::{self, Invocation, Name};
use rustc_hash::FxHashMap;

use super::arguments::{Takes, bare_word, items, spelled_like};
use super::body::{Body, ExprContext};
use super::names::{Meaning, Wanted};
use super::reply_rules::ReplyRule;
use super::{Checker, Glossary};
use crate::diagnostic::codes;
use crate::ir::{AgentId, Category, Check, CheckKind, Coercion, Repair, Rules, Structured, ToolPattern, TypeId};
use crate::symbol::SymbolKind;

const RULES: Glossary = &[
    ("Require", "`Require(JSON)`: the reply is one JSON value, bare or alone in a fence."),
    ("MatchRegex", "The reply contains a match of the regular expression."),
    ("MaxWords", "The reply has at most this many words."),
    ("MaxChars", "The reply has at most this many characters."),
    ("MaxTokens", "The reply has at most this many tokens."),
    ("Validate", "`Validate(\"field\", \"<=\", value)`: compares a field of the reply."),
    ("Block", "Fails when a prompt, a reply or tool traffic holds one of these categories."),
    ("Redact", "Masks these categories in prompts, replies and tool traffic."),
    ("MaxSpend", "Caps the cost of the run, in US dollars."),
    ("LogViolation", "Logs each violation."),
    ("AllowTools", "The agent may choose only calls that match, such as `\"Db.*\"`."),
    ("DenyTools", "The agent may not choose calls that match."),
    ("ApproveTools", "A person approves each call that matches."),
    ("Structured", "Asks the provider for the type natively: `off`, `auto`, `openai_json` or `grammar`."),
    ("Repair", "Recovers the value from a messy reply: `off`, `minimal` or `full`."),
    ("EnforceGrammar", "The raw reply has to match the grammar of the expected type."),
    ("Precheck", "Before the call, checks that names are present and has a validator judge the plan."),
    ("Consensus", "Before the call, samples an agent several times and scores the agreement."),
];

const CATEGORIES: &[(&str, &[Category])] = &[
    ("PII", &[Category::Email, Category::Phone, Category::Ssn, Category::CreditCard, Category::IpAddress]),
    ("Email", &[Category::Email]),
    ("Phone", &[Category::Phone]),
    ("SSN", &[Category::Ssn]),
    ("CreditCard", &[Category::CreditCard]),
    ("APIKey", &[Category::ApiKey]),
    ("IPAddress", &[Category::IpAddress]),
    ("PromptInjection", &[Category::PromptInjection]),
    ("DestructiveOps", &[Category::DestructiveOps]),
    ("Profanity", &[Category::Profanity]),
];
/// This many of the categories, from the first, are data that can be masked.
const REDACTABLE: usize = 7;

const STRUCTURED: &[(&str, Structured)] = &[
    ("off", Structured::Off),
    ("auto", Structured::Auto),
    ("openai_json", Structured::OpenaiJson),
    ("grammar", Structured::Grammar),
    ("outlines", Structured::Grammar),
    ("xgrammar", Structured::Grammar),
];

const COERCIONS: &[(&str, Coercion)] = &[
    ("StrToInt", Coercion::StrToInt),
    ("StrToFloat", Coercion::StrToFloat),
    ("StrToBool", Coercion::StrToBool),
    ("StrToEnum", Coercion::StrToEnum),
    ("StrToJson", Coercion::StrToJson),
];

const DEFAULT_THRESHOLD: f64 = 0.7;
const DEFAULT_SAMPLES: u32 = 2;
const MAX_SAMPLES: u64 = 100;
const DEFAULT_PREFIX: &str = "Guidance: ";

#[derive(Default)]
pub(super) struct Policy {
    /// All but `Precheck` and `Consensus`, which take their meaning from the call.
    pub rules: Rules,
    /// It has a `Repair` rule, which may be `Repair(off)`.
    sets_repair: bool,
    pub prechecks: Vec<Precheck>,
    pub consensus: Vec<Consensus>,
    /// Its first rule that only an agent's call can honour.
    pub agent_rule: Option<Name>,
    /// Its `MaxSpend`, which a call of an `Index` can honour too.
    pub spend_rule: Option<Name>,
}

#[derive(Clone)]
pub(super) struct Precheck {
    pub required: Vec<Name>,
    pub validator: Option<(AgentId, Span)>,
    pub threshold: f64,
    pub feedback: Feedback,
    pub halts: bool,
}

#[derive(Clone)]
pub(super) enum Feedback {
    Record,
    Prepend(String),
    Bind(Name),
}

#[derive(Clone, Copy)]
pub(super) struct Consensus {
    pub sampler: (AgentId, Span),
    pub samples: u32,
    pub threshold: f64,
    pub halts: bool,
}

impl Policy {
    /// The agents that its rules call.
    pub fn helpers(&self) -> impl Iterator<Item = (AgentId, Span)> {
        let validators = self.prechecks.iter().filter_map(|precheck| precheck.validator);
        validators.chain(self.consensus.iter().map(|consensus| consensus.sampler))
    }
}

/// Adds the rules that guard data and money, which also bind the agents that a rule calls.
pub(super) fn add_guards(rules: &mut Rules, more: &Rules) {
    for (categories, more) in
        [(&mut rules.screen.block, &more.screen.block), (&mut rules.screen.redact, &more.screen.redact)]
    {
        categories.extend(more);
        categories.sort_unstable();
        categories.dedup();
    }
    rules.max_spend = rules.max_spend.into_iter().chain(more.max_spend).reduce(f64::min);
    rules.log_violations |= more.log_violations;
}

pub(super) fn add_tool_rules(rules: &mut Rules, more: &Rules) {
    rules.tools.allow.extend_from_slice(&more.tools.allow);
    rules.tools.deny.extend_from_slice(&more.tools.deny);
    rules.tools.approve.extend_from_slice(&more.tools.approve);
}

type Equipment<'a> = FxHashMap<&'a str, Vec<Meaning>>;

impl<'a> Checker<'a> {
    pub(super) fn lower_policies(&mut self) {
        let mut equipment = Equipment::default();
        for (name, meaning) in self.names.all() {
            if matches!(meaning, Meaning::Tool(_) | Meaning::Pipeline(_)) {
                equipment.entry(name).or_default().push(meaning);
            }
        }
        for (declaration, written) in self.names.policies.clone() {
            self.broken = declaration.broken;
            let mut policy = Policy::default();
            let mut settings = FxHashMap::default();
            for rule in &written.rules {
                let Some(name) = self.known_word(&rule.name, RULES, SymbolKind::Rule, (codes::UNKNOWN_RULE, "a rule"))
                else {
                    continue;
                };
                if matches!(name, "Repair" | "Structured")
                    && let Some(first) = settings.insert(name, rule.name.span)
                {
                    self.duplicate("rule", &rule.name, first);
                }
                match name {
                    "Block" | "Redact" | "LogViolation" => {}
                    "MaxSpend" => _ = policy.spend_rule.get_or_insert_with(|| rule.name.clone()),
                    _ => _ = policy.agent_rule.get_or_insert_with(|| rule.name.clone()),
                }
                self.rule(rule, &written.name.text, &mut policy, &equipment);
            }
            // Sorts the categories and drops repeats.
            add_guards(&mut policy.rules, &Rules::default());
            self.policies.push(policy);
        }
    }

    pub(super) fn required_policies(&mut self, names: &[Name]) -> Vec<usize> {
        let policy = |name| match self.resolve(name, Wanted::POLICY)? {
            Meaning::Policy(id) => Some(id),
            _ => None,
        };
        names.iter().filter_map(policy).collect()
    }

    /// Checks add up, and of two settings the later wins.
    pub(super) fn merge_policies(&self, policies: &[usize]) -> Rules {
        let mut rules = Rules::default();
        for policy in policies.iter().map(|id| &self.policies[*id]) {
            rules.structured = policy.rules.structured.or(rules.structured);
            if policy.sets_repair {
                rules.output.repair = policy.rules.output.repair.clone();
            }
        }
        for more in distinct(policies).map(|id| &self.policies[id].rules) {
            add_guards(&mut rules, more);
            add_tool_rules(&mut rules, more);
            rules.output.enforce_grammar |= more.output.enforce_grammar;
            rules.output.checks.extend_from_slice(&more.output.checks);
        }
        rules
    }

    fn rule(&mut self, rule: &Invocation, owner: &str, policy: &mut Policy, equipment: &Equipment) -> Option<()> {
        let rules = &mut policy.rules;
        match &*rule.name.text {
            "Block" => rules.screen.block.extend(self.categories(rule, CATEGORIES)),
            "Redact" => rules.screen.redact.extend(self.categories(rule, &CATEGORIES[..REDACTABLE])),
            "MaxSpend" => {
                let written = self.sole_argument(rule, "usd")?;
                let usd = self.float(written, 0.0..=1e9)?;
                rules.max_spend = Some(rules.max_spend.map_or(usd, |other| other.min(usd)));
            }
            "LogViolation" => {
                self.arguments_of(rule, Takes::new([], 0, 0));
                rules.log_violations = true;
            }
            "EnforceGrammar" => {
                self.arguments_of(rule, Takes::new([], 0, 0));
                rules.output.enforce_grammar = true;
            }
            "AllowTools" => rules.tools.allow.push(self.tool_patterns(rule, equipment)),
            "DenyTools" => rules.tools.deny.extend(self.tool_patterns(rule, equipment)),
            "ApproveTools" => rules.tools.approve.extend(self.tool_patterns(rule, equipment)),
            "Structured" => {
                rules.structured = match self.arguments_of(rule, Takes::new(["mode"], 1, 0)) {
                    [Some(mode)] => self.choice(mode, "a mode of `Structured`", STRUCTURED),
                    [None] => Some(Structured::Auto),
                };
            }
            "Repair" => {
                policy.sets_repair = true;
                rules.output.repair = self.repair(rule);
            }
            "Precheck" => policy.prechecks.push(self.precheck(rule)),
            "Consensus" => policy.consensus.push(self.consensus(rule)?),
            _ => rules.output.checks.push(Check {
                kind: self.reply_check(rule)?,
                policy: owner.into(),
                text: self.source(rule.span).into(),
            }),
        }
        Some(())
    }

    fn reply_check(&mut self, rule: &Invocation) -> Option<CheckKind> {
        Some(match &*rule.name.text {
            "Require" => {
                let format = self.sole_argument(rule, "format")?;
                self.choice_under(
                    codes::UNKNOWN_RULE,
                    format,
                    "a format that can be required",
                    &[("JSON", CheckKind::RequireJson)],
                )?
            }
            "MatchRegex" => {
                let pattern = self.sole_argument(rule, "pattern")?;
                CheckKind::MatchRegex(self.regex(pattern)?)
            }
            "Validate" => {
                let [field, operator, value] = self.arguments_of(rule, Takes::new(["field", "op", "value"], 3, 3));
                let (field, operator, value, reported) = (field?, operator?, value?, self.diagnostics.len());
                let condition =
                    Body::new(self, ExprContext::Constant, TypeId::ANY).field_comparison(field, operator, value)?;
                if self.diagnostics.len() == reported {
                    self.refuse_quoted_paths(field, value);
                }
                if self.diagnostics.len() == reported && !self.broken {
                    let written = Box::new([field, operator, value].map(Clone::clone));
                    self.reply_rules.insert(condition.expr.span, ReplyRule::Validate(written));
                }
                CheckKind::Validate(condition)
            }
            name => {
                let limit = self.sole_argument(rule, "limit")?;
                let limit = self.count(limit, 1)? as usize;
                match name {
                    "MaxWords" => CheckKind::MaxWords(limit),
                    "MaxChars" => CheckKind::MaxChars(limit),
                    _ => CheckKind::MaxTokens(limit),
                }
            }
        })
    }

    fn categories(&mut self, rule: &Invocation, known: &[(&str, &'static [Category])]) -> Vec<Category> {
        let what = format!("a category of `{}`", rule.name.text);
        let written = self.variadic(rule, "category").into_iter();
        written
            .filter_map(|name| self.choice_under(codes::UNKNOWN_RULE, name, &what, known))
            .flatten()
            .copied()
            .collect()
    }

    fn tool_patterns(&mut self, rule: &Invocation, equipment: &Equipment) -> Vec<ToolPattern> {
        let mut patterns = Vec::new();
        for written in self.variadic(rule, "tool") {
            let pattern = match &written.kind {
                ast::ExprKind::Path(path) => Some(self.source(path.span)),
                _ => self.text(written),
            };
            if let Some(pattern) = pattern {
                self.check_pattern(pattern, written, equipment);
                patterns.push(ToolPattern(pattern.into()));
            }
        }
        patterns
    }

    /// A shared policy may name tools that this program lacks, so only a near miss is an error.
    fn check_pattern(&mut self, pattern: &str, written: &ast::Expr, equipment: &Equipment) {
        let Some((tool, method)) = pattern.split_once('.').filter(|(tool, _)| !tool.contains('*')) else {
            return;
        };
        let meant = match equipment.get(tool).map(Vec::as_slice) {
            None => self.nearest(tool, equipment.keys()).map(|tool| format!("{tool}.{method}")),
            Some([Meaning::Tool(id)]) => {
                let Some(methods) = self.methods(*id) else { return };
                let pattern = ToolPattern(pattern.into());
                if methods.iter().any(|method| pattern.matches(tool, Some(method))) {
                    return;
                }
                self.nearest(method, methods).map(|method| format!("{tool}.{method}"))
            }
            Some(_) => return,
        };
        let code = match meant {
            Some(_) => codes::UNDECLARED,
            None if written.span.file.0 == 0 && self.is_program() => codes::IDLE_TOOL_RULE,
            None => return,
        };
        self.report(code, written.span, format!("`{pattern}` matches no tool's method"))
            .suggest(meant.map(|meant| spelled_like(written, meant)));
    }

    fn repair(&mut self, rule: &Invocation) -> Option<Repair> {
        let [mode, tolerance, allow] = self.arguments_of(rule, Takes::new(["mode", "tolerance", "allow"], 1, 1));
        let modes = [("off", "off"), ("minimal", "minimal"), ("full", "full")];
        let mode = self.choice(mode?, "a mode of `Repair`", &modes)?;
        let idle = match mode {
            "off" => tolerance.or(allow),
            "minimal" => allow,
            _ => None,
        };
        if let Some(idle) = idle {
            self.report(codes::UNEXPECTED_ARGUMENT, idle.span, format!("this has no effect under `Repair({mode})`"))
                .help("remove it, or write `Repair(full, …)`");
        }
        let tolerance = tolerance.and_then(|level| self.integer(level, 0..=2)).unwrap_or(0) as u8;
        let mut allow: Vec<_> = match allow {
            Some(list) => items(list).iter().filter_map(|name| self.choice(name, "a conversion", COERCIONS)).collect(),
            None if mode == "full" => Coercion::ALL.into(),
            None => Vec::new(),
        };
        allow.sort_unstable();
        allow.dedup();
        (mode != "off").then_some(Repair { tolerance, allow })
    }

    fn precheck(&mut self, rule: &Invocation) -> Precheck {
        let takes = Takes::new(["required", "validator", "threshold", "feedback", "prefix", "on_fail"], 0, 0);
        let [required, validator, threshold, feedback, prefix, on_fail] = self.arguments_of(rule, takes);
        if rule.arguments.is_empty() && !self.broken {
            self.report(codes::MISSING_ARGUMENT, rule.span, "`Precheck` needs `required`, `validator` or both");
        }
        let prefix_text = prefix.and_then(|prefix| self.text(prefix)).unwrap_or(DEFAULT_PREFIX);
        let feedback = match feedback {
            None => Feedback::Record,
            Some(written) => match (self.name(written, "`prepend`, or a name in quotes"), bare_word(written)) {
                (Some(name), None) if name.text != "prepend" => Feedback::Bind(name),
                (Some(name), Some(_)) if name.text != "prepend" => {
                    self.invalid::<()>(written, "`prepend`, or a name in quotes");
                    Feedback::Prepend(prefix_text.into())
                }
                _ => Feedback::Prepend(prefix_text.into()),
            },
        };
        if let (Some(prefix), Feedback::Record | Feedback::Bind(_)) = (prefix, &feedback) {
            self.report(codes::UNEXPECTED_ARGUMENT, prefix.span, "`prefix` has no effect without `feedback: prepend`");
        }
        let names = required.map_or(&[][..], items).iter();
        Precheck {
            required: names.filter_map(|name| self.name(name, "a name")).collect(),
            validator: validator.and_then(|validator| self.helper_agent(validator)),
            threshold: self.threshold(threshold),
            feedback,
            halts: self.halts(on_fail),
        }
    }

    fn consensus(&mut self, rule: &Invocation) -> Option<Consensus> {
        let takes = Takes::new(["sampler", "samples", "threshold", "on_fail"], 1, 1);
        let [sampler, samples, threshold, on_fail] = self.arguments_of(rule, takes);
        let samples = samples.and_then(|samples| self.integer(samples, 2..=MAX_SAMPLES));
        Some(Consensus {
            samples: samples.map_or(DEFAULT_SAMPLES, |samples| samples as u32),
            threshold: self.threshold(threshold),
            halts: self.halts(on_fail),
            sampler: self.helper_agent(sampler?)?,
        })
    }

    fn helper_agent(&mut self, written: &ast::Expr) -> Option<(AgentId, Span)> {
        let name = self.name(written, "the name of an agent")?;
        match self.resolve(&name, Wanted::AGENT)? {
            Meaning::Agent(id) => Some((id, name.span)),
            _ => None,
        }
    }

    fn threshold(&mut self, written: Option<&ast::Expr>) -> f64 {
        written.and_then(|written| self.float(written, 0.0..=1.0)).unwrap_or(DEFAULT_THRESHOLD)
    }

    fn halts(&mut self, on_fail: Option<&ast::Expr>) -> bool {
        let choices = [("record", false), ("halt", true)];
        on_fail.and_then(|written| self.choice(written, "a value of `on_fail`", &choices)).unwrap_or(false)
    }
}

/// Each policy once, in order: one that both the agent and the step require does not run twice.
pub(super) fn distinct(policies: &[usize]) -> impl Iterator<Item = usize> {
    let mut seen = rustc_hash::FxHashSet::default();
    policies.iter().copied().filter(move |id| seen.insert(*id))
}
