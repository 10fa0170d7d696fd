//! Flattens a type into columns. A nested object's fields get dotted names, such as `vendor.address.city`.

use halo_check::ir::{Call, Extra, Pipeline, PipelineId, Program, SchemaId, StageKind, Type, TypeId, Types};
use halo_core::value::Value;

use super::{Cell, OUTPUT, escape_formula};

/// The prefix for a field whose name would clash with another column or look like a formula.
const FIELD_PREFIX: &str = "output.";
/// A few nested types can have millions of paths. Past these counts, an object or a list stays whole in its cell.
const FLATTENED_COLUMNS: usize = 2000;
const SPLIT_LISTS: usize = 100;

#[derive(Clone)]
pub(super) struct Column {
    /// The keys that lead to the value. It is empty if the whole value is a list that has its own sheet.
    path: Vec<String>,
    /// The columns of a list's own sheet. The list's cell then holds its length.
    pub items: Option<Fields>,
}

#[derive(Clone, Default)]
pub(super) struct Fields {
    pub columns: Vec<Column>,
    /// Whether a last column holds what the others do not, so that nothing is lost.
    has_rest: bool,
}

impl Column {
    pub fn value<'a>(&self, whole: &'a Value) -> &'a Value {
        self.path.iter().try_fold(whole, |value, key| value.get(key)).unwrap_or(&Value::Null)
    }

    /// The dotted path. A dot that is part of a key gets a backslash, so that no two paths have the same name.
    pub fn name(&self) -> String {
        let keys: Vec<_> = self.path.iter().map(|key| key.replace('\\', r"\\").replace('.', r"\.")).collect();
        if keys.is_empty() { OUTPUT.into() } else { keys.join(".") }
    }

    fn named(name: &str) -> Self {
        let (mut path, mut key) = (Vec::new(), String::new());
        let mut rest = name.strip_prefix(FIELD_PREFIX).unwrap_or(name).chars();
        while let Some(character) = rest.next() {
            match character {
                '.' => path.push(std::mem::take(&mut key)),
                '\\' => key.extend(rest.next()),
                _ => key.push(character),
            }
        }
        path.push(key);
        Self { path, items: None }
    }
}

impl Fields {
    pub fn of_result(program: &Program, pipeline: PipelineId, splits_lists: bool) -> Self {
        let (types, pipeline) = (&program.types, &program[pipeline]);
        let lists_left = if splits_lists { SPLIT_LISTS } else { 0 };
        let mut flattener = Flattener { types, enclosing: Vec::new(), columns_left: FLATTENED_COLUMNS, lists_left };
        if let Some(declared) = pipeline.returns.and_then(|ty| flattener.fields(ty)) {
            return declared;
        }
        // Nothing holds the result to an inferred type, so it may have more than these fields.
        last_type(pipeline).and_then(|ty| flattener.fields(ty)).unwrap_or_default().with_rest()
    }

    /// Gives these fields, and those of their lists, a column for whatever else a value may have.
    fn with_rest(mut self) -> Self {
        self.has_rest = true;
        self.columns.iter_mut().for_each(|column| column.items = column.items.take().map(Self::with_rest));
        self
    }

    /// The reverse of [`Self::names`], for a sheet whose lists are not split off.
    pub fn named(names: &[&str]) -> Self {
        let columns = names.iter().filter(|name| **name != OUTPUT).map(|name| Column::named(name)).collect();
        Self { columns, has_rest: names.contains(&OUTPUT) }
    }

    pub fn len(&self) -> usize {
        self.columns.len() + usize::from(self.has_rest_column())
    }

    /// A column for the whole value leaves no rest.
    fn has_rest_column(&self) -> bool {
        self.has_rest && self.columns.iter().all(|column| !column.path.is_empty())
    }

