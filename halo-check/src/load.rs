//! Gathers the trees of a file and of everything that it imports.

use std::rc::Rc;

use halo_syntax::ast::{DeclarationKind, Expr, Module, Name};
use halo_syntax::{ErrorKind, FileId, Parsed, Span};
use rustc_hash::FxHashMap;

use crate::diagnostic::{Diagnostic, codes};
use crate::examples;
use crate::graph::dependency_order;
use crate::ir::{Edition, SourceFile};
use crate::sources::Sources;

#[derive(Default)]
pub(crate) struct Loaded {
    pub files: Vec<SourceFile>,
    pub modules: Vec<Module>,
    /// This many files, from the first, share one set of names: one, except in a session.
    pub roots: usize,
    /// For each file: a syntax error may have swallowed whole declarations.
    pub incomplete: Vec<bool>,
    /// Each file comes after those that it imports.
    pub order: Vec<usize>,
    /// The file that each `use` leads to, by the span of its path, unless that was reported.
    pub targets: FxHashMap<Span, usize>,
    /// The list in each file of examples, by the span of a path that names it, unless that was reported.
    pub examples: FxHashMap<Span, Rc<Expr>>,
    pub diagnostics: Vec<Diagnostic>,
}

pub(crate) fn load(path: &str, text: &str, parsed: Parsed, sources: &dyn Sources) -> Loaded {
    let mut loaded = Loaded::default();
    loaded.add(path.into(), text.into(), parsed);
    follow_imports(loaded, FxHashMap::from_iter([(path.to_owned(), 0)]), sources)
}

/// Adds all that the files import. `known` holds those that an import may lead back to.
pub(crate) fn follow_imports(mut loaded: Loaded, mut known: FxHashMap<String, usize>, sources: &dyn Sources) -> Loaded {
    loaded.roots = loaded.files.len();
    let mut edges = Vec::new();
    while edges.len() < loaded.files.len() {
        let file = edges.len();
        let declarations = loaded.modules[file].declarations.iter();
        let imports: Vec<_> = declarations
            .filter_map(|declaration| match &declaration.kind {
                DeclarationKind::Use(import) if !import.path.is_missing() => Some(import.path.clone()),
                _ => None,
            })
            .collect();
        let mut targets = Vec::new();
        for import in imports {
            let resolved = sources.resolve(&loaded.files[file].path, &import.text);
            let target = resolved.and_then(|path| {
                if !known.contains_key(&path) {
                    let text = sources.read(&path)?;
                    known.insert(path.clone(), loaded.files.len());
                    loaded.parse(path.clone(), text);
                }
                Ok((known[&path], path))
            });
            match target {
                Ok((target, path)) => {
                    loaded.files[file].imports.push((import.text.into(), path));
                    loaded.targets.insert(import.span, target);
                    targets.push((target, import.span));
                }
                Err(reason) => {
                    let message = format!("cannot import `{}`: {reason}", import.text);
                    let report = Diagnostic::new(codes::UNREADABLE_IMPORT, import.span, message);
                    loaded.diagnostics.push(report);
                }
            }
        }
        edges.push(targets);
    }

    let (order, cycles) = dependency_order(&edges);
    loaded.order = order;
    for (file, position) in cycles {
        let (target, span) = edges[file][position];
        let path = &loaded.files[target].path;
        let message = format!("import cycle: `{path}` ends up importing itself");
        let mut report = Diagnostic::new(codes::IMPORT_CYCLE, span, message);
        report.help("move what the files share into a file that imports neither");
        loaded.diagnostics.push(report);
        loaded.targets.remove(&span);
    }
    loaded.read_examples(sources);
    loaded
}

impl Loaded {
    fn read_examples(&mut self, sources: &dyn Sources) {
        let mut known = FxHashMap::default();
        for file in 0..self.files.len() {
            let paths: Vec<_> = self.modules[file].declarations.iter().flat_map(examples::files_named_in).collect();
            for Name { text: written, span } in paths {
                let path = match examples::is_data_file(&written) {
                    true => sources.resolve(&self.files[file].path, &written),
                    false => Err("examples are read from a `.jsonl` or a `.json` file".into()),
                };
                let list = path.and_then(|path| {
                    if !known.contains_key(&path) {
                        known.insert(path.clone(), self.add_examples(path.clone(), sources.read(&path)?));
                    }
                    self.files[file].imports.push((written.to_string(), path.clone()));
                    Ok(known[&path].clone())
                });
                match list {
                    Ok(list) => self.examples.extend(list.map(|list| (span, list))),
                    Err(reason) => {
                        let message = format!("cannot read `{written}`: {reason}");
                        self.diagnostics.push(Diagnostic::new(codes::UNREADABLE_IMPORT, span, message));
                    }
                }
            }
        }
    }

    fn add_examples(&mut self, path: String, text: String) -> Option<Rc<Expr>> {
        let list = examples::parse(FileId(self.files.len() as u32), &text);
        self.add(path, text, Parsed { module: Module::default(), errors: Vec::new() });
        let report = |(span, message)| self.diagnostics.push(Diagnostic::new(codes::INVALID_LITERAL, span, message));
        list.map(Rc::new).map_err(report).ok()
    }

    fn parse(&mut self, path: String, text: String) {
        let parsed = halo_syntax::parse(FileId(self.files.len() as u32), &text);
        self.add(path, text, parsed);
    }

    pub fn add(&mut self, path: String, text: String, parsed: Parsed) {
        let swallows = |kind| matches!(kind, ErrorKind::Unterminated | ErrorKind::Limit);
        self.incomplete.push(parsed.errors.iter().any(|error| swallows(error.kind)));
        self.diagnostics.extend(parsed.errors.into_iter().map(Diagnostic::from));
        self.modules.push(parsed.module);
        let imports = Vec::new();
        self.files.push(SourceFile { path, text, imports, edition: Edition::CURRENT });
    }
}
