//! Tool calls: those that a pipeline makes, and those that an agent chooses.

use std::sync::atomic::Ordering;

use halo_check::ir::{AgentCall, Equipment, Retry, Screen, Segment, ToolCall, ToolId, ToolProvider};

use super::boundary::named_args;
use super::frame::{EffectPath, Frame};
use super::people::objection;
use super::retry::attempt;
use super::{Abort, Flow, Run, unexpected_answer};
use crate::effect::{
    Answer, EffectError, Model, OfferedTool, Piece, Question, Request, Response, ToolRequest, ToolSpec, Usage,
};
use crate::event::{Event, Site};
use crate::failure::{ErrorKind, Failure};
use crate::value::Value;
use crate::{schema, screen, tool};

/// The longest tool name that every provider takes.
const NAME_LIMIT: usize = 64;

impl Run {
    pub(super) async fn tool_call(&self, call: &ToolCall, frame: &Frame, place: &EffectPath) -> Flow<Value> {
        let result = match self.tool_request(call, frame) {
            Ok(request) => self.run_tool(request, call.retry, (call.log_violations, &call.step), place).await,
            Err(failure) => Err(failure.into()),
        };
        let (step, tool, method) = (call.step.clone(), self.program[call.tool].name.clone(), call.method.clone());
        self.emit(Event::ToolCalled { step, tool, method, is_error: result.is_err() });
        result.map_err(|abort| match abort {
            Abort::Failed(failure) => self.log_violation(call.log_violations, &call.step, failure.at(call.span)).into(),
            other => other,
        })
    }

    fn tool_request(&self, call: &ToolCall, frame: &Frame) -> Result<ToolRequest, Failure> {
        let what = "the tool's arguments";
        let scope = frame.scope(&self.program.types);
        let args = call.args.iter().map(|(name, arg)| Ok((name.clone(), scope.value(arg)?)));
        let args = Value::Object(args.collect::<Result<_, Failure>>()?);
        let piece = |segment: &Segment| match segment {
            Segment::Text(text) => Ok((false, text.to_string())),
            Segment::Placeholder(expr) => Ok((true, scope.text(expr)?)),
            // The checker lets no block into a command or a path.
            block => Ok((true, scope.render_plainly(std::slice::from_ref(block))?)),
        };
        let pieces =
            call.template.as_ref().map(|segments| segments.iter().map(piece).collect::<Result<Vec<_>, Failure>>());
        let template = pieces.transpose()?.map(|pieces| {
            // Screen the joined text as well, because a match for `Block` may span two pieces.
            screen::text(&call.screen, what, pieces.iter().map(|(_, text)| text.as_str()).collect())?;
            let screened = pieces.into_iter().map(|(is_data, text)| {
                screen::text(&call.screen, what, text).map(if is_data { Piece::Data } else { Piece::Literal })
            });
            screened.collect::<Result<_, _>>()
        });
        Ok(ToolRequest {
            tool: call.tool,
            method: call.method.clone(),
            args: self.host_arguments(call.tool, &call.method, screen::value(&call.screen, what, args)?)?,
            chosen_by_model: false,
            template: template.transpose()?,
            input: call.takes_input.then(|| screen::value(&call.screen, what, frame.current.clone())).transpose()?,
            encoder: self.encoder(call.tool, &call.method),
            screen: call.screen.clone(),
        })
    }

    fn encoder(&self, tool: ToolId, method: &str) -> Option<Model> {
        let ToolProvider::Index { encoder, .. } = self.program[tool].provider else { return None };
        (method != "remove").then(|| self.models[encoder.index()].clone())
    }

    async fn run_tool(
        &self,
        request: ToolRequest,
        retry: Option<Retry>,
        (log_violations, step): (bool, &str),
        place: &EffectPath,
    ) -> Flow<Value> {
        self.refuse_masks(&request)?;
        let repeatable = tool::is_repeatable(&self.program, &request);
        let mut retries = 0;
        loop {
            if request.paid_encoder().is_some() {
                self.budget_of_step(log_violations, step)?;
            }
            let response = self.perform(&attempt(place, retries), Request::Tool(Box::new(request.clone()))).await;
            self.pay_for_embeddings(&request, &response);
            match response {
                Ok(Answer::Value(result) | Answer::Billed { value: result, is_masked: false, .. }) => {
                    return Ok(self.host_result(&request, result)?);
                }
                Ok(Answer::OverBudget) => {
                    return Err(self.budget_of_step(log_violations, step).err().unwrap_or_else(unexpected_answer));
                }
                Ok(Answer::Masked(result) | Answer::Billed { value: result, .. }) => {
                    self.has_masked.store(true, Ordering::Relaxed);
                    return Ok(self.host_result(&request, result)?);
                }
                Ok(_) => return Err(unexpected_answer()),
                Err(fault) if fault.fatal && request.paid_encoder().is_some() => {
                    return Err(Abort::Fatal(fault.failure));
                }
                Err(fault) if repeatable => self.back_off(fault, retry, &mut retries, step, place).await?,
                Err(fault) => return Err(Abort::Failed(fault.failure)),
            }
        }
    }

