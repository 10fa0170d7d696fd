//! The names that files declare and import. All kinds of declaration share one namespace.

use halo_syntax::Span;
use halo_syntax::ast::{self, Declaration, DeclarationKind, Name};
use rustc_hash::FxHashMap;

use super::Checker;
use crate::diagnostic::codes;
use crate::ir::{AgentId, PipelineId, SchemaId, ToolId};
use crate::symbol::{Symbol, SymbolKind};

/// `Result`, `List` and `JSON` are only second spellings, so a program may take them for itself.
const RESERVED: &[&str] = &["String", "Boolean", "Number", "Integer", "Array", "Object", "Map", "Any", "System", "Env"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    Schema(SchemaId),
    Alias(usize),
    Policy(usize),
    Agent(AgentId),
    Tool(ToolId),
    Pipeline(PipelineId),
}

impl Meaning {
    pub fn kind(self) -> SymbolKind {
        match self {
            Self::Schema(_) => SymbolKind::Schema,
            Self::Alias(_) => SymbolKind::Type,
            Self::Policy(_) => SymbolKind::Policy,
            Self::Agent(_) => SymbolKind::Agent,
            Self::Tool(_) => SymbolKind::Tool,
            Self::Pipeline(_) => SymbolKind::Pipeline,
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Schema(_) => "a schema",
            Self::Alias(_) => "a type",
            Self::Policy(_) => "a policy",
            Self::Agent(_) => "an agent",
            Self::Tool(_) => "a tool",
            Self::Pipeline(_) => "a pipeline",
        }
    }
}

/// The kinds of declaration that may stand in some place.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub kinds: &'static [SymbolKind],
    /// With its article.
    pub noun: &'static str,
    /// Built-in names that may stand there too.
    pub built_in: &'static [&'static str],
}

impl Wanted {
    pub const POLICY: Self = Self::new(&[SymbolKind::Policy], "a policy");
    pub const AGENT: Self = Self::new(&[SymbolKind::Agent], "an agent");
    pub const PIPELINE: Self = Self::new(&[SymbolKind::Pipeline], "a pipeline");
    pub const EQUIPMENT: Self = Self::new(&[SymbolKind::Tool, SymbolKind::Pipeline], "a tool or a pipeline");

    pub const fn new(kinds: &'static [SymbolKind], noun: &'static str) -> Self {
        Self { kinds, noun, built_in: &[] }
    }
}

#[derive(Clone, Copy)]
struct Entry<'a> {
    /// `None` after a mistake that was reported.
    target: Option<(Meaning, &'a Declaration)>,
    /// Where the name was coined, which may be in another file.
    definition: Span,
    /// Where it entered this file.
    local: Span,
    used: bool,
}

pub(super) type Declared<'a, T> = Vec<(&'a Declaration, &'a T)>;

/// A declaration's position in the list of its kind is its id.
#[derive(Default)]
pub(super) struct Names<'a> {
    scopes: Vec<FxHashMap<&'a str, Entry<'a>>>,
    /// This many files, from the first, share its scope.
    roots: usize,
    pub schemas: Declared<'a, ast::Schema>,
    pub aliases: Declared<'a, ast::Alias>,
    pub policies: Declared<'a, ast::Policy>,
    pub agents: Declared<'a, ast::Agent>,
    pub tools: Declared<'a, ast::Tool>,
    pub pipelines: Declared<'a, ast::Pipeline>,
}

impl<'a> Names<'a> {
    fn scope_of(&self, name: &Name) -> usize {
        Some(name.span.file.0 as usize).filter(|file| *file >= self.roots).unwrap_or(0)
    }

    /// What a name means in its file, with nothing reported or noted.
    pub fn peek(&self, name: &Name) -> Option<Meaning> {
        Some(self.scopes[self.scope_of(name)].get(&*name.text)?.target?.0)
    }

    pub fn is_declared(&self, name: &Name) -> bool {
        self.scopes[self.scope_of(name)].contains_key(&*name.text)
    }

    /// Every name in every file.
    pub fn all(&self) -> impl Iterator<Item = (&'a str, Meaning)> {
        let entries = self.scopes.iter().flatten();
        entries.filter_map(|(name, entry)| Some((*name, entry.target?.0)))
    }

