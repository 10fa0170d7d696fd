//! The names that an expression binds for itself: a lambda's parameter, the item of a `#for`, and the value in a
//! binding's rule. They hide every other name, and need no slot.

use halo_syntax::ast::Name;

use super::Body;
use super::flow::{Flow, Typed};
use crate::diagnostic::codes;
use crate::ir::{ExprKind, TypeId};
use crate::symbol::{Symbol, SymbolKind};

pub(super) struct Variable {
    name: Name,
    flow: Flow,
}

impl Body<'_, '_> {
    /// Lowers something with one more variable in scope.
    pub(super) fn with_variable<T>(&mut self, name: &Name, flow: Flow, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.refuse_reserved(name);
        let symbol = self.checker.notes.indexes.then(|| self.variable_symbol(name, flow.ty));
        symbol.into_iter().for_each(|symbol| self.checker.note(name.span, |_| symbol));
        self.variables.push(Variable { name: name.clone(), flow });
        let lowered = lower(self);
        self.variables.pop();
        lowered
    }

    pub(super) fn refuse_reserved(&mut self, name: &Name) {
        if matches!(&*name.text, "current" | "context" | "Env") {
            let message = format!("`{}` is built in and cannot be bound", name.text);
            self.checker.report(codes::RESERVED_NAME, name.span, message).help("choose another name");
        }
    }

    /// One item of a list, for a variable to stand for.
    pub(super) fn item_of(&mut self, list: Flow) -> Flow {
        let identity = list.identity.map(|whole| self.flows.part(whole, "*".into()));
        Flow { ty: self.item_type(list.ty).unwrap_or(TypeId::ERROR), identity, origin: None, ..list }
    }

    pub(super) fn variable(&mut self, name: &Name) -> Option<Typed> {
        let found = self.variables.iter().rev().enumerate().find(|(_, variable)| variable.name.text == name.text);
        let (definition, value) = match found {
            Some((depth, variable)) => {
                (&variable.name, Typed::with(ExprKind::Variable(depth), variable.flow, name.span))
            }
            None => (self.subject.as_ref().filter(|subject| subject.text == name.text)?, self.flowing(name.span)),
        };
        let symbol = self.checker.notes.indexes.then(|| self.variable_symbol(definition, value.flow.ty));
        symbol.into_iter().for_each(|symbol| self.checker.note(name.span, |_| symbol));
        Some(value)
    }

    pub(super) fn variable_names(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(|variable| &variable.name).chain(&self.subject).map(|name| name.text.as_str())
    }

    pub(super) fn variable_symbols(&self) -> Vec<Symbol> {
        let variables = self.variables.iter().rev().map(|variable| (&variable.name, variable.flow.ty));
        let all = variables.chain(self.subject.iter().map(|subject| (subject, self.current.ty)));
        all.map(|(name, ty)| self.variable_symbol(name, ty)).collect()
    }

    fn variable_symbol(&self, name: &Name, ty: TypeId) -> Symbol {
        let definition = Some(name.span).filter(|_| !name.is_missing());
        Symbol { definition, ..self.checker.typed_symbol(&name.text, SymbolKind::Variable, ty) }
    }
}
