//! Carries the files of scans and images between machines. A document's text travels in its value, so its bytes are
//! needed only if a page is a picture, which a model may be shown.

use std::collections::BTreeSet;

use halo_core::document::{Document, Origin};
use halo_core::effect::{Message, Request};
use halo_core::value::Value;
use tokio::sync::Mutex;

use super::blobs::Blobs;
use crate::documents::Documents;
use crate::store::{Error, Result};

/// Calls that need the same file wait for one download. A digest's first byte picks the lock.
static DOWNLOADS: [Mutex<()>; 16] = [const { Mutex::const_new(()) }; 16];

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

/// Fetches the files that the request attaches and this worker lacks.
pub async fn download(blobs: &Blobs, documents: &Documents, request: &Request) -> Result<()> {
    let Request::Model(call) = request else { return Ok(()) };
    let mut attachments: Vec<_> = call.attachments.iter().collect();
    for message in &call.messages {
        if let Message::ToolResults(results) = message {
            attachments.extend(results.iter().flat_map(|result| &result.attachments));
        }
    }
    for attachment in attachments {
        let digest = &attachment.digest;
        let _turn = DOWNLOADS[usize::from(digest.bytes().next().unwrap_or(0)) % DOWNLOADS.len()].lock().await;
        if documents.bytes(digest).await.is_ok() {
            continue;
        }
        match blobs.get(digest).await {
            Ok(bytes) => documents.keep(digest, bytes).await.map_err(|failure| Error::Storage(failure.message))?,
            Err(Error::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
