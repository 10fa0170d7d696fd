//! `System.Pick`: the paths that it keeps, and the type of what is left.

use halo_syntax::MAX_NESTING;
use halo_syntax::ast::{self, Argument, Name, Segment};
use rustc_hash::FxHashMap;
use smol_str::{SmolStr, ToSmolStr};

use super::Body;
use super::call::Lowered;
use super::flow::Flow;
use super::stage::Outcome;
use crate::checker::arguments::items;
use crate::diagnostic::codes;
use crate::ir::{Call, Extra, Type, TypeId};

impl Body<'_, '_> {
    pub(super) fn pick(&mut self, call: &ast::Call) -> Option<Lowered> {
        let [value, fields] = match &call.arguments[..] {
            [Argument { name: None, value: only @ ast::Expr { kind: ast::ExprKind::List(_), .. }, .. }] => {
                [None, Some(only)]
            }
            arguments => {
                let matched = self.checker.match_arguments("Pick", arguments, &["value", "fields"], 2);
                if matched.values[1].is_none() && matched.is_complete {
                    self.checker.missing_argument("Pick", "fields", call.span);
                }
                [matched.values[0], matched.values[1]]
            }
        };
        let value = self.expr_or_flowing(value, call.span);
        let object = self.checker.types.object();
        let objects = self.checker.types.list_of(object);
        if !self.require(&value.expr, &[object, objects], "`Pick` takes an object or a list of objects") {
            return None;
        }
        let paths: Vec<_> = items(fields?).iter().filter_map(|written| self.picked_path(written)).collect();
        let from = self.checker.types.without_null(value.flow.ty);
        let reported = self.checker.diagnostics.len();
        let ty = self.picked(from, paths.iter().map(Vec::as_slice).collect());
        self.unquote_fixes(reported);
        let paths = paths.into_iter().map(|path| path.into_iter().map(|name| name.text).collect()).collect();
        let flow = Flow { carrier: value.flow.carrier, literals: value.flow.literals, ..Flow::of(ty?) };
        Some((Call::Pick(value.expr, paths), Some(Outcome::at(flow, call.span))))
    }

    /// `owner.login`, bare or in quotes.
    fn picked_path(&mut self, written: &ast::Expr) -> Option<Vec<Name>> {
        let name = |segment: &Segment| match segment {
            Segment::Field(name) => name.clone(),
            Segment::Index(index, span) => Name { text: index.to_smolstr(), span: *span },
            Segment::Wildcard(span) => Name { text: "*".into(), span: *span },
        };
        let path: Vec<_> = match &written.kind {
            ast::ExprKind::Path(path) if !path.segments.is_empty() => {
                std::iter::once(path.root.clone()).chain(path.segments.iter().map(name)).collect()
            }
            _ => match self.checker.name(written, "the name of a field")? {
                whole if self.checker.edition.is_first() || !whole.text.contains('.') => vec![whole],
                whole => self.dotted_names(&whole.text, whole.span),
            },
        };
        if path.len() > MAX_NESTING {
            let message = format!("this path is past the limit of {MAX_NESTING} levels");
            self.checker.report(codes::LIMIT, written.span, message);
            return None;
        }
        Some(path)
    }

    /// The type of what the paths keep of a `from`.
    fn picked(&mut self, from: TypeId, paths: Vec<&[Name]>) -> Option<TypeId> {
        if paths.iter().any(|path| path.is_empty()) {
            return Some(from);
        }
        match self.checker.types[from] {
            Type::Optional(present) => self.picked(present, paths).map(|ty| self.checker.types.or_null(ty)),
            Type::Array(item) => {
                let paths = paths.into_iter().map(|path| if path[0].text == "*" { &path[1..] } else { path });
                self.picked(item, paths.collect()).map(|ty| self.checker.types.list_of(ty))
            }
            Type::Schema(id) => {
                // With these, only the value can say which fields are kept.
                let is_open = self.checker.types.table[id].extra == Extra::Keep;
                let is_unknown = |path: &&[Name]| {
                    path[0].text == "*"
                        || is_open && path.len() > 1 && self.branch_with_field(from, &path[0].text).is_none()
                };
                if paths.iter().any(is_unknown) { Some(TypeId::ANY) } else { self.picked_fields(from, paths) }
            }
            Type::Any | Type::Error | Type::Map(_) | Type::Union(_) => Some(TypeId::ANY),
            _ => {
                self.unknown_field(from, paths.first()?.first()?);
                None
            }
        }
    }

    fn picked_fields(&mut self, schema: TypeId, paths: Vec<&[Name]>) -> Option<TypeId> {
        let mut fields: Vec<(SmolStr, Option<TypeId>, Vec<_>)> = Vec::new();
        let mut positions = FxHashMap::default();
        for path in paths {
            let dotted = path.iter().map(|name| &*name.text).collect::<Vec<_>>().join(".");
            // A field whose own name has dots wins.
            let (name, rest) = match self.branch_with_field(schema, &dotted) {
                Some(_) => (Name { text: dotted.into(), span: path[0].span.to(path[path.len() - 1].span) }, &[][..]),
                None => (path[0].clone(), &path[1..]),
            };
            let ty = self.field(schema, &name).map(|(_, ty)| ty);
            let position = *positions.entry(name.text.clone()).or_insert(fields.len());
            match fields.get_mut(position) {
                Some((.., rests)) => rests.push(rest),
                None => fields.push((name.text, ty, vec![rest])),
            }
        }
        let kept = fields.into_iter().map(|(name, ty, rests)| Some((name, self.picked(ty?, rests)?)));
        // Collected in two steps, so that each wrong field is reported.
        let kept = kept.collect::<Vec<_>>().into_iter().collect::<Option<_>>()?;
        Some(self.checker.types.record(kept))
    }
}
