//! Creates, opens and migrates the SQLite file, and keeps its write-ahead log short so that it opens quickly.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, TransactionBehavior};
use rusqlite_migration::{M, Migrations};

use super::{Error, Result};

const FILE: &str = "halo.db";
/// A store's format version is the number of these migrations that have been applied to it.
const MIGRATIONS: &[M] = &[
    M::up(include_str!("format-1.sql")),
    M::up(include_str!("format-2.sql")),
    M::up(include_str!("format-3.sql")),
    M::up(include_str!("format-4.sql")),
];
/// The busy timeout. Other processes usually hold the write lock for milliseconds, but pruning a large store takes much
/// longer.
const PATIENCE: Duration = Duration::from_secs(600);
/// The write-ahead log is truncated on close only if it is larger than this. The next process to open the store has to
/// read the whole log, but truncating it costs two fsyncs.
const LOG_BYTES_AT_REST: u64 = 1 << 20;

/// Where Halo's data folder is, whether or not it exists.
pub fn default_folder() -> Result<PathBuf> {
    let chosen = std::env::var_os("HALO_DATA_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = chosen.or_else(|| Some(dirs::data_local_dir()?.join("halo")));
    folder.ok_or_else(|| Error::Storage("there is no data folder to store runs in; set HALO_DATA_DIR".into()))
}

/// Returns Halo's data folder, which holds the store and the files kept beside it. Creates the folder if needed.
pub fn data_folder() -> Result<PathBuf> {
    let folder = default_folder()?;
    create_folder(&folder).map_err(|error| locate(&folder, io_error(error)))?;
    Ok(folder)
}

/// Adds the store's folder to the message of a storage error.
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

/// Opens the connection used for writing, after creating or migrating the store if needed.
pub(super) fn open(folder: &Path) -> Result<Connection> {
    create_folder(folder).map_err(io_error)?;
    // SQLite gives its other files the permissions of this one.
    match create_file(&folder.join(FILE)) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(io_error(error)),
        _ => {}
    }
    let mut connection = connect(folder)?;
    if is_behind(&connection)? {
        // Switching to WAL mode does not wait for another process that is also switching, so take a file lock first.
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

/// Sets whether commits are synced to disk. Every commit survives a crash of the process, and a synced commit also
/// survives a power failure.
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

/// Checkpoints and truncates the write-ahead log. Returns `false` if another connection blocks that for longer than
/// `patience`.
pub(super) fn empty_log(connection: &Connection, patience: Duration) -> Result<bool> {
    connection.busy_timeout(patience)?;
    let emptied = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| Ok(!row.get::<_, bool>(0)?));
    connection.busy_timeout(PATIENCE)?;
    Ok(emptied?)
}

/// Creates a folder that only its owner can access, because the store holds arguments unredacted.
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
