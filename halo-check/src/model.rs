//! Model ids, and what each kind of model is able to honour.

use std::collections::BTreeMap;

use crate::ir::{AgentCall, Effort, ModelKind, Structured};

/// The providers that need no entry in `halo.toml`.
#[rustfmt::skip]
pub const PROVIDERS: &[&str] = &[
    "openai", "anthropic", "google", "ollama", "openrouter", "azure", "bedrock", "vertex", "local", "learned", "claude",
    "codex",
];

/// The names that `halo.toml` adds to those that a program may use.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    pub providers: Vec<String>,
    /// The id that each alias stands for, or `None` if that depends on a variable which is not set.
    pub aliases: BTreeMap<String, Option<String>>,
}

/// Splits an id into its provider, the model's name there, and what runs it. A provider that is
/// not built in is taken for one of `halo.toml`. A driver's name is `cli` or `cli/<model>`.
pub fn split(id: &str) -> Result<(&str, &str, ModelKind), String> {
    let Some((provider, name)) = id.split_once('/') else {
        let families = [("gpt-", "openai"), ("claude-", "anthropic"), ("gemini-", "google")];
        return match families.iter().find(|(family, _)| id.starts_with(family)) {
            Some((_, provider)) => Ok((provider, id, ModelKind::Api)),
            None => Err(format!("the model `{id}` names no provider, as `ollama/{id}` or `openai/{id}` would")),
        };
    };
    if provider.is_empty() || name.is_empty() {
        return Err(format!("`{id}` is not a model id: write `provider/name`"));
    }
    match provider {
        "gemini" => Ok(("google", name, ModelKind::Api)),
        "local" => Ok((provider, name, ModelKind::Local)),
        "learned" => Ok((provider, name, ModelKind::Learned)),
        "claude" | "codex" if name == "cli" || name.starts_with("cli/") => Ok((provider, name, ModelKind::Cli)),
        "claude" | "codex" => {
            let api = if provider == "claude" { "anthropic" } else { "openai" };
            Err(format!("`{id}` is not a model id: write `{provider}/cli` for the driver, or `{api}/…` for the API"))
        }
        _ => Ok((provider, name, ModelKind::Api)),
    }
}

/// Whether the name of a model or an encoder is a path on this machine, and not a repository on the hub.
pub fn is_path(name: &str) -> bool {
    name.starts_with('.') || std::path::Path::new(name).is_absolute()
}

/// Names a rule of the call that this kind of model cannot honour, and says why.
pub fn unenforceable(call: &AgentCall, kind: ModelKind) -> Option<String> {
    if kind != ModelKind::Cli {
        let reason = "`builtin_tools` needs a CLI driver, such as `claude/cli`";
        return (!call.builtin_tools.is_empty()).then(|| reason.into());
    }
    let rules = &call.rules;
    if !rules.tools.approve.is_empty() {
        return Some("`ApproveTools` cannot be enforced on a CLI driver, which cannot wait for a person".into());
    }
    if let Some(mode @ (Structured::Grammar | Structured::OpenaiJson)) = rules.structured {
        return Some(format!("`{mode}` cannot be enforced on a CLI driver, which does its own decoding"));
    }
    let guards_tools = !(rules.screen.is_empty() && rules.tools.allow.is_empty() && rules.tools.deny.is_empty());
    let reason = "rules on tool traffic cannot be enforced on `builtin_tools`, which run inside the CLI";
    (guards_tools && !call.builtin_tools.is_empty()).then(|| reason.into())
}

/// Names each setting of the call that this model does not take.
pub fn unsupported_settings(call: &AgentCall, provider: &str, kind: ModelKind) -> impl Iterator<Item = String> {
    let settings = &call.settings;
    let sampling = [
        ("temperature", settings.temperature.is_some()),
        ("top_p", settings.top_p.is_some()),
        ("seed", settings.seed.is_some()),
    ];
    let sampling = sampling.into_iter().filter(move |(_, is_set)| *is_set && kind == ModelKind::Cli);
    let effort = settings.effort.and_then(|effort| {
        let model = match (provider, effort) {
            ("local", Effort::None) => return None,
            ("local", _) => "the embedded model, which does not reason",
            ("claude", Effort::None | Effort::Minimal) => "`claude`, whose lowest is `low`",
            _ => return None,
        };
        Some(format!("`effort: {}` cannot be set on {model}", effort.name()))
    });
    sampling.map(|(name, _)| format!("`{name}` cannot be set on a CLI driver")).chain(effort)
}

/// Names a setting of the call that none of its models, those of its `@cascade` included, has a use for.
pub fn unused_setting(call: &AgentCall, kinds: &[ModelKind]) -> Option<String> {
    if !kinds.contains(&ModelKind::Learned) {
        return call.precision.map(|_| "`precision` needs a `learned/` model".into());
    }
    let settings = &call.settings;
    let for_writing = [
        ("temperature", settings.temperature.is_some_and(|temperature| temperature > 0.0)),
        ("top_p", settings.top_p.is_some()),
        ("max_tokens", settings.max_tokens.is_some()),
        ("effort", settings.effort.is_some()),
        ("stop", !settings.stop.is_empty()),
        ("tools", !call.offered.is_empty()),
    ];
    let is_alone = kinds.iter().all(|kind| *kind == ModelKind::Learned);
    let (name, _) = for_writing.iter().find(|(_, is_set)| *is_set && is_alone)?;
    Some(format!("`{name}` cannot be set on a learned model, which only chooses and copies"))
}

/// What one driver lacks although others have it.
pub(crate) fn beyond_driver(call: &AgentCall, provider: &str) -> Option<String> {
    const CODEX_TOOLS: [&str; 4] = ["shell", "apply_patch", "web_search", "view_image"];
    if provider != "codex" {
        return None;
    }
    match call.builtin_tools.iter().find(|name| !CODEX_TOOLS.contains(&name.as_str())) {
        Some(name) => Some(format!("`codex` has no built-in tool `{name}`; it has {}", CODEX_TOOLS.join(", "))),
        None => call.settings.max_tokens.map(|_| "`max_tokens` cannot be set on `codex`".into()),
    }
}
