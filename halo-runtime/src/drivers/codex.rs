//! The `codex` CLI: its flags, and the lines of `codex exec --json`.

use std::collections::HashSet;

use halo_core::value::Value;
use tokio::process::Command;

use super::endpoint::{CALL_SECONDS, RESULT_BYTES};
use super::transcript::{Step, Terminal, Verdict};
use super::{CliAdapter, Launch, text, tokens};
use crate::config::Tokens;

const KEY_VARIABLE: &str = "CODEX_API_KEY";
/// The MCP token is passed in this variable because other users can read a command line, but not an environment.
const TOKEN_VARIABLE: &str = "HALO_MCP_TOKEN";
/// The CLI cuts the middle out of a tool result with more tokens than this. It counts four bytes as one
/// token, and may first encode the result as JSON, where escaping can turn one byte into six.
const RESULT_TOKENS: u32 = RESULT_BYTES * 2;
const BUILTIN_TOOLS: &[&str] = &["shell", "apply_patch", "web_search", "view_image"];
/// Features to turn off. The last would retry a lost connection forever, and the others would give the
/// agent tools that the program has not equipped it with.
const UNWANTED_FEATURES: &[&str] = &[
    "apps",
    "browser_use",
    "computer_use",
    "goals",
    "image_generation",
    "multi_agent",
    "multi_agent_v2",
    "plugins",
    "sleep_tool",
    "tool_suggest",
    "unbounded_connection_retries",
];

#[derive(Default)]
pub(super) struct Codex {
    max_calls: Option<usize>,
    /// The ids of the tool calls seen so far. The CLI first reports some calls when they start, and
    /// others only when they end.
    calls: HashSet<String>,
    answer: String,
}

impl CliAdapter for Codex {
    const PROGRAM: &str = "codex";
    const PROGRAM_VARIABLE: &str = "HALO_CODEX_BIN";
    const PACKAGE: &str = "@openai/codex";
    const KEY_VARIABLES: &[&str] = &[KEY_VARIABLE];
    const VENDORS: &[&str] = &["OPENAI_", "AWS_", "AZURE_"];

    fn prepare(&mut self, launch: &Launch, command: &mut Command) -> Result<String, String> {
        let request = launch.request;
        if let Some(name) = request.builtin_tools.iter().find(|name| !BUILTIN_TOOLS.contains(&name.as_str())) {
            return Err(format!("it has no built-in tool `{name}`, only {}", BUILTIN_TOOLS.join(", ")));
        }
        if launch.settings.max_tokens.is_some() {
            return Err("it has no setting for `max_tokens`".into());
        }
        self.max_calls = request.max_steps.map(|steps| steps as usize);
        let has = |name: &str| request.builtin_tools.iter().any(|listed| listed == name);
        // Ignore the user's config, which may add MCP servers that the run's policies would not cover.
        command.args(["exec", "--json", "--skip-git-repo-check", "--ephemeral", "--ignore-user-config"]);
        // `apply_patch` cannot be disabled, but a read-only sandbox rejects every patch.
        command.args(["--sandbox", if has("apply_patch") { "workspace-write" } else { "read-only" }]);
        command.args(launch.model.iter().flat_map(|model| ["--model", model]));

        let mut settings: Vec<(String, toml::Value)> = vec![
            ("approval_policy".into(), "never".into()),
            ("agents.enabled".into(), false.into()),
            ("web_search".into(), if has("web_search") { "live" } else { "disabled" }.into()),
            ("features.shell_tool".into(), has("shell").into()),
            ("features.unified_exec".into(), has("shell").into()),
            ("features.view_image".into(), has("view_image").into()),
        ];
        settings.extend(UNWANTED_FEATURES.iter().map(|feature| (format!("features.{feature}"), false.into())));
        settings.extend(request.system.as_deref().map(|system| ("developer_instructions".into(), system.into())));
        settings.extend(launch.settings.effort.map(|effort| ("model_reasoning_effort".into(), effort.name().into())));
        // Use a custom base URL only when there is an API key, so that the user's login is never sent to it.
        if let (Some(url), Some(_)) = (launch.config.env("OPENAI_BASE_URL"), launch.config.env(KEY_VARIABLE)) {
            let provider = toml::toml! { name = "halo" base_url = url env_key = KEY_VARIABLE };
            settings
                .extend([("model_provider".into(), "halo".into()), ("model_providers.halo".into(), provider.into())]);
        }
        if let Some(endpoint) = launch.endpoint {
            command.env(TOKEN_VARIABLE, &endpoint.token);
            settings.push(("tool_output_token_limit".into(), RESULT_TOKENS.into()));
            for (name, url) in endpoint.servers.iter().cloned() {
                // Keep the tools out of code mode, where the model sees only the first and last 5,000
                // tokens of what its script prints.
                let server = toml::toml! {
                    url = url
                    bearer_token_env_var = TOKEN_VARIABLE
                    required = true
                    default_tools_approval_mode = "approve"
                    tool_timeout_sec = CALL_SECONDS
                    omit_tools_from = ["code_mode", "deferred"]
                };
                settings.push((format!("mcp_servers.{name}"), server.into()));
            }
        }
        for (key, value) in settings {
            command.args(["--config", &format!("{key}={value}")]);
        }
        command.arg("-");
        Ok(request.prompt.clone())
    }

