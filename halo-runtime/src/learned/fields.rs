//! Reads a type as the fields that can be chosen, those that can be copied, and those that cannot be learned.

use std::collections::BTreeMap;

use halo_check::ir::{AgentCall, Quoting, SchemaId, Type, TypeId, Types};
use halo_core::eval::default_of;
use halo_core::value::Value;

/// Schemas that are reused can expand without bound. Past this many fields, an object is not opened.
const MOST_FIELDS: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Text,
    Number,
    Integer,
    Date,
    DateTime,
}

pub(crate) enum Role {
    /// One of these or, in a list, any number of them. Each has the words that describe it, if there are any.
    Chosen(Vec<(Value, Option<String>)>),
    Copied(Kind),
    /// With the reason.
    Unlearnable(&'static str),
}

pub(crate) struct Field {
    /// The names that lead to it. It is empty if the whole value is one field.
    pub path: Vec<String>,
    pub role: Role,
    pub is_list: bool,
    /// Whether it, or an object around it, may be `null` or left out.
    pub is_optional: bool,
    pub default: Option<Value>,
}

impl Field {
    pub fn name(&self) -> String {
        dotted(&self.path)
    }
}

fn dotted(path: &[String]) -> String {
    if path.is_empty() { "output".into() } else { path.join(".") }
}

/// The type of a call, as a learned model sees it.
pub(crate) struct Fields {
    /// In the order of their paths, so that moving a field does not change the model.
    pub all: Vec<Field>,
    /// Each field's and each inner object's name and type. A model fits only a type with the same signature.
    pub signature: BTreeMap<String, String>,
    root: Part,
}

enum Part {
    Field { path: Vec<String>, absence: Absence },
    Object { members: Vec<(String, Part)>, absence: Absence },
}

/// What stands in the reply for a part that is not in the input.
#[derive(Clone, Copy, PartialEq)]
enum Absence {
    Refused,
    Null,
    LeftOut,
}

#[derive(Clone, Default)]
struct Cursor {
    path: Vec<String>,
    quoting: Option<Quoting>,
    is_optional: bool,
    default: Option<Value>,
    open: Vec<SchemaId>,
}

impl Fields {
    /// `None` if the call has no expected type.
    pub fn of(types: &Types, call: &AgentCall) -> Option<Self> {
        let root = Part::Object { members: Vec::new(), absence: Absence::Refused };
        let mut fields = Self { all: Vec::new(), signature: BTreeMap::new(), root };
        fields.root = fields.add(types, call.expected?, Cursor { quoting: call.quoting, ..Cursor::default() });
        fields.all.sort_by(|one, other| one.path.cmp(&other.path));
        Some(fields)
    }

    fn add(&mut self, types: &Types, ty: TypeId, mut cursor: Cursor) -> Part {
        let absence = match () {
            () if cursor.default.is_some() => Absence::LeftOut,
            () if types.is_optional(ty) => Absence::Null,
            () => Absence::Refused,
        };
        cursor.is_optional |= absence != Absence::Refused;
        let (present, name) = (types.without_null(ty), dotted(&cursor.path));
        let suffix = if cursor.default.is_some() { " with a default" } else { "" };
        if let Type::Schema(id) = types[present]
            && !cursor.open.contains(&id)
            && self.signature.len() < MOST_FIELDS
        {
            self.signature
                .insert(name, format!("an object{}{suffix}", if types.is_optional(ty) { " or null" } else { "" }));
            cursor.open.push(id);
            let members = types[id].fields.iter().map(|field| {
                let path = cursor.path.iter().cloned().chain([field.name.to_string()]).collect();
                let (quoting, default) = (cursor.quoting.max(field.quoting), default_of(types, field));
                (field.name.to_string(), self.add(types, field.ty, Cursor { path, quoting, default, ..cursor.clone() }))
            });
            return Part::Object { members: members.collect(), absence };
        }
        let Cursor { path, quoting, is_optional, default, .. } = cursor;
        let is_list = matches!(types[present], Type::Array(_));
        let mut role = role(types, if is_list { types.item_of(present) } else { present }, quoting);
        if let Role::Chosen(options) = &mut role {
            // A default takes the place of nothing, so only then is there no need to choose `null`.
            let may_be_null = types.is_optional(ty) || is_optional && default.is_none();
            options.extend((may_be_null && !is_list).then_some((Value::Null, None)));
        }
        let derived =
            if quoting == Some(Quoting::Derived) && !matches!(role, Role::Chosen(_)) { " @derived" } else { "" };
        self.signature.insert(name, format!("`{}`{derived}{suffix}", types.display(ty)));
        self.all.push(Field { path: path.clone(), role, is_list, is_optional, default });
        Part::Field { path, absence }
    }

