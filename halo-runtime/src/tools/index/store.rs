//! What an index asks of the file or the table that holds it. Each request is one transaction, which checks the header.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use halo_core::digest::Digest;
use halo_core::search::{Candidate, Chunk, KeywordMatches, Place};

use super::format::Header;
use crate::embedder::Identity;
use crate::tools::call::Outcome;

/// By the digest of the text.
pub(super) type Vectors = HashMap<Digest, Vec<f32>>;

pub(super) enum Store<'a> {
    Sqlite(super::sqlite::File<'a>),
    #[cfg(feature = "postgres")]
    Postgres(super::postgres::Table<'a>),
}

/// All that a key is to hold from now on.
#[derive(Default)]
pub(super) struct Revision {
    pub key: String,
    /// `None` if there are no chunks.
    pub header: Option<Header>,
    pub chunks: Vec<Chunk>,
    pub vectors: Vectors,
}

/// A chunk that the key holds now.
pub(super) struct Stored {
    pub id: i64,
    pub digest: Digest,
    pub place: Place,
}

impl Revision {
    /// The ids to delete, and the chunks to insert with their vectors. A chunk that has not changed is in neither.
    pub fn changes(&self, stored: Vec<Stored>) -> (Vec<i64>, Vec<(&Chunk, &[f32])>) {
        let mut stale: HashMap<_, _> =
            stored.into_iter().map(|chunk| ((chunk.digest, chunk.place), chunk.id)).collect();
        let fresh = self.chunks.iter().filter(|chunk| stale.remove(&(chunk.digest(), chunk.place)).is_none());
        let fresh = fresh.filter_map(|chunk| Some((chunk, self.vectors.get(&chunk.digest())?.as_slice()))).collect();
        (stale.into_values().collect(), fresh)
    }
}

pub(super) struct Query {
    pub header: Header,
    pub vector: Vec<f32>,
    pub words: Vec<String>,
    /// How many chunks to find by each of meaning and keywords.
    pub count: usize,
}

impl Query {
    /// The ids of the chunks that are worth ranking, in order.
    pub fn shortlist(&self, nearest: impl IntoIterator<Item = i64>, matches: &KeywordMatches) -> Vec<i64> {
        BTreeSet::from_iter(nearest.into_iter().chain(matches.best(self.count))).into_iter().collect()
    }
}

impl Store<'_> {
    /// Those of these texts' vectors that any key has, or `None` if there is no index yet.
    pub async fn vectors(&self, encoder: &Identity, digests: &[Digest]) -> Outcome<Option<Vectors>> {
        match self {
            Self::Sqlite(file) => file.vectors(encoder.clone(), digests.to_vec()).await,
            #[cfg(feature = "postgres")]
            Self::Postgres(table) => table.vectors(encoder, digests).await,
        }
    }

    /// Makes the index if there is none and there are chunks. Returns how many chunks were deleted.
    pub async fn replace(&self, revision: Revision) -> Outcome<usize> {
        match self {
            Self::Sqlite(file) => file.replace(revision).await,
            #[cfg(feature = "postgres")]
            Self::Postgres(table) => table.replace(revision).await,
        }
    }

    pub async fn candidates(&self, query: Query) -> Outcome<(Vec<Candidate>, KeywordMatches)> {
        let found = match self {
            Self::Sqlite(file) => file.candidates(query).await?,
            #[cfg(feature = "postgres")]
            Self::Postgres(table) => table.candidates(query).await?,
        };
        Ok(found.ok_or_else(|| format!("the index in {self} was deleted during the search"))?)
    }
}

impl fmt::Display for Store<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(file) => write!(f, "`{}`", file.path.display()),
            #[cfg(feature = "postgres")]
            Self::Postgres(table) => write!(f, "the table `{}`", table.name),
        }
    }
}
