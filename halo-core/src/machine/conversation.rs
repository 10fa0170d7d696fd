//! One model's attempt at an agent call: turns, tool calls, retries and corrections.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU32, Ordering};

use halo_check::ir::{AgentCall, CallId, CheckKind, ModelKind, Structured, Type, TypeId};

use super::frame::{EffectPath, Frame, LatestCall};
use super::reply::{Reply, ReplyError};
use super::retry::attempt;
use super::tool_use::wire_specs;
use super::{Abort, Flow, Run, unexpected_answer};
use crate::effect::{
    Answer, Artifact, Attachment, Citation, DriverRequest, Earlier, Message, Model, ModelReply, ModelRequest,
    OfferedTool, Origin, OutputSpec, Request, ToolResult, ToolSpec, ToolUse, Turn, Usage,
};
use crate::eval::Signals;
use crate::event::{DriverOutcome, Event, Site};
use crate::evidence::{Part, Sources};
use crate::failure::{ErrorKind, Failure};
use crate::prompt::{Expected, Prompt};
use crate::value::Value;
use crate::{document, json, prompt, schema, screen};

/// Turns that an agent with tools may take before it has to answer.
const DEFAULT_MAX_STEPS: u32 = 20;

/// A call that ran to its end, whether the agent succeeded or not.
pub(super) struct Finished {
    pub latest: LatestCall,
    /// Why the agent failed, if it did.
    pub failure: Option<Failure>,
}

/// The outcome of one round, which is all the turns and tool calls up to the model's next final answer.
enum TurnOutcome {
    Reply {
        text: String,
        tokens: Option<u64>,
        null_means_absent: bool,
        citations: Vec<Citation>,
    },
    /// `Block` has withheld the reply.
    Blocked(Failure),
    GaveUp(Failure),
}

/// What each model that a call tries starts from.
pub(super) struct Opening<'a> {
    pub prompt: &'a Prompt,
    pub expected: Expected<'a>,
    pub frame: Option<&'a Frame>,
    pub system: Option<&'a str>,
    /// They have been screened, and the last is the user's.
    pub messages: Vec<Message>,
    pub attachments: Vec<Attachment>,
    pub place: &'a EffectPath,
    /// How many requests the call has made, to all its models.
    pub attempts: AtomicU32,
}

impl Opening<'_> {
    fn next_attempt(&self) -> Origin {
        let attempt = self.attempts.fetch_add(1, Ordering::Relaxed) + 1;
        Origin { call: self.place.key().0, item: self.place.items(), attempt, is_helper: self.frame.is_none() }
    }

    /// Equal for two calls of a run that begin with the same request.
    fn fingerprint(&self, model: &Model, call: &AgentCall) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&model.provider, &model.name, self.system, call.settings.temperature.map(f64::to_bits)).hash(&mut hasher);
        for message in &self.messages {
            if let Message::User(text) | Message::Assistant(Turn { text, .. }) = message {
                text.hash(&mut hasher);
            }
        }
        self.attachments.iter().for_each(|attachment| (&attachment.digest, &attachment.pages).hash(&mut hasher));
        hasher.finish()
    }
}

pub(super) struct Conversation<'a> {
    run: &'a Run,
    id: CallId,
    call: &'a AgentCall,
    model: &'a Model,
    opening: &'a Opening<'a>,
    tools: &'a [OfferedTool],
    site: Site,
    messages: Vec<Message>,
    /// Empty unless the call [reads them](Self::reads_sources).
    sources: Sources,
    instructions: Vec<String>,
    artifacts: Vec<Artifact>,
    turns: u32,
    sample: u32,
    corrections: u32,
    outcome: DriverOutcome,
}

/// Emits `DriverFinished`. A conversation that is dropped before it finishes is reported as cancelled.
impl Drop for Conversation<'_> {
    fn drop(&mut self) {
        self.run.emit(Event::DriverFinished { site: self.site.clone(), outcome: self.outcome });
    }
}

