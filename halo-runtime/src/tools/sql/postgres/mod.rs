//! `PostgreSQL`. Each call is one transaction, on a connection from a small pool.

mod certificates;
mod tls;
mod values;

use std::sync::{Arc, Mutex};

use futures::TryStreamExt;
use halo_core::value::{Object, Value};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;
use tokio_postgres::{CancelToken, Client, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use self::values::{Cell, Parameter};
use super::{Insert, Operation, Rows, check_parameter_count, check_stored, list, quote};
use crate::http::root_cause;
use crate::mutex::lock;
use crate::tools::Shared;
use crate::tools::call::{Call, Outcome, ToolError, blocking};

const MAX_CONNECTIONS: usize = 8;
/// PostgreSQL cuts a longer name short without an error.
const MAX_NAME_BYTES: usize = 63;

/// A pool for each URL.
#[derive(Default)]
pub(in crate::tools) struct Postgres(Shared<String, Pool>);

struct Pool {
    idle: Mutex<Vec<(Client, MakeRustlsConnect)>>,
    places: Arc<Semaphore>,
}

impl Postgres {
    pub async fn run(&self, call: &Call<'_>, url: String, writable: bool) -> Outcome<Value> {
        let operation = Operation::of(call, writable)?;
        // The `SELECT 1` locks in read-only mode: after its first query, a transaction cannot be made writable.
        let transaction = self.begin(&url, if writable { "BEGIN" } else { "BEGIN READ ONLY; SELECT 1" }).await?;
        let value = match &operation {
            Operation::Query { sql, params } => query(&transaction.client, sql, params, writable).await?,
            Operation::Insert(insert) => save(&transaction.client, insert).await?,
        };
        transaction.end(if writable { "COMMIT" } else { "ROLLBACK" }).await?;
        Ok(value)
    }

    /// `begin` is the SQL that starts the transaction.
    pub async fn begin(&self, url: &str, begin: &str) -> Outcome<Transaction> {
        let pool =
            self.0.get(url.into(), |_| Pool { idle: Mutex::default(), places: Semaphore::new(MAX_CONNECTIONS).into() });
        let place = pool.places.clone().acquire_owned().await.ok();
        let (client, tls) = loop {
            let idle = lock(&pool.idle).pop();
            match idle {
                Some(connection) if connection.0.batch_execute(begin).await.is_ok() => break connection,
                // The server has closed it since its last use.
                Some(_) => {}
                None => {
                    let connection = connect(url.into()).await?;
                    connection.0.batch_execute(begin).await?;
                    break connection;
                }
            }
        };
        let unfinished = Unfinished(Some((client.cancel_token(), tls.clone())));
        Ok(Transaction { unfinished, client, tls, pool, _place: place })
    }
}

/// Dropping it closes the connection, which rolls the transaction back.
pub(in crate::tools) struct Transaction {
    unfinished: Unfinished,
    pub client: Client,
    tls: MakeRustlsConnect,
    pool: Arc<Pool>,
    _place: Option<OwnedSemaphorePermit>,
}

impl Transaction {
    /// Runs `COMMIT` or `ROLLBACK`, and gives the connection back to its pool.
    pub async fn end(mut self, statement: &str) -> Outcome<()> {
        self.client.batch_execute(statement).await?;
        self.unfinished.0 = None;
        let reset = "SET SESSION AUTHORIZATION DEFAULT; RESET ALL; DISCARD TEMP; SELECT pg_advisory_unlock_all()";
        if self.client.batch_execute(reset).await.is_ok() {
            lock(&self.pool.idle).push((self.client, self.tls));
        }
        Ok(())
    }
}

/// Asks the server to cancel the running statement if the call is dropped before it finishes.
struct Unfinished(Option<(CancelToken, MakeRustlsConnect)>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let (Some((token, tls)), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move { token.cancel_query(tls).await });
        }
    }
}

impl From<tokio_postgres::Error> for ToolError {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            let is_io = std::error::Error::source(&error).is_some_and(|source| source.is::<std::io::Error>());
            return Self { transient: is_io || error.is_closed(), ..root_cause(&error).into() };
        };
        if *refusal.code() == SqlState::READ_ONLY_SQL_TRANSACTION {
            return format!("{}; a tool writes only with `write: true`", refusal.message()).into();
        }
        let notes = [Some(refusal.message()), refusal.detail(), refusal.hint()];
        // The SQLSTATE classes for lost connections, deadlocks, exhausted resources and shutdowns.
        let transient = ["08", "40", "53", "57P"].iter().any(|class| refusal.code().code().starts_with(class));
        Self { transient, ..notes.into_iter().flatten().collect::<Vec<_>>().join("; ").into() }
    }
}

