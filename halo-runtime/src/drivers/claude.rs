//! The `claude` CLI: its flags, and its `stream-json` lines.

use std::io::Write;

use halo_check::ir::Effort;
use halo_core::value::Value;
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::process::Command;

use super::endpoint::{CALL_SECONDS, Endpoint};
use super::transcript::{Step, Terminal, Verdict};
use super::{CliAdapter, Launch, text, tokens};
use crate::config::Tokens;

/// Values of an assistant line's `error` field for which running the CLI again would fail in the same way.
const HOPELESS_ERRORS: &[&str] = &["authentication_failed", "billing_error"];

#[derive(Default)]
pub(super) struct Claude {
    /// The MCP settings go in a file because they contain the bearer token, which other users could
    /// read on a command line. Only its owner can open the file, and it is removed when the call ends.
    mcp_config: Option<NamedTempFile>,
    is_hopeless: bool,
}

impl CliAdapter for Claude {
    const PROGRAM: &str = "claude";
    const PROGRAM_VARIABLE: &str = "HALO_CLAUDE_BIN";
    const PACKAGE: &str = "@anthropic-ai/claude-code";
    const KEY_VARIABLES: &[&str] = &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"];
    const VENDORS: &[&str] = &["ANTHROPIC_", "AWS_", "AZURE_", "CLOUDSDK_"];

    fn prepare(&mut self, launch: &Launch, command: &mut Command) -> Result<String, String> {
        let Launch { request, endpoint, .. } = launch;
        let file = mcp_config(*endpoint).map_err(|error| format!("cannot write its MCP settings: {error}"))?;
        command.args(["--print", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]);
        command.arg("--mcp-config").arg(self.mcp_config.insert(file).path()).arg("--strict-mcp-config");
        // `--tools` takes whole tools, while `--allowedTools` also takes rules such as `Bash(git diff:*)`.
        let builtin: Vec<_> = request.builtin_tools.iter().filter_map(|rule| rule.split('(').next()).collect();
        command.args(["--tools", &builtin.join(","), "--permission-mode", "dontAsk"]);
        command.args(["--disable-slash-commands", "--no-session-persistence"]);
        let servers = endpoint.iter().flat_map(|endpoint| &endpoint.servers).map(|(name, _)| format!("mcp__{name}"));
        let allowed: Vec<_> = servers.chain(request.builtin_tools.iter().cloned()).collect();
        let options = [
            ("--allowedTools", (!allowed.is_empty()).then(|| allowed.join(","))),
            ("--model", launch.model.map(str::to_owned)),
            ("--max-turns", request.max_steps.map(|steps| steps.to_string())),
            ("--max-budget-usd", request.budget.map(|dollars| dollars.to_string())),
            ("--system-prompt", request.system.clone()),
        ];
        for (flag, value) in options {
            command.args(value.iter().flat_map(|value| [flag, value]));
        }
        // Pass the base URL on too, so that a key from `.env` goes to the server that `.env` names.
        command.envs(launch.config.env("ANTHROPIC_BASE_URL").map(|url| ("ANTHROPIC_BASE_URL", url)));
        command.envs(launch.settings.max_tokens.map(|limit| ("CLAUDE_CODE_MAX_OUTPUT_TOKENS", limit.to_string())));
        // The variable wins over `--effort`, so the flag would lose to one that the user's shell has set. The CLI has
        // no level below `low`.
        let effort = launch.settings.effort.filter(|effort| !matches!(effort, Effort::None | Effort::Minimal));
        command.envs(effort.map(|effort| ("CLAUDE_CODE_EFFORT_LEVEL", effort.name())));
        // Without `client_composed`, the CLI would run a leading `/command`, and read any file that the
        // text names after an `@`, even with its tools off.
        let message = json!({ "role": "user", "content": request.prompt });
        Ok(format!("{}\n", json!({ "type": "user", "message": message, "client_composed": true })))
    }

    fn read(&mut self, line: &Value) -> Vec<Step> {
        match text(line, "type") {
            role @ ("assistant" | "user") => {
                self.is_hopeless |= HOPELESS_ERRORS.contains(&text(line, "error"));
                let blocks = line.get("message").and_then(|message| message.get("content")?.as_array());
                blocks
                    .unwrap_or_default()
                    .iter()
                    .flat_map(|block| step(role, block).into_iter().chain(tool_output(block)))
                    .collect()
            }
            "result" => vec![Step::Terminal(self.terminal(line))],
            _ => Vec::new(),
        }
    }
}

impl Claude {
    fn terminal(&self, line: &Value) -> Terminal {
        let (subtype, result) = (text(line, "subtype"), text(line, "result"));
        let status = line.get("api_error_status").and_then(|status| status.as_number()?.to_integer());
        let is_refused = matches!(status, Some(401..=404)) || result.contains("/login");
        let verdict = match subtype {
            // An API error has the subtype `success` too.
            "success" if line.get("is_error") != Some(&Value::Bool(true)) => Verdict::Success,
            "error_max_budget_usd" => Verdict::OverBudget,
            _ if self.is_hopeless || is_refused => Verdict::Hopeless,
            _ => Verdict::Failed,
        };
        let errors = line.get("errors").and_then(Value::as_array).unwrap_or_default();
        let text = match (result, errors) {
            ("", []) if verdict != Verdict::Success => subtype.into(),
            ("", [_, ..]) => {
                format!("{} ({subtype})", errors.iter().map(Value::to_text).collect::<Vec<_>>().join("; "))
            }
            _ => result.into(),
        };
        let tokens = Tokens {
            input: tokens(line, &["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]),
            cached: tokens(line, &["cache_read_input_tokens"]),
            cache_written: tokens(line, &["cache_creation_input_tokens"]),
            output: tokens(line, &["output_tokens"]),
        };
        let cost = line.get("total_cost_usd").and_then(Value::as_number).map(|dollars| dollars.to_f64());
        Terminal { verdict, text, tokens, cost }
    }
}

fn step(role: &str, block: &Value) -> Option<Step> {
    Some(match (role, text(block, "type")) {
        ("assistant", "text") => Step::Text(text(block, "text").into()),
        ("assistant", "tool_use") => Step::ToolUse {
            call_id: text(block, "id").into(),
            name: text(block, "name").into(),
            args: block.get("input").cloned().unwrap_or_default(),
        },
        ("user", "tool_result") => Step::ToolResult {
            call_id: text(block, "tool_use_id").into(),
            is_error: block.get("is_error") == Some(&Value::Bool(true)),
        },
        _ => return None,
    })
}

fn tool_output(block: &Value) -> Option<Step> {
    let has_succeeded = text(block, "type") == "tool_result" && block.get("is_error") != Some(&Value::Bool(true));
    let content = block.get("content").filter(|_| has_succeeded)?.clone();
    Some(Step::ToolOutput { call_id: text(block, "tool_use_id").into(), content })
}

fn mcp_config(endpoint: Option<&Endpoint>) -> std::io::Result<NamedTempFile> {
    let mut servers = serde_json::Map::new();
    if let Some(endpoint) = endpoint {
        let headers = json!({ "Authorization": format!("Bearer {}", endpoint.token) });
        for (name, url) in &endpoint.servers {
            let server = json!({ "type": "http", "url": url, "headers": headers, "timeout": CALL_SECONDS * 1000 });
            servers.insert(name.clone(), server);
        }
    }
    let mut file = tempfile::Builder::new().prefix("halo-mcp-").suffix(".json").tempfile()?;
    file.write_all(json!({ "mcpServers": servers }).to_string().as_bytes())?;
    Ok(file)
}
