//! The checker proper. It lowers declarations one kind at a time, each after the kinds that it
//! can name, and goes on past every mistake: what is wrong gets the error type or an unknown
//! meaning, which fit anywhere, so that one mistake is reported once.

mod agent;
mod arguments;
mod body;
mod built_in;
mod directive;
mod documents;
mod eval;
mod host_tool;
mod literals;
mod models;
mod names;
mod pipeline;
mod policy;
mod quoting;
mod relate;
mod reply_rules;
mod schema;
mod taint;
mod test;
mod tool;
mod types;

use std::cell::Cell;

use halo_syntax::Span;
use halo_syntax::ast::{Module, Name};
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::{Diagnostic, Explanation, codes};
use crate::ir::{Edition, ModelId, Program};
use crate::load::Loaded;
use crate::symbol::{Notes, Symbol, SymbolKind};
use crate::variable::Variable;
use crate::{Checked, Sources, nearest};

/// How many names "did you mean" may look at in one check. Without a bound, a file full of
/// unknown names would cost the square of its length.
const SUGGESTION_BUDGET: usize = 200_000;

/// The errors that leave a program able to run. They do not stop a task that is already stored.
const SURVIVABLE: [&Explanation; 4] =
    [codes::PARTLY_SENT_INPUT, codes::SETTING_AS_INPUT, codes::TEMPLATE_TAG, codes::UNWORKABLE_RULE];

/// Words of the language, each with a line about it.
type Glossary = &'static [(&'static str, &'static str)];

/// What a check gives besides the program.
pub(crate) struct Outcome {
    pub checked: Checked,
    pub notes: Notes,
    /// The tree of each file.
    pub modules: Vec<Module>,
    /// What the body of a session's entry leaves behind.
    pub left: Vec<Variable>,
}

/// `variables` are those of a session; there are none for a file.
pub(crate) fn run(mut loaded: Loaded, sources: &dyn Sources, notes: Notes, variables: Option<&[Variable]>) -> Outcome {
    let diagnostics = std::mem::take(&mut loaded.diagnostics);
    let stored = sources.stored_edition();
    let edition = stored.unwrap_or(Edition::CURRENT);
    loaded.files.iter_mut().for_each(|file| file.edition = edition);
    let mut checker = Checker {
        loaded: &loaded,
        edition,
        declared: sources.declared(),
        is_stored: stored.is_some(),
        program: Program::default(),
        types: relate::Typer::default(),
        names: names::Names::default(),
        aliases: Vec::new(),
        policies: Vec::new(),
        agents: Vec::new(),
        signatures: Vec::new(),
        unknown_tools: FxHashSet::default(),
        host_methods: FxHashMap::default(),
        models: FxHashMap::default(),
        patterns: FxHashMap::default(),
        events: FxHashSet::default(),
        verdict: None,
        built_in: FxHashMap::default(),
        taint: taint::Taint::default(),
        literals: literals::Literals::default(),
        reply_rules: FxHashMap::default(),
        quoting: quoting::Uses::default(),
        broken: false,
        suggestion_budget: Cell::new(SUGGESTION_BUDGET),
        diagnostics,
        notes,
        variables,
        left: Vec::new(),
    };
    checker.declare();
    checker.lower_aliases();
    checker.lower_schemas();
    checker.refuse_idle_quoting();
    checker.lower_tools();
    checker.lower_policies();
    checker.lower_agents();
    checker.lower_pipelines();
    checker.lower_tests();
    checker.lower_evals();
    checker.check_reply_rules();
    checker.refuse_documents_from_models();
    checker.warn_of_unchecked_quotes();
    checker.warn_of_unvalidated_writes();
    checker.warn_of_unused();
    checker.export();

    let Checker { mut program, types, mut diagnostics, notes, left, .. } = checker;
    if stored.is_some() {
        diagnostics.retain(|diagnostic| SURVIVABLE.iter().all(|kind| kind.code != diagnostic.code));
    }
    diagnostics.sort_by_key(|diagnostic| (diagnostic.span, diagnostic.code));
    diagnostics.dedup_by(|a, b| (a.span, &a.message) == (b.span, &b.message));
    let Loaded { files, modules, .. } = loaded;
    let program = (!diagnostics.iter().any(Diagnostic::is_error)).then(|| {
        program.files = files.clone();
        program.types = types.table;
        program
    });
    Outcome { checked: Checked { program, files, diagnostics }, notes, modules, left }
}

