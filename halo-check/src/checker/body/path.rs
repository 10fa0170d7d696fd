//! Paths: the name that one starts from, and the type of each step into it.

use halo_syntax::Span;
use halo_syntax::ast::{Name, Path, Segment};
use smol_str::{SmolStr, ToSmolStr, format_smolstr};

use super::agent_call::Latest;
use super::flow::{Flow, Typed};
use super::function::function_symbols;
use super::{Body, ExprContext, StageRead};
use crate::checker::literals::within;
use crate::checker::{Glossary, one_of};
use crate::diagnostic::codes;
use crate::ir::{ExprKind, Extra, Field, PathStep, SchemaId, Signal, TYPE_FIELD, Type, TypeId};
use crate::symbol::{Symbol, SymbolKind};

const SIGNALS: Glossary = &[
    ("tools_called", "The bare names of the tools that the latest agent called with success."),
    ("tool_error_count", "How many tool calls of the latest agent failed."),
    ("num_tool_calls", "How many tool calls the latest agent made."),
    ("agent_reported_error", "Whether the latest agent ended badly."),
    ("cycle", "The cycle of the enclosing loop, counted from 1."),
];

const CONTEXT: Glossary = &[
    ("data", "Parameters, bindings, and results by callee and method."),
    ("input", "The parameters."),
    ("current", "The flowing value."),
];

/// What it means that a value lacks a field which no schema declares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Absent {
    IsNull,
    Fails,
}

impl Body<'_, '_> {
    pub(super) fn path(&mut self, path: &Path, absent: Absent) -> Typed {
        let root = &path.root;
        if self.checker.notes.completes(root.span) {
            let mut symbols = self.symbols_in_scope();
            symbols.extend(function_symbols());
            self.checker.notes.completions.extend(symbols);
        }
        let earlier_reads = self.stages_read.len();
        let start = match (self.variable(root), self.place) {
            (Some(variable), _) => Some((variable, &path.segments[..])),
            (None, ExprContext::Schema(id)) if self.checker.types.field(id, &root.text).is_some() => {
                let segments = [&[Segment::Field(root.clone())], &path.segments[..]].concat();
                return self.steps(self.flowing(root.span), &segments, path.span, absent);
            }
            _ if root.text == "context" && self.pipeline.is_some() => self.context(path),
            _ => self.root(root, path.span).map(|start| (start, &path.segments[..])),
        };
        if matches!(&start, Some((_, [Segment::Field(name), ..])) if name.text == "text") {
            self.stages_read[earlier_reads..].iter_mut().for_each(|read| read.only_text = true);
        }
        match start {
            Some((start, segments)) => self.steps(start, segments, path.span, absent),
            None => Typed::error(path.span),
        }
    }

    fn root(&mut self, name: &Name, path: Span) -> Option<Typed> {
        let value = match (&*name.text, self.place) {
            ("output", ExprContext::Output)
            | ("current", ExprContext::Pipeline | ExprContext::Output | ExprContext::Schema(_)) => {
                self.flowing(name.span)
            }
            (text, _) if self.locals.contains_key(text) => return self.local(text, name.span),
            (text, ExprContext::Pipeline) if SIGNALS.iter().any(|(signal, _)| *signal == text) => {
                return self.signal(name);
            }
            ("Env", _) => {
                self.checker.env_outside_tool(path);
                return None;
            }
            _ => {
                self.unknown_name(name);
                return None;
            }
        };
        self.checker.note(name.span, |checker| checker.typed_symbol(&name.text, SymbolKind::Variable, value.flow.ty));
        Some(value)
    }

    pub(super) fn local(&mut self, key: &str, span: Span) -> Option<Typed> {
        self.note_local(key, span);
        let local = self.locals.get(key)?;
        self.names_read += 1;
        self.stages_read.extend(local.stage.map(|stage| StageRead { stage, only_text: false }));
        Some(Typed::with(ExprKind::Slot(local.slot), local.flow, span))
    }

