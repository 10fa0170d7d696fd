//! Tells a model which fields it has to copy, and how to say that it cannot.

use halo_check::ir::{Extra, Quoting, SchemaId, Type, TypeId, Types};

use crate::json::path;

/// Limits the walk, because schemas that reuse other schemas can have more paths than a prompt should list.
const MOST_VISITS: usize = 2000;

pub(crate) fn request_to_copy(types: &Types, ty: TypeId, quoting: Option<Quoting>) -> String {
    let mut walk = Walk { types, open: Vec::new(), visits: 0, paths: Vec::new(), has_date: false };
    walk.of(ty, quoting, path::root());
    walk.paths.dedup();
    let listed: Vec<_> = walk.paths.iter().map(|path| path.trim_start_matches("$.")).collect();
    let what = if listed == ["$"] { "your answer".into() } else { format!("each value of {}", listed.join(", ")) };
    let dates = if walk.has_date { ", and a date in the form that the shape gives" } else { "" };
    format!(
        "Copy {what} from the input, word for word; write a number as a plain number{dates}. Never guess, work out or \
         reword one. Where the input does not give one, answer null, even if the shape has no null there, and \
         leave such an item out of a list."
    )
}

struct Walk<'t> {
    types: &'t Types,
    /// The schemas that the walk is inside of.
    open: Vec<(SchemaId, Option<Quoting>)>,
    visits: usize,
    paths: Vec<String>,
    has_date: bool,
}

impl Walk<'_> {
    fn of(&mut self, ty: TypeId, quoting: Option<Quoting>, path: String) {
        let types = self.types;
        self.visits += 1;
        self.has_date |= quoting == Some(Quoting::Quoted) && types[ty].format().is_some();
        match &types[ty] {
            _ if quoting == Some(Quoting::Derived) || self.visits > MOST_VISITS => {}
            Type::Null | Type::Boolean | Type::Enum(_) | Type::Error => {}
            Type::Any | Type::Number | Type::Integer | Type::String | Type::Date | Type::DateTime => {
                self.paths.extend(quoting.map(|_| path))
            }
            Type::Optional(present) => self.of(*present, quoting, path),
            Type::Union(branches) => branches.iter().for_each(|branch| self.of(*branch, quoting, path.clone())),
            Type::Array(item) => self.of(*item, quoting, path + "[]"),
            Type::Map(member) => self.of(*member, quoting, path + ".*"),
            Type::Schema(id) if self.open.contains(&(*id, quoting)) || self.open.len() == crate::limits::NESTING => {
                self.paths.extend(types.quotes(ty, quoting).then(|| path + " (likewise)"));
            }
            Type::Schema(id) => {
                let schema = &types[*id];
                self.open.push((*id, quoting));
                for field in &schema.fields {
                    let mut path = path.clone();
                    path::push_field(&mut path, &field.name);
                    self.of(field.ty, quoting.max(field.quoting), path);
                }
                if schema.extra == Extra::Keep {
                    self.of(TypeId::ANY, quoting.max(schema.quoting), path + ".<further fields>");
                }
                self.open.pop();
            }
        }
    }
}
