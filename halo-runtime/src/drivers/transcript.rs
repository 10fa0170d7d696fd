//! Turns a CLI's steps into events and artifacts. Nothing here interprets the text that the agent wrote.

use halo_core::effect::{Artifact, DriverReport, DriverRequest, EffectError, Usage};
use halo_core::event::Event;
use halo_core::value::Value;
use halo_core::{ErrorKind, json, screen};

use crate::config::{Config, Tokens};
use crate::stream::Reporter;
use crate::tools::Secrets;

/// One thing that a CLI did, in a form that is the same for every CLI.
pub(super) enum Step {
    /// `name` is as the CLI gave it, such as `mcp__orch__mark_done`.
    ToolUse {
        call_id: String,
        name: String,
        args: Value,
    },
    ToolResult {
        call_id: String,
        is_error: bool,
    },
    /// The output of a successful tool call: a string, or a list of MCP content blocks.
    ToolOutput {
        call_id: String,
        content: Value,
    },
    Text(String),
    Terminal(Terminal),
}

pub(super) struct Terminal {
    pub verdict: Verdict,
    /// The agent's answer, or the CLI's error message.
    pub text: String,
    pub tokens: Tokens,
    /// In US dollars, if the CLI reports it.
    pub cost: Option<f64>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Success,
    Failed,
    /// Halo stopped the CLI for exceeding `max_steps`, because the CLI has no such limit of its own.
    CutShort,
    /// Running the CLI again cannot help, for example because it is not logged in.
    Hopeless,
    OverBudget,
}

pub(super) struct Transcript<'a> {
    request: &'a DriverRequest,
    reporter: &'a Reporter,
    secrets: &'a Secrets,
    artifacts: Vec<Artifact>,
    results: Vec<(String, Value)>,
    terminal: Option<Terminal>,
    /// The last line that was not a JSON object.
    stray: Option<String>,
}

impl<'a> Transcript<'a> {
    pub fn new(request: &'a DriverRequest, reporter: &'a Reporter, secrets: &'a Secrets) -> Self {
        Self { request, reporter, secrets, artifacts: Vec::new(), results: Vec::new(), terminal: None, stray: None }
    }

    pub fn record(&mut self, step: Step) {
        match step {
            Step::ToolUse { call_id, name, args } => {
                self.artifacts.push(Artifact::ToolCall { call_id: call_id.clone(), name: self.bare_name(&name) });
                // The MCP endpoint is what rejects a blocked call. Screening here only keeps the
                // arguments out of the event.
                let args = self.secrets.mask_value(args).ok();
                let args = args.and_then(|args| screen::value(&self.request.screen, "a tool call", args).ok());
                self.reporter.event(Event::DriverToolUse { call_id, name, args: args.unwrap_or_default() });
            }
            Step::ToolOutput { call_id, content } if self.request.keeps_results => self.keep_result(&call_id, &content),
            Step::ToolOutput { .. } => {}
            Step::ToolResult { call_id, is_error } => {
                self.artifacts.push(Artifact::ToolResult { call_id: call_id.clone(), is_error });
                self.reporter.event(Event::DriverToolResult { call_id, is_error });
            }
            Step::Text(text) => self.reporter.partial_text(&self.secrets.mask(&text)),
            Step::Terminal(terminal) => self.terminal = Some(terminal),
        }
    }

    /// Keeps a tool's result as a source for the answer, unless `Block` rejects it.
    fn keep_result(&mut self, id: &str, content: &Value) {
        let calls = self.artifacts.iter().filter_map(|artifact| match artifact {
            Artifact::ToolCall { call_id, name } => Some((call_id, name)),
            _ => None,
        });
        let Some((number, (_, name))) = (1..).zip(calls).filter(|(_, (call_id, _))| *call_id == id).last() else {
            return;
        };
        let texts = content.as_array().into_iter().flatten().filter_map(|block| block.get("text")?.as_str());
        let text = content.as_str().map_or_else(|| texts.collect::<Vec<_>>().join("\n"), str::to_owned);
        // A list or object reaches the CLI as JSON text. Parse it, because JSON escapes would stop its
        // strings from being matched.
        let parsed = json::read(&text).ok().filter(|value| matches!(value, Value::Array(_) | Value::Object(_)));
        let result = self.secrets.mask_value(parsed.unwrap_or_else(|| text.into())).ok();
        let result = result.and_then(|result| screen::value(&self.request.screen, "a tool's result", result).ok());
        self.results.extend(result.map(|result| (format!("{name}#{number}"), result)));
    }

    fn bare_name(&self, name: &str) -> String {
        // Names may contain `__` themselves, so compare with each offered tool's full name before splitting.
        let offered = self.request.tools.iter().find(|tool| {
            name == format!("mcp__{}__{}", super::endpoint::server_name(&self.request.tools, tool), tool.spec.name)
        });
        let stripped = || Some(name.strip_prefix("mcp__")?.split_once("__")?.1);
        offered.map(|tool| tool.spec.name.as_str()).or_else(stripped).unwrap_or(name).into()
    }

    pub fn note_stray(&mut self, line: String) {
        if !line.trim().is_empty() {
            self.stray = Some(line);
        }
    }

    pub fn stray_line(&self) -> Option<&str> {
        self.stray.as_deref()
    }

    pub fn has_ended(&self) -> bool {
        self.terminal.is_some()
    }

    pub fn was_cut_short(&self) -> bool {
        self.terminal.as_ref().is_some_and(|terminal| terminal.verdict == Verdict::CutShort)
    }

    pub fn finish(mut self, config: &Config) -> Result<DriverReport, EffectError> {
        let id = &self.request.model.id;
        let Some(Terminal { verdict, text, tokens, cost }) = self.terminal else {
            return Err(EffectError::new(ErrorKind::DriverError, format!("`{id}` ended with no result")));
        };
        let (input_tokens, output_tokens) = (tokens.input, tokens.output);
        let usage =
            Usage { input_tokens, output_tokens, cost: cost.or_else(|| config.cost(&self.request.model, tokens)) };
        let success = verdict == Verdict::Success;
        let masked = self.secrets.mask(&text);
        let has_masked = masked != text;
        let text = if success { masked.into_owned() } else { self.secrets.message(&text) };
        let fault = match verdict {
            Verdict::Hopeless => EffectError::new(ErrorKind::DriverError, format!("`{id}` failed: {text}")),
            Verdict::OverBudget => {
                EffectError::new(ErrorKind::PolicyViolation, format!("`{id}` reached `MaxSpend`: {text}"))
            }
            Verdict::Success | Verdict::Failed | Verdict::CutShort => {
                self.artifacts.push(Artifact::Terminal { success });
                return Ok(DriverReport { text, artifacts: self.artifacts, results: self.results, usage, has_masked });
            }
        };
        Err(EffectError { usage, ..fault })
    }
}
