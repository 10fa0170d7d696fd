//! Tool declarations: the only place where `Env` can be read.

use halo_syntax::ast::{self, BinaryOp, Expr, ExprKind, Invocation, Segment, StrPart};
use rustc_hash::FxHashMap;

use super::arguments::Takes;
use super::{Checker, Glossary};
use crate::diagnostic::codes;
use crate::ir::{ModelId, ModelKind, Setting, SettingPart, Tool, ToolId, ToolProvider};
use crate::model;
use crate::symbol::SymbolKind;

const PROVIDERS: Glossary = &[
    ("Signals", "`Signals(mark_done, …)`: methods that only record that they were called."),
    ("Host", "`Host { read status(id: String) -> String }`: functions that your application supplies."),
    ("MCP", "`MCP(\"command args\")` or `MCP(url: …, apiKey: …, headers: {…})`: the tools of an MCP server."),
    ("REST", "`REST(url, apiKey: …, headers: {…})`: requests to paths under a URL."),
    ("POST", "`POST(url, apiKey: …, headers: {…})`: posts JSON to a URL."),
    ("Bash", "`Bash(cwd: …, env: {…})`: runs shell commands."),
    ("Workspace", "`Workspace(dir, write: false)`: the files in one folder."),
    ("SQLite", "`SQLite(path, write: false)`: a database file."),
    ("PostgreSQL", "`PostgreSQL(url, write: false)`: a database server."),
    (
        "Index",
        "`Index(location, write: false, encoder: …)`: search by meaning and by keyword, in a file or PostgreSQL.",
    ),
];

const DEFAULT_ENCODER: &str = "local/default";
const SETTING: &str = "a string or `Env.NAME`";

impl<'a> Checker<'a> {
    pub(super) fn lower_tools(&mut self) {
        for (id, (declaration, tool)) in (0..).map(ToolId).zip(self.names.tools.clone()) {
            self.broken = declaration.broken;
            let reported = self.diagnostics.len();
            let provider = self.provider(id, tool);
            if provider.is_none() || self.broken || self.diagnostics.len() > reported {
                self.unknown_tools.insert(id);
            }
            self.program.tools.push(Tool {
                name: tool.name.text.to_string(),
                doc: declaration.docs.clone(),
                provider: provider.unwrap_or(ToolProvider::Signals(Vec::new())),
                file: tool.name.span.file,
            });
        }
    }

    /// A tool's methods, where they are known before it runs.
    pub(super) fn methods(&self, id: ToolId) -> Option<Vec<&str>> {
        Some(match &self.program[id].provider {
            _ if self.unknown_tools.contains(&id) => return None,
            ToolProvider::Signals(names) => names.iter().map(String::as_str).collect(),
            ToolProvider::Host(methods) => methods.iter().map(|method| method.name.as_str()).collect(),
            ToolProvider::McpStdio { .. } | ToolProvider::McpHttp { .. } | ToolProvider::Http { .. } => return None,
            ToolProvider::Bash { .. } => vec!["run"],
            ToolProvider::Workspace { .. } => vec!["read", "write", "list", "open"],
            ToolProvider::Sqlite { .. } | ToolProvider::Postgres { .. } => vec!["query", "insert"],
            ToolProvider::Index { .. } => vec!["search", "add", "remove"],
        })
    }

    /// Whether the tool has the method, as far as is known.
    pub(super) fn check_method(&mut self, id: ToolId, method: &ast::Name) -> bool {
        if self.notes.completes(method.span) {
            let methods: Vec<String> = self.methods(id).into_iter().flatten().map(Into::into).collect();
            self.offer_words(method.span, SymbolKind::Method, methods);
        }
        if let Some(declared) = self.find_host_method(id, method) {
            self.note(method.span, |this| this.method_symbol(declared.written));
        }
        let Some(methods) = self.methods(id).filter(|methods| !methods.contains(&&*method.text)) else {
            return true;
        };
        if !method.is_missing() {
            let help = format!("write {}", super::one_of(&methods));
            let nearest = self.nearest(&method.text, methods);
            let message = format!("`{}` has no method `{}`", self.program[id].name, method.text);
            self.report(codes::UNKNOWN_METHOD, method.span, message).help(help).suggest(nearest);
        }
        false
    }