impl<'a> Conversation<'a> {
    pub fn new(run: &'a Run, id: CallId, model: &'a Model, opening: &'a Opening, tools: &'a [OfferedTool]) -> Self {
        let call = &run.program[id];
        let site = Site { step: call.step.clone(), model: model.id.clone() };
        let agent = run.program[call.agent].name.clone();
        let driver = if model.kind == ModelKind::Cli { model.id.clone() } else { model.provider.clone() };
        run.emit(Event::DriverStarted { site: site.clone(), agent, driver, rules: rules_in_force(call) });
        let (messages, artifacts, outcome) = (opening.messages.clone(), Vec::new(), DriverOutcome::Cancelled);
        let (sources, instructions) = Default::default();
        Self {
            run,
            id,
            call,
            model,
            opening,
            tools,
            site,
            messages,
            sources,
            instructions,
            artifacts,
            turns: 0,
            corrections: 0,
            sample: run.mailbox.count_sample(opening.fingerprint(model, call)),
            outcome,
        }
    }

    pub async fn hold(mut self, place: &EffectPath) -> Flow<Finished> {
        let prompt = self.opening.prompt;
        self.add_sources(&prompt.parts);
        if self.model.kind == ModelKind::Local {
            let redacted = |text: &String| screen::redacted(&self.call.rules.screen, text.clone());
            self.instructions = prompt.own_words().map(redacted).collect();
        }
        let result = self.until_accepted(place).await;
        let ended_well = matches!(result, Ok(Finished { failure: None, .. }));
        let is_cut_short = matches!(result, Err(Abort::Fatal(_))) || self.run.mailbox.is_outage();
        if !ended_well && (!is_cut_short || self.corrections > 0) {
            self.run.mailbox.refuse(place);
        }
        self.outcome = if ended_well { DriverOutcome::Success } else { DriverOutcome::Failed };
        result
    }

    fn reads_sources(&self) -> bool {
        self.call.quotes || self.model.kind.is_in_process() || self.run.guards_figures(self.call)
    }

    fn add_sources(&mut self, parts: &[Part]) {
        if self.reads_sources() {
            self.sources.add(parts, &self.call.rules.screen);
        }
    }

    async fn until_accepted(&mut self, place: &EffectPath) -> Flow<Finished> {
        let mut inconsistent = None;
        loop {
            let said = match self.model.kind {
                ModelKind::Cli => self.driver_round(place).await?,
                ModelKind::Api | ModelKind::Local | ModelKind::Learned => self.model_round(place).await?,
            };
            let failure = match said {
                TurnOutcome::GaveUp(failure) => return Ok(self.finished(String::new(), Err(failure), place)),
                TurnOutcome::Blocked(failure) => failure,
                TurnOutcome::Reply { mut text, tokens, null_means_absent, ref citations } => {
                    // Not every API takes stop sequences, and no CLI does. A learned model writes no text of its own.
                    let stop = self.call.settings.stop_in(&text).filter(|_| self.model.kind != ModelKind::Learned);
                    text.truncate(stop.unwrap_or(text.len()));
                    let Self { run, call, opening, site, sources, .. } = &*self;
                    let reply =
                        Reply { run, call, opening, site, sources, text: &text, tokens, null_means_absent, citations };
                    match reply.read(&mut inconsistent, place) {
                        Ok(value) => return Ok(self.finished(text, Ok(value), place)),
                        Err(ReplyError::Final(failure)) => return Err(failure.into()),
                        Err(ReplyError::Mistake(failure)) => {
                            self.messages.push(Message::Assistant(Turn { text, ..Turn::default() }));
                            failure
                        }
                    }
                }
            };
            let failure = self.run.log_if_violation(self.call, failure);
            // A learned model reads no correction, and would only say the same again.
            if self.corrections == self.call.directives.correct || self.model.kind == ModelKind::Learned {
                return Err(failure.into());
            }
            self.corrections += 1;
            self.run.emit(Event::CallCorrected { site: self.site.clone(), attempt: self.corrections });
            self.run.mailbox.count_correction();
            // A rule's message may show values that the prompt did not.
            self.messages.push(Message::User(screen::redacted(&self.call.rules.screen, prompt::correction(&failure))));
        }
    }

    fn finished(&mut self, reply: String, result: Result<Value, Failure>, place: &EffectPath) -> Finished {
        self.artifacts.push(Artifact::Terminal { success: result.is_ok() });
        let signals = Signals::fold(&self.artifacts);
        let (value, failure) = result.map_or_else(|failure| (None, Some(failure)), |value| (Some(value), None));
        let (site, place) = (self.site.clone(), place.clone());
        Finished { latest: LatestCall { call: self.id, site, place, signals, reply, value }, failure }
    }

