//! Gives each of a program's types a name that is legal and unique in the target language.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use halo_check::ir::{Pipeline, Program, SchemaId, Type, TypeId};

use crate::serve::catalogue::offered;

/// The names that are in use in one place.
#[derive(Clone)]
pub struct Scope(HashSet<String>);

impl Scope {
    /// Each of `reserved` is a list of words with spaces between them.
    pub fn new(reserved: &[&str]) -> Self {
        Self(reserved.iter().flat_map(|words| words.split_whitespace()).map(String::from).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// The name if it is free, and else `name_`, `name_2` and so on.
    pub fn claim(&mut self, wanted: &str) -> String {
        let (mut name, mut number) = (wanted.to_owned(), 0);
        while !self.0.insert(name.clone()) {
            number += 1;
            name = if number == 1 { format!("{wanted}_") } else { format!("{wanted}_{number}") };
        }
        name
    }
}

pub struct Names<'a> {
    pub scope: Scope,
    pub schemas: BTreeMap<SchemaId, String>,
    /// In an order in which each uses only those before it.
    pub aliases: Vec<(String, TypeId)>,
    pub pipelines: Vec<Callable<'a>>,
    first_alias: BTreeMap<TypeId, String>,
}

pub struct Callable<'a> {
    /// As the server knows it.
    pub name: &'a str,
    pub pipeline: &'a Pipeline,
    /// The name of its result's type.
    pub result: String,
}

impl<'a> Names<'a> {
    /// `legal` turns a Halo name into an identifier.
    pub fn new(program: &'a Program, mut scope: Scope, legal: fn(&str) -> String) -> Self {
        let types = &program.types;
        let (mut schemas, mut aliases) = (BTreeMap::new(), Vec::new());
        for (name, ty) in &program.named_types {
            let claimed = scope.claim(&legal(name));
            match types[*ty] {
                Type::Schema(id) if types[id].name == *name => drop(schemas.insert(id, claimed)),
                _ => aliases.push((claimed, *ty)),
            }
        }
        // A type is interned after its parts.
        aliases.sort_by_key(|(_, ty)| *ty);
        let deserves_name = |ty: TypeId| match &types[ty] {
            Type::Enum(_) | Type::Union(_) => true,
            Type::Array(part) | Type::Map(part) | Type::Optional(part) => *part > TypeId::DATE_TIME,
            _ => false,
        };
        let first_alias = aliases.iter().rev().filter(|(_, ty)| deserves_name(*ty));
        let first_alias = first_alias.map(|(name, ty)| (*ty, name.clone())).collect();

        let offered: Vec<_> = offered(program).into_iter().map(|(name, id)| (name, &program[id])).collect();
        let signatures = offered.iter().flat_map(|(_, it)| it.params.iter().map(|param| param.ty).chain(it.returns));
        let mut waiting: Vec<_> = program.named_types.iter().map(|(_, ty)| *ty).chain(signatures).collect();
        let mut seen = BTreeSet::new();
        while let Some(ty) = waiting.pop() {
            match &types[ty] {
                _ if !seen.insert(ty) => {}
                Type::Array(part) | Type::Map(part) | Type::Optional(part) => waiting.push(*part),
                Type::Union(branches) => waiting.extend(branches),
                Type::Schema(id) => {
                    schemas.entry(*id).or_insert_with(|| scope.claim(&legal(&types[*id].name)));
                    waiting.extend(types[*id].fields.iter().map(|field| field.ty));
                }
                _ => {}
            }
        }
        let callable =
            |(name, pipeline)| Callable { name, pipeline, result: scope.claim(&legal(&format!("{name}Result"))) };
        let pipelines = offered.into_iter().map(callable).collect();
        Self { scope, schemas, aliases, pipelines, first_alias }
    }

    /// The alias to write in place of this type.
    pub fn alias(&self, ty: TypeId) -> Option<&str> {
        self.first_alias.get(&ty).map(String::as_str)
    }
}

/// Puts `_` for whatever is not a letter or a digit, and `lead` before a name that starts with no letter.
pub fn identifier(name: &str, lead: &str) -> String {
    let keeps = |character: char| character.is_alphabetic() || character.is_ascii_digit();
    let name: String = name.chars().map(|character| if keeps(character) { character } else { '_' }).collect();
    let name = name.trim_start_matches('_');
    if name.starts_with(char::is_alphabetic) { name.into() } else { format!("{lead}{name}") }
}

/// The words of a name in lower case: `ParseHTMLPage` has `parse`, `html` and `page`.
pub fn words(name: &str) -> Vec<String> {
    let characters: Vec<_> = name.chars().collect();
    let mut spaced = String::new();
    for (index, character) in characters.iter().enumerate() {
        let follows_capital = index > 0 && characters[index - 1].is_uppercase();
        let leads_word = characters.get(index + 1).is_some_and(|next| next.is_lowercase());
        if character.is_uppercase() && (!follows_capital || leads_word) {
            spaced.push('_');
        }
        spaced.extend(character.to_lowercase());
    }
    spaced.split('_').filter(|word| !word.is_empty()).map(String::from).collect()
}