    fn signal(&mut self, name: &Name) -> Option<Typed> {
        let (signal, ty) = match self.checker.glossary_word(name, SIGNALS, SymbolKind::Variable)? {
            "tools_called" => (Signal::ToolsCalled, self.checker.types.list_of(TypeId::STRING)),
            "tool_error_count" => (Signal::ToolErrorCount, TypeId::INTEGER),
            "num_tool_calls" => (Signal::NumToolCalls, TypeId::INTEGER),
            "agent_reported_error" => (Signal::AgentReportedError, TypeId::BOOLEAN),
            _ => (Signal::Cycle, TypeId::INTEGER),
        };
        self.reads_signals |= !matches!(signal, Signal::Cycle);
        let lacks = match signal {
            Signal::Cycle => (!self.loops.has_begun).then_some("no loop has begun"),
            _ => {
                (matches!(self.latest, Latest::Nothing) && !self.loops.has_begun).then_some("no agent has been called")
            }
        };
        match lacks {
            Some(lacks) if !self.checker.broken => {
                self.checker.report(
                    codes::UNKNOWN_NAME,
                    name.span,
                    format!("`{}` has no value here: {lacks}", name.text),
                );
                None
            }
            _ => Some(Typed::new(ExprKind::Signal(signal), ty, name.span)),
        }
    }

    fn symbols_in_scope(&self) -> Vec<Symbol> {
        let locals = self.locals.iter().filter(|(name, _)| !name.starts_with('.'));
        let mut symbols: Vec<_> = locals.map(|(name, local)| self.local_symbol(name, local)).collect();
        // Of two symbols with one name the first is kept, and a variable hides the other.
        symbols.splice(0..0, self.variable_symbols());
        let flowing = |name| self.checker.typed_symbol(name, SymbolKind::Variable, self.current.ty);
        match self.place {
            ExprContext::Pipeline => {
                symbols.extend([flowing("current"), Symbol::built_in("context", SymbolKind::Variable, "")]);
                symbols.extend(SIGNALS.iter().map(|(name, doc)| Symbol::built_in(name, SymbolKind::Variable, doc)));
            }
            ExprContext::Schema(_) => {
                symbols.extend(self.fields_of(self.current.ty).map(|field| self.checker.field_symbol(field)))
            }
            ExprContext::Output => symbols.push(flowing("output")),
            ExprContext::Constant => {}
        }
        symbols
    }

    fn unknown_name(&mut self, name: &Name) {
        if name.is_missing() || self.checker.broken {
            return;
        }
        if matches!(self.place, ExprContext::Schema(_))
            && self.checker.nearest(&name.text, self.variable_names()).is_none()
        {
            return self.unknown_field(self.current.ty, name);
        }
        let text = &name.text;
        let built_in = match self.place {
            ExprContext::Pipeline => {
                ["current", "context"].into_iter().chain(SIGNALS.iter().map(|(name, _)| *name)).collect()
            }
            ExprContext::Output => vec!["output"],
            _ => Vec::new(),
        };
        let locals = self.locals.keys().map(SmolStr::as_str).filter(|name| !name.starts_with('.'));
        let nearest = self.checker.nearest(text, locals.chain(self.variable_names()).chain(built_in));
        let (code, message) = match self.checker.names.peek(name) {
            Some(meaning) if nearest.is_none() => {
                (codes::WRONG_KIND, format!("`{text}` is {}, not a value", meaning.noun()))
            }
            _ => (codes::UNKNOWN_NAME, format!("there is no `{text}` here")),
        };
        let whole = if self.place == ExprContext::Output { "output" } else { "current" };
        let is_field = self.branch_with_field(self.current.ty, text).is_some();
        let help = match &**text {
            "error" => Some("`error` is known only in the call after `catch`"),
            "index" => Some("`index` is known only in the call of an `each`, and in a `#for` block"),
            _ if text.contains('-') => {
                Some("in a placeholder a `-` is part of a name; to subtract, put spaces around it")
            }
            _ if self.slots.contains_key(&**text) => Some("the branches of a stage do not see each other's names"),
            _ => None,
        };
        let report = self.checker.report(code, name.span, message);
        report.help = help.map(Into::into);
        report.suggest(if is_field { Some(format!("{whole}.{text}")) } else { nearest });
    }

