//! TypeScript types and a client. The output has only syntax that can be erased, so Node runs it as it is.

mod shapes;

use std::collections::HashSet;

use halo_check::ir::{Constraint, Extra, Field, HostMethod, Param, Program, Schema, SchemaId, Type, TypeId, Types};
use halo_runtime::data::default_of;

use self::shapes::Shapes;
use super::describe::{holds, holds_upload, notes, written_default};
use super::names::{Callable, Names, Scope, Unit, Variant, identifier, words};
use super::{NOTICE, quoted};
use crate::CliError;

/// The first ones are modules of the package, so that a call behaves the same in both.
const RUNTIME: [&str; 8] = [
    include_str!("../../../../halo-node/js/errors.ts"),
    include_str!("../../../../halo-node/js/reports.ts"),
    include_str!("../../../../halo-node/js/json.ts"),
    include_str!("../../../../halo-node/js/uploads.ts"),
    include_str!("../../../../halo-node/js/partials.ts"),
    include_str!("../../../../halo-node/js/calls.ts"),
    include_str!("dates.ts"),
    include_str!("server.ts"),
];

const KEYWORDS: &str = "any as await bigint boolean break case catch class const continue debugger default delete do \
    else enum export extends false finally for function globalThis if implements import in infer instanceof interface \
    keyof let never new null number object package private protected public readonly return static string super switch \
    symbol this throw true try type typeof undefined unique unknown var void while with yield";
const RESERVED: &str = "Promise Exact HaloClient";
/// With `then`, awaiting a client would run a pipeline.
const MEMBERS: &str =
    "constructor then answerTask cancelTask resumeTask haloBackend haloConvert haloRun haloStream toString valueOf";

pub fn module(programs: &[halo_runtime::Program]) -> Result<String, CliError> {
    let runtime = runtime();
    let scope = Scope::new(&[KEYWORDS, RESERVED]).beside(&runtime);
    let Names { units, mut scope, .. } = Names::new(programs, scope, |name| identifier(name, "Type"), has_input)?;
    let mut members = Scope::new(&[MEMBERS]);
    // Every pipeline has its own name before any stream takes one.
    let callables = units.iter().flat_map(|unit| &unit.pipelines);
    let mut method_names = callables.map(|it| members.claim(&camel_case(it.name))).collect::<Vec<_>>().into_iter();

    let (mut parts, mut written) = (vec![format!("// {NOTICE}\n")], HashSet::new());
    let (mut shapes, mut tools, mut methods) = (Shapes::default(), String::new(), Vec::new());
    for unit in &units {
        let writer = Writer { types: &unit.program.types, unit, variant: Variant::Result };
        parts.extend(unit.aliases.iter().filter(|(name, _)| written.insert(name)).map(|(name, ty)| {
            format!("{}export type {name} = {};\n", comment("", writer.remarks(*ty, &[])), writer.spelled(*ty))
        }));
        let new = unit.variants().filter(|(name, ..)| written.insert(*name));
        parts.extend(new.map(|(name, id, variant)| writer.with(variant).interface(name, &writer.types[id])));
        for (callable, method) in unit.pipelines.iter().zip(&mut method_names) {
            let arguments = scope.claim(&identifier(&format!("{}Args", callable.name), "Type"));
            parts.push(writer.with(Variant::Input).arguments(&callable.pipeline.params, &arguments));
            parts.push(writer.outputs(callable));
            methods.push(writer.methods(callable, [&method, &members.claim(&format!("{method}Stream"))], &arguments));
        }
        tools.extend(unit.tools.iter().map(|(name, method)| writer.tool(name, method)));
        shapes.add(unit);
    }
    let tools = if tools.is_empty() { "  [name: string]: never;\n" } else { &tools };
    parts.extend([format!("export interface HaloTools {{\n{tools}}}\n"), runtime, shapes.table()]);
    parts.push(format!(
        "/** Runs pipelines in this process, or calls `halo serve`. */\nexport class HaloClient extends HaloConnection {{\n{}}}\n",
        methods.join("\n")
    ));
    Ok(parts.join("\n"))
}

/// The modules as one, in which they need not import or export their functions.
fn runtime() -> String {
    let whole = RUNTIME.join("\n");
    let lines = whole.lines().filter(|line| !line.starts_with("import "));
    let lines =
        lines.map(|line| line.strip_prefix("export ").filter(|it| it.contains("function halo")).unwrap_or(line));
    lines.flat_map(|line| [line, "\n"]).collect::<String>().replace("\n\n\n", "\n\n")
}

#[derive(Clone, Copy)]
struct Writer<'a> {
    types: &'a Types,
    unit: &'a Unit<'a>,
    variant: Variant,
}

/// In an argument, the fields with defaults may be left out, and documents are uploads.
fn has_input(Program { types, .. }: &Program, id: SchemaId) -> bool {
    let schema = &types[id];
    let has_default_inside = has_default(schema) || schema.fields.iter().any(|field| holds_default(types, field.ty));
    !schema.is_built_in && has_default_inside || holds_upload(types, schema)
}

