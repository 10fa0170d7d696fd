//! Calls that a pipeline makes to a tool. Commands and queries are literals, so that data can
//! never become code.

use halo_syntax::Span;
use halo_syntax::ast::{self, Argument, Name, StrPart};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::Body;
use super::call::value_of;
use super::flow::{Flow, Typed};
use super::stage::Outcome;
use crate::checker::arguments::{Takes, items};
use crate::checker::one_of;
use crate::checker::policy::{Policy, add_guards};
use crate::checker::taint::Carrier;
use crate::diagnostic::codes;
use crate::ir::{Call, Expr, ExprKind, Rules, Screen, Segment, ToolCall, ToolId, ToolProvider, Type, TypeId};

/// Arguments of an MCP tool that hold prose. Any other may say what the tool acts on.
const PROSE: &[&str] =
    &["text", "message", "content", "body", "subject", "title", "summary", "description", "comment", "note", "prompt"];

/// A call while its arguments are added.
pub(super) struct Draft {
    pub call: ToolCall,
    pub result: TypeId,
    pub writes: bool,
    /// The replies that its arguments may hold.
    carrier: Option<Carrier>,
    /// The string literals in each argument that says what the tool acts on.
    literals: Vec<(SmolStr, Carrier)>,
}

impl Body<'_, '_> {
    pub(super) fn tool_step(
        &mut self,
        id: ToolId,
        written: &ast::Call,
        (requires, inherited): (&[Name], &Rules),
        binding: Option<&str>,
    ) -> (Call, Option<Outcome>) {
        let mut policies = Vec::new();
        for name in requires {
            let Some(policy) = self.checker.required_policies(std::slice::from_ref(name)).pop() else { continue };
            let Policy { agent_rule, spend_rule, .. } = &self.checker.policies[policy];
            let is_index = matches!(self.checker.program[id].provider, ToolProvider::Index { .. });
            if let Some(rule) = agent_rule.clone().or(spend_rule.clone().filter(|_| !is_index)) {
                self.checker
                    .report(
                        codes::UNENFORCEABLE,
                        name.span,
                        format!("`{}` cannot be enforced on a call of a tool", rule.text),
                    )
                    .label(rule.span, "this rule guards an agent")
                    .help("a tool's step takes `Block`, `Redact` and `LogViolation`");
            }
            policies.push(policy);
        }
        let method = written.method.clone().or_else(|| self.natural_method(id, &written.callee));
        let lowered = method.and_then(|method| {
            self.tool_call(id, (&written.callee, &method), written.arguments.iter().collect(), written.span)
        });
        let Some((mut call, result)) = lowered else {
            return value_of(Typed::error(written.span));
        };
        let mut rules = self.checker.merge_policies(&policies);
        add_guards(&mut rules, inherited);
        self.note_index_use(id, rules.max_spend);
        (call.screen, call.log_violations, call.retry) = (rules.screen, rules.log_violations, self.directives.retry);
        if let Some(binding) = binding {
            call.step = binding.into();
        }
        let outcome = match call.passes_input {
            true => Outcome { flow: self.current, shapes: self.shapes.clone() },
            false => Outcome::at(Flow::of(result), written.span),
        };
        (Call::Tool(Box::new(call)), Some(outcome))
    }

    /// The method that is meant when none is named.
    pub(super) fn natural_method(&mut self, id: ToolId, tool: &Name) -> Option<Name> {
        let text = match &self.checker.program[id].provider {
            _ if self.checker.unknown_tools.contains(&id) => return None,
            ToolProvider::Signals(_) | ToolProvider::Host(_)
                if self.checker.methods(id).is_some_and(|names| names.len() > 1) =>
            {
                let names = self.checker.methods(id)?;
                let help = format!("write {}", one_of(names.iter().map(|name| format!("{}.{name}", tool.text))));
                self.checker
                    .report(codes::UNKNOWN_METHOD, tool.span, format!("`{}` has several methods", tool.text))
                    .help(help);
                return None;
            }
            ToolProvider::Signals(names) => names.first()?,
            ToolProvider::Host(methods) => &methods.first()?.name,
            ToolProvider::McpStdio { .. } | ToolProvider::McpHttp { .. } => "",
            ToolProvider::Http { post: true, .. } => "post",
            ToolProvider::Http { .. } => "get",
            ToolProvider::Bash { .. } => "run",
            ToolProvider::Workspace { .. } => "read",
            ToolProvider::Sqlite { .. } | ToolProvider::Postgres { .. } => "query",
            ToolProvider::Index { .. } => "search",
        };
        Some(Name { text: text.into(), span: tool.span })
    }

