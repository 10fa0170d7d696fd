//! The code that `SQLite` and `PostgreSQL` share. Values are always bound as parameters, and names are
//! always quoted. It is an error to insert a value that the database would store differently.

#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;

use std::collections::{HashMap, HashSet};

use halo_core::effect::Piece;
use halo_core::limits::VALUE_BYTES;
use halo_core::tool::upsert_key;
use halo_core::value::{Number, Object, Value};
use smol_str::SmolStr;

use super::call::{Call, Outcome, ToolError};
#[cfg(feature = "postgres")]
pub(super) use postgres::{Postgres, table_name};
pub(super) use sqlite::Sqlite;

enum Operation {
    Query { sql: String, params: Vec<Value> },
    Insert(Insert),
}

impl Operation {
    fn of(call: &Call, writable: bool) -> Outcome<Self> {
        match call.method() {
            "query" => {
                let sql = match call.template() {
                    Some([Piece::Literal(sql)]) => sql,
                    Some(_) => return Err("`sql` cannot hold a placeholder; pass values in `params`".into()),
                    None => call.text("sql")?,
                };
                let params = match call.argument("params") {
                    None => Vec::new(),
                    Some(Value::Array(params)) => params.to_vec(),
                    Some(other) => return Err(format!("`params` has to be a list, and is {}", other.describe()).into()),
                };
                Ok(Self::Query { sql: sql.into(), params })
            }
            "insert" if writable => Insert::of(call).map(Self::Insert),
            "insert" => Err(ToolError::read_only()),
            _ => Err(call.unknown_method()),
        }
    }
}

/// All of its rows are saved, or none.
struct Insert {
    table: String,
    key: Vec<String>,
    rows: Vec<Object>,
}

impl Insert {
    fn of(call: &Call) -> Outcome<Self> {
        let (input, key) = (call.argument_or_input("row")?, upsert_key(&call.request.args)?);
        let row = |value: &Value| {
            let row =
                value.as_object().ok_or_else(|| format!("a row has to be an object, and is {}", value.describe()))?;
            match key.iter().find(|name| row.get(name).is_none_or(Value::is_null)) {
                Some(name) => Err(format!("the row has no value for its key `{name}`")),
                None if row.entries().is_empty() => Err("the row has no fields".into()),
                None => Ok(row.clone()),
            }
        };
        let rows = input.as_array().unwrap_or(std::slice::from_ref(input)).iter().map(row).collect::<Result<_, _>>()?;
        let insert = Self { table: call.text("table")?.into(), key, rows };
        insert.check_keys()?;
        Ok(insert)
    }

    /// Rejects two different rows with the same key, because the later one would overwrite the earlier.
    fn check_keys(&self) -> Outcome<()> {
        let mut first_with_key = HashMap::new();
        for (index, row) in self.rows.iter().enumerate().filter(|_| !self.key.is_empty()) {
            let key = list(self.key.iter().filter_map(|name| row.get(name)).map(Value::to_string));
            let first = *first_with_key.entry(key).or_insert(index);
            if self.rows[first] != *row {
                let (first, second) = (first + 1, index + 1);
                return Err(format!("rows {first} and {second} differ but have one key, so nothing was saved").into());
            }
        }
        Ok(())
    }

    /// Every field that occurs in any row, in order of first appearance, with its first non-null value.
    fn columns(&self) -> Vec<(&str, &Value)> {
        let (mut columns, mut places) = (Vec::new(), HashMap::new());
        for (name, value) in self.rows.iter().flat_map(Object::entries) {
            let place = *places.entry(name).or_insert(columns.len());
            match columns.get_mut(place) {
                None => columns.push((name.as_str(), value)),
                Some((_, sample)) if sample.is_null() => *sample = value,
                Some(_) => {}
            }
        }
        columns
    }