fn has_default(schema: &Schema) -> bool {
    schema.fields.iter().any(|field| field.default.is_some())
}

fn holds_default(types: &Types, ty: TypeId) -> bool {
    holds(types, ty, |ty| matches!(ty, Type::Schema(id) if has_default(&types[*id])))
}

impl Writer<'_> {
    fn with(self, variant: Variant) -> Self {
        Self { variant, ..self }
    }

    fn of(&self, ty: TypeId) -> String {
        let alias = self.unit.alias(ty).filter(|_| match self.variant {
            Variant::Result => true,
            Variant::Input => !holds_default(self.types, ty),
            Variant::Partial => !holds(self.types, ty, |ty| matches!(ty, Type::Schema(_))),
        });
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
            Type::Schema(_) if self.variant == Variant::Input && self.types.is_document(ty) => "HaloUpload".into(),
            Type::Schema(id) => self.unit.schema(*id, self.variant).into(),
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
            if self.variant == Variant::Partial {
                return self.property(&field.name, field.ty, true, field.doc.clone());
            }
            let default = default_of(self.types, field).map(|value| format!("@default {value}"));
            let doc = field.doc.iter().cloned().chain(self.remarks(field.ty, &field.constraints)).chain(default);
            self.property(&field.name, field.ty, self.variant == Variant::Input && field.default.is_some(), doc)
        };
        let fields: String = schema.fields.iter().map(field).collect();
        let others = if schema.extra == Extra::Keep && self.variant != Variant::Partial {
            "  [other: string]: unknown;\n"
        } else {
            ""
        };
        format!("{}export interface {name} {{\n{fields}{others}}}\n", comment("", schema.doc.clone()))
    }

    fn property(&self, name: &str, ty: TypeId, may_be_absent: bool, doc: impl IntoIterator<Item = String>) -> String {
        let key =
            if name.is_ascii() && !name.is_empty() && identifier(name, "_") == name { name } else { &quoted(name) };
        let mark = if may_be_absent || self.types.is_optional(ty) { "?" } else { "" };
        format!("{}  {key}{mark}: {};\n", comment("  ", doc), self.of(ty))
    }

    fn arguments(&self, params: &[Param], name: &str) -> String {
        let param = |param: &Param| {
            let default = written_default(self.unit.program, param).map(|written| format!("@default {written}"));
            let doc = param.doc.iter().cloned().chain(self.remarks(param.ty, &[])).chain(default);
            self.property(&param.name, param.ty, param.default.is_some(), doc)
        };
        format!("export interface {name} {{\n{}}}\n", params.iter().map(param).collect::<String>())
    }

    /// The types of a pipeline's result, and of what its stream gives.
    fn outputs(&self, Callable { pipeline, result, item, steps, .. }: &Callable) -> String {
        let partial = |(step, types): (&&str, &Vec<TypeId>)| {
            let union: Vec<_> = types.iter().map(|ty| self.with(Variant::Partial).of(*ty)).collect();
            format!("HaloPartial<{}, {}>", quoted(step), union.join(" | "))
        };
        let partials: Vec<_> = steps.iter().map(partial).collect();
        let partials = if partials.is_empty() { "never".into() } else { partials.join(" | ") };
        let returns = self.of(pipeline.returns.unwrap_or(TypeId::ANY));
        format!("export type {result} = {returns};\nexport type {item} = {partials};\n")
    }

    fn tool(&self, name: &str, HostMethod { params, returns, doc, .. }: &HostMethod) -> String {
        let params: Vec<_> = params.iter().map(|it| format!("{}: {}", quoted(&it.name), self.of(it.ty))).collect();
        let (doc, name) = (comment("  ", doc.clone()), quoted(name));
        format!("{doc}  {name}?: HaloTool<{{ {} }}, {}>;\n", params.join("; "), self.of(*returns))
    }

    /// The method that gives a pipeline's result, and the one that gives its stream.
    fn methods(&self, callable: &Callable, [plain, stream]: [&str; 2], arguments: &str) -> String {
        let Callable { name, pipeline, result, item, .. } = callable;
        let needs_none = pipeline.params.iter().all(|it| it.default.is_some() || self.types.is_optional(it.ty));
        let default = if needs_none { " = {}" } else { "" };
        let method = |method: &str, returns: String, inner: &str| {
            format!(
                "{}  {method}<Exact extends boolean = false>(\n    args: HaloInput<{arguments}>{default},\n    \
                 options?: HaloCallOptions<Exact>,\n  ): {returns} {{\n    return this.{inner}({}, args, options);\n  }}\n",
                comment("  ", pipeline.doc.clone()),
                quoted(name),
            )
        };
        let (result, item) = (format!("HaloOutput<{result}, Exact>"), format!("HaloOutput<{item}, Exact>"));
        let plain = method(plain, format!("Promise<{result}>"), "haloRun");
        format!("{plain}\n{}", method(stream, format!("HaloStream<{item}, {result}>"), "haloStream"))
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
