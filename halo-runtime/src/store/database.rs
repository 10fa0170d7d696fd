//! The SQLite file: making it, migrating it, and leaving it quick to open.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, TransactionBehavior};
use rusqlite_migration::{M, Migrations};

use super::{Error, Result};

const FILE: &str = "halo.db";
/// A store's format version is how many of these it has had.
const MIGRATIONS: &[M] = &[M::up(include_str!("format-1.sql"))];
/// Others hold the write lock for milliseconds, except while they prune a large store.
const PATIENCE: Duration = Duration::from_secs(600);
/// The next process to open the store reads the whole log, while emptying it costs two fsyncs.
const LOG_BYTES_AT_REST: u64 = 1 << 20;

pub(super) fn default_folder() -> Result<PathBuf> {
    let chosen = std::env::var_os("HALO_DATA_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = chosen.or_else(|| Some(dirs::data_local_dir()?.join("halo")));
    folder.ok_or_else(|| Error::Storage("there is no data folder to store runs in; set HALO_DATA_DIR".into()))
}

/// Halo's data folder, made if need be, for what is kept beside the store.
pub fn data_folder() -> Result<PathBuf> {
    let folder = default_folder()?;
    create_folder(&folder).map_err(|error| locate(&folder, io_error(error)))?;
    Ok(folder)
}

/// Says which store a fault is about.
pub(super) fn locate(folder: &Path, error: Error) -> Error {
    match error {
        Error::Storage(cause) => {
            Error::Storage(format!("cannot use the store in `{}` (HALO_DATA_DIR): {cause}", folder.display()))
        }
        other => other,
    }
}

pub(super) fn io_error(error: io::Error) -> Error {
    Error::Storage(error.to_string())
}

/// The connection that writes. The store is made or brought up to date first.
pub(super) fn open(folder: &Path) -> Result<Connection> {
    create_folder(folder).map_err(io_error)?;
    // SQLite gives its other files the permissions of this one.
    match create_file(&folder.join(FILE)) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(io_error(error)),
        _ => {}
    }
    let mut connection = connect(folder)?;
    if is_behind(&connection)? {
        // Switching to WAL does not wait for a process that is doing the same.
        let turn = File::create(folder.join("migration.lock")).map_err(io_error)?;
        turn.lock().map_err(io_error)?;
        if is_behind(&connection)? {
            connection.pragma_update(None, "journal_mode", "WAL")?;
            let migrated = Migrations::from_slice(MIGRATIONS).to_latest(&mut connection);
            migrated.map_err(|error| match error {
                rusqlite_migration::Error::RusqliteError { err, .. } => err.into(),
                other => Error::Storage(other.to_string()),
            })?;
        }
    }
    sync_commits(&connection, false)?;
    connection.pragma_update(None, "secure_delete", true)?;
    Ok(connection)
}

pub(super) fn connect(folder: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(folder.join(FILE), flags)?;
    connection.busy_timeout(PATIENCE)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.set_transaction_behavior(TransactionBehavior::Immediate);
    connection.set_prepared_statement_cache_capacity(48);
    Ok(connection)
}

/// Every commit outlives the process. A synced one also outlives a loss of power.
pub(super) fn sync_commits(connection: &Connection, synced: bool) -> Result<()> {
    Ok(connection.pragma_update(None, "synchronous", if synced { "FULL" } else { "NORMAL" })?)
}

fn is_behind(connection: &Connection) -> Result<bool> {
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let known = MIGRATIONS.len();
    if version as usize > known {
        let cause = format!("a newer Halo wrote it in format {version}, and this one reads up to format {known}");
        return Err(Error::Storage(cause));
    }
    Ok((version as usize) < known)
}

pub(super) fn has_long_log(folder: &Path) -> bool {
    folder.join(format!("{FILE}-wal")).metadata().is_ok_and(|log| log.len() > LOG_BYTES_AT_REST)
}

/// `false` if another connection is in the way for longer than `patience`.
pub(super) fn empty_log(connection: &Connection, patience: Duration) -> Result<bool> {
    connection.busy_timeout(patience)?;
    let emptied = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| Ok(!row.get::<_, bool>(0)?));
    connection.busy_timeout(PATIENCE)?;
    Ok(emptied?)
}

/// For its owner alone, since arguments are stored as they were given.
pub(super) fn create_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

fn create_file(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)
}