    fn register(&mut self, declaration: &'a Declaration) -> Option<Meaning> {
        fn add<'a, T>(list: &mut Declared<'a, T>, declaration: &'a Declaration, item: &'a T) -> u32 {
            list.push((declaration, item));
            list.len() as u32 - 1
        }
        Some(match &declaration.kind {
            DeclarationKind::Schema(it) => Meaning::Schema(SchemaId(add(&mut self.schemas, declaration, it))),
            DeclarationKind::Alias(it) => Meaning::Alias(add(&mut self.aliases, declaration, it) as usize),
            DeclarationKind::Policy(it) => Meaning::Policy(add(&mut self.policies, declaration, it) as usize),
            DeclarationKind::Agent(it) => Meaning::Agent(AgentId(add(&mut self.agents, declaration, it))),
            DeclarationKind::Tool(it) => Meaning::Tool(ToolId(add(&mut self.tools, declaration, it))),
            DeclarationKind::Pipeline(it) => Meaning::Pipeline(PipelineId(add(&mut self.pipelines, declaration, it))),
            DeclarationKind::Use(_)
            | DeclarationKind::Test(_)
            | DeclarationKind::Eval(_)
            | DeclarationKind::Error(_) => return None,
        })
    }
}

impl<'a> Checker<'a> {
    pub(super) fn declare(&mut self) {
        let loaded = self.loaded;
        self.names.roots = loaded.roots;
        self.names.scopes.resize_with(loaded.modules.len(), FxHashMap::default);
        for &file in &loaded.order {
            let mut previous = None;
            for declaration in &loaded.modules[file].declarations {
                self.refuse_misplaced_directives(declaration);
                self.warn_of_trailing_directive(previous.replace(declaration), declaration);
                if let DeclarationKind::Use(import) = &declaration.kind {
                    self.import(import);
                }
                let target = self.names.register(declaration).map(|meaning| (meaning, declaration));
                if let Some(name) = declaration.name() {
                    self.enter(name, target, name.span);
                }
            }
        }
        for (_, schema) in &self.names.schemas {
            self.types.declare_schema(&schema.name);
        }
    }

    fn import(&mut self, import: &'a ast::Use) {
        let file = self.loaded.targets.get(&import.path.span).copied();
        for ast::Import { name, alias } in &import.imports {
            let found = file.and_then(|file| self.exported(file, name, &import.path.text));
            let target = found.and_then(|entry| entry.target);
            match alias {
                _ if name.is_missing() => {}
                Some(alias) if !alias.is_missing() => self.enter(alias, target, alias.span),
                _ => self.enter(name, target, found.map_or(name.span, |entry| entry.definition)),
            }
        }
    }

