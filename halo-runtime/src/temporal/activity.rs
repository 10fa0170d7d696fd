//! The Temporal activity that performs one effect, using this worker's own API keys and settings.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use halo_core::Failure;
use halo_core::document::digests;
use halo_core::effect::{Answer, Request};
use halo_core::event::Record;
use temporalio_common::data_converters::RawValue;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

use super::blobs::Blobs;
use super::programs::{self, Loaded};
use super::wire::{Effect, Performed, decode, encode, encode_large, refusal};
use super::{Client, scans};
use crate::mutex::lock;
use crate::runtime::Runtime;
use crate::store;
use crate::stream::Stream;

/// The heartbeat interval. It is short because an activity learns of a cancellation only in the reply to a heartbeat.
pub const HEARTBEAT: Duration = Duration::from_secs(2);

pub struct Effects {
    pub runtime: Runtime,
    pub client: Client,
    pub downloads: scans::Downloads,
}

#[activities]
impl Effects {
    /// A failed effect is returned as a normal result, so Temporal does not retry it. The machine decides about
    /// retries.
    #[activity(name = "effect")]
    pub async fn perform(
        self: Arc<Self>,
        context: ActivityContext,
        input: RawValue,
    ) -> Result<RawValue, ActivityError> {
        let blobs = self.client.blobs(context.info().workflow_id.as_deref().unwrap_or_default());
        let work = async {
            let performed = carry_out(&self, &blobs, input).await?;
            let result = encode_large("the result of a call", &performed);
            let result = result.or_else(|failure| encode("a refusal", &Performed::Err(failure)))?;
            Ok::<_, ActivityError>(blobs.pack(result).await?)
        };
        tokio::select! {
            result = work => result,
            () = context.cancelled() => Err(ActivityError::cancelled()),
            () = keep_beating(&context) => Err(ActivityError::cancelled()),
        }
    }
}

async fn keep_beating(context: &ActivityContext) {
    loop {
        tokio::time::sleep(HEARTBEAT).await;
        // Only encoding the details can fail, and there are none.
        context.record_heartbeat(()).await.ok();
    }
}

/// The outer error is a fault of Temporal's, which another attempt may not meet.
async fn carry_out(
    Effects { runtime, downloads, .. }: &Effects,
    blobs: &Blobs,
    input: RawValue,
) -> store::Result<Performed> {
    let Effect { program, request } = match decode("a call", &blobs.unpack(input).await?) {
        Ok(effect) => effect,
        Err(failure) => return Ok(Err(failure)),
    };
    let loaded = match programs::find(&program) {
        Some(loaded) => Ok(loaded),
        None => {
            let start = blobs.unpack(blobs.client.input_of(&blobs.run).await?).await?;
            decode("the run's input", &start).and_then(|start| programs::load(&start))
        }
    };
    let documents = &runtime.services.documents;
    let _leases = downloads.fetch(blobs, documents, &request).await?;
    let performed = async { call(runtime, &blobs.run, loaded?, request).await }.await;
    if let Ok((Ok(Answer::Value(value) | Answer::Masked(value)), _)) = &performed {
        let _lease = documents.staging.adopt(digests(value));
        scans::upload(blobs, documents, value).await?;
    }
    Ok(performed)
}

async fn call(runtime: &Runtime, run: &str, Loaded { program, models, .. }: Loaded, request: Request) -> Performed {
    require_price(runtime, &request)?;
    let events = Arc::new(Mutex::new(Vec::new()));
    let gathered = events.clone();
    let gather = move |record: &Record| {
        if !record.event.is_transient() {
            lock(&gathered).push(record.event.clone());
        }
    };
    let stream = Stream::new(run, 0, Arc::new(gather));
    let response = runtime.context(program, models, stream).perform(request).await;
    let events = std::mem::take(&mut *lock(&events));
    Ok((response, events))
}

/// Fails if the client had a price for the model and this worker has none. The client accepted `MaxSpend` and
/// `--max-spend` based on its own prices, but costs are computed on the worker.
fn require_price(runtime: &Runtime, request: &Request) -> Result<(), Failure> {
    let model = match request {
        Request::Model(call) => &call.model,
        Request::Driver(call) => &call.model,
        Request::Tool(call) if let Some(encoder) = call.paid_encoder() => encoder,
        _ => return Ok(()),
    };
    if model.priced && !runtime.config().model(&model.id)?.priced {
        return Err(refusal(format!("`{}` has a price where the run was started, but none on this worker", model.id))
            .with_help("give the workers the same `[prices]` in their halo.toml"));
    }
    Ok(())
}
