//! Models behind an HTTP API.
//!
//! A call is a single attempt at one turn. Retries belong to the step machine in `halo-core`, and this
//! module only marks which errors are transient. It resends a request only in a modified form, after
//! the server has rejected a part that the call can do without.

mod api_error;
pub(crate) mod batch;
mod body;
mod cloud_advice;
mod dialect;
mod draft;
mod embeddings;
#[cfg(feature = "clouds")]
mod event_stream;
mod exchange;
mod finish;
mod frames;
mod gate;
mod optional_fields;
mod quirks;
mod send;
mod settings;
mod structured;
mod surrogates;
mod tool_schema;
mod verdict;
mod vision;
mod wire;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use halo_check::ir::ModelKind;
use halo_core::effect::{EffectError, Model, ModelReply, ModelRequest, Usage};
use halo_core::{ErrorKind, Failure};
use reqwest::Client;
use tokio::time::{Instant, timeout};

use self::api_error::ApiError;
use self::batch::{Exchanged, PRICE_FACTOR, Ticket};
use self::draft::Draft;
pub(crate) use self::embeddings::Purpose;
use self::exchange::{TransportError, exchange, time_limit};
use self::gate::Gate;
use self::quirks::{Quirk, Quirks, SchemaRecord};
pub(crate) use self::settings::check_effort;
use self::verdict::Subject;
use self::vision::Pictures;
use self::wire::Call;
use crate::config::{Api, Config, Endpoint, Tokens};
use crate::documents::Documents;
use crate::http::HttpClients;
use crate::mutex::lock;
use crate::pictures::{self, Renderer};
use crate::stream::Reporter;

/// How long to pause a provider's requests after a 429 that does not say how long to wait.
const PAUSE: Duration = Duration::from_millis(500);
/// Used to estimate the cost of a reply that came without token counts.
const BYTES_PER_TOKEN: u64 = 4;
/// The same for a page or an image. It is about what Claude counts for the largest.
const TOKENS_PER_PICTURE: u64 = 1_600;

pub(crate) struct Providers {
    config: Arc<Config>,
    clients: HttpClients,
    servers: Mutex<HashMap<String, Arc<Server>>>,
}

/// What all calls to one provider share.
struct Server {
    endpoint: Arc<Endpoint>,
    gate: Gate,
    /// Keyed by model name.
    quirks: Mutex<HashMap<String, Arc<Quirks>>>,
    schemas: SchemaRecord,
    /// What Ollama has said about whether each model takes images.
    vision: Mutex<HashMap<String, bool>>,
    /// The (model, setting) pairs that a notice has already been shown for.
    warned: Mutex<HashSet<(String, &'static str)>>,
}

impl Providers {
    pub fn new(config: Arc<Config>) -> Self {
        Self { config, clients: HttpClients::default(), servers: Mutex::default() }
    }

    /// Runs `call` once its provider's rate and concurrency limits allow. The wait does not count towards its timeout.
    /// Every model call outside a provider's batch goes through here, even to the embedded model.
    pub async fn admit(
        &self,
        request: &ModelRequest,
        call: impl Future<Output = Result<ModelReply, EffectError>>,
    ) -> Result<ModelReply, EffectError> {
        let server = (request.model.kind == ModelKind::Api).then(|| self.server(&request.model)).transpose()?;
        let _slot = match &server {
            Some(server) => server.gate.enter().await,
            None => None,
        };
        call.await
    }