    /// Takes turns with an API model or the embedded one until it answers.
    async fn model_round(&mut self, place: &EffectPath) -> Flow<TurnOutcome> {
        let (specs, output) = (wire_specs(self.tools), self.output_spec());
        let max_steps = self.call.max_steps.unwrap_or(DEFAULT_MAX_STEPS);
        for step in 1..=max_steps {
            let place = self.next_turn(place);
            let reply = match self.ask(&place, |_| self.model_request(&specs, &output)).await? {
                Ok(Answer::Model(reply)) => *reply,
                Ok(_) => return Err(unexpected_answer()),
                Err(blocked) => return Ok(TurnOutcome::Blocked(blocked)),
            };
            self.report(&reply);
            let ModelReply { turn, usage, constrained, citations, .. } = reply;
            if turn.calls.is_empty() {
                let tokens = Some(usage.output_tokens).filter(|tokens| *tokens > 0);
                let null_means_absent = constrained.is_some_and(|constrained| constrained.null_means_absent);
                return Ok(TurnOutcome::Reply { text: turn.text, tokens, null_means_absent, citations });
            }
            if step < max_steps {
                let mut results = Vec::new();
                for (number, tool_use) in (1..).zip(&turn.calls) {
                    results.push(self.use_tool(tool_use, &specs, &place.numbered("call", number)).await?);
                }
                self.messages.extend([Message::Assistant(turn), Message::ToolResults(results)]);
            }
        }
        let message = format!("`{}` was still calling tools when it reached `max_steps: {max_steps}`", self.site.step);
        Ok(TurnOutcome::GaveUp(Failure::new(ErrorKind::DriverError, message)))
    }

    fn model_request(&self, tools: &[ToolSpec], output: &Option<OutputSpec>) -> Request {
        let narrowed = self.opening.prompt.narrowed.as_ref().filter(|_| self.model.kind == ModelKind::Local);
        Request::Model(Box::new(ModelRequest {
            model: self.model.clone(),
            step: self.site.step.clone(),
            call: self.id,
            system: self.opening.system.map(str::to_owned),
            messages: self.messages.clone(),
            settings: self.call.settings.clone(),
            tools: tools.to_vec(),
            output: output.clone(),
            screen: self.call.rules.screen.clone(),
            timeout: self.call.directives.timeout,
            sources: if self.model.kind.is_in_process() { self.sources.texts.clone() } else { Vec::new() },
            instructions: self.instructions.clone(),
            attachments: self.opening.attachments.clone(),
            choices: narrowed.map(|narrowed| narrowed.choices.clone()).unwrap_or_default(),
            sample: self.sample,
            origin: self.opening.next_attempt(),
            earlier: self.earlier(),
        }))
    }

    fn earlier(&self) -> Earlier {
        let examples = self.opening.prompt.example_turns;
        Earlier { examples, history: self.opening.messages.len() - 1 - examples }
    }

    fn output_spec(&self) -> Option<OutputSpec> {
        let (Expected { types, ty }, rules) = (self.opening.expected, &self.call.rules);
        let wants_json =
            ty.is_some() || rules.output.checks.iter().any(|check| matches!(check.kind, CheckKind::RequireJson));
        let mode = match rules.structured {
            Some(Structured::Off) => return None,
            Some(mode) => mode,
            None if self.model.kind == ModelKind::Local && wants_json => Structured::Auto,
            None => return None,
        };
        let expected = ty.unwrap_or(TypeId::ANY);
        if prompt::is_text(types, expected) {
            if rules.structured.is_some() {
                self.skip_structure("a `String` is expected, and plain text has no structure");
            }
            return None;
        }
        let name = match &types[expected] {
            Type::Schema(schema) if !types[*schema].name.is_empty() => types[*schema].name.clone(),
            _ => "output".into(),
        };
        let schema = match ty {
            Some(ty) if self.call.quotes => schema::reply_schema(types, ty, self.call.quoting),
            Some(ty) => schema::json_schema(types, ty),
            None => serde_json::json!({}),
        };
        Some(OutputSpec { mode, name, schema })
    }

    fn skip_structure(&self, reason: &str) {
        self.run.emit(Event::StructuredSkipped { site: self.site.clone(), reason: reason.into() });
    }