    /// Reports embeddings as a model's reply with no text, so that whatever adds up a run's cost counts them.
    fn pay_for_embeddings(&self, request: &ToolRequest, response: &Response) {
        let Some(model) = request.paid_encoder() else { return };
        let step = format!("{}.{}", self.program[request.tool].name, request.method);
        let site = Site { step, model: model.id.clone() };
        match response {
            Ok(Answer::Billed { usage, .. }) => {
                self.mailbox.spend(usage.cost);
                self.emit(Event::ModelReplied { site, text: String::new(), usage: *usage });
            }
            Err(EffectError { failure, usage, .. }) if *usage != Usage::default() => {
                self.mailbox.spend(usage.cost);
                self.emit(Event::ModelFailed { site, error: (**failure).clone(), usage: *usage });
            }
            _ => {}
        }
    }

    /// Refuses a call whose arguments contain a masked secret, because the tool would save or send the placeholder
    /// `[masked]` as if it were the data.
    fn refuse_masks(&self, request: &ToolRequest) -> Result<(), Failure> {
        let tool = &self.program[request.tool];
        if !self.has_masked.load(Ordering::Relaxed) || matches!(tool.provider, ToolProvider::Signals(_)) {
            return Ok(());
        }
        let in_placeholder =
            |piece: &Piece| matches!(piece, Piece::Data(text) if tool::holds_mask(&text.as_str().into()));
        if !request.input.iter().chain([&request.args]).any(tool::holds_mask)
            && !request.template.iter().flatten().any(in_placeholder)
        {
            return Ok(());
        }
        let message = format!("`{}` was not called: it would be given a mask in place of a secret", tool.name);
        Err(Failure::new(ErrorKind::ToolError, message).with_help(
            "keep the secret out of the data; if an `Env` value is only a setting, end its name in a word such as `_NAME`",
        ))
    }

    /// Lists the methods that the agent may call. Those that its rules forbid are left out, so the
    /// model never sees them.
    pub(super) async fn offered_tools(
        &self,
        call: &AgentCall,
        frame: Option<&Frame>,
        place: &EffectPath,
    ) -> Flow<Vec<OfferedTool>> {
        let mut offered = Vec::new();
        for (index, offer) in call.offered.iter().enumerate() {
            let specs = match offer.target {
                Equipment::Pipeline(id) => {
                    let pipeline = &self.program[id];
                    let description =
                        pipeline.doc.clone().unwrap_or_else(|| format!("Runs the pipeline {}.", offer.name));
                    let parameters = schema::arguments_schema(&self.program.types, pipeline);
                    vec![ToolSpec { name: offer.name.clone(), description, parameters }]
                }
                Equipment::Tool(tool) => match tool::known_methods(&self.program, tool) {
                    Some(specs) => specs,
                    None => match self.perform(&place.numbered("list", index + 1), Request::ListTools(tool)).await {
                        Ok(Answer::Tools(specs)) => specs,
                        Ok(_) => return Err(unexpected_answer()),
                        Err(fault) => return Err(Abort::Failed(fault.failure)),
                    },
                },
            };
            for spec in specs {
                offered.push(self.offer_method((index, offer), spec, frame)?);
            }
        }
        offered.retain(|tool| call.rules.tools.permits(&self.names(call, tool), method(call, tool)));
        Ok(offered)
    }

    /// Carries out a call that an agent chose from [`Run::offered_tools`]. Both its result and its error pass through
    /// the `Block` and `Redact` rules, because the agent will read them.
    pub(super) async fn chosen_call(
        &self,
        call: &AgentCall,
        tool: &OfferedTool,
        args: Value,
        place: &EffectPath,
    ) -> Flow<Value> {
        let rules = &call.rules.screen;
        let result = match self.unscreened_call(call, tool, args, place).await {
            Ok(result) => screen::value(rules, "the tool's result", result),
            Err(Abort::Failed(failure)) => {
                let failure = self.withhold_misfit(rules, *failure);
                let issues: String = failure.issues.iter().map(|issue| format!("\n{issue}")).collect();
                let message = screen::text(rules, "the tool's error", failure.message + &issues);
                Err(message.map_or_else(|blocked| blocked, |message| Failure::new(failure.kind, message)))
            }
            Err(stop) => return Err(stop),
        };
        result.map_err(|failure| self.log_if_violation(call, failure).into())
    }

