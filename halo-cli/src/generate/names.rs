//! Gives each of the programs' types a name that is legal and unique in the target language.

use std::collections::{BTreeMap, HashMap, HashSet};

use halo_check::ir::{ErrorKind, HostMethod, Pipeline, Program, SchemaId, Type, TypeId};
use halo_runtime::data::{host_methods, streamed_steps};

use super::describe::{identity, schemas_in};
use crate::{CliError, project};

/// The names that are in use in one place.
#[derive(Clone)]
pub struct Scope(HashSet<String>);

impl Scope {
    /// Each of `reserved` is a list of words with spaces between them.
    pub fn new(reserved: &[&str]) -> Self {
        Self(reserved.iter().flat_map(|words| words.split_whitespace()).map(String::from).collect())
    }

    /// Also reserves the errors, and each name in this source text that starts with `Halo`.
    pub fn beside(mut self, runtime: &str) -> Self {
        let words = runtime.split(|character: char| !character.is_alphanumeric());
        self.0.extend(words.filter(|word| word.starts_with("Halo") && *word != "Halo").map(String::from));
        self.0.extend(ErrorKind::ALL.iter().map(ErrorKind::to_string));
        self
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

/// The names of one module. A type that several programs import has one name in it.
pub struct Names<'a> {
    pub scope: Scope,
    pub units: Vec<Unit<'a>>,
    /// What was given for a wanted name, by the [`identity`] of the type that wanted it.
    given: HashMap<(String, String), String>,
    legal: fn(&str) -> String,
}

/// One program's part of a module.
pub struct Unit<'a> {
    pub program: &'a Program,
    pub schemas: BTreeMap<SchemaId, String>,
    /// The variants of schemas that arguments have, where they differ.
    pub inputs: BTreeMap<SchemaId, String>,
    pub partials: BTreeMap<SchemaId, String>,
    /// In an order in which each uses only those before it.
    pub aliases: Vec<(String, TypeId)>,
    pub pipelines: Vec<Callable<'a>>,
    /// Those that no earlier unit has, by names such as `Orders.status`.
    pub tools: BTreeMap<String, &'a HostMethod>,
    first_alias: BTreeMap<TypeId, String>,
}

pub struct Callable<'a> {
    /// As the server knows it.
    pub name: &'a str,
    pub pipeline: &'a Pipeline,
    /// The name of its result's type.
    pub result: String,
    /// The name of the type of what its stream gives.
    pub item: String,
    /// The types of each step that sends partial results.
    pub steps: BTreeMap<&'a str, Vec<TypeId>>,
}

/// Which of a schema's variants a type is written with.
#[derive(Clone, Copy, PartialEq)]
pub enum Variant {
    Result,
    /// Documents are uploads.
    Input,
    /// Any field may be missing, and no constraint holds.
    Partial,
}

impl<'a> Names<'a> {
    /// `legal` turns a Halo name into an identifier. `has_input` picks the schemas that arguments need a variant of.
    pub fn new(
        programs: &'a [halo_runtime::Program],
        scope: Scope,
        legal: fn(&str) -> String,
        has_input: fn(&Program, SchemaId) -> bool,
    ) -> Result<Self, CliError> {
        let mut names = Self { scope, units: Vec::new(), given: HashMap::new(), legal };
        // What the user named comes first, so that it is never the one that gets a `_`.
        let mut units: Vec<_> = programs.iter().map(|program| names.declared(program.ir())).collect();
        let mut tool_files = BTreeMap::new();
        for (index, name, id) in project::offered(programs)? {
            let (unit, program) = (&mut units[index], &**programs[index].ir());
            for (tool, method) in host_methods(program, id) {
                let (name, file) =
                    (format!("{}.{}", tool.name, method.name), &program.files[tool.file.0 as usize].path);
                match tool_files.insert(name.clone(), file) {
                    None => drop(unit.tools.insert(name, method)),
                    Some(earlier) if earlier == file => {}
                    Some(earlier) => return Err(two_tools(&name, [earlier, file])),
                }
            }
            let mut steps = BTreeMap::<_, Vec<_>>::new();
            streamed_steps(program, id).into_iter().for_each(|(step, ty)| steps.entry(step).or_default().push(ty));
            let (result, item) = Default::default();
            unit.pipelines.push(Callable { name, pipeline: &program[id], result, item, steps });
        }
        units.iter_mut().for_each(|unit| names.derive(unit, has_input));
        Ok(Self { units, ..names })
    }

