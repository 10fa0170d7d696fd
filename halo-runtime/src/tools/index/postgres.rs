//! An index in a PostgreSQL table, with pgvector. The header is the table's comment, so dropping the table leaves nothing.

use std::collections::BTreeSet;

use halo_core::digest::Digest;
use halo_core::search::{self, Candidate, Chunk, KeywordMatches, MOST_MATCHES, Place};
use tokio_postgres::{Client, Row};

use super::format::Header;
use super::store::{Query, Revision, Stored, Vectors};
use crate::embedder::Identity;
use crate::tools::call::{Outcome, ToolError};
use crate::tools::sql::{Postgres, table_name};

/// One snapshot, so that a search sees all of a key's old chunks or all of its new ones.
const BEGIN_READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
/// A writer has to see what was committed while it waited for its lock, whatever the server's default is.
const BEGIN_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";
/// The most that pgvector's HNSW index takes. Longer vectors are compared one by one.
const HNSW_DIMENSIONS: usize = 4000;

pub(super) struct Table<'a> {
    postgres: &'a Postgres,
    url: String,
    pub name: String,
    quoted: String,
}

impl<'a> Table<'a> {
    pub fn new(postgres: &'a Postgres, url: String, name: String) -> Outcome<Self> {
        Ok(Self { postgres, url, quoted: table_name(&name)?, name })
    }

    pub async fn vectors(&self, encoder: &Identity, digests: &[Digest]) -> Outcome<Option<Vectors>> {
        let transaction = self.postgres.begin(&self.url, BEGIN_READ).await?;
        let mut found = None;
        if let Some(header) = self.header(&transaction.client).await? {
            header.check_encoder(encoder)?;
            let sql = format!(
                "SELECT DISTINCT ON (digest) digest, vector::real[] FROM {} WHERE digest = ANY ($1)",
                self.quoted
            );
            let digests: Vec<_> = digests.iter().map(Digest::as_slice).collect();
            let rows = transaction.client.query(&sql, &[&digests]).await?;
            found = Some(rows.iter().map(|row| Ok((digest(row)?, row.try_get(1)?))).collect::<Outcome<_>>()?);
        }
        transaction.end("COMMIT").await.map(|()| found)
    }

    pub async fn candidates(&self, query: Query) -> Outcome<Option<(Vec<Candidate>, KeywordMatches)>> {
        let transaction = self.postgres.begin(&self.url, BEGIN_READ).await?;
        let (client, table) = (&transaction.client, &self.quoted);
        let Some(header) = self.header(client).await? else { return Ok(None) };
        header.check(&query.header)?;
        // The planner cannot know that a word is rare, and would read the whole table to find a few chunks. The
        // iterative scan goes on past rows that have been deleted.
        let count = query.count;
        let settings = format!(
            "SET LOCAL enable_seqscan = off; SET LOCAL jit = off; \
             SET LOCAL hnsw.ef_search = {count}; SET LOCAL hnsw.iterative_scan = relaxed_order"
        );
        client.batch_execute(&settings).await?;
        let sql = format!("SELECT id FROM {table} ORDER BY vector <#> $1::real[]::halfvec LIMIT {count}");
        let nearest = client.query(&sql, &[&query.vector]).await?;
        let nearest = nearest.iter().map(|row| row.try_get(0)).collect::<Result<Vec<_>, _>>()?;
        let matches = self.keyword_matches(client, &query.words).await?;

        let sql = format!("SELECT key, text, page, start, vector::real[] FROM {table} WHERE id = ANY ($1) ORDER BY id");
        let rows = client.query(&sql, &[&query.shortlist(nearest, &matches)]).await?;
        let candidate = |row: &Row| {
            let similarity = search::dot(&query.vector, &row.try_get::<_, Vec<f32>>(4)?);
            Ok(Candidate {
                key: row.try_get(0)?,
                chunk: Chunk { text: row.try_get(1)?, place: place(row)? },
                similarity,
            })
        };
        let candidates = rows.iter().map(candidate).collect::<Outcome<_>>()?;
        transaction.end("COMMIT").await.map(|()| Some((candidates, matches)))
    }

    async fn keyword_matches(&self, client: &Client, words: &[String]) -> Outcome<KeywordMatches> {
        let (table, most) = (&self.quoted, MOST_MATCHES + 1);
        let chunk_count: i64 = client.query_one(&format!("SELECT count(*) FROM {table}"), &[]).await?.try_get(0)?;
        let mut matches = KeywordMatches::new(chunk_count.try_into().unwrap_or_default());
        let sql = format!(
            "SELECT word, ARRAY (SELECT id FROM {table} WHERE keywords @> ARRAY [word] LIMIT {most}) \
             FROM unnest($1::text[]) AS word"
        );
        for row in client.query(&sql, &[&words]).await? {
            matches.add(row.try_get(0)?, &row.try_get::<_, Vec<i64>>(1)?);
        }
        Ok(matches)
    }