    /// The call with no policies yet, and the type of its result.
    pub(super) fn tool_call(
        &mut self,
        id: ToolId,
        (tool, method): (&Name, &Name),
        arguments: Vec<&Argument>,
        span: Span,
    ) -> Option<(ToolCall, TypeId)> {
        if !self.checker.check_method(id, method) || self.checker.unknown_tools.contains(&id) {
            return None;
        }
        let step =
            if method.text.is_empty() { tool.text.to_string() } else { format!("{}.{}", tool.text, method.text) };
        let call = ToolCall {
            tool: id,
            method: method.text.to_string(),
            step: step.clone(),
            args: Vec::new(),
            template: None,
            takes_input: false,
            passes_input: false,
            result: None,
            screen: Screen::default(),
            log_violations: false,
            retry: None,
            span,
        };
        let draft = &mut Draft { call, result: TypeId::ANY, writes: false, carrier: None, literals: Vec::new() };
        let owner = (&*step, span);
        match self.checker.program[id].provider {
            ToolProvider::Signals(_) => {
                let [summary] = self.checker.arguments(owner, arguments, Takes::new(["summary"], 1, 0));
                self.typed_argument(draft, "summary", summary, TypeId::STRING);
                draft.literals.clear();
            }
            ToolProvider::Host(_) => draft.result = self.host_call(&mut draft.call, method, arguments),
            ToolProvider::McpStdio { .. } | ToolProvider::McpHttp { .. } => {
                self.free_arguments(draft, arguments);
                draft.literals.retain(|(name, _)| !PROSE.contains(&name.as_str()));
                // Only the server knows what a method does.
                draft.writes = true;
            }
            ToolProvider::Http { post, .. } => self.request(draft, arguments, post),
            ToolProvider::Bash { .. } => self.command(draft, owner, arguments),
            ToolProvider::Workspace { write, .. } => {
                self.file_access(draft, owner, arguments);
                self.refuse_write(draft.writes && !write, tool, method);
            }
            ToolProvider::Sqlite { write, .. } | ToolProvider::Postgres { write, .. } if method.text == "insert" => {
                self.insert(draft, owner, arguments);
                self.refuse_write(!write, tool, method);
            }
            ToolProvider::Sqlite { write, .. } | ToolProvider::Postgres { write, .. } => {
                self.query(draft, owner, arguments);
                draft.writes &= write;
            }
            ToolProvider::Index { write, .. } => {
                self.index_call(draft, owner, arguments);
                self.refuse_write(draft.writes && !write, tool, method);
            }
        }
        self.checker.literals.addresses.extend(draft.literals.iter().map(|(_, literals)| *literals));
        if draft.call.takes_input {
            self.carry(draft, self.current);
        }
        if let Some(carrier) = draft.carrier.filter(|_| draft.writes) {
            self.checker.taint.writes.push((carrier, span, step));
        }
        Some((draft.call.clone(), draft.result))
    }

    fn refuse_write(&mut self, is_refused: bool, tool: &Name, method: &Name) {
        if is_refused {
            self.checker
                .report(
                    codes::READ_ONLY_TOOL,
                    method.span,
                    format!("`{}` is read-only, so it cannot `{}`", tool.text, method.text),
                )
                .help("declare it with `write: true`");
        }
    }

    pub(super) fn carry(&mut self, draft: &mut Draft, flow: Flow) {
        draft.carrier = self.checker.taint.merge(draft.carrier, flow.carrier);
    }

    pub(super) fn typed_argument(&mut self, draft: &mut Draft, name: &str, written: Option<&ast::Expr>, ty: TypeId) {
        if let Some(written) = written {
            let value = self.expr(written);
            self.carry(draft, value.flow);
            draft.literals.extend(value.flow.literals.map(|literals| (name.into(), literals)));
            let value = self.coerce(value, ty, format_args!("the argument `{name}`"));
            draft.call.args.push((name.into(), value));
        }
    }

    /// An argument that is used as text, whatever it is. A reply is best left as the text it was.
    fn text_argument(&mut self, draft: &mut Draft, name: &str, written: &ast::Expr) {
        let value = self.expr(written);
        self.carry(draft, value.flow);
        self.used_as.extend(value.flow.origin.map(|origin| (origin, TypeId::STRING)));
        draft.call.args.push((name.into(), value.expr));
    }

