//! TypeScript types and a client. The output has only syntax that can be erased, so Node runs it as it is.

use std::collections::BTreeMap;

use halo_check::ir::{Constraint, Extra, Field, Param, Program, Schema, SchemaId, Type, TypeId, Types};
use halo_runtime::data::default_of;

use super::describe::{holds, holds_upload, notes, written_default};
use super::names::{Callable, Names, Scope, identifier, words};
use super::shapes::Shapes;
use super::{NOTICE, quoted};

const RUNTIME: &str =
    concat!(include_str!("client.ts"), "\n", include_str!("dates.ts"), "\n", include_str!("uploads.ts"));

const KEYWORDS: &str = "any as await bigint boolean break case catch class const continue debugger default delete do \
    else enum export extends false finally for function globalThis if implements import in infer instanceof interface \
    keyof let never new null number object package private protected public readonly return static string super switch \
    symbol this throw true try type typeof undefined unique unknown var void while with yield";
/// The types that `client.ts` declares or uses.
const RUNTIME_NAMES: &str = "Promise HaloClient HaloConnection HaloOptions HaloCallOptions HaloIssue HaloFailure \
    HaloUpload HaloBytes HaloEvidence HaloRemarks HaloShape HaloQuestion HaloNumber HaloExact HaloInput HaloOutput Exact HaloAnswer HaloError HaloHalted HaloPaused SchemaValidationError PolicyViolation ProviderError DriverError \
    ToolError TimeoutError LoopLimitError EvaluationError InputError";
/// With `then`, awaiting a client would run a pipeline.
const MEMBERS: &str = "constructor then answerTask cancelTask haloUrl haloOptions haloRun haloSend toString valueOf";

pub fn module(program: &Program) -> String {
    let names = Names::new(program, Scope::new(&[KEYWORDS, RUNTIME_NAMES]), |name| identifier(name, "Type"));
    let (types, mut scope) = (&program.types, names.scope.clone());
    let has_default_inside =
        |schema: &Schema| has_default(schema) || schema.fields.iter().any(|field| holds_default(types, field.ty));
    let inputs = names.schemas.iter().filter(|(id, _)| !types[**id].is_built_in);
    let inputs = inputs.filter(|(id, _)| has_default_inside(&types[**id]) || holds_upload(types, &types[**id]));
    let inputs: BTreeMap<_, _> = inputs.map(|(id, name)| (*id, scope.claim(&format!("{name}Input")))).collect();
    let writer = Writer { types, names: &names, inputs: None };
    let input_writer = Writer { inputs: Some(&inputs), ..writer };
    let mut parts = vec![format!("// {NOTICE}\n")];
    parts.extend(names.aliases.iter().map(|(name, ty)| {
        format!("{}export type {name} = {};\n", comment("", writer.remarks(*ty, &[])), writer.spelled(*ty))
    }));
    parts.extend(names.schemas.iter().map(|(id, name)| writer.interface(name, &program.types[*id])));
    parts.extend(inputs.iter().map(|(id, name)| input_writer.interface(name, &types[*id])));

    let (mut shapes, mut members, mut methods) = (Shapes::default(), Scope::new(&[MEMBERS]), Vec::new());
    for callable in &names.pipelines {
        let arguments = scope.claim(&identifier(&format!("{}Args", callable.name), "Type"));
        parts.push(input_writer.arguments(program, &callable.pipeline.params, &arguments));
        let returns = writer.of(callable.pipeline.returns.unwrap_or(TypeId::ANY));
        parts.push(format!("export type {} = {returns};\n", callable.result));
        let dates = shapes.add(types, callable.pipeline);
        methods.push(writer.method(callable, &members.claim(&camel_case(callable.name)), &arguments, dates));
    }
    parts.extend([RUNTIME.into(), shapes.table()]);
    let methods = methods.join("\n");
    parts.push(format!("/** Calls `halo serve`. */\nexport class HaloClient extends HaloConnection {{\n{methods}}}\n"));
    parts.join("\n")
}

struct Writer<'a> {
    types: &'a Types,
    names: &'a Names<'a>,
    /// For arguments, the name of each schema's variant in which the fields with defaults may be left out, and
    /// documents are uploads.
    inputs: Option<&'a BTreeMap<SchemaId, String>>,
}

fn has_default(schema: &Schema) -> bool {
    schema.fields.iter().any(|field| field.default.is_some())
}

fn holds_default(types: &Types, ty: TypeId) -> bool {
    holds(types, ty, |ty| matches!(ty, Type::Schema(id) if has_default(&types[*id])))
}

