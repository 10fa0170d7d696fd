//! What both clients need to know about a type besides its spelling.

use std::collections::BTreeSet;

use halo_check::ir::{Param, Program, Schema, Type, TypeId, Types};

use super::quoted;

/// Whether `test` holds for the type, or for one at any depth inside it.
pub fn holds(types: &Types, ty: TypeId, test: impl Fn(&Type) -> bool) -> bool {
    let (mut waiting, mut seen) = (vec![ty], BTreeSet::new());
    while let Some(ty) = waiting.pop() {
        match &types[ty] {
            _ if !seen.insert(ty) => {}
            found if test(found) => return true,
            Type::Array(part) | Type::Map(part) | Type::Optional(part) => waiting.push(*part),
            Type::Union(branches) => waiting.extend(branches),
            Type::Schema(id) => waiting.extend(types[*id].fields.iter().map(|field| field.ty)),
            _ => {}
        }
    }
    false
}

/// Whether an argument of this schema has an upload anywhere in it.
pub fn holds_upload(types: &Types, schema: &Schema) -> bool {
    !schema.is_built_in && schema.fields.iter().any(|field| types.holds_document(field.ty))
}

/// The doc of the type's alias, and a line for each described value of its enum or of the enum that it is a list of.
pub fn notes(types: &Types, ty: TypeId) -> Vec<String> {
    let mut ty = types.without_null(ty);
    let doc = types.refinement(ty).and_then(|refinement| refinement.doc.clone());
    while let Type::Array(part) | Type::Map(part) | Type::Optional(part) = types[ty] {
        ty = part;
    }
    let described = types.refinement(ty).into_iter().flat_map(|refinement| &refinement.descriptions);
    doc.into_iter().chain(described.map(|(value, meaning)| format!("- {}: {meaning}", quoted(value)))).collect()
}

/// A parameter's default may read other parameters, so it is shown as it is written.
pub fn written_default<'a>(program: &'a Program, param: &Param) -> Option<&'a str> {
    let span = param.default.as_ref()?.span;
    program.files.get(span.file.0 as usize)?.text.get(span.range())
}