    /// The long spellings. Gives the value, and the segments that are left to walk into it.
    fn context<'p>(&mut self, path: &'p Path) -> Option<(Typed, &'p [Segment])> {
        let field = |position: usize| match path.segments.get(position) {
            Some(Segment::Field(name)) => Some(name),
            _ => None,
        };
        let unknown = (codes::UNKNOWN_FIELD, "a part of `context`");
        let part = match field(0) {
            Some(part) => self.checker.known_word(part, CONTEXT, SymbolKind::Field, unknown)?,
            None => "",
        };
        if part == "current" {
            return Some((self.flowing(path.span), &path.segments[1..]));
        }
        let Some(name) = field(1) else {
            self.checker
                .report(codes::UNKNOWN_NAME, path.span, "this is only the start of a name")
                .help("write `context.current`, `context.input.NAME` or `context.data.NAME`");
            return None;
        };
        let is_listed = |body: &Self, key: &str| {
            part == "data" || body.locals.get(key).is_some_and(|local| body.parameter_in(local.slot).is_some())
        };
        let by_callee = field(2).map(|method| (format_smolstr!(".{}.{}", name.text, method.text), method.span, 3));
        let spellings = by_callee
            .into_iter()
            .chain([(name.text.clone(), name.span, 2), (format_smolstr!(".{}", name.text), name.span, 2)]);
        let listed = |body: &Self| {
            let keys = body.locals.keys().filter(|key| is_listed(body, key));
            keys.map(|key| SmolStr::from(key.trim_start_matches('.'))).collect::<Vec<_>>()
        };
        if self.checker.notes.completes(name.span) {
            self.checker.offer_words(name.span, SymbolKind::Variable, listed(self));
        }
        for (key, span, used) in spellings {
            if is_listed(self, &key)
                && let Some(value) = self.local(&key, span)
            {
                return Some((value, &path.segments[used..]));
            }
        }
        if !name.is_missing() && !self.checker.broken {
            let is_callee = self.checker.names.is_declared(name);
            let span = field(2).filter(|_| is_callee).map_or(name.span, |method| name.span.to(method.span));
            let written = self.checker.source(span);
            let keys = self.locals.keys().filter(|key| is_listed(self, key)).map(|key| key.trim_start_matches('.'));
            let nearest = self.checker.nearest(written, keys);
            self.checker
                .report(codes::UNKNOWN_NAME, span, format!("there is no `{written}` in `context.{part}` here"))
                .suggest(nearest);
        }
        None
    }

    pub(super) fn steps(&mut self, start: Typed, segments: &[Segment], span: Span, absent: Absent) -> Typed {
        let mut flow = start.flow;
        let mut steps = Vec::with_capacity(segments.len());
        // Set at the first `*`: whether the list may be missing.
        let mut list_is_optional = None;
        for segment in segments {
            let Some((step, ty)) = self.step_into(flow.ty, segment) else {
                return Typed::error(span);
            };
            let key = match &step {
                PathStep::Field(name) => name.clone(),
                // A document's text stands for all of it.
                PathStep::DocumentText => {
                    flow = Flow { ty, origin: None, ..flow };
                    steps.push(step);
                    continue;
                }
                PathStep::Index(index) => index.to_smolstr(),
                PathStep::Length => "length".into(),
                _ => {
                    list_is_optional.get_or_insert(!matches!(
                        self.checker.types[flow.ty],
                        Type::Array(_) | Type::Map(_) | Type::Schema(_)
                    ));
                    "*".into()
                }
            };
            let is_required = absent == Absent::Fails && !self.is_vouched_for(flow.ty, &step);
            flow = Flow { ty, identity: flow.identity.map(|whole| self.flows.part(whole, key)), origin: None, ..flow };
            steps.push(if is_required { PathStep::Required(Box::new(step)) } else { step });
        }
        self.flows.reads.extend(flow.identity);
        self.flows.shown.extend(flow.identity);
        if let Some(is_optional) = list_is_optional {
            let list = self.checker.types.list_of(flow.ty);
            flow.ty = if is_optional { self.checker.types.or_null(list) } else { list };
        }
        match steps.is_empty() {
            true => Typed::with(start.expr.kind, flow, span),
            false => Typed::with(ExprKind::Path(Box::new(start.expr), steps), flow, span),
        }
    }

    /// Whether the type shows that the step is no slip of the pen, even if it finds nothing.
    fn is_vouched_for(&self, ty: TypeId, step: &PathStep) -> bool {
        match step {
            PathStep::Field(name) => self.branch_with_field(ty, name).is_some(),
            PathStep::Each => true,
            _ => !self.checker.types.is_dynamic(ty),
        }
    }

    fn step_into(&mut self, ty: TypeId, segment: &Segment) -> Option<(PathStep, TypeId)> {
        let (step, span) = match segment {
            Segment::Field(name) => return self.field(ty, name),
            Segment::Index(index, span) => (PathStep::Index(*index as usize), *span),
            Segment::Wildcard(span) => (PathStep::Each, *span),
        };
        let types = &self.checker.types;
        let value = match types[types.without_null(ty)] {
            Type::Map(value) if matches!(step, PathStep::Each) => Some(value),
            Type::Schema(_) if matches!(step, PathStep::Each) => Some(TypeId::ANY),
            _ => None,
        };
        let Some(item) = value.or_else(|| self.item_type(ty)) else {
            let message = format!("`{}` is not a list, so it has no items", self.checker.types.show(ty));
            self.checker.report(codes::UNKNOWN_FIELD, span, message);
            return None;
        };
        let item = if matches!(step, PathStep::Each) { item } else { self.checker.types.or_null(item) };
        Some((step, item))
    }

    /// The type of the items, if a value of this type may be a list.
    pub(super) fn item_type(&mut self, ty: TypeId) -> Option<TypeId> {
        let types = &mut self.checker.types;
        let item = |branch: TypeId| match types[branch] {
            Type::Array(item) => Some(item),
            Type::Any | Type::Error => Some(types.plain(branch)),
            _ => None,
        };
        let items: Vec<_> = types.branches(ty).into_iter().filter_map(item).collect();
        items.into_iter().reduce(|a, b| types.join(a, b))
    }

    pub(super) fn field(&mut self, ty: TypeId, name: &Name) -> Option<(PathStep, TypeId)> {
        if self.checker.notes.completes(name.span) {
            let mut symbols: Vec<_> = self.fields_of(ty).map(|field| self.checker.field_symbol(field)).collect();
            if symbols.is_empty() {
                symbols.push(self.checker.typed_symbol("length", SymbolKind::Field, TypeId::INTEGER));
            }
            self.checker.notes.completions.extend(symbols);
        }
        let is_length = name.text == "length";
        let mut may_be_null = self.checker.types.table.is_optional(ty);
        let mut found = None;
        for branch in self.checker.types.branches(ty) {
            let types = &mut self.checker.types;
            let member = match types[branch] {
                Type::Any | Type::Error => Some(types.plain(branch)),
                Type::String | Type::Enum(_) | Type::Array(_) if is_length => Some(TypeId::INTEGER),
                Type::Map(value) if is_length => Some(types.join(value, TypeId::INTEGER)),
                Type::Map(value) => Some(types.or_null(value)),
                Type::Schema(id) => match types.field(id, &name.text) {
                    Some((field, _)) => Some(field.ty),
                    None if types.incomplete.contains(&id) => Some(TypeId::ERROR),
                    None => (types.table[id].extra == Extra::Keep).then_some(TypeId::ANY),
                },
                _ => None,
            };
            may_be_null |= member.is_none();
            found = [found, member].into_iter().flatten().reduce(|a, b| types.join(a, b));
        }
        let Some(found) = found else {
            self.unknown_field(ty, name);
            return None;
        };
        if self.checker.notes.indexes
            && let Some(field) = self.branch_with_field(ty, &name.text)
        {
            let symbol = self.checker.field_symbol(field);
            self.checker.note(name.span, |_| symbol);
        }
        let is_field = !is_length || matches!(self.checker.types[self.checker.types.without_null(ty)], Type::Schema(_));
        let step = match is_field {
            true if name.text == "text" && self.checker.types.table.is_readable(ty) => PathStep::DocumentText,
            true => PathStep::Field(name.text.clone()),
            false => PathStep::Length,
        };
        Some((step, if may_be_null { self.checker.types.or_null(found) } else { found }))
    }

    fn schemas_in(&self, ty: TypeId) -> impl Iterator<Item = SchemaId> {
        let types = &self.checker.types;
        types.branches(ty).into_iter().filter_map(|branch| match types[branch] {
            Type::Schema(id) => Some(id),
            _ => None,
        })
    }

    pub(super) fn branch_with_field(&self, ty: TypeId, name: &str) -> Option<(&Field, Option<Span>)> {
        self.schemas_in(ty).find_map(|id| self.checker.types.field(id, name))
    }

    fn fields_of(&self, ty: TypeId) -> impl Iterator<Item = (&Field, Option<Span>)> {
        let types = &self.checker.types;
        let fields = move |id: SchemaId| {
            types.table[id].fields.iter().filter_map(move |field: &Field| types.field(id, &field.name))
        };
        self.schemas_in(ty).flat_map(fields).filter(|(field, _)| field.name != TYPE_FIELD)
    }

    pub(super) fn unknown_field(&mut self, ty: TypeId, name: &Name) {
        if name.is_missing() {
            return;
        }
        let item = self.item_type(ty).filter(|item| self.branch_with_field(*item, &name.text).is_some());
        let types = &self.checker.types;
        let names = |id: SchemaId| types.table[id].fields.iter().map(|field: &Field| field.name.as_str());
        let nearest = match self.schemas_in(ty).next() {
            _ if item.is_some() => Some(format!("*.{}", name.text)),
            Some(_) => self
                .schemas_in(ty)
                .find_map(|id| self.checker.nearest(&name.text, names(id)))
                .map(|field| self.spelled_as_field(field, name)),
            None => self
                .checker
                .nearest(&name.text, ["length"])
                .or(matches!(&*name.text, "len" | "size" | "count").then(|| "length".into())),
        };
        let help = self
            .schemas_in(ty)
            .next()
            .filter(|id| names(*id).len() > 0)
            .map(|_| format!("write {}", one_of(self.fields_of(ty).map(|(field, _)| &field.name))));
        let message = format!("`{}` has no field `{}`", types.show(ty), name.text);
        let report = self.checker.report(codes::UNKNOWN_FIELD, name.span, message);
        report.help = help;
        report.suggest(nearest);
    }

    /// The names between the dots of `path`, which is written somewhere in `span`.
    pub(super) fn dotted_names(&self, path: &str, span: Span) -> Vec<Name> {
        // Escapes would hide where each name stands.
        let mut next = self.checker.source(span).find(path);
        let name = |text: &str| {
            let start = next;
            next = start.map(|start| start + text.len() + 1);
            Name { text: text.into(), span: start.map_or(span, |start| within(span, start, start + text.len())) }
        };
        path.split('.').map(name).collect()
    }

    /// A name that is already inside a string takes no quotes of its own, in the fixes since `reported`.
    pub(super) fn unquote_fixes(&mut self, reported: usize) {
        let files = &self.checker.loaded.files;
        for fix in self.checker.diagnostics[reported..].iter_mut().flat_map(|report| &mut report.fixes) {
            if !files[fix.span.file.0 as usize].text[fix.span.start as usize..].starts_with(['"', '\'']) {
                fix.replacement = fix.replacement.trim_matches('"').into();
            }
        }
    }

    fn spelled_as_field(&self, field: String, written: &Name) -> String {
        let is_plain = field.chars().all(|c| c.is_alphanumeric() || c == '_');
        let is_quoted = self.checker.source(written.span).starts_with(['"', '\'']);
        if is_plain && !is_quoted { field } else { self.requoted(written.span, &field) }
    }
}
