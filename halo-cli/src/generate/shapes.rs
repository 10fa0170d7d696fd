//! The table by which the TypeScript client finds the dates in a value. TypeScript's own types are gone at run time.

use std::collections::BTreeMap;

use halo_check::ir::{Extra, Pipeline, Type, TypeId, Types};
use serde_json::{Value, json};

use super::describe::holds;

/// Each entry is a `HaloShape` of `dates.ts`, and names its parts by their index.
#[derive(Default)]
pub struct Shapes {
    entries: Vec<Value>,
    indexes: BTreeMap<TypeId, usize>,
    waiting: Vec<(TypeId, usize)>,
}

impl Shapes {
    /// The indexes of the shapes of the arguments and of the result, unless neither has a date.
    pub fn add(&mut self, types: &Types, pipeline: &Pipeline) -> Option<[usize; 2]> {
        let returns = pipeline.returns.unwrap_or(TypeId::ANY);
        let mut signature = pipeline.params.iter().map(|param| param.ty).chain([returns]);
        if !signature.any(|ty| holds(types, ty, |ty| ty.format().is_some())) {
            return None;
        }
        let params: Vec<_> =
            pipeline.params.iter().map(|param| json!([param.name, self.index(param.ty), false])).collect();
        let arguments = self.entries.len();
        self.entries.push(json!({ "fields": params, "open": true }));
        let result = self.index(returns);
        while let Some((ty, index)) = self.waiting.pop() {
            self.entries[index] = self.shape(types, ty);
        }
        Some([arguments, result])
    }

    pub fn table(&self) -> String {
        let entries: String = self.entries.iter().map(|entry| format!("  {entry},\n")).collect();
        format!("const haloShapes: HaloShape[] = [\n{entries}];\n")
    }

    fn index(&mut self, ty: TypeId) -> usize {
        *self.indexes.entry(ty).or_insert_with(|| {
            self.waiting.push((ty, self.entries.len()));
            self.entries.push(Value::Null);
            self.entries.len() - 1
        })
    }

    fn shape(&mut self, types: &Types, ty: TypeId) -> Value {
        match &types[ty] {
            Type::Any | Type::Error => json!("any"),
            Type::Null => json!("null"),
            Type::Boolean => json!("boolean"),
            Type::Number | Type::Integer => json!("number"),
            Type::String => json!("string"),
            Type::Date => json!("date"),
            Type::DateTime => json!("time"),
            Type::Enum(members) => json!({ "among": members }),
            Type::Array(item) => json!({ "list": self.index(*item) }),
            Type::Map(member) => json!({ "map": self.index(*member) }),
            Type::Optional(present) => json!({ "optional": self.index(*present) }),
            Type::Union(branches) => json!({ "union": branches.iter().map(|it| self.index(*it)).collect::<Vec<_>>() }),
            Type::Schema(_) if types.is_document(ty) => json!("document"),
            Type::Schema(id) => {
                let mut fields: Vec<_> = types[*id].fields.iter().collect();
                // A tag rules a union's branch out before anything deep is looked at.
                fields.sort_by_key(|field| !matches!(types[field.ty], Type::Enum(_)));
                let fields: Vec<_> =
                    fields.iter().map(|it| json!([it.name, self.index(it.ty), types.is_required(it)])).collect();
                json!({ "fields": fields, "open": types[*id].extra != Extra::Refuse })
            }
        }
    }
}