    fn read(&mut self, line: &Value) -> Vec<Step> {
        let count = |key| tokens(line, &[key]);
        let tokens = Tokens {
            input: count("input_tokens"),
            cached: count("cached_input_tokens"),
            cache_written: count("cache_write_input_tokens"),
            output: count("output_tokens"),
        };
        let end = |verdict, text| vec![Step::Terminal(Terminal { verdict, text, tokens, cost: None })];
        match (text(line, "type"), line.get("item")) {
            ("item.completed", Some(item)) if text(item, "type") == "agent_message" => {
                self.answer = text(item, "text").into();
                vec![Step::Text(self.answer.clone())]
            }
            (kind @ ("item.started" | "item.completed"), Some(item)) => {
                let steps = self.call(item, kind == "item.completed");
                match self.max_calls.filter(|limit| self.calls.len() > *limit) {
                    Some(limit) => end(Verdict::CutShort, format!("it went past `max_steps`, which is {limit}")),
                    None => steps,
                }
            }
            ("turn.completed", _) => end(Verdict::Success, std::mem::take(&mut self.answer)),
            // Only `turn.failed` is final. The CLI also prints a line of type `error` for each retry.
            ("turn.failed", _) => {
                let message = line.get("error").map(|error| text(error, "message")).unwrap_or_default();
                let is_refused = (401..=404).any(|status| message.contains(&format!("status {status}")));
                end(if is_refused { Verdict::Hopeless } else { Verdict::Failed }, message.into())
            }
            _ => Vec::new(),
        }
    }
}

impl Codex {
    fn call(&mut self, item: &Value, has_ended: bool) -> Vec<Step> {
        let field = |key| item.get(key).cloned().unwrap_or_default();
        let (name, args) = match text(item, "type") {
            "mcp_tool_call" => (format!("mcp__{}__{}", text(item, "server"), text(item, "tool")), field("arguments")),
            "command_execution" => ("shell".into(), Value::object([("command", field("command"))])),
            "file_change" => ("apply_patch".into(), Value::object([("changes", field("changes"))])),
            "web_search" => ("web_search".into(), Value::object([("query", field("query"))])),
            _ => return Vec::new(),
        };
        let call_id = text(item, "id").to_owned();
        let is_new = self.calls.insert(call_id.clone());
        let is_error = !matches!(text(item, "status"), "completed" | "") || !field("error").is_null();
        let started = is_new.then(|| Step::ToolUse { call_id: call_id.clone(), name, args });
        started.into_iter().chain(has_ended.then_some(Step::ToolResult { call_id, is_error })).collect()
    }
}