    pub async fn replace(&self, revision: Revision) -> Outcome<usize> {
        if revision.key.contains('\0') || revision.chunks.iter().any(|chunk| chunk.text.contains('\0')) {
            return Err("PostgreSQL cannot store the character U+0000, which is in `key` or `text`".into());
        }
        let transaction = self.postgres.begin(&self.url, BEGIN_WRITE).await?;
        let client = &transaction.client;
        let deleted = match (self.header(client).await?, &revision.header) {
            (None, None) => 0,
            (Some(_), None) => self.apply(client, &revision).await?,
            (stored, Some(given)) => {
                match stored {
                    Some(stored) => stored.check(given)?,
                    None => self.create(client, given).await?,
                }
                self.apply(client, &revision).await?
            }
        };
        transaction.end("COMMIT").await.map(|()| deleted)
    }

    /// `None` if there is no such table.
    async fn header(&self, client: &Client) -> Outcome<Option<Header>> {
        let sql = "SELECT obj_description(oid, 'pg_class') FROM pg_class WHERE oid = to_regclass($1)";
        let Some(row) = client.query_opt(sql, &[&self.quoted]).await? else { return Ok(None) };
        let header = Header::parse(row.try_get::<_, Option<&str>>(0)?.unwrap_or_default())?;
        let foreign =
            || format!("the table `{}` is not an index, and was left as it is; name another with `table`", self.name);
        Ok(Some(header.ok_or_else(foreign)?))
    }

    async fn create(&self, client: &Client, header: &Header) -> Outcome<()> {
        // Sessions that make a table or an extension at once collide, even with `IF NOT EXISTS`. Locking a catalog
        // afterwards makes this session forget that it found no such table.
        client.batch_execute("SELECT pg_advisory_xact_lock(hashtext('halo index')); SELECT FROM pg_extension").await?;
        if let Some(stored) = self.header(client).await? {
            return stored.check(header);
        }
        client.batch_execute("CREATE EXTENSION IF NOT EXISTS vector").await.map_err(|error| {
            let error = ToolError::from(error);
            ToolError { message: format!("an index needs the extension pgvector: {}", error.message), ..error }
        })?;
        let (table, dimension) = (&self.quoted, header.dimension);
        let comment: String =
            client.query_one("SELECT quote_literal($1::text)", &[&header.to_json()]).await?.try_get(0)?;
        let mut sql = format!(
            "CREATE TABLE {table} (
                id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, key text NOT NULL, digest bytea NOT NULL, page bigint,
                start bigint, text text NOT NULL, keywords text[] NOT NULL, vector halfvec({dimension}) NOT NULL
            );
            COMMENT ON TABLE {table} IS {comment};
            CREATE INDEX ON {table} (key);
            CREATE INDEX ON {table} (digest);
            CREATE INDEX ON {table} USING gin (keywords);"
        );
        if dimension <= HNSW_DIMENSIONS {
            sql += &format!("CREATE INDEX ON {table} USING hnsw (vector halfvec_ip_ops)");
        }
        Ok(client.batch_execute(&sql).await?)
    }

    async fn apply(&self, client: &Client, revision: &Revision) -> Outcome<usize> {
        let (table, key) = (&self.quoted, &revision.key);
        // Two writers of one key would otherwise each keep their own chunks.
        client.execute("SELECT pg_advisory_xact_lock(to_regclass($1)::oid::int, hashtext($2))", &[table, key]).await?;
        let rows = client.query(&format!("SELECT id, digest, page, start FROM {table} WHERE key = $1"), &[key]).await?;
        let stored =
            rows.iter().map(|row| Ok(Stored { id: row.try_get(0)?, digest: digest(row)?, place: place(row)? }));
        let (stale, fresh) = revision.changes(stored.collect::<Outcome<_>>()?);
        client.execute(&format!("DELETE FROM {table} WHERE id = ANY ($1)"), &[&stale]).await?;
        let sql = format!(
            "INSERT INTO {table} (key, digest, page, start, text, keywords, vector) \
             VALUES ($1, $2, $3, $4, $5, $6, $7::real[]::halfvec)"
        );
        let insert = client.prepare(&sql).await?;
        for (chunk, vector) in fresh {
            let (Chunk { text, place }, digest) = (chunk, chunk.digest());
            let words = Vec::from_iter(BTreeSet::from_iter(search::keywords(text)));
            client
                .execute(&insert, &[key, &digest.as_slice(), &place.page, &place.start, text, &words, &vector])
                .await?;
        }
        Ok(stale.len())
    }
}

fn digest(row: &Row) -> Outcome<Digest> {
    Ok(row.try_get::<_, &[u8]>("digest")?.try_into().map_err(|_| "the index is damaged: a digest is not whole")?)
}

fn place(row: &Row) -> Outcome<Place> {
    Ok(Place { page: row.try_get("page")?, start: row.try_get("start")? })
}
