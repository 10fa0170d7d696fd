//! `SQLite`. A file is opened for each call, so that no call's state reaches the next.

use std::collections::HashMap;
use std::mem::discriminant;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use halo_check::ir::Setting;
use halo_core::json;
use halo_core::limits::VALUE_BYTES;
use halo_core::value::{Number, Object, Value};
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::{Value as Cell, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, Statement, Transaction, TransactionBehavior};
use tokio_util::sync::CancellationToken;

use super::{Insert, Operation, Rows, altered, check_parameter_count, check_stored, float, list, quote};
use crate::mutex::lock;
use crate::tools::Shared;
use crate::tools::call::{Call, Outcome, ToolError, blocking};

const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
/// The only pragmas that may be given an argument, since they just describe the schema. Others could
/// change a setting for the whole process.
const DESCRIBING_PRAGMAS: &[&str] =
    &["table_info", "table_xinfo", "table_list", "index_info", "index_xinfo", "index_list", "foreign_key_list"];

#[derive(Default)]
pub(in crate::tools) struct Sqlite {
    /// `:memory:` databases, by their tool's file and name.
    in_memory: Shared<(PathBuf, String), Mutex<Option<Connection>>>,
    /// Writers of one file queue here, since SQLite's own lock makes them poll and time out.
    writers: Shared<PathBuf, tokio::sync::Mutex<()>>,
}

impl Sqlite {
    pub async fn run(&self, call: &Call<'_>, path: &Setting, writable: bool) -> Outcome<Value> {
        let (operation, scope) = (Operation::of(call, writable)?, &call.scope);
        let dropped = CancellationToken::new();
        let _on_drop = dropped.clone().drop_guard();
        if scope.setting(path)? == ":memory:" {
            let slot = self.in_memory.get((scope.file.into(), scope.tool.name.clone()), |_| Mutex::default());
            return blocking(move || {
                let mut slot = lock(&slot);
                let connection = slot.take().map_or_else(Connection::open_in_memory, Ok)?;
                perform(slot.insert(connection), &operation, writable, dropped)
            })
            .await;
        }
        let path = scope.path(path)?;
        let _turn = if writable { Some(self.turn_to_write(&path).await) } else { None };
        blocking(move || perform(&mut open(&path, writable)?, &operation, writable, dropped)).await
    }

    pub async fn turn_to_write(&self, path: &Path) -> tokio::sync::OwnedMutexGuard<()> {
        self.writers.get(path.into(), |_| tokio::sync::Mutex::default()).lock_owned().await
    }
}

impl From<rusqlite::Error> for ToolError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::transient(error.to_string()),
            Some(ErrorCode::TooBig) => Self::too_large(),
            Some(ErrorCode::AuthorizationForStatementDenied) => {
                "`ATTACH`, and a `PRAGMA` that sets something, are not allowed".into()
            }
            _ if matches!(error, rusqlite::Error::MultipleStatement) => "`sql` has to be one statement".into(),
            _ => error.to_string().into(),
        }
    }
}

fn open(path: &Path, writable: bool) -> Outcome<Connection> {
    let cannot = |reason: &dyn std::fmt::Display| format!("cannot open `{}`: {reason}", path.display());
    let flags = if writable {
        path.parent().map(std::fs::create_dir_all).transpose().map_err(|error| cannot(&error))?;
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE
    } else {
        std::fs::metadata(path).map_err(|error| cannot(&error))?;
        OpenFlags::SQLITE_OPEN_READ_ONLY
    };
    Ok(Connection::open_with_flags(path, flags).map_err(|error| cannot(&error))?)
}

fn perform(
    connection: &mut Connection,
    operation: &Operation,
    writable: bool,
    dropped: CancellationToken,
) -> Outcome<Value> {
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, VALUE_BYTES as i32)?;
    // By default SQLite reads a misspelt column in double quotes as a string.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DDL, false)?;
    connection.authorizer(Some(authorize))?;
    let stop = dropped.clone();
    connection.progress_handler(1000, Some(move || stop.is_cancelled()))?;
    let (value, transaction) = match operation {
        Operation::Query { sql, params } => {
            let mut statement = connection.prepare(sql)?;
            if !writable && !statement.readonly() {
                return Err(ToolError::read_only());
            }
            let behavior =
                if statement.readonly() { TransactionBehavior::Deferred } else { TransactionBehavior::Immediate };
            let transaction = Transaction::new_unchecked(connection, behavior)?;
            (query(&mut statement, params)?, transaction)
        }
        Operation::Insert(insert) => {
            let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
            (save(connection, insert)?, transaction)
        }
    };
    // Roll back if the call was dropped, because nobody would learn that the write had happened.
    if !dropped.is_cancelled() {
        transaction.commit()?;
    }
    Ok(value)
}

fn authorize(context: AuthContext) -> Authorization {
    match context.action {
        AuthAction::Attach { .. } | AuthAction::Unknown { code: rusqlite::ffi::SQLITE_ATTACH, .. } => {
            Authorization::Deny
        }
        AuthAction::Pragma { pragma_name, pragma_value: Some(_) }
            if !DESCRIBING_PRAGMAS.contains(&pragma_name.to_lowercase().as_str()) =>
        {
            Authorization::Deny
        }
        _ => Authorization::Allow,
    }
}

