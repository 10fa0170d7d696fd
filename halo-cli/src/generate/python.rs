//! Pydantic models and a client. A field whose name Python cannot have gets another, and an alias.

use std::collections::BTreeMap;

use halo_check::ir::{Constraint, Extra, Field, Program, Schema, SchemaId, Type, TypeId, Types};
use halo_runtime::Value;
use halo_runtime::data::default_of;

use super::describe::{holds_upload, notes, written_default};
use super::names::{Callable, Names, Scope, identifier, words};
use super::{NOTICE, quoted};

/// Its own names start with `_`, which no generated name does, or are among those below.
const RUNTIME: &str = include_str!("client.py");

const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else except \
    finally for from global if import in is lambda nonlocal not or pass raise return try while with yield";
/// A class member with one of these names would hide the type from the annotations after it.
const BUILT_IN_TYPES: &str = "bool dict float int list str";
const RUNTIME_NAMES: &str = "annotations bytes getattr hasattr isinstance object range super tuple type Exception OSError HaloClient \
    HaloFile HaloText HaloUpload HaloIssue HaloEvidence HaloRemarks HaloQuestion ValueError HaloError HaloHalted HaloPaused SchemaValidationError PolicyViolation ProviderError DriverError \
    ToolError TimeoutError LoopLimitError EvaluationError InputError";
/// What every Pydantic model has.
const MODEL_MEMBERS: &str = "Config construct copy from_orm json parse_file parse_obj parse_raw schema schema_json \
    update_forward_refs validate model_computed_fields model_config model_construct model_copy model_dump \
    model_dump_json model_extra model_fields model_fields_set model_json_schema model_parametrized_name \
    model_post_init model_rebuild model_validate model_validate_json model_validate_strings";

pub fn module(program: &Program) -> String {
    let scope = Scope::new(&[KEYWORDS, BUILT_IN_TYPES, RUNTIME_NAMES]);
    let names = Names::new(program, scope, |name| legal(name, "Type"));
    let (types, mut scope) = (&program.types, names.scope.clone());
    let inputs = names.schemas.iter().filter(|(id, _)| holds_upload(types, &types[**id]));
    let inputs: BTreeMap<_, _> = inputs.map(|(id, name)| (*id, scope.claim(&format!("{name}Input")))).collect();
    let writer = Writer { program, types, names: &names, inputs: &inputs, is_input: false };
    let input_writer = Writer { is_input: true, ..writer };
    let mut parts = vec![format!("# {NOTICE}\n# It needs Python 3.10 and pydantic 2.11, or later ones.\n\n{RUNTIME}")];
    parts.extend(names.schemas.iter().map(|(id, name)| writer.model(name, &program.types[*id])));
    parts.extend(inputs.iter().map(|(id, name)| input_writer.model(name, &types[*id])));

    let results = names
        .pipelines
        .iter()
        .map(|it| (&it.result, writer.of(it.pipeline.returns.unwrap_or(TypeId::ANY)), Vec::new()));
    let aliases = names
        .aliases
        .iter()
        .map(|(name, ty)| (name, writer.spelled(*ty, &[]), notes(&program.types, *ty)))
        .chain(results);
    parts.push(
        aliases
            .map(|(name, ty, notes)| format!("{name}: _typing.TypeAlias = {ty}\n{}", docstring("", &notes.join("\n"))))
            .collect(),
    );

    let mut members = writer.inner_scope("answer_task cancel_task");
    let method = |it: &Callable| input_writer.method(it, &members.claim(&legal(&words(it.name).join("_"), "run_")));
    let methods: String = names.pipelines.iter().map(method).collect();
    parts.push(format!("class HaloClient(_Connection):\n    \"\"\"Calls `halo serve`.\"\"\"\n{methods}"));
    parts.join("\n\n")
}

struct Writer<'a> {
    program: &'a Program,
    types: &'a Types,
    names: &'a Names<'a>,
    /// For each schema that holds a document, the name of its variant with uploads.
    inputs: &'a BTreeMap<SchemaId, String>,
    is_input: bool,
}

