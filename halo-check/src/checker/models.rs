//! The models that agents and `@cascade` name: by id, or by an alias from `halo.toml`.

use halo_syntax::Span;

use super::{Checker, one_of};
use crate::diagnostic::codes;
use crate::ir::ModelId;
use crate::model;
use crate::symbol::{Symbol, SymbolKind};

impl Checker<'_> {
    /// An alias stays in the program as it is written, so that a stored task reads the same without `halo.toml`.
    pub(super) fn model(&mut self, id: &str, span: Span) -> ModelId {
        self.check_model(id, span);
        self.intern_model(id)
    }

    pub(super) fn check_model(&mut self, id: &str, span: Span) {
        self.offer(span, |checker| checker.model_aliases().map(alias_symbol).collect());
        let alias = self.model_aliases().find(|(name, _)| *name == id).map(alias_symbol);
        match (alias, model::split(id)) {
            (Some(symbol), _) => self.note(span, |_| symbol),
            (None, Ok((provider, name, _))) => self.check_provider(provider, name, span),
            // A task stores the model that each alias stood for.
            (None, Err(_)) if self.is_stored => {}
            (None, Err(message)) => self.unknown_model(id, message, span),
        }
    }

    pub(super) fn intern_model(&mut self, id: &str) -> ModelId {
        *self.models.entry(id.into()).or_insert_with(|| {
            self.program.models.push(id.into());
            ModelId(self.program.models.len() as u32 - 1)
        })
    }

    /// The model's id, or the one that it is an alias of.
    pub(super) fn full_id(&self, model: ModelId) -> &str {
        let id = &self.program[model];
        self.declared.as_ref().and_then(|declared| declared.aliases.get(id)?.as_ref()).unwrap_or(id)
    }

    fn model_aliases(&self) -> impl Iterator<Item = (&String, &Option<String>)> {
        self.declared.iter().flat_map(|declared| &declared.aliases)
    }

    fn unknown_model(&mut self, id: &str, message: String, span: Span) {
        let aliases: Vec<_> = self.model_aliases().map(|(name, _)| name.clone()).collect();
        let nearest = self.nearest(id, &aliases).map(|alias| self.quoted_like(span, &alias));
        let report = self.report(codes::INVALID_MODEL, span, message);
        if !aliases.is_empty() {
            report.help(format!("write `provider/name`, or an alias from `halo.toml`: {}", one_of(&aliases)));
            report.suggest(nearest);
        }
    }

    fn check_provider(&mut self, provider: &str, name: &str, span: Span) {
        let Some(declared) = &self.declared else {
            return;
        };
        let known = model::PROVIDERS.iter().copied().chain(declared.providers.iter().map(String::as_str));
        if known.clone().any(|known| known == provider) {
            return;
        }
        let help = format!("declare it in `halo.toml`, or write {}", one_of(known.clone()));
        let nearest = self.nearest(provider, known.chain(["gemini"]));
        let nearest = nearest.map(|provider| self.quoted_like(span, &format!("{provider}/{name}")));
        self.report(codes::INVALID_MODEL, span, format!("there is no provider `{provider}`"))
            .help(help)
            .suggest(nearest);
    }

    /// The id, in quotes if the one at `span` has them.
    fn quoted_like(&self, span: Span, id: &str) -> String {
        if self.source(span).starts_with(['"', '\'']) { format!("\"{id}\"") } else { id.into() }
    }
}

fn alias_symbol((name, id): (&String, &Option<String>)) -> Symbol {
    let id = id.as_ref().map_or("the model that a variable names".into(), |id| format!("`{id}`"));
    Symbol::built_in(name, SymbolKind::Constant, &format!("An alias for {id}, from `[models]` in `halo.toml`."))
}