    /// The arguments of a method that is known only to its server.
    fn free_arguments(&mut self, draft: &mut Draft, arguments: Vec<&Argument>) {
        let mut seen = FxHashMap::default();
        for argument in arguments {
            let Some(name) = &argument.name else {
                let message = format!("this argument of `{}` needs a name", draft.call.step);
                self.checker.report(codes::UNEXPECTED_ARGUMENT, argument.span, message).help("write `name: value`");
                continue;
            };
            match seen.insert(&name.text, name.span) {
                Some(first) => self.checker.duplicate("argument", name, first),
                None => self.typed_argument(draft, &name.text, Some(&argument.value), TypeId::ANY),
            }
        }
    }

    fn path_argument(&mut self, draft: &mut Draft, written: Option<&ast::Expr>) {
        match written.map(|written| &written.kind) {
            Some(ast::ExprKind::String(string)) => {
                self.template_argument(draft, string);
                let braces = self.checker.single_braces(string.span, |name| self.locals.contains_key(name));
                self.checker.diagnostics.extend(braces);
            }
            _ => self.typed_argument(draft, "path", written, TypeId::STRING),
        }
    }

    fn template_argument(&mut self, draft: &mut Draft, string: &ast::Str) {
        let (mut segments, flow) = self.template(string, true);
        if let Some(span) = blocks(string).next() {
            self.checker.report(codes::UNSAFE_TEMPLATE, span, "a command or a path cannot hold a block").help(
                "compute the value in a placeholder, as in `{{if(all, 'a', 'b')}}`, or choose the call in a branch",
            );
            segments.clear();
        }
        self.carry(draft, flow);
        self.checker.literals.addresses.extend(flow.literals);
        draft.call.template = Some(segments);
    }

    fn request(&mut self, draft: &mut Draft, mut arguments: Vec<&Argument>, always_posts: bool) {
        let is_path = |argument: &&Argument| match &argument.name {
            Some(name) => name.text == "path",
            None => matches!(argument.value.kind, ast::ExprKind::String(_)),
        };
        let paths: Vec<_> = arguments.extract_if(.., |argument| is_path(argument)).collect();
        let [path] = self.checker.arguments((&draft.call.step, draft.call.span), paths, Takes::new(["path"], 1, 0));
        self.path_argument(draft, path);
        let has_body = always_posts || matches!(&*draft.call.method, "post" | "put" | "patch");
        draft.writes = has_body || draft.call.method == "delete";
        draft.call.takes_input = has_body && arguments.is_empty();
        self.free_arguments(draft, arguments);
        // Without a body, the arguments are the URL's query.
        draft.literals.retain(|(name, _)| !has_body || name == "path");
        let is_fixed = draft.call.template.iter().flatten().all(|segment| matches!(segment, Segment::Text(_)));
        // The query then says what to delete, and without a part of it would say more.
        if draft.call.method == "delete" && !has_body && is_fixed && !self.checker.edition.is_first() {
            for (_, value) in &mut draft.call.args {
                let kind = ExprKind::NotNull(Box::new(value.clone()), self.checker.source(value.span).into());
                *value = Expr { kind, ..*value };
            }
        }
    }

    fn command(&mut self, draft: &mut Draft, owner: (&str, Span), arguments: Vec<&Argument>) {
        let [command, stdin] = self.checker.arguments(owner, arguments, Takes::new(["command", "stdin"], 2, 1));
        let fields = [("stdout", TypeId::STRING), ("stderr", TypeId::STRING), ("exitCode", TypeId::INTEGER)];
        (draft.result, draft.writes) = (self.checker.types.record_of(&fields), true);
        stdin.into_iter().for_each(|stdin| self.text_argument(draft, "stdin", stdin));
        let help = "put values in placeholders, as in `\"ls {{folder}}\"`";
        let Some(command) = self.literal(command, "command", help) else {
            return;
        };
        self.template_argument(draft, command);
        let mut pieces = vec![""];
        for segment in draft.call.template.iter().flatten() {
            match (segment, pieces.last_mut()) {
                (Segment::Text(text), Some(piece)) => *piece = text,
                _ => pieces.push(""),
            }
        }
        if let Err((position, reason)) = crate::shell::check_template(&pieces) {
            let span = placeholders(command).nth(position).unwrap_or(command.span);
            self.checker
                .report(codes::UNSAFE_TEMPLATE, span, "a placeholder cannot stand here in a command")
                .help(reason);
        }
    }

