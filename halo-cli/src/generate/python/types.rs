//! Halo's types as Python's. A field whose name Python cannot have gets another, and an alias.

use halo_check::ir::{Constraint, Extra, Field, Schema, Type, TypeId, Types};
use halo_runtime::Value;
use halo_runtime::data::default_of;

use crate::generate::describe::notes;
use crate::generate::names::{Scope, Unit, Variant, identifier};
use crate::generate::quoted;

pub const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else except \
    finally for from global if import in is lambda nonlocal not or pass raise return try while with yield";
/// A class member with one of these names would hide the type from the annotations after it.
pub const BUILT_IN_TYPES: &str = "bool dict float int list str";
/// What every Pydantic model has.
const MODEL_MEMBERS: &str = "Config construct copy from_orm json parse_file parse_obj parse_raw schema schema_json \
    update_forward_refs validate model_computed_fields model_config model_construct model_copy model_dump \
    model_dump_json model_extra model_fields model_fields_set model_json_schema model_parametrized_name \
    model_post_init model_rebuild model_validate model_validate_json model_validate_strings";

#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub unit: &'a Unit<'a>,
    pub types: &'a Types,
    /// The names that a member of a class or a parameter must not hide.
    pub outer: &'a Scope,
    pub variant: Variant,
}

impl Writer<'_> {
    pub fn with(self, variant: Variant) -> Self {
        Self { variant, ..self }
    }

    pub fn of(&self, ty: TypeId) -> String {
        self.constrained(ty, &[])
    }

    fn constrained(&self, ty: TypeId, constraints: &[Constraint]) -> String {
        let is_plain = constraints.is_empty() && !self.is_upload(ty) && self.variant != Variant::Partial;
        let alias = self.unit.alias(ty).filter(|_| is_plain);
        alias.map_or_else(|| self.spelled(ty, constraints), String::from)
    }

    fn is_upload(&self, ty: TypeId) -> bool {
        self.variant == Variant::Input && self.types.holds_document(ty)
    }

    pub fn spelled(&self, ty: TypeId, constraints: &[Constraint]) -> String {
        let limited = |plain: String| {
            let all = self.types.constraints(ty).iter().chain(constraints).filter(|_| self.variant != Variant::Partial);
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
            Type::Schema(_) if self.variant == Variant::Input && self.types.is_document(ty) => "HaloUpload".into(),
            Type::Schema(id) => self.unit.schema(*id, self.variant).into(),
        }
    }

    /// Python's names for the fields of a class or the parameters of a function.
    pub fn members<'a>(&self, wanted: impl Iterator<Item = &'a str>, reserved: &str) -> Vec<String> {
        let (wanted, mut scope): (Vec<_>, _) = (wanted.collect(), Scope::new(&[reserved]));
        let mut claim = |name: &str| std::iter::repeat_with(|| scope.claim(name)).find(|name| !self.outer.has(name));
        // A name that is fine as it is keeps itself, so `due-date` never takes the place of `due_date`.
        let is_free = |name: &str| !self.outer.has(name) && !reserved.split_whitespace().any(|word| word == name);
        let keeps = |name: &&str| legal(name, "field_") == *name && is_free(name);
        let kept: Vec<_> = wanted.iter().map(|name| Some(*name).filter(keeps).and_then(&mut claim)).collect();
        let names = kept.into_iter().zip(wanted);
        names.filter_map(|(kept, name)| kept.or_else(|| claim(&legal(name, "field_")))).collect()
    }

    pub fn model(&self, name: &str, schema: &Schema) -> String {
        let is_partial = self.variant == Variant::Partial;
        let mut blocks: Vec<_> =
            schema.doc.iter().filter(|doc| !doc.is_empty()).map(|doc| docstring("    ", doc)).collect();
        let extra = match schema.extra {
            _ if is_partial => None,
            Extra::Refuse => None,
            Extra::Drop => Some("ignore"),
            Extra::Keep => Some("allow"),
        };
        blocks.extend(extra.map(|extra| format!("    model_config = _pydantic.ConfigDict(extra=\"{extra}\")\n")));
        let names = self.members(schema.fields.iter().map(|field| field.name.as_str()), MODEL_MEMBERS);
        let fields: String = schema.fields.iter().zip(&names).map(|(field, name)| self.field(field, name)).collect();
        blocks.extend((!fields.is_empty()).then_some(fields));
        let body = if blocks.is_empty() { "    pass\n".into() } else { blocks.join("\n") };
        format!("class {name}({}):\n{body}", if is_partial { "_PartialModel" } else { "_Model" })
    }

    fn default(&self, field: &Field) -> Option<String> {
        if self.variant == Variant::Partial {
            return Some("default=None".into());
        }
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
        let may_be_missing = self.variant == Variant::Partial && !self.types.is_optional(field.ty);
        let or_none = if may_be_missing && field.ty != TypeId::NULL { " | None" } else { "" };
        format!("    {name}: {}{or_none}{value}\n", self.constrained(field.ty, &field.constraints))
    }
}

/// Python folds some letters together in identifiers, so only those that it leaves alone are kept.
pub fn legal(name: &str, lead: &str) -> String {
    let is_stable = |character: char| matches!(character, '\0'..='\u{7f}' | 'À'..='ı' | 'Α'..='ω' | 'Ѐ'..='џ' | 'ぁ'..='ゖ' | 'ァ'..='ヺ' | '一'..='鿿');
    identifier(&name.replace(|character| !is_stable(character), "_"), lead)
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

pub fn docstring(indent: &str, text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    // A line that is quoted as JSON is escaped well enough, once it has lost its quotes.
    let lines: Vec<_> = text.lines().map(quoted).map(|line| line[1..line.len() - 1].to_owned()).collect();
    format!("{indent}\"\"\"{}\"\"\"\n", lines.join(&format!("\n{indent}")))
}
