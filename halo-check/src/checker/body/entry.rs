//! The body of a session's entry: it takes the session's variables, and hands back what it binds.

use halo_syntax::Span;
use rustc_hash::FxHashSet;

use super::Body;
use super::flow::Flow;
use crate::ir::{Binding, Call, Expr, ExprKind, Param, Schema, SchemaId, Stage, StageKind, Step, Type, TypeId, Types};
use crate::variable::{KeptType, LAST, Variable};

impl Body<'_, '_> {
    pub(super) fn session_variables(&mut self, variables: &[Variable]) -> Vec<Param> {
        let parameter = |variable: &Variable| {
            let ty = self.restored(&variable.ty);
            let flow = self.flows.identified(Flow::of(ty));
            self.bind((&variable.name).into(), None, flow);
            // Not validated again, which could drop fields.
            Param { name: (&variable.name).into(), doc: None, ty: TypeId::ANY, default: None, span: Span::default() }
        };
        variables.iter().map(parameter).collect()
    }

    /// A last stage that gives an object of the flowing value and all that was bound.
    pub(super) fn hand_back(&mut self, span: Span) -> Stage {
        let bound =
            self.locals.iter().filter(|(name, local)| local.stage.is_some() && !name.starts_with('.') && *name != LAST);
        let mut fields: Vec<_> = bound
            .map(|(name, local)| (name.clone(), Expr { kind: ExprKind::Slot(local.slot), ty: local.flow.ty, span }))
            .collect();
        fields.sort_by(|(a, _), (b, _)| a.cmp(b));
        fields.insert(0, (LAST.into(), self.flowing(span).expr));
        let variable = |(name, value): &(smol_str::SmolStr, Expr)| Variable {
            name: name.to_string(),
            shown: self.checker.types.table.display(value.ty),
            ty: self.kept(value.ty),
        };
        self.checker.left = fields.iter().map(variable).collect();
        let call = Call::Value(Expr { kind: ExprKind::Object(fields), ty: TypeId::ANY, span });
        let step = Step { call, catch: None, bind: Binding::default(), span };
        Stage { kind: StageKind::Call(step), bind: Binding::default(), span }
    }

    fn kept(&self, ty: TypeId) -> KeptType {
        let types = &self.checker.types.table;
        match &types[ty] {
            Type::Array(item) => KeptType::Array(Box::new(self.kept(*item))),
            Type::Map(value) => KeptType::Map(Box::new(self.kept(*value))),
            Type::Optional(present) => KeptType::OneOf(vec![self.kept(*present), KeptType::Plain(Type::Null)]),
            Type::Union(branches) => KeptType::OneOf(branches.iter().map(|branch| self.kept(*branch)).collect()),
            Type::Schema(_) if types.is_document(ty) => KeptType::Document,
            Type::Schema(_) if types.is_readable(ty) => KeptType::Page,
            Type::Schema(id) if types[*id].name.is_empty() => KeptType::Record(
                types[*id].fields.iter().map(|field| (field.name.clone(), self.kept(field.ty))).collect(),
            ),
            Type::Schema(id) => KeptType::Schema { name: types[*id].name.clone(), definition: definition(types, *id) },
            plain => KeptType::Plain(plain.clone()),
        }
    }

    fn restored(&mut self, kept: &KeptType) -> TypeId {
        let ty = match kept {
            KeptType::Plain(plain) => plain.clone(),
            KeptType::Document => return self.checker.document_type(),
            KeptType::Page => return self.checker.page_type(),
            KeptType::Array(item) => Type::Array(self.restored(item)),
            KeptType::Map(value) => Type::Map(self.restored(value)),
            KeptType::OneOf(branches) => {
                let branches: Vec<_> = branches.iter().map(|branch| self.restored(branch)).collect();
                return self.checker.types.union(&branches).unwrap_or(TypeId::ANY);
            }
            KeptType::Record(fields) => {
                let fields = fields.iter().map(|(name, ty)| (name.clone(), self.restored(ty))).collect();
                return self.checker.types.record(fields);
            }
            KeptType::Schema { name, definition: then } => {
                let mut named = (0..)
                    .map(SchemaId)
                    .zip(&self.checker.names.schemas)
                    .filter(|(_, (_, schema))| schema.name.text == *name);
                match (named.next(), named.next()) {
                    (Some((id, _)), None) if definition(&self.checker.types.table, id) == *then => Type::Schema(id),
                    (None, _) if name == "Message" => {
                        let message = self.checker.message_type();
                        let types = &self.checker.types.table;
                        let is_same = matches!(types[message], Type::Schema(id) if definition(types, id) == *then);
                        return if is_same { message } else { TypeId::ANY };
                    }
                    _ => Type::Any,
                }
            }
        };
        self.checker.types.build(ty).unwrap_or(TypeId::ANY)
    }
}

/// All that decides which values fit the schema, in a form that two programs can compare.
fn definition(types: &Types, schema: SchemaId) -> String {
    let (mut text, mut seen, mut waiting) = (String::new(), FxHashSet::default(), vec![Type::Schema(schema)]);
    while let Some(ty) = waiting.pop() {
        let held = match &ty {
            Type::Array(held) | Type::Map(held) | Type::Optional(held) => vec![*held],
            Type::Union(branches) => branches.clone(),
            Type::Schema(id) => {
                let Schema { name, fields, extra, expects, .. } = &types[*id];
                let shown: Vec<_> =
                    fields.iter().map(|field| (&field.name, types.display(field.ty), &field.constraints)).collect();
                let expects: Vec<_> = expects.iter().map(|expect| &expect.text).collect();
                text += &format!("{name} {shown:?} {extra:?} {expects:?}");
                fields.iter().map(|field| field.ty).collect()
            }
            _ => Vec::new(),
        };
        waiting.extend(held.into_iter().filter(|ty| seen.insert(*ty)).map(|ty| types[ty].clone()));
    }
    text
}