    fn exported(&mut self, file: usize, name: &Name, path: &str) -> Option<Entry<'a>> {
        self.offer(name.span, |this| this.symbols_in(file, |_| true));
        let scope = &self.names.scopes[file];
        let found = scope.get(&*name.text).copied();
        if let Some(entry) = found {
            self.note_entry(name, entry);
        } else if !name.is_missing() && !self.loaded.incomplete[file] {
            let nearest = self.nearest(&name.text, scope.keys());
            let message = format!("`{path}` does not declare `{}`", name.text);
            self.report(codes::UNDECLARED, name.span, message).suggest(nearest);
        }
        found
    }

    fn enter(&mut self, name: &'a Name, target: Option<(Meaning, &'a Declaration)>, definition: Span) {
        let entry = Entry { target, definition, local: name.span, used: false };
        self.note_entry(name, entry);
        if RESERVED.contains(&&*name.text) {
            let message = format!("`{}` is built in and cannot be declared", name.text);
            self.report(codes::RESERVED_NAME, name.span, message).help("choose another name");
            return;
        }
        let scope = self.names.scope_of(name);
        let first = self.names.scopes[scope].entry(&name.text).or_insert(entry);
        if first.local != name.span {
            // Nobody can tell which of the two a use means.
            first.target = None;
            let first = first.local;
            self.report(codes::DUPLICATE, name.span, format!("`{}` is declared twice", name.text))
                .label(first, "first declared here");
        }
    }

    /// What a name means, if it is of a wanted kind. Otherwise the mistake has been reported.
    pub(super) fn resolve(&mut self, name: &Name, wanted: Wanted) -> Option<Meaning> {
        let file = self.names.scope_of(name);
        let fits = |meaning: Meaning| wanted.kinds.contains(&meaning.kind());
        self.offer(name.span, |this| this.symbols_in(file, fits));
        self.offer_words(name.span, wanted.kinds[0], wanted.built_in);
        let Some(entry) = self.names.scopes[file].get_mut(&*name.text) else {
            if !name.is_missing() && !self.loaded.incomplete[file] {
                let scope = self.names.scopes[file].iter();
                let declared = scope.filter(|(_, entry)| entry.target.is_some_and(|(meaning, _)| fits(meaning)));
                let candidates = declared.map(|(name, _)| *name).chain(wanted.built_in.iter().copied());
                let nearest = self.nearest(&name.text, candidates);
                let message = format!("`{}` is not declared as {}", name.text, wanted.noun);
                self.report(codes::UNDECLARED, name.span, message).suggest(nearest);
            }
            return None;
        };
        entry.used = true;
        let entry = *entry;
        self.note_entry(name, entry);
        let (meaning, _) = entry.target?;
        if !fits(meaning) {
            let message = format!("`{}` is {}, not {}", name.text, meaning.noun(), wanted.noun);
            self.report(codes::WRONG_KIND, name.span, message).label(entry.local, "declared here");
            return None;
        }
        Some(meaning)
    }

    fn note_entry(&mut self, name: &Name, entry: Entry) {
        if let Some(target) = entry.target {
            self.note(name.span, |this| this.symbol(&name.text, target, entry.definition));
        }
    }

    fn symbols_in(&self, file: usize, fits: impl Fn(Meaning) -> bool) -> Vec<Symbol> {
        let symbol = |(name, entry): (&&str, &Entry)| {
            let target = entry.target.filter(|(meaning, _)| fits(*meaning))?;
            Some(self.symbol(name, target, entry.definition))
        };
        self.names.scopes[file].iter().filter_map(symbol).collect()
    }

    fn symbol(&self, name: &str, (meaning, declaration): (Meaning, &Declaration), definition: Span) -> Symbol {
        const LONGEST_DETAIL: usize = 800;
        let mut span = declaration.span;
        if let DeclarationKind::Pipeline(pipeline) = &declaration.kind {
            span.end = pipeline.body.span.start.clamp(span.start, span.end);
        }
        let text = self.source(span);
        let detail = match text.floor_char_boundary(LONGEST_DETAIL) {
            end if end < text.len() => smol_str::format_smolstr!("{}…", &text[..end]),
            _ => text.trim_end().trim_end_matches(':').into(),
        };
        Symbol {
            name: name.into(),
            kind: meaning.kind(),
            definition: Some(definition),
            detail,
            doc: declaration.docs.as_deref().map(Into::into),
        }
    }

    /// A file with no pipeline of its own is there to be imported, so all of it counts as used.
    pub(super) fn is_program(&self) -> bool {
        self.variables.is_none()
            && self.names.pipelines.last().is_some_and(|(declaration, _)| declaration.span.file.0 == 0)
    }

    pub(super) fn warn_of_unused(&mut self) {
        // A mistake may hide a use.
        if !self.is_program() || self.diagnostics.iter().any(|diagnostic| diagnostic.is_error()) {
            return;
        }
        let unused = |(name, entry): (&&'a str, &Entry)| match entry.target? {
            _ if entry.used || name.starts_with('_') => None,
            (Meaning::Pipeline(_), _) => None,
            (meaning, _) => Some((*name, meaning, entry.local)),
        };
        let unused: Vec<_> = self.names.scopes[0].iter().filter_map(unused).collect();
        for (name, meaning, span) in unused {
            let help = match meaning {
                Meaning::Policy(_) => format!("add `requires {name}` to an agent or a step, or remove it"),
                _ => format!("remove it, or name it `_{name}` to keep it"),
            };
            self.report(codes::UNUSED, span, format!("`{name}` is never used")).help(help);
        }
    }

    /// Lists what the first file names, for the commands that take a name.
    pub(super) fn export(&mut self) {
        let mut entries: Vec<_> = self.names.scopes[0].clone().into_iter().collect();
        entries.sort_unstable_by_key(|(_, entry)| entry.local);
        for (name, entry) in entries {
            let (name, program) = (name.to_string(), &mut self.program);
            match entry.target.map(|(meaning, _)| meaning) {
                Some(Meaning::Pipeline(id)) => program.named_pipelines.push((name, id)),
                Some(Meaning::Schema(id)) => program.named_types.push((name, self.types.of_schema(id))),
                Some(Meaning::Alias(id)) => {
                    let ty = self.refined(self.aliases[id].clone());
                    self.program.named_types.push((name, ty));
                }
                Some(Meaning::Policy(id)) => program.named_policies.push((name, self.policies[id].rules.clone())),
                _ => {}
            }
        }
    }
}
