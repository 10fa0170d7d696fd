//! TypeScript types and a client. The output has only syntax that can be erased, so Node runs it as it is.

use halo_check::ir::{Constraint, Extra, Field, Program, Schema, Type, TypeId, Types};

use super::names::{Callable, Names, Scope, identifier, words};
use super::{NOTICE, quoted};

const RUNTIME: &str = include_str!("client.ts");

const KEYWORDS: &str = "any as await bigint boolean break case catch class const continue debugger default delete do \
    else enum export extends false finally for function globalThis if implements import in infer instanceof interface \
    keyof let never new null number object package private protected public readonly return static string super switch \
    symbol this throw true try type typeof undefined unique unknown var void while with yield";
/// The types that `client.ts` declares or uses.
const RUNTIME_NAMES: &str = "Promise HaloClient HaloConnection HaloOptions HaloCallOptions HaloIssue HaloFailure \
    HaloEvidence HaloQuestion HaloNumber HaloExact HaloInput HaloOutput Exact HaloAnswer HaloError HaloHalted HaloPaused SchemaValidationError PolicyViolation ProviderError DriverError \
    ToolError TimeoutError LoopLimitError EvaluationError InputError";
/// With `then`, awaiting a client would run a pipeline.
const MEMBERS: &str = "constructor then answerTask cancelTask haloUrl haloOptions haloRun haloSend toString valueOf";

pub fn module(program: &Program) -> String {
    let names = Names::new(program, Scope::new(&[KEYWORDS, RUNTIME_NAMES]), |name| identifier(name, "Type"));
    let writer = Writer { types: &program.types, names: &names };
    let mut parts = vec![format!("// {NOTICE}\n")];
    parts.extend(names.aliases.iter().map(|(name, ty)| format!("export type {name} = {};\n", writer.spelled(*ty))));
    parts.extend(names.schemas.iter().map(|(id, name)| writer.interface(name, &program.types[*id])));

    let (mut scope, mut members, mut methods) = (names.scope.clone(), Scope::new(&[MEMBERS]), Vec::new());
    for callable in &names.pipelines {
        let arguments = scope.claim(&identifier(&format!("{}Args", callable.name), "Type"));
        parts.push(writer.signature(callable, &arguments));
        methods.push(writer.method(callable, &members.claim(&camel_case(callable.name)), &arguments));
    }
    parts.push(RUNTIME.into());
    let methods = methods.join("\n");
    parts.push(format!("/** Calls `halo serve`. */\nexport class HaloClient extends HaloConnection {{\n{methods}}}\n"));
    parts.join("\n")
}

struct Writer<'a> {
    types: &'a Types,
    names: &'a Names<'a>,
}

impl Writer<'_> {
    fn of(&self, ty: TypeId) -> String {
        self.names.alias(ty).map_or_else(|| self.spelled(ty), String::from)
    }

    fn spelled(&self, ty: TypeId) -> String {
        match &self.types[ty] {
            Type::Any | Type::Error | Type::Optional(TypeId::ANY) => "unknown".into(),
            Type::Null => "null".into(),
            Type::Boolean => "boolean".into(),
            Type::Number | Type::Integer => "number".into(),
            Type::String | Type::Date | Type::DateTime => "string".into(),
            Type::Enum(members) => members.iter().map(|member| quoted(member)).collect::<Vec<_>>().join(" | "),
            Type::Array(item) => match self.of(*item) {
                item if item.contains('|') => format!("({item})[]"),
                item => format!("{item}[]"),
            },
            Type::Map(member) => format!("{{ [key: string]: {} }}", self.of(*member)),
            Type::Union(branches) => branches.iter().map(|branch| self.of(*branch)).collect::<Vec<_>>().join(" | "),
            Type::Optional(present) => format!("{} | null", self.of(*present)),
            Type::Schema(id) => self.names.schemas[id].clone(),
        }
    }

    fn interface(&self, name: &str, schema: &Schema) -> String {
        let field = |field: &Field| {
            let doc = field.doc.iter().cloned().chain(field.constraints.iter().map(tag));
            self.property(&field.name, field.ty, false, doc)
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

    fn signature(&self, Callable { pipeline, result, .. }: &Callable, arguments: &str) -> String {
        let params = pipeline.params.iter();
        let params: String =
            params.map(|it| self.property(&it.name, it.ty, it.default.is_some(), it.doc.clone())).collect();
        let returns = self.of(pipeline.returns.unwrap_or(TypeId::ANY));
        format!("export interface {arguments} {{\n{params}}}\n\nexport type {result} = {returns};\n")
    }

    fn method(&self, Callable { name, pipeline, result }: &Callable, method: &str, arguments: &str) -> String {
        let needs_none = pipeline.params.iter().all(|it| it.default.is_some() || self.types.is_optional(it.ty));
        let default = if needs_none { " = {}" } else { "" };
        format!(
            "{}  {method}<Exact extends boolean = false>(\n    args: HaloInput<{arguments}>{default},\n    \
             options?: HaloCallOptions<Exact>,\n  ): HaloOutput<{result}, Exact> {{\n    \
             return this.haloRun({}, args, options) as HaloOutput<{result}, Exact>;\n  }}\n",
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