    fn report(&self, reply: &ModelReply) {
        reply.skipped.iter().for_each(|reason| self.skip_structure(reason));
        if let Some(constrained) = &reply.constrained {
            self.run.emit(Event::StructuredApplied { site: self.site.clone(), mode: constrained.mode.clone() });
        }
        let mut usage = reply.usage;
        if let Some(source) = reply.reused {
            let saved = std::mem::replace(&mut usage, Usage { cost: Some(0.0), ..Usage::default() });
            self.run.emit(Event::ReplyReused { site: self.site.clone(), source, saved });
        }
        self.replied(&reply.turn.text, usage);
    }

    fn replied(&self, text: &str, usage: Usage) {
        self.run.mailbox.spend(usage.cost);
        self.run.emit(Event::ModelReplied { site: self.site.clone(), text: text.into(), usage });
    }

    /// Runs a tool call that the model chose. If it fails, the error is returned to the model as the tool's result, so
    /// that the model can correct its call.
    async fn use_tool(&mut self, tool_use: &ToolUse, specs: &[ToolSpec], place: &EffectPath) -> Flow<ToolResult> {
        let ToolUse { id, name, arguments } = tool_use;
        let tool = specs.iter().zip(self.tools).find(|(spec, _)| spec.name == *name).map(|(_, tool)| tool);
        let args = if arguments.trim().is_empty() { Ok(Value::object([])) } else { json::read(arguments) };
        let shown = args.clone().unwrap_or_else(|_| arguments.as_str().into());
        self.run.emit(Event::DriverToolUse { call_id: id.clone(), name: name.clone(), args: shown });
        let bare_name = tool.map_or(name, |tool| &tool.spec.name).clone();
        self.artifacts.push(Artifact::ToolCall { call_id: id.clone(), name: bare_name });

        let result = match (tool, args) {
            (None, _) => {
                let refusal = Failure::new(
                    ErrorKind::PolicyViolation,
                    format!("`{name}` is not a tool that this agent may call"),
                );
                Err(self.run.log_if_violation(self.call, refusal).message)
            }
            (_, Err(error)) => Err(format!("the arguments are not JSON: {error}")),
            (Some(tool), Ok(args)) => match self.run.chosen_call(self.call, tool, args, place).await {
                Ok(result) => self.take_result(&tool.spec.name, &result).map_err(|failure| failure.to_string()),
                Err(Abort::Failed(failure)) => Err(failure.to_string()),
                Err(stop) => return Err(stop),
            },
        };
        let is_error = result.is_err();
        self.run.emit(Event::DriverToolResult { call_id: id.clone(), is_error });
        self.artifacts.push(Artifact::ToolResult { call_id: id.clone(), is_error });
        let (content, attachments) = result.unwrap_or_else(|error| (error, Vec::new()));
        Ok(ToolResult { id: id.clone(), name: name.clone(), content, is_error, attachments })
    }

    /// Makes a tool's result a source, and gives it as the model is to get it.
    fn take_result(&mut self, method: &str, result: &Value) -> Result<(String, Vec<Attachment>), Failure> {
        let (name, mut found) = (self.result_name(method), Vec::new());
        let texts = document::as_texts(&name, result, &mut found);
        let documents: Vec<_> = found.iter().map(|(_, document)| document.clone()).collect();
        let attachments = self.run.attachments(self.call, &documents)?;
        let places = found.into_iter().map(|(name, value)| Part::Document { name, value });
        self.add_sources(&places.chain([Part::result(name, texts.clone())]).collect::<Vec<_>>());
        Ok((texts.to_text(), attachments))
    }

    /// Names a tool's result as a source for quotes. `query#2` means that the conversation's second
    /// tool call was `query`.
    fn result_name(&self, method: &str) -> String {
        let uses = self.artifacts.iter().filter(|artifact| matches!(artifact, Artifact::ToolCall { .. }));
        format!("{method}#{}", uses.count())
    }