impl Writer<'_> {
    fn of(&self, ty: TypeId) -> String {
        self.constrained(ty, &[])
    }

    fn constrained(&self, ty: TypeId, constraints: &[Constraint]) -> String {
        let alias = self.names.alias(ty).filter(|_| constraints.is_empty() && !self.is_upload(ty));
        alias.map_or_else(|| self.spelled(ty, constraints), String::from)
    }

    fn is_upload(&self, ty: TypeId) -> bool {
        self.is_input && self.types.holds_document(ty)
    }

    fn spelled(&self, ty: TypeId, constraints: &[Constraint]) -> String {
        let limited = |plain: String| {
            let all = self.types.constraints(ty).iter().chain(constraints);
            let mut limits: Vec<_> = all.filter_map(|constraint| limit(&self.types[ty], constraint)).collect();
            limits.dedup();
            match limits.iter().map(|limit| format!(", {limit}")).collect::<String>() {
                limits if limits.is_empty() => plain,
                limits => format!("_typing.Annotated[{plain}{limits}]"),
            }
        };
        let branch = |ty: &TypeId| self.constrained(*ty, constraints);
        match &self.types[ty] {
            Type::Any | Type::Error | Type::Optional(TypeId::ANY) => "_typing.Any".into(),
            Type::Null => "None".into(),
            Type::Boolean => "bool".into(),
            // `float` alone would round a long number.
            Type::Number => limited("int | float | _decimal.Decimal".into()),
            Type::Integer => limited("int".into()),
            Type::String => limited("str".into()),
            Type::Date => "_Date".into(),
            Type::DateTime => "_DateTime".into(),
            Type::Enum(members) => {
                format!("_typing.Literal[{}]", members.iter().map(|it| quoted(it)).collect::<Vec<_>>().join(", "))
            }
            // To a type checker, a `list[Path]` is no `list[HaloUpload]`.
            Type::Array(item) if self.is_upload(ty) => limited(format!("_typing.Sequence[{}]", self.of(*item))),
            Type::Map(member) if self.is_upload(ty) => format!("_typing.Mapping[str, {}]", self.of(*member)),
            Type::Array(item) => limited(format!("list[{}]", self.of(*item))),
            Type::Map(member) => format!("dict[str, {}]", self.of(*member)),
            Type::Union(branches) => branches.iter().map(branch).collect::<Vec<_>>().join(" | "),
            Type::Optional(present) => format!("{} | None", branch(present)),
            Type::Schema(_) if self.is_input && self.types.is_document(ty) => "HaloUpload".into(),
            Type::Schema(id) => {
                self.inputs.get(id).filter(|_| self.is_input).unwrap_or(&self.names.schemas[id]).clone()
            }
        }
    }

    /// For the members of a class or the parameters of a method, which must hide no type.
    fn inner_scope(&self, reserved: &str) -> Scope {
        let mut scope = Scope::new(&[KEYWORDS, BUILT_IN_TYPES, "HaloUpload", reserved]);
        let Names { schemas, aliases, pipelines, .. } = self.names;
        let types = schemas.values().chain(self.inputs.values()).chain(aliases.iter().map(|(name, _)| name));
        types.chain(pipelines.iter().map(|it| &it.result)).for_each(|name| drop(scope.claim(name)));
        scope
    }

    fn model(&self, name: &str, schema: &Schema) -> String {
        let mut blocks: Vec<_> =
            schema.doc.iter().filter(|doc| !doc.is_empty()).map(|doc| docstring("    ", doc)).collect();
        let extra = match schema.extra {
            Extra::Refuse => None,
            Extra::Drop => Some("ignore"),
            Extra::Keep => Some("allow"),
        };
        blocks.extend(extra.map(|extra| format!("    model_config = _pydantic.ConfigDict(extra=\"{extra}\")\n")));
        let wanted: Vec<_> = schema.fields.iter().map(|field| field.name.as_str()).collect();
        let names = rename(&wanted, self.inner_scope(MODEL_MEMBERS));
        let fields: String = schema.fields.iter().zip(&names).map(|(field, name)| self.field(field, name)).collect();
        blocks.extend((!fields.is_empty()).then_some(fields));
        let body = if blocks.is_empty() { "    pass\n".into() } else { blocks.join("\n") };
        format!("class {name}(_Model):\n{body}")
    }

    fn default(&self, field: &Field) -> Option<String> {
        let Some(value) = default_of(self.types, field) else {
            return self.types.is_optional(field.ty).then(|| "default=None".into());
        };
        Some(match (&value, &self.types[self.types.plain(field.ty)]) {
            (Value::Null, _) => "default=None".into(),
            (Value::Bool(true), _) => "default=True".into(),
            (Value::Bool(false), _) => "default=False".into(),
            (Value::String(text), Type::String | Type::Enum(_)) => format!("default={}", quoted(text)),
            (Value::Number(number), _) if number.as_str().parse::<i64>().is_ok() => format!("default={number}"),
            // Validation turns the JSON into dates and models.
            _ => format!("default_factory=lambda: _load({}), validate_default=True", quoted(&value.to_string())),
        })
    }

    fn field(&self, field: &Field, name: &str) -> String {
        let mut settings: Vec<_> = self.default(field).into_iter().collect();
        if field.name != name {
            // Plain `alias` would make type checkers expect the unspeakable name in the constructor.
            settings.push(format!("validation_alias={0}, serialization_alias={0}", quoted(&field.name)));
        }
        let doc: Vec<_> = field.doc.iter().cloned().chain(notes(self.types, field.ty)).collect();
        settings.extend((!doc.is_empty()).then(|| format!("description={}", quoted(&doc.join("\n")))));
        let value = match settings.join(", ").as_str() {
            "" => String::new(),
            "default=None" => " = None".into(),
            settings => format!(" = _pydantic.Field({settings})"),
        };
        format!("    {name}: {}{value}\n", self.constrained(field.ty, &field.constraints))
    }

    fn method(&self, Callable { name, pipeline, result }: &Callable, method: &str) -> String {
        let wanted: Vec<_> = pipeline.params.iter().map(|param| param.name.as_str()).collect();
        let names = rename(&wanted, self.inner_scope("self idempotency_key on_evidence on_remarks"));
        let (mut params, mut arguments) = (String::new(), Vec::new());
        let mut doc: Vec<_> = pipeline.doc.iter().cloned().collect();
        for (param, name) in pipeline.params.iter().zip(&names) {
            doc.extend(
                written_default(self.program, param).map(|written| format!("`{name}` defaults to `{written}`.")),
            );
            let may_be_left_out = param.default.is_some() || self.types.is_optional(param.ty);
            let default = if may_be_left_out { " | _types.EllipsisType = ..." } else { "" };
            params.push_str(&format!("        {name}: {}{default},\n", self.of(param.ty)));
            arguments.push(format!("{}: {name}", quoted(&param.name)));
        }
        let doc = docstring("        ", &doc.join("\n"));
        let (name, arguments) = (quoted(name), arguments.join(", "));
        let call = format!("self._run({name}, {{{arguments}}}, {result}, idempotency_key, on_evidence, on_remarks)");
        format!(
            "\n    def {method}(\n        self,\n        *,\n{params}        idempotency_key: str | None = None,\n        \
             on_evidence: _OnEvidence | None = None,\n        on_remarks: _OnRemarks | None = None,\n    \
             ) -> {result}:\n{doc}        _result: {result} = {call}\n        return _result\n"
        )
    }
}

