//! Turns the shapes in a function's signature into types: what each parameter accepts, and what the call gives.

use smol_str::SmolStr;

use super::Body;
use crate::functions::{Definition, Function, Shape};
use crate::ir::{Extra, Type, TypeId};

/// What the arguments of one call have shown.
#[derive(Default)]
pub(super) struct Generics {
    t: Option<TypeId>,
    u: Option<TypeId>,
    has_fraction: bool,
}

impl Generics {
    pub fn item(&self) -> TypeId {
        self.t.unwrap_or(TypeId::ANY)
    }
}

impl Body<'_, '_> {
    /// The type of all that a parameter accepts.
    pub(super) fn accepted(&mut self, shape: Shape) -> TypeId {
        self.instance(shape, &Generics { has_fraction: true, ..Generics::default() })
    }

    fn instance(&mut self, shape: Shape, generics: &Generics) -> TypeId {
        let ty = match shape {
            Shape::Any | Shape::Subject => Type::Any,
            Shape::Boolean => Type::Boolean,
            Shape::Integer => Type::Integer,
            Shape::Numeric if !generics.has_fraction => Type::Integer,
            Shape::Number | Shape::Numeric => Type::Number,
            Shape::Text | Shape::Pattern => Type::String,
            Shape::Date => Type::Date,
            Shape::DateTime => Type::DateTime,
            Shape::List(item) => Type::Array(self.instance(*item, generics)),
            Shape::Map(value) => Type::Map(self.instance(*value, generics)),
            Shape::Document => return self.checker.document_type(),
            Shape::T => return generics.item(),
            Shape::U => return generics.u.unwrap_or(TypeId::ANY),
            Shape::Lambda(result) => return self.instance(*result, generics),
            Shape::Ordered => {
                return self.accepted(Shape::Either(&[
                    Shape::Number,
                    Shape::Text,
                    Shape::Boolean,
                    Shape::List(&Shape::Any),
                ]));
            }
            Shape::Either(shapes) => {
                let branches: Vec<_> = shapes.iter().map(|shape| self.instance(*shape, generics)).collect();
                return self.checker.types.union(&branches).unwrap_or(TypeId::ANY);
            }
            Shape::Optional(present) => {
                let present = self.instance(*present, generics);
                return self.checker.types.or_null(present);
            }
            Shape::Record(fields) => {
                let fields =
                    fields.iter().map(|(name, shape)| ((*name).into(), self.instance(*shape, generics))).collect();
                return self.checker.types.record(fields);
            }
        };
        self.checker.types.build(ty).unwrap_or(TypeId::ANY)
    }

    /// Notes what an argument of type `ty` shows about the generic parts of its shape.
    pub(super) fn learn(&mut self, generics: &mut Generics, shape: Shape, ty: TypeId) {
        let types = &mut self.checker.types;
        match shape {
            Shape::T => generics.t = Some(generics.t.map_or(ty, |known| types.join(known, ty))),
            Shape::U => generics.u = Some(ty),
            Shape::Number => generics.has_fraction |= types.plain(ty) != TypeId::INTEGER,
            Shape::Lambda(result) => self.learn(generics, *result, ty),
            Shape::Either(shapes) => shapes.iter().for_each(|shape| self.learn(generics, *shape, ty)),
            Shape::List(inner) if let Some(item) = self.item_type(ty) => self.learn(generics, *inner, item),
            Shape::Map(inner) if let Some(value) = self.value_type(ty) => self.learn(generics, *inner, value),
            _ => {}
        }
    }

    /// The type of the fields' values, if a value of this type may be an object.
    fn value_type(&mut self, ty: TypeId) -> Option<TypeId> {
        let types = &mut self.checker.types;
        let values = |branch: TypeId| match types[branch] {
            Type::Map(value) => vec![value],
            Type::Schema(id) if types.table[id].extra == Extra::Keep => vec![TypeId::ANY],
            Type::Schema(id) => types.table[id].fields.iter().map(|field| field.ty).collect(),
            Type::Any => vec![TypeId::ANY],
            _ => Vec::new(),
        };
        let values: Vec<_> = types.branches(ty).into_iter().flat_map(values).collect();
        values.into_iter().reduce(|a, b| types.join(a, b))
    }

    /// `arguments` has the type of each one that is given.
    pub(super) fn result_type(
        &mut self,
        definition: &Definition,
        generics: &Generics,
        arguments: &[Option<TypeId>],
    ) -> TypeId {
        let types = &mut self.checker.types;
        match (definition.function, arguments) {
            (Function::Round, [_, None]) => TypeId::INTEGER,
            (Function::Get, [.., Some(default)]) if types.may_fit(TypeId::NULL, *default) => {
                types.or_null(generics.item())
            }
            (Function::Get, [.., Some(_)]) => types.without_null(generics.item()),
            (Function::Merge, [Some(object), Some(other)]) if let Some(merged) = self.merged(*object, *other) => merged,
            (_, [Some(subject), ..]) if definition.result == Shape::Subject => self.like_subject(definition, *subject),
            _ => self.instance(definition.result, generics),
        }
    }

    /// A part of an enum's value, or of a date, is only a string.
    fn like_subject(&mut self, definition: &Definition, subject: TypeId) -> TypeId {
        let types = &mut self.checker.types;
        let like = |branch: TypeId| match (&types[branch], definition.function) {
            (Type::Date | Type::DateTime, Function::AddDays) | (Type::Array(_), _) => types.plain(branch),
            (Type::String | Type::Enum(_) | Type::Date | Type::DateTime, Function::Slice | Function::Reverse) => {
                TypeId::STRING
            }
            _ => TypeId::ANY,
        };
        let branches: Vec<_> = types.branches(subject).into_iter().map(like).collect();
        branches.into_iter().reduce(|a, b| types.join(a, b)).unwrap_or(TypeId::ANY)
    }

    /// The record with the fields of both, if all of these are known.
    fn merged(&mut self, object: TypeId, other: TypeId) -> Option<TypeId> {
        let types = &mut self.checker.types;
        let fields_of = |ty: TypeId| match types[types.without_null(ty)] {
            Type::Schema(id) if types.table[id].extra != Extra::Keep => Some((
                id,
                types.table[id]
                    .fields
                    .iter()
                    .map(|field| (field.name.clone(), field.ty))
                    .collect::<Vec<(SmolStr, _)>>(),
            )),
            _ => None,
        };
        let ((id, mut fields), (_, others)) = (fields_of(object)?, fields_of(other)?);
        for (name, ty) in others {
            match types.position(id, &name) {
                // An optional field may be absent, and then replaces nothing.
                Some(position) if types.table.is_optional(ty) => {
                    fields[position].1 = types.join(fields[position].1, ty)
                }
                Some(position) => fields[position].1 = ty,
                None => fields.push((name, ty)),
            }
        }
        Some(types.record(fields))
    }
}
