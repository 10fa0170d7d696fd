//! `@oneOf`. Its options are known only in a run, which then narrows a copy of the types: the string becomes an
//! enum, and so the prompt, the schema, the grammar and the validator all see the options without knowing of the rule.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{Expr, Refinement, Schema, Type, TypeId, Types};

#[derive(Clone, Debug)]
pub struct OneOf {
    /// The fields that lead to the string. Lists and maps on the way are gone through.
    pub path: Vec<SmolStr>,
    /// A list of strings, or of `{ name, description }`.
    pub options: Expr,
}

/// A [`OneOf`] with its options worked out. They are not empty, and no two have the same name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choices {
    pub path: Vec<SmolStr>,
    /// Each name, with its description if it has one.
    pub options: Vec<(SmolStr, Option<String>)>,
}

impl Types {
    /// A copy of the types, and in it `ty` with only the options at each path. `None` if an enum there has none of them.
    pub fn narrowed(&self, ty: TypeId, choices: &[Choices]) -> Option<(Self, TypeId)> {
        let mut types = self.clone();
        let ty = choices.iter().try_fold(ty, |ty, choices| types.narrow(ty, &choices.path, choices))?;
        Some((types, ty))
    }

    fn narrow(&mut self, ty: TypeId, path: &[SmolStr], choices: &Choices) -> Option<TypeId> {
        let mut refinement = self.refinement(ty).cloned().unwrap_or_default();
        let narrowed = match (self[ty].clone(), path) {
            (Type::Optional(present), _) => Type::Optional(self.narrow(present, path, choices)?),
            (Type::Array(item), _) => Type::Array(self.narrow(item, path, choices)?),
            (Type::Map(member), _) => Type::Map(self.narrow(member, path, choices)?),
            (Type::Union(branches), _) => {
                let branches: Vec<_> =
                    branches.into_iter().filter_map(|branch| self.narrow(branch, path, choices)).collect();
                Type::Union(Some(branches).filter(|branches| !branches.is_empty())?)
            }
            (Type::Schema(id), [name, rest @ ..]) => {
                let mut fields = self[id].fields.clone();
                let Some(field) = fields.iter_mut().find(|field| field.name == *name) else { return Some(ty) };
                field.ty = self.narrow(field.ty, rest, choices)?;
                Type::Schema(self.add_schema(Schema { fields, ..self[id].clone() }))
            }
            (Type::String, []) => choices.as_enum(|_| true, &mut refinement)?,
            (Type::Enum(members), []) => choices.as_enum(|name| members.contains(name), &mut refinement)?,
            _ => return Some(ty),
        };
        let narrowed = self.intern(narrowed);
        Some(self.refine(narrowed, refinement))
    }

    /// Whether a `@oneOf` with this path has a string to apply to.
    pub(crate) fn has_text_at(&self, ty: TypeId, path: &[SmolStr]) -> bool {
        match (&self[ty], path) {
            (Type::Optional(inner) | Type::Array(inner) | Type::Map(inner), _) => self.has_text_at(*inner, path),
            (Type::Union(branches), _) => branches.iter().any(|branch| self.has_text_at(*branch, path)),
            (Type::Schema(id), [name, rest @ ..]) => {
                self[*id].fields.iter().any(|field| field.name == *name && self.has_text_at(field.ty, rest))
            }
            (Type::String | Type::Enum(_), []) | (Type::Error, _) => true,
            _ => false,
        }
    }
}

impl Choices {
    /// The enum of the options that `admits` lets through. An option's description replaces one that the type gave.
    fn as_enum(&self, admits: impl Fn(&SmolStr) -> bool, refinement: &mut Refinement) -> Option<Type> {
        let options = || self.options.iter().filter(|(name, _)| admits(name));
        let declared = |name| refinement.descriptions.iter().find(|(known, _)| known == name).map(|(_, text)| text);
        let described =
            options().filter_map(|(name, own)| Some((name.clone(), own.as_ref().or(declared(name))?.clone())));
        refinement.descriptions = described.collect();
        options().next().map(|_| Type::Enum(options().map(|(name, _)| name.clone()).collect()))
    }
}
