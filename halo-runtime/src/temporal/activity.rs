//! The Temporal activity that performs one effect, using this worker's own API keys and settings.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use halo_core::Failure;
use halo_core::effect::Request;
use halo_core::event::Record;
use temporalio_client::UntypedWorkflow;
use temporalio_common::data_converters::RawValue;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

use super::programs::{self, Loaded};
use super::wire::{Effect, Performed, decode, encode, refusal};
use crate::runtime::Runtime;
use crate::stream::Stream;

/// The heartbeat interval. It is short because an activity learns of a cancellation only in the reply to a heartbeat.
pub const HEARTBEAT: Duration = Duration::from_secs(2);

pub struct Effects(pub Runtime);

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
        let performed = tokio::select! {
            performed = carry_out(&self.0, &context, &input) => performed,
            () = context.cancelled() => return Err(ActivityError::cancelled()),
            () = keep_beating(&context) => return Err(ActivityError::cancelled()),
        };
        let result = encode("the result of a call", &performed);
        Ok(result.or_else(|failure| encode("a refusal", &Performed::Err(failure)))?)
    }
}

async fn keep_beating(context: &ActivityContext) {
    loop {
        tokio::time::sleep(HEARTBEAT).await;
        // Only encoding the details can fail, and there are none.
        context.record_heartbeat(()).await.ok();
    }
}

async fn carry_out(runtime: &Runtime, context: &ActivityContext, input: &RawValue) -> Performed {
    let Effect { program, request } = decode("a call", input)?;
    let run = context.info().workflow_id.clone().unwrap_or_default();
    let Loaded { program, models, .. } = match programs::find(&program) {
        Some(loaded) => loaded,
        None => load_from_history(context, &run).await?,
    };
    require_price(runtime, &request)?;
    let events = Arc::new(Mutex::new(Vec::new()));
    let gathered = events.clone();
    let gather = move |record: &Record| {
        if !record.event.is_transient() {
            gathered.lock().unwrap_or_else(PoisonError::into_inner).push(record.event.clone());
        }
    };
    let stream = Stream::new(&run, 0, Arc::new(gather));
    let response = runtime.context(program, models, stream).perform(request).await;
    let events = std::mem::take(&mut *events.lock().unwrap_or_else(PoisonError::into_inner));
    Ok((response, events))
}

async fn load_from_history(context: &ActivityContext, run: &str) -> Result<Loaded, Failure> {
    let workflow = context.client().get_workflow_handle::<UntypedWorkflow>(run);
    let first = Box::pin(workflow.fetch_history(Default::default())).next().await.transpose();
    let first = first.map_err(|error| refusal(format!("the worker cannot fetch the run's program: {error}")))?;
    let Some(Attributes::WorkflowExecutionStartedEventAttributes(started)) = first.and_then(|event| event.attributes)
    else {
        return Err(refusal("the run's history does not begin with its program"));
    };
    programs::load(&decode("the run's input", &RawValue::new(started.input.unwrap_or_default().payloads))?)
}

/// Fails if the client had a price for the model and this worker has none. The client accepted `MaxSpend` and
/// `--max-spend` based on its own prices, but costs are computed on the worker.
fn require_price(runtime: &Runtime, request: &Request) -> Result<(), Failure> {
    let model = match request {
        Request::Model(call) => &call.model,
        Request::Driver(call) => &call.model,
        _ => return Ok(()),
    };
    if model.priced && !runtime.config().model(&model.id)?.priced {
        return Err(refusal(format!("`{}` has a price where the run was started, but none on this worker", model.id))
            .with_help("give the workers the same `[prices]` in their halo.toml"));
    }
    Ok(())
}
