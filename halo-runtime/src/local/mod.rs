//! The embedded model behind `local/…` ids.
//!
//! `locate` finds a model's file, and `halo-infer` runs it. A request becomes chat turns (`conversation`) and a
//! `grammar` for the reply. A reply with values to copy or options to choose is put together by `filling` instead.
//! Nothing here runs until the first request.

mod conversation;
mod environment;
mod error;
mod filling;
mod grammar;
mod hub;
mod locate;
mod similarity;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use halo_check::ir::Program;
use halo_core::effect::{Constrained, EffectError, ModelReply, ModelRequest, NearestRequest, Turn, Usage};
use halo_core::schema::grammar_schema;
use halo_infer::{Context, Encoder, GenerationOptions, Limits, Sampler};
use tokio::sync::{Notify, OnceCell};

use crate::config::Config;
use crate::mutex::lock;
use crate::stream::Reporter;
use conversation::Calls;
use environment::Environment;
use error::Error;
pub(crate) use filling::{DateOrder, Passages};
use filling::{Layout, Model};
use similarity::Comparer;

const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";
pub(crate) const DEFAULT_ENCODER: &str = "sentence-transformers/all-MiniLM-L6-v2";

/// The models that have been loaded so far. Dropping the engine ends their threads.
pub(crate) struct Engine {
    config: Arc<Config>,
    models: Loaded<Model>,
    encoders: Loaded<Encoder>,
    comparer: OnceCell<Arc<Comparer>>,
}

/// Calls that arrive together share one download and one load. A failure is not remembered.
type Loaded<T> = Mutex<HashMap<String, Arc<OnceCell<Arc<T>>>>>;

impl Engine {
    pub(crate) fn new(config: Arc<Config>) -> Self {
        Self { config, models: Loaded::default(), encoders: Loaded::default(), comparer: OnceCell::new() }
    }

    /// The name that `default` stands for, which `HALO_ENCODER` can change. Any other name stands for itself.
    pub(crate) fn encoder_name(&self, name: &str) -> String {
        let chosen = if name == "default" { self.config.env("HALO_ENCODER") } else { Some(name.into()) };
        chosen.filter(|name| name != "default").unwrap_or_else(|| DEFAULT_ENCODER.into())
    }

    /// `name` is `default`, `OWNER/MODEL` or the path of a folder.
    pub(crate) async fn encoder(&self, name: &str, reporter: &Reporter) -> Result<Arc<Encoder>, EffectError> {
        let name = &self.encoder_name(name);
        let cell = lock(&self.encoders).entry(name.into()).or_default().clone();
        let load = async || {
            let environment = Environment::read(&self.config)?;
            let folder = locate::locate_encoder(name, &environment, reporter).await?;
            blocking(move || Encoder::load(&folder, environment.threads)).await.map(Arc::new)
        };
        cell.get_or_try_init(load).await.cloned().map_err(|error| error.into_encoder_error(name))
    }

    /// The indexes of the texts that are nearest to the request's own, by the default encoder.
    pub(crate) async fn nearest(
        &self,
        request: NearestRequest,
        reporter: &Reporter,
    ) -> Result<Vec<usize>, EffectError> {
        let (comparer, count) = (self.comparer(reporter).await?.clone(), request.count);
        let cosines = blocking(move || comparer.cosines(&request.text, &request.among)).await;
        Ok(similarity::highest(
            &cosines.map_err(|error| error.into_encoder_error(&self.encoder_name("default")))?,
            count,
        ))
    }

    async fn comparer(&self, reporter: &Reporter) -> Result<&Arc<Comparer>, EffectError> {
        let load = async || Ok(Arc::new(Comparer::new(self.encoder("default", reporter).await?)));
        self.comparer.get_or_try_init(load).await
    }

    pub(crate) async fn embed(
        &self,
        name: &str,
        texts: Vec<String>,
        reporter: &Reporter,
    ) -> Result<Vec<Vec<f32>>, EffectError> {
        let encoder = self.encoder(name, reporter).await?;
        let vectors = blocking(move || encoder.embed(&texts.iter().map(String::as_str).collect::<Vec<_>>())).await;
        vectors.map_err(|error| error.into_encoder_error(&self.encoder_name(name)))
    }

    pub(crate) async fn complete(
        &self,
        program: &Program,
        request: &ModelRequest,
        reporter: &Reporter,
    ) -> Result<ModelReply, EffectError> {
        let mut usage = Usage { cost: Some(0.0), ..Usage::default() };
        match self.turn(program, request, reporter, &mut usage).await {
            Ok(turn) => {
                let constrained =
                    request.output.is_some().then(|| Constrained { mode: "grammar".into(), null_means_absent: false });
                Ok(ModelReply { turn, usage, constrained, ..ModelReply::default() })
            }
            Err(error) => Err(EffectError { usage, ..error.into_effect_error(&request.model.id) }),
        }
    }