fn query(statement: &mut Statement, params: &[Value]) -> Outcome<Value> {
    check_parameter_count(statement.parameter_count(), params.len())?;
    for index in 1..=params.len() {
        // SQLite numbers a parameter such as `$2` by its first position in the statement, not by its digits.
        let written = statement.parameter_name(index).and_then(|name| name.strip_prefix('$')?.parse::<usize>().ok());
        let number = written.unwrap_or(index);
        let value =
            params.get(number.wrapping_sub(1)).ok_or_else(|| format!("`params` has no value for `${number}`"))?;
        statement.raw_bind_parameter(index, to_cell(value, Kind::Plain)?)?;
    }
    let kinds: Vec<_> = statement.columns().map(|column| Kind::of(column.decl_type().unwrap_or_default())).collect();
    let mut rows = Rows::new(statement.column_names())?;
    let mut found = statement.raw_query();
    while let Some(row) = found.next()? {
        rows.push(|index| from_cell(row.get_ref(index).map_err(|error| error.to_string())?, kinds[index]))?;
    }
    Ok(rows.finish())
}

fn save(connection: &Connection, insert: &Insert) -> Outcome<Value> {
    if insert.rows.is_empty() {
        return Ok(insert.report());
    }
    let table = quote(&insert.table);
    connection.execute(&insert.create_table(&table, column_type), [])?;
    let mut columns = connection.prepare("SELECT lower(name), type FROM pragma_table_info(?)")?;
    let kinds = columns.query_map([&insert.table], |row| Ok((row.get(0)?, Kind::of(&row.get::<_, String>(1)?))))?;
    let kinds = kinds.collect::<Result<_, _>>()?;
    insert.rows.iter().try_for_each(|row| save_row(connection, &insert.statement(&table, row), row, &kinds))?;
    Ok(insert.report())
}

fn save_row(connection: &Connection, sql: &str, row: &Object, kinds: &HashMap<String, Kind>) -> Outcome<()> {
    let kind = |name: &str| kinds.get(&name.to_ascii_lowercase()).copied().unwrap_or(Kind::Plain);
    let fields = row.entries();
    let cells = fields.iter().map(|(name, value)| to_cell(value, kind(name))).collect::<Outcome<Vec<_>>>()?;
    let names = list(fields.iter().map(|(name, _)| quote(name)));
    let mut statement = connection.prepare_cached(&format!("{sql} RETURNING {names}"))?;
    let mut saved = statement.query(rusqlite::params_from_iter(cells))?;
    let saved = saved.next()?.ok_or("the table ignored the row")?;
    // Skip nulls, because SQLite may replace one with the next row id.
    for (index, (name, sent)) in fields.iter().enumerate().filter(|(_, (_, sent))| !sent.is_null()) {
        let stored = from_cell(saved.get_ref(index)?, kind(name))?;
        if !keeps_its_kind(sent, &stored) {
            return Err(altered(name, sent, &stored));
        }
        check_stored(name, sent, &stored)?;
    }
    Ok(())
}

/// Whether the stored value kept its JSON type, since column affinity can turn `5` into `"5"` or the reverse. SQLite
/// has no Booleans, lists or objects, so a Boolean may come back as a number, and the others as text.
fn keeps_its_kind(sent: &Value, stored: &Value) -> bool {
    discriminant(sent) == discriminant(stored)
        || matches!(
            (sent, stored),
            (Value::Bool(_), Value::Number(_)) | (Value::Array(_) | Value::Object(_), Value::String(_))
        )
}

/// SQLite has no Boolean or JSON type, so the column's declared type decides how its values are converted.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Boolean,
    Json,
}

impl Kind {
    fn of(declared: &str) -> Self {
        match declared.to_ascii_uppercase().as_str() {
            "BOOLEAN" | "BOOL" => Self::Boolean,
            "JSON" => Self::Json,
            _ => Self::Plain,
        }
    }
}

fn column_type(sample: &Value) -> &'static str {
    match sample {
        // With no type, a column converts nothing.
        Value::Null => "",
        Value::Bool(_) => "BOOLEAN",
        Value::Number(_) => "NUMERIC",
        Value::String(_) => "TEXT",
        Value::Array(_) | Value::Object(_) => "JSON",
    }
}

fn to_cell(value: &Value, kind: Kind) -> Outcome<Cell> {
    Ok(match value {
        Value::Null => Cell::Null,
        _ if kind == Kind::Json => Cell::Text(value.to_string()),
        Value::Bool(flag) => Cell::Integer((*flag).into()),
        Value::Number(number) => match number.to_integer().map(i64::try_from) {
            Some(Ok(integer)) => Cell::Integer(integer),
            None if Number::from_f64(number.to_f64()).as_ref() == Ok(number) => Cell::Real(number.to_f64()),
            _ => return Err(format!("SQLite cannot hold the number {number} exactly; pass it as a string").into()),
        },
        _ => Cell::Text(value.to_text()),
    })
}

fn from_cell(cell: ValueRef, kind: Kind) -> Result<Value, String> {
    match cell {
        ValueRef::Null => Ok(Value::Null),
        ValueRef::Integer(flag @ (0 | 1)) if kind == Kind::Boolean => Ok(Value::Bool(flag == 1)),
        ValueRef::Integer(integer) => Ok(Value::Number(integer.into())),
        ValueRef::Real(real) => float(real),
        ValueRef::Text(bytes) => {
            let text = str::from_utf8(bytes).map_err(|_| "it is not UTF-8 text; select its `hex(…)`")?;
            Ok((kind == Kind::Json).then(|| json::read(text).ok()).flatten().unwrap_or_else(|| text.into()))
        }
        ValueRef::Blob(_) => Err("JSON has no form for a BLOB; select its `hex(…)`".into()),
    }
}
