//! What both clients need to know about a type besides its spelling.

use std::collections::BTreeSet;

use halo_check::ir::{Param, Program, Schema, SchemaId, Type, TypeId, Types};

use super::quoted;

/// The types, and all those at any depth inside them, once each.
fn reachable(types: &Types, mut waiting: Vec<TypeId>) -> impl Iterator<Item = TypeId> {
    let mut seen = BTreeSet::new();
    std::iter::from_fn(move || {
        let ty = std::iter::from_fn(|| waiting.pop()).find(|ty| seen.insert(*ty))?;
        match &types[ty] {
            Type::Array(part) | Type::Map(part) | Type::Optional(part) => waiting.push(*part),
            Type::Union(branches) => waiting.extend(branches),
            Type::Schema(id) => waiting.extend(types[*id].fields.iter().map(|field| field.ty)),
            _ => {}
        }
        Some(ty)
    })
}

/// Whether `test` holds for the type, or for one at any depth inside it.
pub fn holds(types: &Types, ty: TypeId, test: impl Fn(&Type) -> bool) -> bool {
    reachable(types, vec![ty]).any(|ty| test(&types[ty]))
}

pub fn schemas_in(types: &Types, roots: Vec<TypeId>) -> impl Iterator<Item = (SchemaId, TypeId)> {
    reachable(types, roots).filter_map(|ty| if let Type::Schema(id) = types[ty] { Some((id, ty)) } else { None })
}

/// A text that is the same for a type in each program that imports it, and differs for any other type.
pub fn identity(program: &Program, ty: TypeId) -> String {
    let (types, of) = (&program.types, |part: &TypeId| identity(program, *part));
    let shape = match &types[ty] {
        Type::Schema(id) => {
            let Schema { name, span, is_built_in, .. } = &types[*id];
            return match program.files.get(span.file.0 as usize) {
                _ if *is_built_in => name.clone(),
                Some(file) if !name.is_empty() => format!("{}:{name}", file.path),
                _ => format!("{program:p}:{id:?}"),
            };
        }
        Type::Array(part) => format!("[{}]", of(part)),
        Type::Map(part) => format!("{{{}}}", of(part)),
        Type::Optional(part) => format!("{}?", of(part)),
        Type::Union(branches) => format!("{:?}", branches.iter().map(of).collect::<Vec<_>>()),
        plain => format!("{plain:?}"),
    };
    format!("{shape} {:?}", types.constraints(ty))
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
