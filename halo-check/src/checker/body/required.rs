//! The names that a `Precheck` requires, which each call that it guards has to know.

use halo_syntax::Span;
use halo_syntax::ast::Name;

use super::Body;
use super::flow::Typed;
use crate::diagnostic::codes;
use crate::ir::{Expr, ExprKind, PathStep, TypeId};

impl Body<'_, '_> {
    /// A name that can never have a value would fail the precheck each time, before its validator.
    pub(super) fn required_value(&mut self, path: &Name, call: Span) -> Expr {
        let short =
            ["context.data.", "context.input.", "context."].iter().find_map(|long| path.text.strip_prefix(long));
        let names = self.dotted_names(short.unwrap_or(&path.text), path.span);
        let reported = self.checker.diagnostics.len();
        // One policy may guard several calls, and an editor can show only one meaning for a name.
        let notes = std::mem::take(&mut self.checker.notes);
        let value = names.split_first().and_then(|(root, fields)| {
            let root = self.required_root(root, call)?;
            fields.iter().try_fold(root.ty, |ty, name| self.required_field(ty, name));
            let steps = fields.iter().map(|name| PathStep::Field(name.text.clone())).collect();
            Some(Expr { kind: ExprKind::Path(Box::new(root), steps), ty: TypeId::ANY, span: call })
        });
        self.checker.notes = notes;
        self.unquote_fixes(reported);
        self.checker.blame_rule(reported, call, "the precheck of this call could never pass".into());
        value.unwrap_or_else(|| Typed::new(ExprKind::Null, TypeId::NULL, call).expr)
    }

    fn required_root(&mut self, name: &Name, call: Span) -> Option<Expr> {
        if name.text == "current" {
            return Some(self.flowing(call).expr);
        }
        let local = self.locals.get(&name.text);
        let value = local.map(|local| Expr { kind: ExprKind::Slot(local.slot), ty: local.flow.ty, span: call });
        if value.is_none() && !self.checker.broken {
            let known = self.locals.keys().map(|name| name.as_str()).filter(|name| !name.starts_with('.'));
            let nearest = self.checker.nearest(&name.text, known.chain(["current"]));
            self.checker
                .report(
                    codes::UNWORKABLE_RULE,
                    name.span,
                    format!("there is no `{}` where this is required", name.text),
                )
                .help("name a parameter, an earlier binding or `current`")
                .suggest(nearest);
        }
        value
    }

    fn required_field(&mut self, ty: TypeId, name: &Name) -> Option<TypeId> {
        let (step, field) = self.field(ty, name)?;
        if matches!(step, PathStep::Length) && field != TypeId::ANY && field != TypeId::ERROR {
            self.checker
                .report(codes::UNWORKABLE_RULE, name.span, "`required` takes fields, and a length is none")
                .help("name the list or the text itself: it then may not be empty");
            return None;
        }
        Some(field)
    }
}