impl Writer<'_> {
    fn of(&self, ty: TypeId) -> String {
        let alias = self.names.alias(ty).filter(|_| self.inputs.is_none() || !holds_default(self.types, ty));
        alias.map_or_else(|| self.spelled(ty), String::from)
    }

    fn spelled(&self, ty: TypeId) -> String {
        match &self.types[ty] {
            Type::Any | Type::Error | Type::Optional(TypeId::ANY) => "unknown".into(),
            Type::Null => "null".into(),
            Type::Boolean => "boolean".into(),
            Type::Number | Type::Integer => "number".into(),
            Type::String => "string".into(),
            // A schema of the program may be named `Date`.
            Type::Date | Type::DateTime => "globalThis.Date".into(),
            Type::Enum(members) => members.iter().map(|member| quoted(member)).collect::<Vec<_>>().join(" | "),
            Type::Array(item) => match self.of(*item) {
                item if item.contains('|') => format!("({item})[]"),
                item => format!("{item}[]"),
            },
            Type::Map(member) => format!("{{ [key: string]: {} }}", self.of(*member)),
            Type::Union(branches) => branches.iter().map(|branch| self.of(*branch)).collect::<Vec<_>>().join(" | "),
            Type::Optional(present) => format!("{} | null", self.of(*present)),
            Type::Schema(_) if self.inputs.is_some() && self.types.is_document(ty) => "HaloUpload".into(),
            Type::Schema(id) => {
                self.inputs.and_then(|inputs| inputs.get(id)).unwrap_or(&self.names.schemas[id]).clone()
            }
        }
    }

    /// What a type says that TypeScript cannot. `own` are the constraints of the field that has it.
    fn remarks(&self, ty: TypeId, own: &[Constraint]) -> Vec<String> {
        let (mut lines, mut ty) = (notes(self.types, ty), self.types.without_null(ty));
        let mut tags: Vec<_> = self.types.constraints(ty).iter().chain(own).map(tag).collect();
        while let Type::Array(part) | Type::Map(part) = self.types[ty] {
            ty = self.types.without_null(part);
            lines.extend(self.types.constraints(ty).iter().map(|it| format!("Each item: `{}`", tag(it))));
        }
        tags.dedup();
        [lines, tags].concat()
    }

    fn interface(&self, name: &str, schema: &Schema) -> String {
        let field = |field: &Field| {
            let default = default_of(self.types, field).map(|value| format!("@default {value}"));
            let doc = field.doc.iter().cloned().chain(self.remarks(field.ty, &field.constraints)).chain(default);
            self.property(&field.name, field.ty, self.inputs.is_some() && field.default.is_some(), doc)
        };
        let fields: String = schema.fields.iter().map(field).collect();
        let others = if schema.extra == Extra::Keep { "  [other: string]: unknown;\n" } else { "" };
        format!("{}export interface {name} {{\n{fields}{others}}}\n", comment("", schema.doc.clone()))
    }

    fn property(&self, name: &str, ty: TypeId, has_default: bool, doc: impl IntoIterator<Item = String>) -> String {
        let key =
            if name.is_ascii() && !name.is_empty() && identifier(name, "_") == name { name } else { &quoted(name) };
        let mark = if has_default || self.types.is_optional(ty) { "?" } else { "" };
        format!("{}  {key}{mark}: {};\n", comment("  ", doc), self.of(ty))
    }

    fn arguments(&self, program: &Program, params: &[Param], name: &str) -> String {
        let param = |param: &Param| {
            let default = written_default(program, param).map(|written| format!("@default {written}"));
            let doc = param.doc.iter().cloned().chain(self.remarks(param.ty, &[])).chain(default);
            self.property(&param.name, param.ty, param.default.is_some(), doc)
        };
        format!("export interface {name} {{\n{}}}\n", params.iter().map(param).collect::<String>())
    }

    fn method(
        &self,
        Callable { name, pipeline, result }: &Callable,
        method: &str,
        arguments: &str,
        dates: Option<[usize; 2]>,
    ) -> String {
        let shapes = dates.map(|[arguments, result]| format!(", [{arguments}, {result}]")).unwrap_or_default();
        let needs_none = pipeline.params.iter().all(|it| it.default.is_some() || self.types.is_optional(it.ty));
        let default = if needs_none { " = {}" } else { "" };
        format!(
            "{}  {method}<Exact extends boolean = false>(\n    args: HaloInput<{arguments}>{default},\n    \
             options?: HaloCallOptions<Exact>,\n  ): HaloOutput<{result}, Exact> {{\n    \
             return this.haloRun({}, args, options{shapes}) as HaloOutput<{result}, Exact>;\n  }}\n",
            comment("  ", pipeline.doc.clone()),
            quoted(name),
        )
    }
}

fn camel_case(name: &str) -> String {
    let mut joined = String::new();
    for word in words(name) {
        let mut letters = word.chars();
        if !joined.is_empty() {
            joined.extend(letters.next().into_iter().flat_map(char::to_uppercase));
        }
        joined.extend(letters);
    }
    identifier(&joined, "run")
}

fn tag(constraint: &Constraint) -> String {
    match constraint {
        Constraint::Min(least) => format!("@minimum {least}"),
        Constraint::Max(most) => format!("@maximum {most}"),
        Constraint::MinLength(least) => format!("@minLength {least}"),
        Constraint::MaxLength(most) => format!("@maxLength {most}"),
        Constraint::Pattern(pattern) => format!("@pattern {pattern}"),
        Constraint::Format(format) => format!("@format {format:?}").to_lowercase(),
    }
}

fn comment(indent: &str, paragraphs: impl IntoIterator<Item = String>) -> String {
    let text = paragraphs.into_iter().collect::<Vec<_>>().join("\n").replace("*/", "*\\/");
    match text.lines().collect::<Vec<_>>()[..] {
        [] => String::new(),
        [line] => format!("{indent}/** {line} */\n"),
        ref lines => {
            let lines: String =
                lines.iter().map(|line| format!("{indent} * {line}").trim_end().to_owned() + "\n").collect();
            format!("{indent}/**\n{lines}{indent} */\n")
        }
    }
}