    pub fn names(&self, is_taken: impl Fn(&str) -> bool) -> Vec<String> {
        let names = self.columns.iter().map(|column| {
            let name = column.name();
            let is_unfit = is_taken(&name) || name.starts_with(FIELD_PREFIX) || escape_formula(&name) != name;
            if is_unfit && !column.path.is_empty() { format!("{FIELD_PREFIX}{name}") } else { name }
        });
        names.chain(self.has_rest_column().then(|| OUTPUT.into())).collect()
    }

    pub fn cells(&self, whole: &Value) -> Vec<Cell> {
        let cells = self.columns.iter().map(|column| match column.value(whole) {
            Value::Array(items) if column.items.is_some() => Cell::count(items.len()),
            value => Cell::of(value),
        });
        let rest = self.has_rest_column().then(|| {
            let paths: Vec<_> = self.columns.iter().map(|column| &column.path[..]).collect();
            Cell::of(&without(whole, &paths).unwrap_or_default())
        });
        cells.chain(rest).collect()
    }
}

/// What is left of a value once these paths are taken out of it, if anything is.
fn without(value: &Value, paths: &[&[String]]) -> Option<Value> {
    match value {
        _ if paths.is_empty() => Some(value.clone()),
        _ if value.is_null() || paths.iter().any(|path| path.is_empty()) => None,
        Value::Object(object) => {
            let left = object.entries().iter().filter_map(|(key, value)| {
                let below: Vec<_> =
                    paths.iter().filter(|path| path[0] == key.as_str()).map(|path| &path[1..]).collect();
                Some((key.clone(), without(value, &below)?))
            });
            let left: Vec<_> = left.collect();
            (!left.is_empty()).then(|| Value::Object(left.into_iter().collect()))
        }
        _ => Some(value.clone()),
    }
}

/// The result type as far as the pipeline's last stage reveals it, for example through the fields of an object literal.
fn last_type(pipeline: &Pipeline) -> Option<TypeId> {
    let Some(last) = pipeline.stages.last() else { return Some(pipeline.start.ty) };
    let StageKind::Call(step) = &last.kind else { return None };
    let literal = if let Call::Value(value) = &step.call { Some(value.ty) } else { None };
    step.bind.validate.map(|(ty, _)| ty).or(literal)
}

struct Flattener<'a> {
    types: &'a Types,
    /// The schemas that are being flattened. One that contains itself stays whole the second time.
    enclosing: Vec<SchemaId>,
    columns_left: usize,
    lists_left: usize,
}

impl<'a> Flattener<'a> {
    fn present(&self, ty: TypeId) -> &'a Type {
        if let Type::Optional(present) = self.types[ty] { &self.types[present] } else { &self.types[ty] }
    }

    fn object(&self, ty: TypeId) -> Option<SchemaId> {
        let Type::Schema(id) = *self.present(ty) else { return None };
        (self.columns_left > 0 && !self.types[id].fields.is_empty() && !self.enclosing.contains(&id)).then_some(id)
    }

    /// Returns `None` if the type has no columns to give.
    fn fields(&mut self, ty: TypeId) -> Option<Fields> {
        let mut fields = Fields::default();
        self.add(&mut fields, Vec::new(), ty);
        fields.columns.iter().all(|column| !column.path.is_empty() || column.items.is_some()).then_some(fields)
    }

    fn add(&mut self, fields: &mut Fields, path: Vec<String>, ty: TypeId) {
        if let Some(id) = self.object(ty) {
            let schema = &self.types[id];
            fields.has_rest |= schema.extra == Extra::Keep;
            self.enclosing.push(id);
            for field in &schema.fields {
                self.add(fields, [&path[..], &[field.name.to_string()]].concat(), field.ty);
            }
            self.enclosing.pop();
            return;
        }
        let items = match *self.present(ty) {
            Type::Array(item) if self.lists_left > 0 && self.object(item).is_some() => {
                self.lists_left -= 1;
                self.fields(item)
            }
            _ => None,
        };
        self.columns_left = self.columns_left.saturating_sub(1);
        fields.columns.push(Column { path, items });
    }
}