    fn provider(&mut self, id: ToolId, tool: &'a ast::Tool) -> Option<ToolProvider> {
        let written = &tool.provider;
        let unknown = (codes::UNKNOWN_PROVIDER, "a kind of tool");
        Some(match self.known_word(&written.name, PROVIDERS, SymbolKind::Rule, unknown)? {
            "Signals" => ToolProvider::Signals(self.signals(written)),
            "Host" => ToolProvider::Host(self.lower_host_methods(id, tool)),
            "MCP"
                if written
                    .arguments
                    .iter()
                    .any(|argument| argument.name.as_ref().is_some_and(|name| name.text == "url")) =>
            {
                let [url, api_key, headers] =
                    self.arguments_of(written, Takes::new(["url", "apiKey", "headers"], 0, 1));
                let headers = self.headers(headers, api_key.is_some());
                let api_key = api_key.and_then(|key| self.setting(key));
                ToolProvider::McpHttp { url: self.setting(url?)?, api_key, headers }
            }
            "MCP" => {
                let [command, env] = self.arguments_of(written, Takes::new(["command", "env"], 1, 1));
                ToolProvider::McpStdio { env: self.environment(env), command: self.setting(command?)? }
            }
            kind @ ("REST" | "POST") => {
                let [url, api_key, headers] =
                    self.arguments_of(written, Takes::new(["url", "apiKey", "headers"], 1, 1));
                let headers = self.headers(headers, api_key.is_some());
                let api_key = api_key.and_then(|key| self.setting(key));
                ToolProvider::Http { url: self.setting(url?)?, api_key, headers, post: kind == "POST" }
            }
            "Bash" => {
                let [cwd, env] = self.arguments_of(written, Takes::new(["cwd", "env"], 1, 0));
                ToolProvider::Bash { cwd: cwd.and_then(|cwd| self.setting(cwd)), env: self.environment(env) }
            }
            "Workspace" => self.store(written, "dir").map(|(dir, write)| ToolProvider::Workspace { dir, write })?,
            "Index" => self.index(written)?,
            "SQLite" => self.store(written, "path").map(|(path, write)| ToolProvider::Sqlite { path, write })?,
            _ => self.store(written, "url").map(|(url, write)| ToolProvider::Postgres { url, write })?,
        })
    }

    fn signals(&mut self, written: &Invocation) -> Vec<String> {
        let mut seen = FxHashMap::default();
        let mut names = Vec::new();
        for argument in self.variadic(written, "name") {
            let Some(name) = self.name(argument, "the name of a signal") else { continue };
            match seen.insert(name.text.clone(), name.span) {
                Some(first) => self.duplicate("signal", &name, first),
                None => names.push(name.text.into()),
            }
        }
        names
    }

    /// Where a workspace or a database is, and whether it may be written.
    fn store(&mut self, written: &Invocation, place: &'static str) -> Option<(Setting, bool)> {
        let [place, write] = self.arguments_of(written, Takes::new([place, "write"], 1, 1));
        let write = self.flag(write);
        Some((self.setting(place?)?, write?))
    }

    fn index(&mut self, written: &Invocation) -> Option<ToolProvider> {
        let [location, write, encoder, table] =
            self.arguments_of(written, Takes::new(["location", "write", "encoder", "table"], 1, 1));
        let (write, table) = (self.flag(write), table.and_then(|table| self.setting(table)));
        let id = encoder.map_or(Some(DEFAULT_ENCODER), |encoder| self.encoder(encoder));
        let (location, write) = (self.setting(location?)?, write?);
        self.program.models.push(id?.into());
        Some(ToolProvider::Index { location, write, encoder: ModelId(self.program.models.len() as u32 - 1), table })
    }

