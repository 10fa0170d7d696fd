//! The quoted strings, numbers and dates of a value.

use halo_check::ir::{Quoting, Type, TypeId, Types};

use crate::eval::default_of;
use crate::eval::validate::Validator;
use crate::json::path;
use crate::value::Value;

pub(super) struct Leaf<'v> {
    pub path: String,
    pub value: &'v Value,
    /// The nearest field's name.
    pub field: &'v str,
    /// A unique id of the innermost list item that contains the leaf, if any.
    pub item: Option<usize>,
    pub is_date: bool,
    /// It equals its field's default, so it may come from the program and not from a source.
    pub is_default: bool,
}

/// The value has to fit the type.
pub(super) fn leaves<'v>(types: &Types, ty: TypeId, quoting: Option<Quoting>, value: &'v Value) -> Vec<Leaf<'v>> {
    let mut walk = Walk { types, path: path::root(), items: 0, leaves: Vec::new() };
    walk.value(ty, value, Context { quoting, field: "", item: None, is_default: false });
    walk.leaves
}

#[derive(Clone, Copy)]
struct Context<'v> {
    quoting: Option<Quoting>,
    field: &'v str,
    item: Option<usize>,
    is_default: bool,
}

struct Walk<'t, 'v> {
    types: &'t Types,
    path: String,
    items: usize,
    leaves: Vec<Leaf<'v>>,
}

impl<'v> Walk<'_, 'v> {
    fn value(&mut self, ty: TypeId, value: &'v Value, context: Context<'v>) {
        let (types, length) = (self.types, self.path.len());
        match (&types[ty], value) {
            _ if context.quoting == Some(Quoting::Derived) => {}
            (Type::Enum(_), _) | (_, Value::Null | Value::Bool(_)) => {}
            (Type::Optional(present), _) => self.value(*present, value, context),
            (Type::Union(branches), _) => {
                // Try enum branches first: in `String | "none"`, the value `"none"` comes from the program and needs no
                // source, although `String` would match it too.
                let fits = |branch: &&TypeId| Validator::new(types).fit(**branch, value, None).is_some();
                let enums = branches.iter().filter(|branch| matches!(types[**branch], Type::Enum(_)));
                if let Some(branch) = enums.chain(branches).find(fits) {
                    self.value(*branch, value, context);
                }
            }
            (leaf, Value::String(_) | Value::Number(_)) => {
                let (Context { quoting, field, item, is_default }, is_date) = (context, leaf.format().is_some());
                self.leaves.extend(quoting.map(|_| Leaf {
                    path: self.path.clone(),
                    value,
                    field,
                    item,
                    is_date,
                    is_default,
                }));
            }
            (list, Value::Array(items)) => {
                let ty = if let Type::Array(item) = list { *item } else { TypeId::ANY };
                for (index, item) in items.iter().enumerate() {
                    self.items += 1;
                    path::push_index(&mut self.path, index);
                    self.value(ty, item, Context { item: Some(self.items), ..context });
                    self.path.truncate(length);
                }
            }
            (holder, Value::Object(object)) => {
                // Validation has put the declared fields first, in their order.
                let mut fields = if let Type::Schema(id) = holder { types[*id].fields.iter() } else { [].iter() };
                for (key, member) in object.entries() {
                    let field = fields.find(|field| field.name == *key);
                    let is_default =
                        context.is_default || field.and_then(|field| default_of(types, field)).as_ref() == Some(member);
                    let (ty, quoting) = match (holder, field) {
                        (_, Some(field)) => (field.ty, field.quoting),
                        (Type::Schema(id), None) => (TypeId::ANY, types[*id].quoting),
                        (Type::Map(member), None) => (*member, None),
                        _ => (TypeId::ANY, None),
                    };
                    path::push_field(&mut self.path, key);
                    self.value(
                        ty,
                        member,
                        Context { quoting: context.quoting.max(quoting), field: key, is_default, ..context },
                    );
                    self.path.truncate(length);
                }
            }
        }
    }
}