    /// With a ticket, the call goes through the provider's batch API, and has no time limit but the batch's own.
    pub async fn complete(
        &self,
        request: &ModelRequest,
        ticket: Option<&Ticket>,
        files: (&Documents, &Renderer),
        reporter: &Reporter,
    ) -> Result<ModelReply, EffectError> {
        let server = self.server(&request.model)?;
        let endpoint = &server.endpoint;
        let client =
            self.clients.for_url(&endpoint.url).map_err(|why| EffectError::new(ErrorKind::ProviderError, why))?;
        let mut quirks = lock(&server.quirks).get(&request.model.name).cloned().unwrap_or_default();
        if ticket.is_some() {
            Arc::make_mut(&mut quirks).0.insert(0, (Quirk::NoStream, String::new()));
        }
        let mut already_known = quirks.0.len();
        let (started, limit) = (Instant::now(), time_limit(request, endpoint));
        let time_left = || limit.saturating_sub(started.elapsed());
        loop {
            let (request, pictures) = match pictures::has_attachments(request) {
                true => Box::pin(server.with_pictures(client, request, &quirks, files)).await?,
                false => (Cow::Borrowed(request), Pictures::default()),
            };
            let (request, pictures) = (&*request, &pictures);
            let api =
                if quirks.has(&Quirk::NeedsResponses) { Api::Responses } else { endpoint.api_of(&request.model.name) };
            let choice = structured::choose(request, endpoint, api, &quirks)?;
            let left_out = |setting, why: &str| server.warn_once(&request.model, setting, why, reporter);
            let settings = &settings::to_send(request, api, &quirks, left_out);
            let call =
                Call { request, pictures, endpoint, api, quirks: &quirks, settings, format: choice.format.as_ref() };
            let mut draft = Draft::new(reporter);
            let mut outcome = if let Some(ticket) = ticket {
                match Box::pin(ticket.exchange(&call, &mut draft)).await? {
                    Exchanged::Done(outcome) => outcome,
                    Exchanged::Again(submitted) => {
                        // All but the first, which only a batch has, may be new to this process.
                        (already_known, quirks) = (submitted.0.len().min(1), Arc::new(submitted));
                        continue;
                    }
                }
            } else {
                let exchange = async {
                    // A modified request that is being resent also waits for the rate limit.
                    if quirks.0.len() > already_known {
                        server.gate.turn().await;
                    }
                    exchange(client, &call, &mut draft).await
                };
                // The timeout is applied here, where the draft outlives it, so that a partial reply's cost
                // is still counted.
                timeout(time_left(), exchange).await.unwrap_or(Err(TransportError::Overdue(limit)))
            };
            if let (Err(TransportError::Rejected(rejection)), Some(_)) = (&mut outcome, pictures.all().next()) {
                rejection.remove_base64();
            }

            let had_begun = draft.size > 0;
            if let (Err(TransportError::Rejected(rejection)), false) = (&outcome, had_begun) {
                server.slow_down(rejection);
                if let Some(quirk) = quirks::remedy(&call, rejection, &server.schemas) {
                    Arc::make_mut(&mut quirks).0.push((quirk, verdict::quote(endpoint, &rejection.message)));
                    continue;
                }
            }
            // A new quirk is only a guess, so remember it only once the server has accepted the modified request.
            if outcome.is_ok() || had_begun {
                server.schemas.accept(&call);
                server.remember(&request.model, &quirks.0[already_known..], reporter);
            }
            let mut usage = self.usage(&call, &draft);
            if ticket.is_some() {
                usage.cost = usage.cost.map(|cost| cost * PRICE_FACTOR);
            }
            let turn = match outcome {
                Ok(()) => verdict::turn(&call, draft),
                Err(error) => Err(verdict::fault(
                    &Subject { model: &request.model, endpoint, call: Some(&call) },
                    error,
                    had_begun,
                )),
            };
            let turn = turn.map_err(|fault| EffectError { usage, ..fault })?;
            let constrained = choice.format.map(|format| format.constrained());
            return Ok(ModelReply { turn, usage, skipped: choice.skipped, constrained, ..ModelReply::default() });
        }
    }

    fn server(&self, model: &Model) -> Result<Arc<Server>, Failure> {
        let mut servers = lock(&self.servers);
        if let Some(server) = servers.get(&model.provider) {
            return Ok(server.clone());
        }
        let endpoint = self.config.endpoint(&model.provider)?;
        endpoint.access.require(&model.id)?;
        let server = Server {
            gate: Gate::new(&endpoint),
            endpoint,
            quirks: Mutex::default(),
            schemas: SchemaRecord::default(),
            vision: Mutex::default(),
            warned: Mutex::default(),
        };
        Ok(servers.entry(model.provider.clone()).or_insert(Arc::new(server)).clone())
    }

