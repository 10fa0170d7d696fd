//! An index in an SQLite file. A search reads every vector as it streams by, so it is exact and needs little memory.
//!
//! The file keeps SQLite's default journal, so that it is a single file which can be copied or shipped read-only.

use std::path::{Path, PathBuf};
use std::time::Duration;

use halo_core::digest::Digest;
use halo_core::search::{self, Candidate, Chunk, KeywordMatches, MOST_MATCHES, Place, Probe};
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Row, TransactionBehavior, params};
use tokio_util::sync::CancellationToken;

use super::format::Header;
use super::store::{Query, Revision, Stored, Vectors};
use crate::embedder::Identity;
use crate::tools::call::{Outcome, ToolError, blocking};
use crate::tools::sql::Sqlite;

/// Marks the file as an index.
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"HaIx");
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
const DAMAGED: &str = "the index is damaged: a stored vector is not whole";

/// Vectors have a table of their own, so that a search does not read past the texts. `keywords` is given words that are
/// split and folded already, and holds only which chunks have each.
const SCHEMA: &str = "
    CREATE TABLE header (json TEXT NOT NULL);
    CREATE TABLE chunks (
        id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, digest BLOB NOT NULL, page INTEGER, start INTEGER,
        text TEXT NOT NULL
    );
    CREATE INDEX chunks_by_key ON chunks (key);
    CREATE INDEX chunks_by_digest ON chunks (digest);
    CREATE TABLE vectors (id INTEGER PRIMARY KEY, vector BLOB NOT NULL);
    CREATE VIRTUAL TABLE keywords USING fts5 (words, content = '', contentless_delete = 1, detail = none, tokenize = ascii);
";

pub(super) struct File<'a> {
    pub path: PathBuf,
    pub writers: &'a Sqlite,
}

impl File<'_> {
    pub async fn vectors(&self, encoder: Identity, digests: Vec<Digest>) -> Outcome<Option<Vectors>> {
        self.read(move |connection, header| {
            header.check_encoder(&encoder)?;
            let mut find = connection.prepare("SELECT vector FROM chunks JOIN vectors USING (id) WHERE digest = ?")?;
            let mut vectors = Vectors::new();
            for digest in digests {
                if let Some(stored) = find.query_row([digest], |row| row.get::<_, Vec<u8>>(0)).optional()? {
                    vectors.insert(digest, search::dequantize(&stored, header.dimension).ok_or(DAMAGED)?);
                }
            }
            Ok(vectors)
        })
        .await
    }

    pub async fn candidates(&self, query: Query) -> Outcome<Option<(Vec<Candidate>, KeywordMatches)>> {
        self.read(move |connection, header| {
            header.check(&query.header)?;
            let probe = Probe::new(&query.vector);
            let (nearest, chunk_count) = nearest(connection, &probe, query.count)?;
            let matches = keyword_matches(connection, &query.words, chunk_count)?;
            let sql = "SELECT key, text, page, start, vector FROM chunks JOIN vectors USING (id) WHERE id = ?";
            let mut fetch = connection.prepare(sql)?;
            let candidate = |id| {
                let read = |row: &Row| {
                    let chunk = Chunk { text: row.get(1)?, place: place(row)? };
                    Ok((row.get(0)?, chunk, row.get::<_, Vec<u8>>(4)?))
                };
                let (key, chunk, vector) = fetch.query_row([id], read)?;
                Ok(Candidate { key, chunk, similarity: probe.similarity(&vector).ok_or(DAMAGED)? })
            };
            Ok((query.shortlist(nearest, &matches).into_iter().map(candidate).collect::<Outcome<_>>()?, matches))
        })
        .await
    }

    pub async fn replace(&self, revision: Revision) -> Outcome<usize> {
        // Reading first keeps a write lock off a file that is not an index.
        if self.read(|_, _| Ok(())).await?.is_none() && revision.header.is_none() {
            return Ok(0);
        }
        let (path, dropped) = (self.path.clone(), CancellationToken::new());
        let _on_drop = dropped.clone().drop_guard();
        let _turn = self.writers.turn_to_write(&path).await;
        blocking(move || {
            path.parent().map(std::fs::create_dir_all).transpose().map_err(|error| cannot_open(&path, &error))?;
            let mut connection = open(&path, OpenFlags::SQLITE_OPEN_CREATE)?;
            // The page size applies only to a new file. Large pages make the scan of the vectors quicker.
            connection.execute_batch("PRAGMA page_size = 16384; PRAGMA secure_delete = ON")?;
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            match (header(&transaction, &path)?, &revision.header) {
                (Some(stored), Some(given)) => stored.check(given)?,
                (None, Some(given)) => create(&transaction, given)?,
                (_, None) => {}
            }
            let deleted = apply(&transaction, &revision)?;
            // Nobody would learn that the write of a dropped call had happened.
            if !dropped.is_cancelled() {
                transaction.commit()?;
            }
            Ok(deleted)
        })
        .await
    }

    /// Does `work` in one transaction, or gives `None` if there is no index yet.
    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection, Header) -> Outcome<T> + Send + 'static,
    ) -> Outcome<Option<T>> {
        let path = self.path.clone();
        blocking(move || {
            if !path.try_exists().map_err(|error| cannot_open(&path, &error))? {
                return Ok(None);
            }
            let mut connection = open(&path, OpenFlags::empty())?;
            let transaction = connection.transaction()?;
            header(&transaction, &path)?.map(|header| work(&transaction, header)).transpose()
        })
        .await
    }
}