    fn name(&mut self, wanted: &str, identity: String) -> String {
        let Self { given, scope, legal, .. } = self;
        given.entry((wanted.into(), identity)).or_insert_with(|| scope.claim(&legal(wanted))).clone()
    }

    fn declared(&mut self, program: &'a Program) -> Unit<'a> {
        let types = &program.types;
        let (mut schemas, mut aliases) = (BTreeMap::new(), Vec::new());
        for (name, ty) in &program.named_types {
            let claimed = self.name(name, identity(program, *ty));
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
        let (inputs, partials, pipelines, tools) = Default::default();
        Unit { program, schemas, inputs, partials, aliases, pipelines, tools, first_alias }
    }

    /// Names what the pipelines need besides the declared types.
    fn derive(&mut self, unit: &mut Unit, has_input: fn(&Program, SchemaId) -> bool) {
        let (program, types) = (unit.program, &unit.program.types);
        let streamed: Vec<_> = unit.pipelines.iter().flat_map(|it| it.steps.values()).flatten().copied().collect();
        let of_tools = unit.tools.values().flat_map(|it| it.params.iter().map(|param| param.ty).chain([it.returns]));
        let pipelines = unit.pipelines.iter().map(|it| it.pipeline);
        let signatures = pipelines.flat_map(|it| it.params.iter().map(|param| param.ty).chain(it.returns));
        let declared = program.named_types.iter().map(|(_, ty)| *ty);
        for (id, ty) in schemas_in(types, of_tools.chain(declared).chain(signatures).collect()) {
            unit.schemas.entry(id).or_insert_with(|| self.name(&types[id].name, identity(program, ty)));
        }
        for Callable { name, result, .. } in &mut unit.pipelines {
            *result = self.scope.claim(&(self.legal)(&format!("{name}Result")));
        }
        for (id, name) in unit.schemas.iter().filter(|(id, _)| has_input(program, **id)) {
            unit.inputs.insert(*id, self.name(&format!("{name}Input"), name.clone()));
        }
        for (id, ty) in schemas_in(types, streamed) {
            let plain = unit.schemas.get(&id).unwrap_or(&types[id].name);
            unit.partials
                .insert(id, self.name(&format!("{plain}Partial"), format!("part of {}", identity(program, ty))));
        }
        for Callable { name, item, .. } in &mut unit.pipelines {
            *item = self.scope.claim(&(self.legal)(&format!("{name}StreamItem")));
        }
    }
}

fn two_tools(name: &str, files: [&String; 2]) -> CliError {
    let [first, second] = files.map(|file| halo_runtime::files::shown(file));
    CliError::usage(format!("`{first}` and `{second}` both declare the host tool `{name}`"))
        .with_help("a backend supplies a tool by its name: declare it in one file, and import it in the other")
}

impl Unit<'_> {
    /// The alias to write in place of this type.
    pub fn alias(&self, ty: TypeId) -> Option<&str> {
        self.first_alias.get(&ty).map(String::as_str)
    }

    pub fn schema(&self, id: SchemaId, variant: Variant) -> &str {
        match variant {
            Variant::Partial => &self.partials[&id],
            Variant::Input if let Some(input) = self.inputs.get(&id) => input,
            _ => &self.schemas[&id],
        }
    }

    /// Every schema that the module declares for this program.
    pub fn variants(&self) -> impl Iterator<Item = (&String, SchemaId, Variant)> {
        let all =
            [(&self.schemas, Variant::Result), (&self.inputs, Variant::Input), (&self.partials, Variant::Partial)];
        all.into_iter().flat_map(|(names, variant)| names.iter().map(move |(id, name)| (name, *id, variant)))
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