async fn connect(url: String) -> Outcome<(Client, MakeRustlsConnect)> {
    let (config, tls) = blocking(move || tls::configure(&url)).await?;
    let (client, connection) = config.connect(tls.clone()).await.map_err(|error| {
        let problem = ToolError::from(error);
        ToolError { message: format!("cannot connect: {}", problem.message), ..problem }
    })?;
    tokio::spawn(connection);
    Ok((client, tls))
}

/// Preparing the SQL guarantees that it is a single statement.
async fn query(client: &Client, sql: &str, params: &[Value], writable: bool) -> Outcome<Value> {
    let statement = client.prepare(sql).await?;
    // A read-only transaction still allows `COPY … TO PROGRAM`, `DO`, `SET` and `COMMIT`. None of them
    // returns columns, so this check rejects them.
    if !writable && statement.columns().is_empty() {
        return Err(ToolError::read_only());
    }
    check_parameter_count(statement.params().len(), params.len())?;
    let mut rows = Rows::new(statement.columns().iter().map(tokio_postgres::Column::name))?;
    let params: Vec<_> = params.iter().map(Parameter).collect();
    let mut found = std::pin::pin!(client.query_raw(&statement, params).await?);
    while let Some(row) = found.try_next().await? {
        rows.push(|index| cell(&row, index))?;
    }
    Ok(rows.finish())
}

fn cell(row: &Row, index: usize) -> Result<Value, String> {
    row.try_get::<_, Cell>(index).map(|cell| cell.0).map_err(|error| root_cause(&error))
}

fn check_name(name: &str) -> Outcome<()> {
    match name.len() > MAX_NAME_BYTES {
        true => Err(format!("the name `{name}` is longer than PostgreSQL's limit of {MAX_NAME_BYTES} bytes").into()),
        false => Ok(()),
    }
}

/// Quotes `table` or `schema.table`.
pub(in crate::tools) fn table_name(written: &str) -> Outcome<String> {
    let parts = written.splitn(2, '.').map(|name| check_name(name).map(|()| quote(name)));
    Ok(parts.collect::<Outcome<Vec<_>>>()?.join("."))
}

async fn save(client: &Client, insert: &Insert) -> Outcome<Value> {
    insert.columns().iter().try_for_each(|(name, _)| check_name(name))?;
    let table = table_name(&insert.table)?;
    // Check whether the table exists first, so that a role without the right to create tables can still insert.
    if !insert.rows.is_empty() && client.query_one("SELECT to_regclass($1) IS NULL", &[&table]).await?.try_get(0)? {
        // Take a lock, because two sessions that create the same table at once collide even with `IF NOT EXISTS`.
        client.execute("SELECT pg_advisory_xact_lock(hashtext($1))", &[&table]).await?;
        client.execute(&insert.create_table(&table, column_type), &[]).await?;
    }
    for row in &insert.rows {
        save_row(client, &insert.statement(&table, row), row).await?;
    }
    Ok(insert.report())
}

async fn save_row(client: &Client, sql: &str, row: &Object) -> Outcome<()> {
    let mut statement = client.prepare(sql).await?;
    // Read back only the column types that can round or reformat a number, because `RETURNING` needs
    // the SELECT privilege.
    let may_change = |ty: &Type, value: &Value| match value {
        Value::Number(_) => matches!(*ty, Type::NUMERIC | Type::FLOAT4 | Type::FLOAT8),
        Value::String(_) => matches!(*ty, Type::INT2 | Type::INT4 | Type::INT8),
        _ => false,
    };
    let typed = row.entries().iter().zip(statement.params());
    let checked: Vec<_> = typed.filter(|((_, value), ty)| may_change(ty, value)).map(|(field, _)| field).collect();
    if !checked.is_empty() {
        let names = list(checked.iter().map(|(name, _)| quote(name)));
        statement = client.prepare(&format!("{sql} RETURNING {names}")).await?;
    }
    let params: Vec<_> = row.entries().iter().map(|(_, value)| Parameter(value)).collect();
    let saved: Vec<Row> = client.query_raw(&statement, params).await?.try_collect().await?;
    for saved in saved {
        for (index, (name, sent)) in checked.iter().enumerate() {
            check_stored(name, sent, &cell(&saved, index)?)?;
        }
    }
    Ok(())
}

fn column_type(sample: &Value) -> &'static str {
    match sample {
        Value::Null | Value::String(_) => "text",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "numeric",
        Value::Array(_) | Value::Object(_) => "jsonb",
    }
}
