//! Keeps bytes that no payload can hold in Temporal itself, so that workers and clients need to share nothing else.
//!
//! A blob is named by its SHA-256 and belongs to one run. Each part of it is the input of a workflow of its own, which
//! anyone can read from that workflow's history with no worker.

use futures::{StreamExt, TryStreamExt, stream};
use temporalio_client::errors::WorkflowInteractionError;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, IntoRequest};
use temporalio_client::{NamespacedClient, UntypedWorkflow, WorkflowExecutionStatus};
use temporalio_common::data_converters::RawValue;
use temporalio_common::protos::temporal::api::common::v1::{Payload, Payloads, WorkflowType};
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::StartWorkflowExecutionRequest;

use super::Client;
use super::client::unreachable;
use super::keeper::{FIRST_CHECK, PART_WORKFLOW};
use super::wire::{self, PART_COUNT, PART_RUN, PAYLOAD_BYTES};
use crate::documents::digest_of;
use crate::store::{Error, Result};

const PARTS_AT_ONCE: usize = 4;

/// The blobs of one run.
#[derive(Clone)]
pub struct Blobs {
    pub client: Client,
    pub run: String,
}

impl Blobs {
    /// Stores the bytes under their digest, unless the run has them already.
    pub async fn put(&self, digest: &str, bytes: &[u8]) -> Result<()> {
        if self.client.is_open(&self.part_id(digest, 0)).await? {
            return Ok(());
        }
        let count = bytes.len().div_ceil(PAYLOAD_BYTES).max(1);
        let put = |number: usize| {
            let start = number * PAYLOAD_BYTES;
            self.put_part(self.part_id(digest, number), count, &bytes[start..bytes.len().min(start + PAYLOAD_BYTES)])
        };
        stream::iter(1..count).map(put).buffer_unordered(PARTS_AT_ONCE).try_collect::<()>().await?;
        // The first part goes last, so a blob that has it is whole.
        put(0).await
    }

    /// Returns [`Error::NotFound`] if the run has no such blob.
    pub async fn get(&self, digest: &str) -> Result<Vec<u8>> {
        let first = self.get_part(digest, 0).await?;
        let count = wire::metadata(&first, PART_COUNT).and_then(|count| count.parse().ok()).unwrap_or(1);
        let mut rest = stream::iter(1..count).map(|number| self.get_part(digest, number)).buffered(PARTS_AT_ONCE);
        let mut bytes = first.data;
        while let Some(part) = rest.try_next().await? {
            bytes.extend(part.data);
        }
        if digest_of(&bytes) != digest {
            return Err(Error::Storage(format!("the parts of {digest} in Temporal do not have that digest")));
        }
        Ok(bytes)
    }

    /// Returns the payload itself if Temporal takes it, and else stores it and returns a reference to it.
    pub async fn pack(&self, raw: RawValue) -> Result<RawValue> {
        let Some(digest) = digest_if_large(&raw) else { return Ok(raw) };
        self.put(&digest, wire::bytes(&raw)).await?;
        Ok(wire::reference(&digest))
    }

    /// The reverse of [`Self::pack`].
    pub async fn unpack(&self, raw: RawValue) -> Result<RawValue> {
        let Some(digest) = wire::referred_to(&raw) else { return Ok(raw) };
        Ok(wire::json(self.get(digest).await?))
    }

    fn part_id(&self, digest: &str, number: usize) -> String {
        format!("{PART_WORKFLOW}-{}-{digest}-{number}", self.run)
    }

    /// The SDK's own way to start a workflow has no delay, and without one a worker would load each part at once.
    async fn put_part(&self, workflow_id: String, count: usize, data: &[u8]) -> Result<()> {
        let metadata = [("encoding", "binary/plain"), (PART_RUN, &self.run), (PART_COUNT, &count.to_string())];
        let metadata = metadata.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect();
        let mut temporal = self.client.temporal.clone();
        let request = StartWorkflowExecutionRequest {
            namespace: temporal.namespace(),
            workflow_id,
            workflow_type: Some(WorkflowType { name: PART_WORKFLOW.into() }),
            task_queue: Some(TaskQueue { name: self.client.queue.clone(), ..TaskQueue::default() }),
            input: Some(Payloads { payloads: vec![Payload { metadata, data: data.into(), ..Payload::default() }] }),
            request_id: uuid::Uuid::new_v4().to_string(),
            workflow_start_delay: FIRST_CHECK.try_into().ok(),
            ..StartWorkflowExecutionRequest::default()
        };
        match WorkflowService::start_workflow_execution(&mut temporal, request.into_request()).await {
            Err(status) if status.code() != Code::AlreadyExists => Err(unreachable(&status)),
            _ => Ok(()),
        }
    }

    async fn get_part(&self, digest: &str, number: usize) -> Result<Payload> {
        let input = self.client.input_of(&self.part_id(digest, number)).await?;
        Ok(input.payloads.into_iter().next().unwrap_or_default())
    }
}

impl Client {
    pub(super) fn blobs(&self, run: &str) -> Blobs {
        Blobs { client: self.clone(), run: run.into() }
    }

    /// Whether a workflow of any type has this id and has not closed.
    pub(super) async fn is_open(&self, id: &str) -> Result<bool> {
        use WorkflowExecutionStatus::{Paused, Running};
        match self.temporal.get_workflow_handle::<UntypedWorkflow>(id).describe(Default::default()).await {
            Ok(described) => Ok(matches!(described.status(), Running | Paused)),
            Err(WorkflowInteractionError::NotFound(_)) => Ok(false),
            Err(error) => Err(unreachable(&error)),
        }
    }

    pub(super) async fn input_of(&self, id: &str) -> Result<RawValue> {
        let workflow = self.temporal.get_workflow_handle::<UntypedWorkflow>(id);
        let first = Box::pin(workflow.fetch_history(Default::default())).next().await.transpose();
        match first.map(|event| event.and_then(|event| event.attributes)) {
            Ok(Some(Attributes::WorkflowExecutionStartedEventAttributes(started))) => {
                Ok(RawValue::new(started.input.unwrap_or_default().payloads))
            }
            Ok(_) | Err(WorkflowInteractionError::NotFound(_)) => {
                Err(Error::NotFound(format!("Temporal has no workflow `{id}`")))
            }
            Err(error) => Err(unreachable(&error)),
        }
    }
}

/// The digest under which a payload has to be stored, if Temporal would not take it.
pub fn digest_if_large(raw: &RawValue) -> Option<String> {
    Some(wire::bytes(raw)).filter(|bytes| bytes.len() > PAYLOAD_BYTES).map(digest_of)
}