    fn literal<'e>(&mut self, written: Option<&'e ast::Expr>, name: &str, help: &str) -> Option<&'e ast::Str> {
        match &written?.kind {
            ast::ExprKind::String(string) => return Some(string),
            ast::ExprKind::Error => {}
            _ => {
                _ = self
                    .checker
                    .report(codes::UNSAFE_TEMPLATE, written?.span, format!("`{name}` has to be a string literal"))
                    .help(help)
            }
        }
        None
    }

    fn file_access(&mut self, draft: &mut Draft, owner: (&str, Span), arguments: Vec<&Argument>) {
        if draft.call.method != "write" {
            let required = usize::from(draft.call.method != "list");
            if draft.call.method == "open" {
                draft.result = self.checker.document_type();
                draft.call.result = Some(draft.result);
            }
            let [path] = self.checker.arguments(owner, arguments, Takes::new(["path"], 1, required));
            return self.path_argument(draft, path);
        }
        let [path, content] = self.checker.arguments(owner, arguments, Takes::new(["path", "content"], 2, 1));
        self.path_argument(draft, path);
        (draft.writes, draft.call.takes_input) = (true, content.is_none());
        match content {
            Some(content) => self.text_argument(draft, "content", content),
            None => self.used_as.extend(self.current.origin.map(|origin| (origin, TypeId::STRING))),
        }
    }

    fn query(&mut self, draft: &mut Draft, owner: (&str, Span), arguments: Vec<&Argument>) {
        let [sql, params] = self.checker.arguments(owner, arguments, Takes::new(["sql", "params"], 2, 1));
        let help = "pass values in `params: [...]`, and mark their places with `?` in SQLite or `$1` in PostgreSQL";
        if let Some(sql) = self.literal(sql, "sql", help) {
            if let Some(span) = placeholders(sql).next() {
                self.checker.report(codes::UNSAFE_TEMPLATE, span, "a query cannot hold a placeholder").help(help);
            }
            if let Some(span) = blocks(sql).next() {
                self.checker.report(codes::UNSAFE_TEMPLATE, span, "a query cannot hold a block").help(help);
            }
            let text = sql.plain().unwrap_or_default();
            draft.writes = !text.trim_start().get(..6).is_some_and(|verb| verb.eq_ignore_ascii_case("select"));
            draft
                .call
                .args
                .push(("sql".into(), Typed::new(ExprKind::String(text.into()), TypeId::STRING, sql.span).expr));
        }
        let list = self.checker.types.list_of(TypeId::ANY);
        self.typed_argument(draft, "params", params, list);
    }

    fn insert(&mut self, draft: &mut Draft, owner: (&str, Span), arguments: Vec<&Argument>) {
        let [table, key] = self.checker.arguments(owner, arguments, Takes::new(["table", "key"], 2, 1));
        (draft.writes, draft.call.takes_input, draft.call.passes_input) = (true, true, true);
        self.typed_argument(draft, "table", table, TypeId::STRING);
        let object = self.checker.types.object();
        let objects = self.checker.types.list_of(object);
        let saved = self.flowing(owner.1).expr;
        let is_saveable = self.require(&saved, &[object, objects], "`insert` saves the flowing object");
        let Some(key) = key else {
            return;
        };
        let types = &self.checker.types;
        let row = match types[types.without_null(saved.ty)] {
            _ if !is_saveable => TypeId::ERROR,
            Type::Array(item) => item,
            _ => saved.ty,
        };
        let mut columns = Vec::new();
        for written in items(key) {
            let Some(name) = self.checker.name(written, "the name of a field") else { continue };
            self.field(row, &name);
            columns.push(Typed::new(ExprKind::String(name.text), TypeId::STRING, name.span).expr);
        }
        let ty = self.checker.types.list_of(TypeId::STRING);
        draft.call.args.push(("key".into(), Typed::new(ExprKind::List(columns), ty, key.span).expr));
    }
}

fn placeholders(string: &ast::Str) -> impl Iterator<Item = Span> {
    string.parts.iter().filter_map(|part| match part {
        StrPart::Placeholder { span, .. } => Some(*span),
        _ => None,
    })
}

fn blocks(string: &ast::Str) -> impl Iterator<Item = Span> {
    string.parts.iter().filter_map(|part| match part {
        StrPart::If { span, .. } | StrPart::For { span, .. } => Some(*span),
        _ => None,
    })
}
