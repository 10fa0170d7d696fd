//! The body of a session's entry: it takes the session's variables, and hands back what it binds.

use halo_syntax::Span;

use super::Body;
use super::flow::Flow;
use crate::ir::{Binding, Call, Expr, ExprKind, Param, SchemaId, Stage, StageKind, Step, Type, TypeId};
use crate::session::{KeptType, LAST, Variable};

impl Body<'_, '_> {
    pub(super) fn variables(&mut self, variables: &[Variable]) -> Vec<Param> {
        let parameter = |variable: &Variable| {
            let ty = self.restored(&variable.ty);
            let flow = self.flows.identified(Flow::of(ty));
            self.bind((&variable.name).into(), None, flow);
            // Not validated again: its schema may have been redefined since.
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
            Type::Schema(id) if types[*id].name.is_empty() => KeptType::Record(
                types[*id].fields.iter().map(|field| (field.name.clone(), self.kept(field.ty))).collect(),
            ),
            Type::Schema(id) => KeptType::Schema(types[*id].name.clone()),
            plain => KeptType::Plain(plain.clone()),
        }
    }

    fn restored(&mut self, kept: &KeptType) -> TypeId {
        let ty = match kept {
            KeptType::Plain(plain) => plain.clone(),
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
            KeptType::Schema(name) => {
                let mut named = (0..)
                    .map(SchemaId)
                    .zip(&self.checker.names.schemas)
                    .filter(|(_, (_, schema))| schema.name.text == *name);
                match (named.next(), named.next()) {
                    (Some((id, _)), None) => Type::Schema(id),
                    _ => Type::Any,
                }
            }
        };
        self.checker.types.build(ty).unwrap_or(TypeId::ANY)
    }
}