    /// Puts a reply together from a value, or none, for each of `all`. The error names a required field with none.
    pub fn assemble(&self, values: &[Option<Value>]) -> Result<Value, String> {
        self.part(&self.root, values).map(Option::unwrap_or_default)
    }

    /// `None` leaves the part out, so that it gets its default.
    fn part(&self, part: &Part, values: &[Option<Value>]) -> Result<Option<Value>, String> {
        let (found, absence) = match part {
            Part::Field { path, absence } => {
                let index = self.all.partition_point(|field| field.path < *path);
                let value = values[index].clone().filter(|value| !value.is_null() || *absence != Absence::Refused);
                (value.ok_or_else(|| dotted(path)), absence)
            }
            Part::Object { members, absence } => {
                let members = members.iter().map(|(name, member)| Ok((name.as_str(), self.part(member, values)?)));
                let members: Result<Vec<_>, String> = members.collect();
                let object = members.and_then(|members| {
                    let is_blank = |value: &Value| value.is_null() || value.as_array().is_some_and(<[_]>::is_empty);
                    let is_empty = members.iter().all(|(_, value)| value.as_ref().is_none_or(is_blank));
                    let members = members.into_iter().filter_map(|(name, value)| Some((name, value?)));
                    if is_empty && *absence != Absence::Refused {
                        Err(String::new())
                    } else {
                        Ok(Value::object(members))
                    }
                });
                (object, absence)
            }
        };
        match (found, absence) {
            (Err(_), Absence::Null) => Ok(Some(Value::Null)),
            (Err(_), Absence::LeftOut) => Ok(None),
            (found, _) => found.map(Some),
        }
    }

    /// The first way in which the type differs from one with this signature.
    pub fn difference(&self, learned: &BTreeMap<String, String>) -> Option<String> {
        learned.keys().chain(self.signature.keys()).find_map(|name| {
            match (learned.get(name), self.signature.get(name)) {
                (Some(was), Some(is)) if was != is => Some(changed(name, was, is)),
                (Some(_), None) => Some(format!("the field `{name}` is gone")),
                (None, Some(_)) => Some(format!("the field `{name}` is new")),
                _ => None,
            }
        })
    }
}

/// A long enum is not shown whole, because the one option that differs would be lost in it.
fn changed(name: &str, was: &str, is: &str) -> String {
    let only_in = |one: &str, other: &str| {
        let options = |text: &str| text.split('"').skip(1).step_by(2).map(String::from).collect::<Vec<_>>();
        let others = options(other);
        options(one).into_iter().find(|option| !others.is_empty() && !others.contains(option))
    };
    match (only_in(is, was), only_in(was, is)) {
        (Some(option), _) => format!("`{name}` has the new option \"{option}\""),
        (_, Some(option)) => format!("`{name}` has lost the option \"{option}\""),
        _ => format!("`{name}` was {was}, and is now {is}"),
    }
}

fn role(types: &Types, ty: TypeId, quoting: Option<Quoting>) -> Role {
    if let Some(options) = options(types, ty) {
        return Role::Chosen(options);
    }
    Role::Copied(match types[ty] {
        Type::Schema(_) => return Role::Unlearnable("a tagger cannot group values into the objects of a list"),
        Type::Array(_) | Type::Map(_) => {
            return Role::Unlearnable("a tagger cannot group values into maps or inner lists");
        }
        Type::String | Type::Number | Type::Integer | Type::Date | Type::DateTime
            if quoting == Some(Quoting::Derived) =>
        {
            return Role::Unlearnable("it is `@derived`, and a tagger only copies");
        }
        Type::String => Kind::Text,
        Type::Number => Kind::Number,
        Type::Integer => Kind::Integer,
        Type::Date => Kind::Date,
        Type::DateTime => Kind::DateTime,
        _ => return Role::Unlearnable("it may have values of several types"),
    })
}

fn options(types: &Types, ty: TypeId) -> Option<Vec<(Value, Option<String>)>> {
    let described = |name: &str| {
        let mut descriptions = types.refinement(ty).into_iter().flat_map(|refinement| &refinement.descriptions);
        let words = name.replace(['_', '-'], " ");
        descriptions.find(|(option, _)| option == name).map_or(words.clone(), |(_, text)| format!("{words}: {text}"))
    };
    Some(match &types[ty] {
        Type::Boolean => vec![(Value::Bool(false), None), (Value::Bool(true), None)],
        Type::Enum(names) => names.iter().map(|name| (name.as_str().into(), Some(described(name)))).collect(),
        Type::Union(branches) => branches.iter().map(|it| options(types, *it)).collect::<Option<Vec<_>>>()?.concat(),
        _ => return None,
    })
}