    /// `table` is quoted already.
    fn create_table(&self, table: &str, column_type: impl Fn(&Value) -> &'static str) -> String {
        let columns =
            self.columns().into_iter().map(|(name, sample)| format!("{} {}", quote(name), column_type(sample)));
        let key =
            (!self.key.is_empty()).then(|| format!("PRIMARY KEY ({})", list(self.key.iter().map(|name| quote(name)))));
        format!("CREATE TABLE IF NOT EXISTS {table} ({})", list(columns.chain(key)))
    }

    /// The row's values are `$1`, `$2` and so on.
    fn statement(&self, table: &str, row: &Object) -> String {
        let names = || row.entries().iter().map(|(name, _)| quote(name));
        let marks = list((1..=row.entries().len()).map(|number| format!("${number}")));
        let mut sql = format!("INSERT INTO {table} ({}) VALUES ({marks})", list(names()));
        if !self.key.is_empty() {
            let key = list(self.key.iter().map(|name| quote(name)));
            let updates = list(names().map(|name| format!("{name} = excluded.{name}")));
            sql.push_str(&format!(" ON CONFLICT ({key}) DO UPDATE SET {updates}"));
        }
        sql
    }

    fn report(&self) -> Value {
        Value::object([("saved", self.rows.len().into())])
    }
}

fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

/// Fails if the stored value differs from the one that was sent. Columns silently round and convert
/// values: `19.999` becomes `20.00`, and `"007"` becomes `7`.
fn check_stored(column: &str, sent: &Value, stored: &Value) -> Outcome<()> {
    let number = |value: &Value| match value {
        Value::Bool(flag) => Some(i32::from(*flag).into()),
        _ => Number::parse(&value.to_text()).ok(),
    };
    let same_number = sent.as_str().is_none() && number(sent).is_some() && number(sent) == number(stored);
    if sent == stored || same_number || sent.to_text() == stored.to_text() {
        return Ok(());
    }
    Err(altered(column, sent, stored))
}

fn altered(column: &str, sent: &Value, stored: &Value) -> ToolError {
    format!("the column `{column}` would store {sent} as {stored}, so nothing was saved").into()
}

fn check_parameter_count(wanted: usize, given: usize) -> Outcome<()> {
    if wanted == given {
        return Ok(());
    }
    Err(format!("the number of `params` is {given}, and the statement takes {wanted}").into())
}

/// Gathers a query's rows as objects, up to the size limit.
struct Rows {
    columns: Vec<SmolStr>,
    rows: Vec<Value>,
    bytes: usize,
}

impl Rows {
    fn new<'c>(columns: impl IntoIterator<Item = &'c str>) -> Outcome<Self> {
        let columns: Vec<SmolStr> = columns.into_iter().map(SmolStr::new).collect();
        let mut seen = HashSet::new();
        if let Some(name) = columns.iter().find(|name| !seen.insert(*name)) {
            return Err(format!("two columns are named `{name}`; rename one with `AS`").into());
        }
        Ok(Self { columns, rows: Vec::new(), bytes: 0 })
    }

    fn push(&mut self, cell: impl Fn(usize) -> Result<Value, String>) -> Outcome<()> {
        let fields = self.columns.iter().enumerate().map(|(index, name)| {
            let value = cell(index).map_err(|reason| format!("the column `{name}` cannot be read: {reason}"))?;
            Ok((name.clone(), value))
        });
        let row = Value::Object(fields.collect::<Outcome<_>>()?);
        self.bytes += row.to_string().len();
        self.rows.push(row);
        if self.bytes > VALUE_BYTES { Err(ToolError::too_large()) } else { Ok(()) }
    }

    fn finish(self) -> Value {
        self.rows.into_iter().collect()
    }
}

/// Converts a float using its `Debug` form, which is the shortest decimal that round-trips.
fn float(digits: impl std::fmt::Debug) -> Result<Value, String> {
    let digits = format!("{digits:?}");
    Number::parse(&digits).map(Value::Number).map_err(|_| format!("JSON has no number for {digits}"))
}
