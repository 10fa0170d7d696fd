//! The table by which the TypeScript client finds the dates in a value. TypeScript's own types are gone at run time.

use std::collections::BTreeMap;

use halo_check::ir::{Extra, Param, Type, TypeId, Types};
use serde_json::{Value, json};

use crate::generate::describe::holds;
use crate::generate::names::{Callable, Unit};

/// A type, and whether it is that of a partial value.
type Key = (TypeId, bool);

/// Each entry is a `HaloShape` of `dates.ts`, and names its parts by their index.
#[derive(Default)]
pub struct Shapes {
    entries: Vec<Value>,
    /// The index of the shape at each place that has a date. `calls.ts` spells the places in the same way.
    places: Vec<(String, usize)>,
    /// Of the program that is being added.
    indexes: BTreeMap<Key, usize>,
    waiting: Vec<(Key, usize)>,
}

fn has_date(types: &Types, ty: TypeId) -> bool {
    holds(types, ty, |ty| ty.format().is_some())
}

impl Shapes {
    pub fn add(&mut self, unit: &Unit) {
        let types = &unit.program.types;
        self.indexes.clear();
        for Callable { name, pipeline, steps, .. } in &unit.pipelines {
            self.add_arguments(types, format!("arguments {name}"), &pipeline.params);
            self.add_value(types, format!("result {name}"), pipeline.returns.as_slice(), false);
            steps.iter().for_each(|(step, any)| self.add_value(types, format!("partial {name} {step}"), any, true));
        }
        for (name, method) in &unit.tools {
            self.add_arguments(types, format!("call {name}"), &method.params);
            self.add_value(types, format!("reply {name}"), &[method.returns], false);
        }
        while let Some((key, index)) = self.waiting.pop() {
            self.entries[index] = self.shape(types, key);
        }
    }

    fn add_arguments(&mut self, types: &Types, place: String, params: &[Param]) {
        if params.iter().any(|param| has_date(types, param.ty)) {
            let fields: Vec<_> = params.iter().map(|it| json!([it.name, self.index((it.ty, false)), false])).collect();
            self.places.push((place, self.entries.len()));
            self.entries.push(json!({ "fields": fields, "open": true }));
        }
    }

    /// For a value that has one of these types.
    fn add_value(&mut self, types: &Types, place: String, any: &[TypeId], is_partial: bool) {
        if !any.iter().any(|ty| has_date(types, *ty)) {
            return;
        }
        let branches: Vec<_> = any.iter().map(|ty| self.index((*ty, is_partial))).collect();
        if let [only] = branches[..] {
            return self.places.push((place, only));
        }
        self.places.push((place, self.entries.len()));
        self.entries.push(json!({ "union": branches }));
    }

    pub fn table(&self) -> String {
        let entries: String = self.entries.iter().map(|entry| format!("  {entry},\n")).collect();
        let places: String = self.places.iter().map(|place| format!("  {},\n", json!(place))).collect();
        format!(
            "const haloShapes: HaloShape[] = [\n{entries}];\nconst haloPlaces = new Map<string, number>([\n{places}]);\n"
        )
    }

    fn index(&mut self, key: Key) -> usize {
        *self.indexes.entry(key).or_insert_with(|| {
            self.waiting.push((key, self.entries.len()));
            self.entries.push(Value::Null);
            self.entries.len() - 1
        })
    }

    fn shape(&mut self, types: &Types, (ty, is_partial): Key) -> Value {
        let mut index = |part: TypeId| self.index((part, is_partial));
        match &types[ty] {
            Type::Any | Type::Error => json!("any"),
            Type::Null => json!("null"),
            Type::Boolean => json!("boolean"),
            Type::Number | Type::Integer => json!("number"),
            Type::String => json!("string"),
            Type::Date => json!("date"),
            Type::DateTime => json!("time"),
            Type::Enum(members) => json!({ "among": members }),
            Type::Array(item) => json!({ "list": index(*item) }),
            Type::Map(member) => json!({ "map": index(*member) }),
            Type::Optional(present) => json!({ "optional": index(*present) }),
            Type::Union(branches) => json!({ "union": branches.iter().map(|it| index(*it)).collect::<Vec<_>>() }),
            Type::Schema(_) if types.is_document(ty) => json!("document"),
            Type::Schema(id) => {
                let mut fields: Vec<_> = types[*id].fields.iter().collect();
                // A tag rules a union's branch out before anything deep is looked at.
                fields.sort_by_key(|field| !matches!(types[field.ty], Type::Enum(_)));
                let fields: Vec<_> = fields
                    .iter()
                    .map(|it| json!([it.name, index(it.ty), !is_partial && types.is_required(it)]))
                    .collect();
                json!({ "fields": fields, "open": types[*id].extra != Extra::Refuse })
            }
        }
    }
}