    /// The issues of a `ToolError` quote a result that its type does not allow, such as a field that was meant to stay
    /// in the application. They go to the developer, and the agent learns only that the result did not fit.
    fn withhold_misfit(&self, rules: &Screen, failure: Failure) -> Failure {
        if failure.kind != ErrorKind::ToolError || failure.issues.is_empty() {
            return failure;
        }
        let details = screen::text(rules, "the tool's error", failure.to_string());
        self.emit(Event::Notice { message: details.unwrap_or_else(|_| failure.message.clone()) });
        failure.with_issues(Vec::new())
    }

    async fn unscreened_call(
        &self,
        call: &AgentCall,
        tool: &OfferedTool,
        args: Value,
        place: &EffectPath,
    ) -> Flow<Value> {
        let args = screen::value(&call.rules.screen, "the tool's arguments", args)?;
        let offer = &call.offered[tool.offer];
        // Bound arguments are not screened: under `Redact`, every user's address would become the same mark.
        let args = self.with_bound(offer, tool, args)?;
        match offer.target {
            Equipment::Pipeline(id) => {
                let by_position = named_args(&self.program, id, &args, ErrorKind::InputError)?;
                super::boundary::bind_params(&self.program, &self.program[id], &by_position)?;
                self.approve(call, tool, &args, place).await?;
                Ok(self.pipeline(id, by_position, place, None).await?.current)
            }
            Equipment::Tool(id) => {
                if !matches!(self.program[id].provider, ToolProvider::Host(_)) {
                    tool::check_arguments(&tool.spec, &args)?;
                }
                let args = self.host_arguments(id, &tool.spec.name, args)?;
                self.approve(call, tool, &args, place).await?;
                let (method, screen) = (tool.spec.name.clone(), call.rules.screen.clone());
                let encoder = self.encoder(id, &method);
                let request = ToolRequest {
                    tool: id,
                    method,
                    args,
                    chosen_by_model: true,
                    template: None,
                    input: None,
                    encoder,
                    screen,
                };
                self.run_tool(request, call.directives.retry, (call.rules.log_violations, &call.step), place).await
            }
        }
    }

    fn names<'a>(&'a self, call: &AgentCall, tool: &'a OfferedTool) -> [&'a str; 2] {
        let declared = match call.offered[tool.offer].target {
            Equipment::Tool(id) => &self.program[id].name,
            Equipment::Pipeline(id) => &self.program[id].name,
        };
        [&tool.owner, declared]
    }

    async fn approve(&self, call: &AgentCall, tool: &OfferedTool, args: &Value, place: &EffectPath) -> Flow<()> {
        let method = method(call, tool);
        if !call.rules.tools.needs_approval(&self.names(call, tool), method) {
            return Ok(());
        }
        let name = method.map_or_else(|| tool.owner.clone(), |method| format!("{}.{method}", tool.owner));
        let question =
            Question::Approval { agent: self.program[call.agent].name.clone(), tool: name.clone(), args: args.clone() };
        match objection(&self.verdict(question, &place.child("approval")).await?) {
            Some(objection) => Err(Failure::new(
                ErrorKind::PolicyViolation,
                format!("a person refused the call of `{name}`{objection}"),
            )
            .into()),
            None => Ok(()),
        }
    }
}

fn method<'a>(call: &AgentCall, tool: &'a OfferedTool) -> Option<&'a str> {
    matches!(call.offered[tool.offer].target, Equipment::Tool(_)).then_some(&tool.spec.name)
}

/// The tool specs to send to a provider, in the same order as `tools`. Each is named after its method, or
/// `Owner_method` if two tools have a method of the same name.
pub(super) fn wire_specs(tools: &[OfferedTool]) -> Vec<ToolSpec> {
    let mut specs: Vec<ToolSpec> = Vec::new();
    for (index, tool) in tools.iter().enumerate() {
        let shared = tools.iter().filter(|other| other.spec.name == tool.spec.name).count() > 1;
        let name = if shared { format!("{}_{}", tool.owner, tool.spec.name) } else { tool.spec.name.clone() };
        let allowed =
            |character: char| if character.is_ascii_alphanumeric() || character == '-' { character } else { '_' };
        let mut name: String = name.chars().map(allowed).take(NAME_LIMIT).collect();
        if specs.iter().any(|earlier| earlier.name == name) {
            name = format!("{name:.width$}_{index}", width = NAME_LIMIT - 8);
        }
        specs.push(ToolSpec { name, ..tool.spec.clone() });
    }
    specs
}