/// Python folds some letters together in identifiers, so only those that it leaves alone are kept.
fn legal(name: &str, lead: &str) -> String {
    let is_stable = |character: char| matches!(character, '\0'..='\u{7f}' | 'À'..='ı' | 'Α'..='ω' | 'Ѐ'..='џ' | 'ぁ'..='ゖ' | 'ァ'..='ヺ' | '一'..='鿿');
    identifier(&name.replace(|character| !is_stable(character), "_"), lead)
}

/// A name that is fine as it is keeps itself, so `due-date` never takes the place of `due_date`.
fn rename(wanted: &[&str], mut scope: Scope) -> Vec<String> {
    let mut keep = |name: &str| (legal(name, "field_") == name && !scope.has(name)).then(|| scope.claim(name));
    let kept: Vec<_> = wanted.iter().map(|name| keep(name)).collect();
    let names = kept.into_iter().zip(wanted);
    names.map(|(kept, name)| kept.unwrap_or_else(|| scope.claim(&legal(name, "field_")))).collect()
}

/// A format stays a plain `str`: a `date` or a `UUID` would not give the same text back.
fn limit(ty: &Type, constraint: &Constraint) -> Option<String> {
    let setting = match (ty, constraint) {
        (Type::Number, Constraint::Min(least)) => return Some(format!("_bounded(least=\"{least}\")")),
        (Type::Number, Constraint::Max(most)) => return Some(format!("_bounded(most=\"{most}\")")),
        (Type::Integer, Constraint::Min(least)) => format!("ge={}", least.as_str().parse::<i128>().ok()?),
        (Type::Integer, Constraint::Max(most)) => format!("le={}", most.as_str().parse::<i128>().ok()?),
        (Type::String | Type::Array(_), Constraint::MinLength(least)) => format!("min_length={least}"),
        (Type::String | Type::Array(_), Constraint::MaxLength(most)) => format!("max_length={most}"),
        (Type::String, Constraint::Pattern(pattern)) => format!("pattern={}", quoted(pattern.as_str())),
        _ => return None,
    };
    Some(format!("_pydantic.Field({setting})"))
}

fn docstring(indent: &str, text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    // A line that is quoted as JSON is escaped well enough, once it has lost its quotes.
    let lines: Vec<_> = text.lines().map(quoted).map(|line| line[1..line.len() - 1].to_owned()).collect();
    format!("{indent}\"\"\"{}\"\"\"\n", lines.join(&format!("\n{indent}")))
}
