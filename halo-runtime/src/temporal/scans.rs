//! Carries the files of scans and images between machines. A document's text travels in its value, so its bytes are
//! needed only if a page is a picture, which a model may be shown.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use halo_core::document::{Document, Origin};
use halo_core::effect::{Message, Request};
use halo_core::value::Value;
use tokio::sync::Mutex;

use super::blobs::Blobs;
use crate::documents::{Documents, Lease};
use crate::store::{Error, Result};

/// How many bytes of files a worker keeps on disk for later calls.
const KEPT_BYTES: usize = 1 << 30;

/// The digests of the value's documents that have a picture for a page.
pub fn in_value(value: &Value) -> BTreeSet<&str> {
    let (mut digests, mut waiting) = (BTreeSet::new(), vec![value]);
    while let Some(value) = waiting.pop() {
        match (Document::of(value), value) {
            (Some(Document { digest, pages, .. }), _) => {
                digests.extend(digest.filter(|_| pages.iter().any(|page| page.origin != Origin::File)));
            }
            (None, Value::Array(items)) => waiting.extend(items.iter()),
            (None, Value::Object(object)) => waiting.extend(object.entries().iter().map(|(_, member)| member)),
            (None, _) => {}
        }
    }
    digests
}

/// Stores the files of the value's scans with the run. One that this machine lacks is left to fail the call that
/// needs it, as it would in a local run.
pub async fn upload(blobs: &Blobs, documents: &Documents, value: &Value) -> Result<()> {
    for digest in in_value(value) {
        if let Ok(bytes) = documents.bytes(digest).await {
            blobs.put(digest, &bytes).await?;
        }
    }
    Ok(())
}

/// The files that a worker has fetched.
#[derive(Default)]
pub struct Downloads {
    /// With their sizes, the oldest first.
    kept: Mutex<VecDeque<(Arc<Lease>, usize)>>,
    /// Calls that need the same file wait for one download. A digest's first byte picks the lock.
    turns: [Mutex<()>; 16],
}

impl Downloads {
    /// Gives `documents` the files that the request attaches, for as long as the leases are held.
    pub async fn fetch(&self, blobs: &Blobs, documents: &Documents, request: &Request) -> Result<Vec<Arc<Lease>>> {
        let Request::Model(call) = request else { return Ok(Vec::new()) };
        let mut attachments: Vec<_> = call.attachments.iter().collect();
        for message in &call.messages {
            if let Message::ToolResults(results) = message {
                attachments.extend(results.iter().flat_map(|result| &result.attachments));
            }
        }
        let mut leases = Vec::new();
        for attachment in attachments {
            match self.fetch_one(blobs, documents, attachment.digest.clone()).await {
                Err(Error::NotFound(_)) => {}
                lease => leases.push(lease?),
            }
        }
        Ok(leases)
    }

    async fn fetch_one(&self, blobs: &Blobs, documents: &Documents, digest: String) -> Result<Arc<Lease>> {
        let _turn = self.turns[usize::from(digest.bytes().next().unwrap_or(0)) % self.turns.len()].lock().await;
        if let Some((lease, _)) = self.kept.lock().await.iter().find(|(lease, _)| lease.digests.contains(&digest)) {
            return Ok(lease.clone());
        }
        let (bytes, staging) = (blobs.get(&digest).await?, documents.staging.clone());
        let size = bytes.len();
        let written = tokio::task::spawn_blocking(move || staging.put(&digest, &bytes)).await;
        let lease = written.unwrap_or_else(|error| Err(error.into()));
        let lease = Arc::new(lease.map_err(|error| Error::Storage(format!("cannot keep a document: {error}")))?);
        let mut kept = self.kept.lock().await;
        kept.push_back((lease.clone(), size));
        while kept.iter().map(|(_, size)| size).sum::<usize>() > KEPT_BYTES {
            kept.pop_front();
        }
        Ok(lease)
    }
}