    /// If a reply has no token counts, its cost is estimated, so that it still counts towards `MaxSpend`.
    fn usage(&self, call: &Call, draft: &Draft) -> Usage {
        let counted = draft.tokens.unwrap_or_default();
        let written = estimate_tokens(draft.size) + draft.unseen_tokens();
        // Estimate the output of an unfinished reply. Anthropic reports one output token when a reply
        // starts, and the real count only when it ends.
        let uncounted = if draft.stop.is_none() && !draft.is_closed { written } else { 0 };
        let billed = draft.tokens.map(|tokens| Tokens { output: tokens.output.max(uncounted), ..tokens });
        let estimate = || Tokens { input: estimate_input(call), output: written, ..Tokens::default() };
        let billed = billed.or_else(|| (written > 0).then(estimate));
        let cost = draft.cost.or_else(|| self.config.cost(&call.request.model, billed?));
        Usage { input_tokens: counted.input, output_tokens: counted.output, cost }
    }
}

pub(crate) fn estimate_tokens(bytes: usize) -> u64 {
    (bytes as u64).div_ceil(BYTES_PER_TOKEN)
}

fn estimate_input(call: &Call) -> u64 {
    let pages = call.pictures.all().map(|picture| picture.pages as u64).sum::<u64>();
    let text = Call { pictures: &Pictures::default(), ..*call };
    estimate_tokens(wire::outgoing(&text).body.len()) + pages * TOKENS_PER_PICTURE
}

impl Server {
    /// The request with its pictures or, for a model that takes none, without its attachments.
    async fn with_pictures<'r>(
        &self,
        client: &Client,
        request: &'r ModelRequest,
        quirks: &Quirks,
        files: (&Documents, &Renderer),
    ) -> Result<(Cow<'r, ModelRequest>, Pictures), Failure> {
        if quirks.has(&Quirk::NoImages) || !self.has_vision(client, &request.model.name).await {
            return Ok((pictures::text_only(request)?, Pictures::default()));
        }
        Ok((Cow::Borrowed(request), Pictures::of(request, &self.endpoint, quirks, files).await?))
    }

    /// A model is taken to have it until something says otherwise.
    async fn has_vision(&self, client: &Client, model: &str) -> bool {
        let known = self.endpoint.has_vision(model).or_else(|| lock(&self.vision).get(model).copied());
        if known.is_some() || self.endpoint.api != Api::Ollama {
            return known.unwrap_or(true);
        }
        let answer = vision::ask_ollama(client, &self.endpoint, model).await;
        lock(&self.vision).extend(answer.map(|answer| (model.into(), answer)));
        answer.unwrap_or(true)
    }

    fn slow_down(&self, rejection: &ApiError) {
        let wait = rejection.retry_after.or((rejection.status == Some(429)).then_some(PAUSE));
        if let Some(wait) = wait.filter(|_| rejection.is_transient(false)) {
            self.gate.pause(wait);
        }
    }

    fn remember(&self, model: &Model, learnt: &[(Quirk, String)], reporter: &Reporter) {
        for (quirk, words) in learnt {
            if let Quirk::Refuses(setting, _) = quirk {
                self.warn_once(model, setting.name(), words, reporter);
            }
            if *quirk == Quirk::NoImages && lock(&self.warned).insert((model.name.clone(), "images")) {
                reporter.notice(format!("`{}` takes no images, so it gets only the text from OCR: {words}", model.id));
            }
            let mut all = lock(&self.quirks);
            let known = all.entry(model.name.clone()).or_default();
            if !known.has(quirk) {
                Arc::make_mut(known).0.push((quirk.clone(), words.clone()));
            }
        }
    }

    fn warn_once(&self, model: &Model, setting: &'static str, why: &str, reporter: &Reporter) {
        if lock(&self.warned).insert((model.name.clone(), setting)) {
            reporter.notice(format!("`{}` refuses `{setting}`, so it is left out: {why}", model.id));
        }
    }
}
