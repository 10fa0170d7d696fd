//! `Index`. This file has the methods, and the stores beside it hold chunks and find candidates for `halo_core::search`
//! to rank. No store is locked while text is embedded.

mod format;
#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;
mod store;

use std::collections::{BTreeMap, BTreeSet};

use halo_check::ir::Setting;
use halo_core::search::{self, Chunk, DEFAULT_LIMIT, MAX_LIMIT};
use halo_core::value::Value;

use self::format::Header;
use self::store::{Query, Revision, Store};
use super::Toolbox;
use super::call::{Call, Outcome, ToolError};
use crate::embedder::Embedder;
use crate::providers::Purpose;

/// PostgreSQL cannot index a much longer key.
const KEY_BYTES: usize = 2000;
/// Embedding all of a huge query would take long, and blur its meaning.
const QUERY_CHARACTERS: usize = 8000;
/// The fewest chunks that a search ranks by each of meaning and keywords.
const FEWEST_CANDIDATES: usize = 100;

impl Toolbox {
    pub(super) async fn use_index(
        &self,
        call: &Call<'_>,
        location: &Setting,
        table: &Option<Setting>,
        writable: bool,
    ) -> Outcome<Value> {
        let store = self.store(call, location, call.scope.optional(table)?)?;
        match (call.method(), call.embedder) {
            ("add" | "remove", _) if !writable => Err(ToolError::read_only()),
            ("search", Some(embedder)) => find(call, &store, embedder, writable).await,
            ("add", Some(embedder)) => add(call, &store, embedder).await,
            ("remove", _) => remove(call, &store).await,
            _ => Err(call.unknown_method()),
        }
    }

    fn store(&self, call: &Call, location: &Setting, table: Option<String>) -> Outcome<Store<'_>> {
        let written = call.scope.setting(location)?;
        match written.split_once("://") {
            #[cfg(feature = "postgres")]
            Some(("postgres" | "postgresql", _)) => {
                let name = table.unwrap_or_else(|| format!("halo_{}", call.scope.tool.name.to_lowercase()));
                postgres::Table::new(&self.postgres, written, name).map(Store::Postgres)
            }
            #[cfg(not(feature = "postgres"))]
            Some(("postgres" | "postgresql", _)) => Err(super::NO_POSTGRES.into()),
            Some(_) => Err("an index is kept in a file, or at a URL that starts with `postgres://`".into()),
            None if table.is_some() => Err("`table` is for PostgreSQL; a file holds one index".into()),
            None if matches!(&*written, "" | ":memory:") => Err("an index needs the name of a file".into()),
            None => Ok(Store::Sqlite(sqlite::File { path: call.scope.folder().join(written), writers: &self.sqlite })),
        }
    }
}

fn key<'c>(call: &'c Call) -> Outcome<&'c str> {
    match call.text("key")? {
        "" => Err("`key` is empty".into()),
        key if key.len() > KEY_BYTES => Err(format!("`key` has {} bytes, and may have {KEY_BYTES}", key.len()).into()),
        key if key.contains("[REDACTED:") && !call.request.screen.redact.is_empty() => {
            Err("`Redact` hides a part of `key`, so different keys would replace each other; use an id as the key"
                .into())
        }
        key => Ok(key),
    }
}

async fn add(call: &Call<'_>, store: &Store<'_>, embedder: &Embedder<'_>) -> Outcome<Value> {
    let (key, chunks) = (key(call)?, search::chunks_of(call.argument_or_input("text")?)?);
    let encoder = embedder.identity().await?;
    let digests: Vec<_> = chunks.iter().map(Chunk::digest).collect();
    let mut vectors = store.vectors(&encoder, &digests).await?.unwrap_or_default();

    let texts = digests.iter().copied().zip(chunks.iter().map(|chunk| chunk.text.as_str()));
    let missing: BTreeMap<_, _> = texts.filter(|(digest, _)| !vectors.contains_key(digest)).collect();
    let texts: Vec<_> = missing.values().copied().collect();
    vectors.extend(missing.keys().copied().zip(embedder.embed(&texts, Purpose::Document).await?));
    let report = Value::object([("chunks", chunks.len().into()), ("embedded", missing.len().into())]);

    let mut dimensions = vectors.values().map(Vec::len);
    let header = dimensions.next().map(|dimension| Header::new(encoder, dimension));
    if let Some(header) = &header {
        dimensions.try_for_each(|dimension| header.check_dimension(dimension))?;
    }
    store.replace(Revision { key: key.into(), header, chunks, vectors }).await?;
    Ok(report)
}

async fn remove(call: &Call<'_>, store: &Store<'_>) -> Outcome<Value> {
    let removed = store.replace(Revision { key: key(call)?.into(), ..Revision::default() }).await?;
    Ok(Value::object([("removed", removed.into())]))
}

async fn find(call: &Call<'_>, store: &Store<'_>, embedder: &Embedder<'_>, writable: bool) -> Outcome<Value> {
    let (mut text, limit) = (call.text("query")?.trim(), limit(call)?);
    if let Some((end, _)) = text.char_indices().nth(QUERY_CHARACTERS) {
        let tool = &call.scope.tool.name;
        embedder
            .reporter
            .notice(format!("`{tool}.search` uses only the first {QUERY_CHARACTERS} characters of its query"));
        text = &text[..end];
    }
    let encoder = embedder.identity().await?;
    // This comes first, so that nothing is paid for a search that would be refused.
    let exists = store.vectors(&encoder, &[]).await?.is_some();
    if !exists && !writable {
        return Err(format!("there is no index in {store}; the first `add` makes one").into());
    }
    let pieces: Vec<_> = search::split(text).into_iter().map(|(_, piece)| piece).filter(|_| exists).collect();
    let sum = |sum: Vec<f32>, vector: Vec<f32>| sum.iter().zip(vector).map(|(a, b)| a + b).collect();
    let vectors = embedder.embed(&pieces, Purpose::Query).await?;
    let Some(vector) = vectors.into_iter().reduce(sum).and_then(|sum| search::unit(&sum)) else {
        return Ok(Value::from_iter([]));
    };
    let words = BTreeSet::from_iter(search::keywords(text)).into_iter().collect();
    let header = Header::new(encoder, vector.len());
    let (candidates, matches) =
        store.candidates(Query { header, vector, words, count: limit.max(FEWEST_CANDIDATES) }).await?;
    let has_places = call.request.chosen_by_model || call.argument("pages").and_then(Value::as_bool) == Some(true);
    Ok(search::rank(candidates, &matches, limit, has_places))
}

fn limit(call: &Call) -> Outcome<usize> {
    let Some(given) = call.argument("limit") else { return Ok(DEFAULT_LIMIT) };
    let limit = given.as_number().and_then(|limit| usize::try_from(limit.to_integer()?).ok());
    let limit = limit.filter(|limit| (1..=MAX_LIMIT).contains(limit));
    Ok(limit.ok_or_else(|| format!("`limit` has to be from 1 to {MAX_LIMIT}, and is {given}"))?)
}