    async fn turn(
        &self,
        program: &Program,
        request: &ModelRequest,
        reporter: &Reporter,
        usage: &mut Usage,
    ) -> Result<Turn, Error> {
        let model = self.model(&request.model.name, reporter).await?;
        let prompt = {
            let (model, turns) = (model.clone(), conversation::turns(request));
            blocking(move || model.encode(turns)).await?
        };
        usage.input_tokens = prompt.len() as u64;
        let max_tokens = request.settings.max_tokens.map(|limit| limit as usize);
        let limits = Limits { prompt_len: prompt.len(), context: model.context, max_tokens, uncounted: 0 };
        let call = &program[request.call];
        let expected = call.expected.filter(|_| request.output.is_some());
        let narrowed = expected
            .filter(|_| !request.choices.is_empty())
            .and_then(|ty| program.types.narrowed(ty, &request.choices));
        let expected = narrowed.as_ref().map(|(types, ty)| (types, *ty)).or(expected.map(|ty| (&program.types, ty)));
        let layout = expected.and_then(|(types, ty)| Layout::of(types, ty));

        if layout.is_none() || !request.tools.is_empty() {
            let mut request = request.clone();
            if let (Some(output), Some((types, ty))) = (&mut request.output, expected) {
                output.schema = grammar_schema(types, ty);
            }
            let request = &request;
            let writer = Writer { model: &model, request, prompt: &prompt, limits, answer_follows: layout.is_some() };
            let mut turn = writer.write(Calls::Allowed, reporter, usage).await?;
            // A small model that repeats a call would go on repeating it, with its effects, until `max_steps`.
            if conversation::repeats_call(request, &turn) {
                turn = writer.write(Calls::Withheld, reporter, usage).await?;
            }
            if layout.is_none() || !turn.calls.is_empty() {
                return Ok(turn);
            }
        }
        let layout = layout.ok_or(halo_infer::Error::Stopped)?;
        // A larger model may well choose better alone, so only the one that was measured gets the encoder's help.
        let comparer = match layout.has_many_options() && ["default", DEFAULT_MODEL].contains(&&*request.model.name) {
            true => Some(self.comparer(reporter).await.map_err(|error| Error::Encoder(Box::new(error)))?),
            false => None,
        };
        let text = filling::fill(&model, comparer, &layout, (request, call), prompt, limits).await?;
        usage.output_tokens = model.tokenizer.plain(&text).len() as u64;
        reporter.partial_text(&text);
        Ok(Turn { text, ..Turn::default() })
    }

    async fn model(&self, name: &str, reporter: &Reporter) -> Result<Arc<Model>, Error> {
        let name = if name == "default" { DEFAULT_MODEL } else { name };
        let cell = lock(&self.models).entry(name.into()).or_default().clone();
        let load = async || {
            let environment = Environment::read(&self.config)?;
            let path = locate::locate(name, &environment, reporter).await?;
            blocking(move || halo_infer::Model::load(&path, environment.threads))
                .await
                .map(|model| Arc::new(model.into()))
        };
        cell.get_or_try_init(load).await.cloned()
    }
}

/// Generates a whole turn in one pass.
struct Writer<'a> {
    model: &'a Arc<Model>,
    request: &'a ModelRequest,
    prompt: &'a [u32],
    limits: Limits,
    /// If true, the model writes either a tool call or just the start of the answer, which `filling` then completes.
    answer_follows: bool,
}

impl Writer<'_> {
    async fn write(&self, calls: Calls, reporter: &Reporter, usage: &mut Usage) -> Result<Turn, Error> {
        let (model, request) = (self.model.clone(), self.request.clone());
        let (limits, answer_follows) = (self.limits, self.answer_follows);
        let context = Context::new(self.prompt.to_vec());
        let start = move || {
            let forms = conversation::forms(&request, calls, answer_follows);
            let grammar = (!forms.is_empty()).then(|| grammar::reply(&model, &forms)).transpose()?;
            model.generate(
                context,
                GenerationOptions { limits, grammar, is_part: false, sampler: sampler_for(&request) },
            )
        };

        // With tools, what the model writes is a wrapper around the answer, so it is not shown.
        let is_shown = self.request.tools.is_empty();
        let (trie, mut reply, mut shown) = (self.model.tokenizer.trie(), Vec::new(), 0);
        // The machine cuts the answer at a stop sequence, so nothing after one needs to be written.
        let (settings, stopped) = (&self.request.settings, Notify::new());
        let show = |tokens: &[u32]| {
            reply.extend(tokens);
            usage.output_tokens = reply.len() as u64;
            let fresh = trie.decode(&reply[shown..]);
            let ends_mid_character = std::str::from_utf8(&fresh).is_err_and(|error| error.error_len().is_none());
            if is_shown && !ends_mid_character {
                reporter.partial_text(&String::from_utf8_lossy(&fresh));
                shown = reply.len();
            }
            if is_shown && !settings.stop.is_empty() && settings.stop_in(&trie.decode_str(&reply)).is_some() {
                stopped.notify_one();
            }
        };
        let generation = blocking(start).await?;
        let ending = tokio::select! {
            ending = generation.finish(show) => ending.map(drop),
            () = stopped.notified() => Ok(()),
        };
        let text = trie.decode_str(&reply);
        if !is_shown || settings.stop_in(&text).is_none() {
            ending?;
        }
        Ok(conversation::read_reply(self.request, text))
    }
}

fn sampler_for(request: &ModelRequest) -> Sampler {
    Sampler::new(request.settings.temperature, request.settings.top_p, request.settings.seed)
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, halo_infer::Error> + Send + 'static,
) -> Result<T, Error> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(|_| halo_infer::Error::Stopped)??)
}