    fn encoder<'e>(&mut self, written: &'e Expr) -> Option<&'e str> {
        const WANTED: &str = "an embedding model's id in quotes, such as `\"openai/text-embedding-3-small\"`";
        let ExprKind::String(string) = &written.kind else { return self.invalid(written, WANTED) };
        let id = self.plain(string)?;
        if let Ok((provider, _, kind)) = model::split(id)
            && (provider == "anthropic" || !matches!(kind, ModelKind::Api | ModelKind::Local))
        {
            self.report(codes::INVALID_MODEL, written.span, format!("`{provider}` has no embedding models"))
                .help("leave `encoder` out to use the one that runs on this machine");
        }
        self.check_model(id, written.span);
        Some(id)
    }

    fn environment(&mut self, written: Option<&Expr>) -> Vec<(String, Setting)> {
        let mut seen = FxHashMap::default();
        let mut variables = Vec::new();
        for (name, value) in self.entries(written, "an object, such as `{ TOKEN: Env.TOKEN }`") {
            if let Some(first) = seen.insert(&name.text, name.span) {
                self.duplicate("variable", name, first);
            }
            variables.extend(self.setting(value).map(|value| (name.text.to_string(), value)));
        }
        variables
    }

    fn headers(&mut self, written: Option<&Expr>, has_key: bool) -> Vec<(String, Setting)> {
        let mut seen = FxHashMap::default();
        let mut headers = Vec::new();
        for (name, value) in self.entries(written, "an object, such as `{ \"x-api-key\": Env.KEY }`") {
            let lower = name.text.to_ascii_lowercase();
            if let Some(first) = seen.insert(lower.clone(), name.span) {
                self.duplicate("header", name, first);
            }
            if let Err(message) = crate::header::check_name(&name.text) {
                self.report(codes::INVALID_ARGUMENT, name.span, message);
            } else if has_key && lower == "authorization" {
                self.report(codes::INVALID_ARGUMENT, name.span, "`apiKey` already sets this header").help("keep one");
            }
            headers.extend(self.setting(value).map(|value| (lower.to_string(), value)));
        }
        headers
    }

    fn entries<'e>(&mut self, written: Option<&'e Expr>, expected: &str) -> &'e [(ast::Name, Expr)] {
        match written.map(|written| (written, &written.kind)) {
            None => &[],
            Some((_, ExprKind::Object(entries))) => entries,
            Some((other, _)) => self.invalid(other, expected).unwrap_or_default(),
        }
    }

    fn setting(&mut self, written: &Expr) -> Option<Setting> {
        let variable = |name: &str, default: Option<&str>| SettingPart::Env {
            name: name.into(),
            default: default.map(Into::into),
        };
        let parts = match &written.kind {
            ExprKind::String(string) => {
                let part = |part: &StrPart| match part {
                    StrPart::Text(text) => Some(vec![SettingPart::Text(text.clone())]),
                    StrPart::Placeholder { value, .. } => Some(self.setting(value)?.0),
                    StrPart::If { span, .. } | StrPart::For { span, .. } => {
                        self.report(codes::INVALID_ARGUMENT, *span, "a tool's setting cannot hold a block");
                        None
                    }
                };
                string.parts.iter().map(part).collect::<Option<Vec<_>>>()?.concat()
            }
            ExprKind::Path(path) => vec![variable(self.variable(path)?, None)],
            ExprKind::Binary { op: BinaryOp::Coalesce, left, right, .. } => match &left.kind {
                ExprKind::Path(path) => vec![variable(self.variable(path)?, Some(self.text(right)?))],
                ExprKind::Binary { op: BinaryOp::Coalesce, .. } => {
                    return self.invalid(right, "only one default, as in `Env.NAME ?? 'text'`");
                }
                _ => return self.invalid(left, "`Env.NAME` before `??`"),
            },
            ExprKind::Binary { op: BinaryOp::Add, left, right, .. } => {
                let (left, right) = (self.setting(left), self.setting(right));
                [left?.0, right?.0].concat()
            }
            _ => return self.invalid(written, SETTING),
        };
        Some(Setting(parts))
    }

    fn variable<'e>(&mut self, path: &'e ast::Path) -> Option<&'e str> {
        self.offer_words(path.root.span, SymbolKind::Variable, ["Env"]);
        match &path.segments[..] {
            [Segment::Field(name)] if path.root.text == "Env" => return Some(&name.text),
            _ if path.root.is_missing() => {}
            _ => _ = self.report(codes::INVALID_ARGUMENT, path.span, format!("expected {SETTING}")),
        }
        None
    }
}
