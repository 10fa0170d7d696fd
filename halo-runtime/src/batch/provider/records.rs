//! What the store knows of a batch's submissions, so that no crash leads to a second one.

use halo_core::digest::Digest;
use rusqlite::params;

use crate::store::{Result, Sql, Store, signed};

/// One batch at a provider. `format-4.sql` describes the fields.
#[derive(Clone)]
pub(super) struct Submission {
    pub id: i64,
    pub provider: String,
    pub token: String,
    pub size: usize,
    pub created: i64,
    pub previous: i64,
    pub remote: Option<String>,
}

/// A call's names and its quirks.
pub(super) type CallRecord = (Vec<Digest>, String);

/// Where a call was last submitted.
pub(super) struct Submitted {
    pub submission: i64,
    pub position: usize,
    pub quirks: String,
}

pub(in crate::batch) struct Records {
    pub store: Store,
    pub batch: i64,
}

impl Records {
    /// Whether a provider may have results that no row has received.
    pub fn has_calls(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM submitted_calls WHERE batch = ?";
        Ok(self.store.read(|db| db.one(sql, [self.batch], |_| Ok(())))?.is_some())
    }

    pub(super) fn all(&self) -> Result<Vec<Submission>> {
        let sql = "SELECT id, provider, token, size, created, previous, remote FROM submissions WHERE batch = ?";
        self.store.read(|db| {
            db.all(sql, [self.batch], |row| {
                let (id, provider, token, size, created, previous, remote): (_, _, _, u32, _, _, _) = row.try_into()?;
                Ok(Submission { id, provider, token, size: size as usize, created, previous, remote })
            })
        })
    }

    pub(super) fn find(&self, name: Digest) -> Result<Option<Submitted>> {
        let sql = "SELECT submission, position, quirks FROM submitted_calls WHERE batch = ? AND name = ?";
        self.store.read(|db| {
            db.one(sql, params![self.batch, name], |row| {
                let (submission, position, quirks): (_, u32, _) = row.try_into()?;
                Ok(Submitted { submission, position: position as usize, quirks })
            })
        })
    }

    /// Stores the intent to submit these calls. It is on the disk when this returns.
    pub(super) async fn add(&self, provider: String, previous: i64, calls: Vec<CallRecord>) -> Result<Submission> {
        let (batch, token, size) = (self.batch, uuid::Uuid::new_v4().simple().to_string(), calls.len());
        let write = self.store.hub().send(true, move |transaction| {
            let (db, created) = (transaction.db, transaction.now);
            let values = params![batch, provider, token, signed(size), created, previous];
            db.change("INSERT INTO submissions VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL)", values)?;
            let id = db.last_insert_rowid();
            for (position, (names, quirks)) in (0..).zip(calls) {
                for name in names {
                    let values = params![batch, name, id, position, quirks];
                    db.change("REPLACE INTO submitted_calls VALUES (?, ?, ?, ?, ?)", values)?;
                }
            }
            Ok(Submission { id, provider, token, size, created, previous, remote: None })
        });
        write.await
    }

    pub(super) async fn set_remote(&self, id: i64, remote: String) -> Result<()> {
        let sql = "UPDATE submissions SET remote = ? WHERE id = ?";
        self.store.hub().write(move |transaction| transaction.db.change(sql, params![remote, id])).await.map(drop)
    }

    /// Records that no row will ask for these submissions' results. That and the rows' answers are on the disk when this
    /// returns, so the provider's copy may be deleted.
    pub(super) async fn release(&self, submissions: &[Submission]) -> Result<()> {
        let ids = serde_json::to_string(&submissions.iter().map(|submission| submission.id).collect::<Vec<_>>())?;
        let sql = "DELETE FROM submitted_calls WHERE batch = ? AND submission IN (SELECT value FROM json_each(?))";
        let batch = self.batch;
        self.store.hub().send(true, move |transaction| transaction.db.change(sql, params![batch, ids])).await.map(drop)
    }

    pub(super) async fn remove(&self, id: i64) -> Result<()> {
        let sql = "DELETE FROM submissions WHERE id = ?";
        self.store.hub().write(move |transaction| transaction.db.change(sql, [id])).await.map(drop)
    }
}