struct Checker<'a> {
    loaded: &'a Loaded,
    edition: Edition,
    declared: Option<crate::model::Declared>,
    /// Whether these are the sources of a stored task.
    is_stored: bool,
    program: Program,
    types: relate::Typer,
    names: names::Names<'a>,
    aliases: Vec<types::Resolved>,
    policies: Vec<policy::Policy>,
    agents: Vec<agent::Agent>,
    signatures: Vec<pipeline::Signature<'a>>,
    /// Tools whose declaration is wrong, so that their methods are not known.
    unknown_tools: FxHashSet<crate::ir::ToolId>,
    host_methods: FxHashMap<crate::ir::ToolId, Vec<host_tool::Method<'a>>>,
    models: FxHashMap<String, ModelId>,
    patterns: FxHashMap<String, Regex>,
    /// What some `listen` waits for.
    events: FxHashSet<String>,
    /// What the validator of a `Precheck` answers, once one is needed.
    verdict: Option<crate::ir::TypeId>,
    /// The built-in schemas that have been needed, by name.
    built_in: FxHashMap<&'static str, crate::ir::TypeId>,
    taint: taint::Taint,
    literals: literals::Literals,
    /// By the span of their conditions.
    reply_rules: FxHashMap<Span, reply_rules::ReplyRule>,
    quoting: quoting::Uses,
    /// The declaration at hand has a syntax error, so what it lacks may only have been lost.
    broken: bool,
    suggestion_budget: Cell<usize>,
    diagnostics: Vec<Diagnostic>,
    notes: Notes,
    variables: Option<&'a [Variable]>,
    left: Vec<Variable>,
}

impl<'a> Checker<'a> {
    fn report(&mut self, kind: &Explanation, span: Span, message: impl Into<String>) -> &mut Diagnostic {
        self.diagnostics.push_mut(Diagnostic::new(kind, span, message))
    }

    fn duplicate(&mut self, what: &str, name: &Name, first: Span) {
        let message = format!("the {what} `{}` is given twice", name.text);
        self.report(codes::DUPLICATE, name.span, message).label(first, "first given here");
    }

    fn source(&self, span: Span) -> &'a str {
        let text = &self.loaded.files[span.file.0 as usize].text;
        text.get(span.range()).unwrap_or_default()
    }

    fn nearest<S: AsRef<str>>(&self, name: &str, candidates: impl IntoIterator<Item = S>) -> Option<String> {
        let candidates = candidates.into_iter();
        let (at_least, at_most) = candidates.size_hint();
        let cost = at_most.unwrap_or(at_least);
        if cost > 32 {
            self.suggestion_budget.set(self.suggestion_budget.get().checked_sub(cost)?);
        }
        nearest(name, candidates).map(|found| found.as_ref().to_owned())
    }

    /// Tells an editor what the name at `span` means.
    fn note(&mut self, span: Span, symbol: impl FnOnce(&Self) -> Symbol) {
        if self.notes.indexes && span.start < span.end {
            let symbol = symbol(self);
            self.notes.occurrences.push((span, symbol));
        }
    }

    /// Tells an editor what else could stand at `span`.
    fn offer(&mut self, span: Span, symbols: impl FnOnce(&Self) -> Vec<Symbol>) {
        if self.notes.completes(span) {
            let symbols = symbols(self);
            self.notes.completions.extend(symbols);
        }
    }

    fn offer_words<S: AsRef<str>>(&mut self, span: Span, kind: SymbolKind, words: impl IntoIterator<Item = S>) {
        let symbol = |word: S| Symbol::built_in(word.as_ref(), kind, "");
        self.offer(span, |_| words.into_iter().map(symbol).collect());
    }

    /// Looks a word up, for an editor too.
    fn glossary_word(&mut self, name: &Name, glossary: Glossary, kind: SymbolKind) -> Option<&'static str> {
        let symbol = |(word, doc): &(&str, &str)| Symbol::built_in(word, kind, doc);
        self.offer(name.span, |_| glossary.iter().map(symbol).collect());
        let entry = glossary.iter().find(|(word, _)| *word == name.text)?;
        self.note(name.span, |_| symbol(entry));
        Some(entry.0)
    }

    /// Like [`Self::glossary_word`], and reports "`name` is not {what}".
    fn known_word(
        &mut self,
        name: &Name,
        glossary: Glossary,
        kind: SymbolKind,
        (code, what): (&Explanation, &str),
    ) -> Option<&'static str> {
        let word = self.glossary_word(name, glossary, kind);
        if word.is_none() && !name.is_missing() {
            let words = glossary.iter().map(|(word, _)| *word);
            let nearest = self.nearest(&name.text, words.clone());
            let advice = (kind == SymbolKind::Directive).then(|| directive::advice(&name.text)).flatten();
            self.report(code, name.span, format!("`{}` is not {what}", name.text))
                .help(advice.map_or_else(|| format!("write {}", one_of(words)), Into::into))
                .suggest(nearest.filter(|_| advice.is_none()));
        }
        word
    }
}

/// "`a`, `b` or `c`", cut short when there are very many.
fn one_of<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    const SHOWN: usize = 20;
    let quoted = words.into_iter().map(|word| format!("`{}`", word.as_ref()));
    let mut words: Vec<_> = quoted.take(SHOWN + 1).collect();
    let last = if words.len() > SHOWN { words.pop().map(|_| "another".into()) } else { words.pop() };
    match (words.join(", "), last.unwrap_or_default()) {
        (others, last) if others.is_empty() => last,
        (others, last) => format!("{others} or {last}"),
    }
}
