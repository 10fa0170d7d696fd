//! Checks one entry of an interactive session. All of the session's texts share one set of names,
//! in which the newest declaration wins, so a redefinition also reaches what was declared before.

use halo_syntax::ast::{self, Declaration, DeclarationKind, Entry, Module, Name};
use halo_syntax::{FileId, Parsed, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::checker::{Outcome, run};
use crate::ide::completions;
use crate::ir::PipelineId;
use crate::load::{Loaded, follow_imports};
use crate::symbol::{Notes, Symbol};
pub use crate::variable::{LAST, Variable};
use crate::{Checked, Sources};

/// A loaded file, or something that was typed.
#[derive(Clone, Debug)]
pub struct Text {
    /// Imports and the paths of tools start from its folder.
    pub path: String,
    pub text: String,
    /// A file holds only declarations.
    pub is_file: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Session {
    /// The declarations so far, oldest first.
    pub texts: Vec<Text>,
    pub variables: Vec<Variable>,
}

/// How to run an entry that is an expression or stages.
#[derive(Debug)]
pub struct Runnable {
    /// It takes the session's variables, and gives an object with a value for each of `binds`.
    pub pipeline: PipelineId,
    /// [`LAST`] first.
    pub binds: Vec<Variable>,
}

impl Session {
    /// The entry is the first file of the result.
    pub fn check(&self, entry: &Text, sources: &dyn Sources) -> (Checked, Option<Runnable>) {
        let Outcome { checked, left, .. } = self.run(entry, sources, Notes::default());
        let mut pipelines = checked.program.iter().flat_map(|program| (0..).map(PipelineId).zip(&program.pipelines));
        let body = pipelines.find(|(_, pipeline)| pipeline.span == Span::default());
        let runnable = body.map(|(pipeline, _)| Runnable { pipeline, binds: left });
        (checked, runnable)
    }

    /// What could stand in place of the word at a byte offset of the entry.
    pub fn complete(&self, entry: &Text, offset: u32, sources: &dyn Sources) -> Vec<Symbol> {
        completions(&entry.text, offset, |text, notes| {
            self.run(&Text { text: text.into(), ..entry.clone() }, sources, notes)
        })
    }

    fn run(&self, entry: &Text, sources: &dyn Sources, notes: Notes) -> Outcome {
        let mut loaded = Loaded::default();
        let mut newer = FxHashSet::default();
        for Text { path, text, is_file } in std::iter::once(entry).chain(self.texts.iter().rev()) {
            let file = FileId(loaded.files.len() as u32);
            let mut parsed = if *is_file { halo_syntax::parse(file, text) } else { parse_typed(file, text) };
            drop_replaced(&mut parsed.module, &mut newer);
            loaded.add(path.clone(), text.clone(), parsed);
        }
        run(follow_imports(loaded, FxHashMap::default(), sources), sources, notes, Some(&self.variables))
    }
}

/// An expression or stages become a pipeline whose name is missing, so that nothing can call it.
fn parse_typed(file: FileId, text: &str) -> Parsed {
    let parsed = halo_syntax::parse_entry(file, text);
    let module = match parsed.entry {
        Entry::Declarations(module) => module,
        Entry::Body(body) => {
            let (name, span) = (Name { text: "entry".into(), span: Span::default() }, body.span);
            let kind = DeclarationKind::Pipeline(ast::Pipeline { name, parameters: Vec::new(), returns: None, body });
            let broken = !parsed.errors.is_empty();
            Module { declarations: vec![Declaration { docs: None, directives: Vec::new(), kind, broken, span }] }
        }
    };
    Parsed { module, errors: parsed.errors }
}

/// Removes what `newer` texts declare again, and adds the module's own names to those.
fn drop_replaced(module: &mut Module, newer: &mut FxHashSet<String>) {
    let mut own = Vec::new();
    let mut stays = |name: &Name| {
        own.push(name.text.to_string());
        !newer.contains(&*name.text)
    };
    module.declarations.retain_mut(|declaration| {
        if let DeclarationKind::Use(import) = &mut declaration.kind {
            import.imports.retain(|import| stays(import.alias.as_ref().unwrap_or(&import.name)));
        }
        declaration.name().is_none_or(&mut stays)
    });
    newer.extend(own);
}