    /// Runs a CLI agent. It manages its own turns and tool calls, and reports once at the end.
    async fn driver_round(&mut self, place: &EffectPath) -> Flow<TurnOutcome> {
        if let Some(failure) = self.opening.attachments.iter().find_map(|attachment| attachment.unless_seen.clone()) {
            return Err(failure.into());
        }
        if self.call.rules.structured == Some(Structured::Auto) {
            self.skip_structure("a CLI agent takes no schema");
        }
        let place = self.next_turn(place);
        let request = |budget| {
            Request::Driver(Box::new(DriverRequest {
                model: self.model.clone(),
                step: self.site.step.clone(),
                call: self.id,
                system: self.opening.system.map(str::to_owned),
                prompt: prompt::transcript(&self.messages, self.earlier()),
                tools: self.tools.to_vec(),
                builtin_tools: self.call.builtin_tools.clone(),
                max_steps: self.call.max_steps,
                budget,
                has_masked: self.run.has_masked.load(Ordering::Relaxed),
                depth: place.depth,
                keeps_results: self.call.quotes,
                origin: self.opening.next_attempt(),
                screen: self.call.rules.screen.clone(),
                timeout: self.call.directives.timeout,
            }))
        };
        let report = match self.ask(&place, request).await? {
            Ok(Answer::Driver(report)) => *report,
            Ok(_) => return Err(unexpected_answer()),
            Err(blocked) => return Ok(TurnOutcome::Blocked(blocked)),
        };
        self.replied(&report.text, report.usage);
        self.run.has_masked.fetch_or(report.has_masked, Ordering::Relaxed);
        let ended_badly = Signals::fold(&report.artifacts).agent_reported_error;
        self.artifacts.extend(report.artifacts);
        report.results.into_iter().for_each(|(name, result)| self.add_sources(&[Part::result(name, result)]));
        if ended_badly {
            let message = format!("`{}` failed: {}", self.model.id, report.text);
            return Ok(TurnOutcome::GaveUp(Failure::new(ErrorKind::DriverError, message)));
        }
        Ok(TurnOutcome::Reply { text: report.text, tokens: None, null_means_absent: false, citations: Vec::new() })
    }

    fn next_turn(&mut self, place: &EffectPath) -> EffectPath {
        self.turns += 1;
        place.numbered("turn", self.turns)
    }

    /// Performs one turn, with its retries. The inner `Err` means that a `Block` rule withheld the reply.
    async fn ask(&self, place: &EffectPath, request: impl Fn(Option<f64>) -> Request) -> Flow<Result<Answer, Failure>> {
        let mut retries = 0;
        loop {
            let request = request(self.run.budget(self.call)?);
            let mut fault = match self.run.perform(&attempt(place, retries), request).await {
                Ok(Answer::OverBudget) => {
                    return Err(self.run.budget(self.call).err().unwrap_or_else(unexpected_answer));
                }
                Ok(answer) => return Ok(Ok(answer)),
                Err(fault) if fault.fatal => return Err(Abort::Fatal(fault.failure)),
                Err(fault) => fault,
            };
            self.run.mailbox.spend(fault.usage.cost);
            self.run.emit(Event::ModelFailed {
                site: self.site.clone(),
                error: (*fault.failure).clone(),
                usage: fault.usage,
            });
            if fault.failure.kind == ErrorKind::PolicyViolation {
                return Ok(Err(*fault.failure));
            }
            // A timeout is not retried unless `@retry` is set, so that `@timeout` alone bounds the call. A CLI agent's
            // timeout is never retried, because the agent may already have written something.
            let retry = self.call.directives.retry;
            fault.transient |=
                fault.failure.kind == ErrorKind::TimeoutError && retry.is_some() && self.model.kind != ModelKind::Cli;
            self.run.back_off(fault, retry, &mut retries, &self.site.step, place).await?;
        }
    }
}

fn rules_in_force(call: &AgentCall) -> Vec<String> {
    let AgentCall { rules, directives, .. } = call;
    let named = |on: bool, name: &str| on.then(|| name.to_owned());
    let all = [
        rules.output.repair.as_ref().map(ToString::to_string),
        rules.structured.map(|mode| mode.to_string()),
        named(rules.output.enforce_grammar, "EnforceGrammar()"),
        named(!rules.prechecks.is_empty(), "Precheck"),
        named(!rules.consensus.is_empty(), "Consensus"),
        (directives.correct > 0).then(|| format!("@correct({})", directives.correct)),
        directives.retry.map(|retry| format!("@retry({})", retry.times)),
        named(directives.timeout.is_some(), "@timeout"),
        named(!directives.cascade.is_empty(), "@cascade"),
    ];
    all.into_iter().flatten().collect()
}