/// Even a reader asks for write access, which it needs to roll back what a crashed writer left. SQLite does without
/// where the file is write-protected.
fn open(path: &Path, flags: OpenFlags) -> Outcome<Connection> {
    let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags).map_err(|error| cannot_open(path, &error))?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // Otherwise closing would write another program's write-ahead log into its database.
    connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(connection)
}

fn cannot_open(path: &Path, reason: &dyn std::fmt::Display) -> ToolError {
    format!("cannot open `{}`: {reason}", path.display()).into()
}

/// `None` for an empty file. It has to be called in a transaction, so that no other process fills the file meanwhile.
fn header(connection: &Connection, path: &Path) -> Outcome<Option<Header>> {
    let foreign = || format!("`{}` is not an index, and was left as it is; name another file", path.display()).into();
    match connection.pragma_query_value(None, "application_id", |row| row.get(0)) {
        Ok(APPLICATION_ID) => {
            let json: String = connection.query_row("SELECT json FROM header", [], |row| row.get(0))?;
            Header::parse(&json)?.ok_or_else(foreign).map(Some)
        }
        // SQLite takes a file of one byte for an empty one, so the size is asked of the system.
        Ok(_) if path.metadata().is_ok_and(|file| file.len() == 0) => Ok(None),
        Err(error) if error.sqlite_error_code() != Some(ErrorCode::NotADatabase) => Err(error.into()),
        Ok(_) | Err(_) => Err(foreign()),
    }
}

fn create(connection: &Connection, header: &Header) -> Outcome<()> {
    connection.pragma_update(None, "application_id", APPLICATION_ID)?;
    connection.execute_batch(SCHEMA)?;
    connection.execute("INSERT INTO header VALUES (?)", [header.to_json()])?;
    Ok(())
}

fn apply(connection: &Connection, revision: &Revision) -> Outcome<usize> {
    let mut list = connection.prepare("SELECT id, digest, page, start FROM chunks WHERE key = ?")?;
    let stored =
        list.query_map([&revision.key], |row| Ok(Stored { id: row.get(0)?, digest: row.get(1)?, place: place(row)? }))?;
    let (stale, fresh) = revision.changes(stored.collect::<Result<_, _>>()?);
    for table in ["chunks", "vectors", "keywords"] {
        let mut delete = connection.prepare(&format!("DELETE FROM {table} WHERE rowid = ?"))?;
        stale.iter().try_for_each(|id| delete.execute([id]).map(drop))?;
    }
    let mut add_chunk =
        connection.prepare("INSERT INTO chunks (key, digest, page, start, text) VALUES (?, ?, ?, ?, ?)")?;
    let mut add_vector = connection.prepare("INSERT INTO vectors VALUES (?, ?)")?;
    let mut add_words = connection.prepare("INSERT INTO keywords (rowid, words) VALUES (?, ?)")?;
    for (chunk @ Chunk { text, place }, vector) in fresh {
        let id = add_chunk.insert(params![revision.key, chunk.digest(), place.page, place.start, text])?;
        add_vector.execute(params![id, search::quantize(vector)])?;
        add_words.execute(params![id, search::keywords(text).join(" ")])?;
    }
    Ok(stale.len())
}

fn place(row: &Row) -> rusqlite::Result<Place> {
    Ok(Place { page: row.get("page")?, start: row.get("start")? })
}

/// The ids of the nearest chunks, and the number of all chunks.
fn nearest(connection: &Connection, probe: &Probe, count: usize) -> Outcome<(Vec<i64>, usize)> {
    let mut scan = connection.prepare("SELECT id, vector FROM vectors")?;
    let (mut rows, mut scored) = (scan.query([])?, Vec::<(f32, i64)>::new());
    while let Some(row) = rows.next()? {
        let similarity = row.get_ref(1)?.as_blob().ok().and_then(|stored| probe.similarity(stored));
        scored.push((similarity.ok_or(DAMAGED)?, row.get(0)?));
    }
    if scored.len() > count {
        scored.select_nth_unstable_by(count, |one, other| other.0.total_cmp(&one.0).then(one.1.cmp(&other.1)));
    }
    Ok((scored.iter().take(count).map(|(_, id)| *id).collect(), scored.len()))
}

fn keyword_matches(connection: &Connection, words: &[String], chunk_count: usize) -> Outcome<KeywordMatches> {
    let sql = format!("SELECT rowid FROM keywords WHERE keywords MATCH ? LIMIT {}", MOST_MATCHES + 1);
    let (mut find, mut matches) = (connection.prepare(&sql)?, KeywordMatches::new(chunk_count));
    for word in words {
        let ids = find.query_map([format!("\"{word}\"")], |row| row.get(0))?;
        matches.add(word, &ids.collect::<Result<Vec<_>, _>>()?);
    }
    Ok(matches)
}
