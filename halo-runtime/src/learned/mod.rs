//! Runs the models behind `learned/…` ids. `learning` makes them.
//!
//! A call's type gives its `fields`, and its sources an `input`. The `heads` of the model's `file` answer from the
//! input's vectors, and its `calibration` says whether they are sure enough.

pub(crate) mod calibration;
pub(crate) mod fields;
pub(crate) mod file;
pub(crate) mod heads;
pub(crate) mod input;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use halo_check::ir::{AgentCall, ModelKind, PipelineId, Program, TypeId};
use halo_core::effect::{EffectError, Model, ModelReply, ModelRequest, Turn, Usage};
use halo_core::plan::reachable_calls;
use halo_core::{ErrorKind, Failure};

use crate::local;
use crate::mutex::lock;
use crate::stream::Reporter;
use fields::Fields;
use file::{DAMAGED, ModelFile};
use heads::Heads;
use input::Input;

const LEARN_AGAIN: &str = "`halo learn` writes a new one";

/// The files that have been read so far, by their paths. One that has changed on disk is read again.
#[derive(Default)]
pub(crate) struct Models(Mutex<HashMap<String, Arc<Loaded>>>);

struct Loaded {
    /// The file's length and the time of its last change.
    stamp: (u64, Option<SystemTime>),
    checksum: String,
    file: ModelFile,
    /// Any call that fits the file has the same fields, so the first one makes these.
    heads: OnceLock<Option<Heads>>,
}

/// A model that is known to fit a call.
struct Fitted {
    loaded: Arc<Loaded>,
    fields: Fields,
    least_confidence: f32,
}

fn unusable(model: &Model, reason: impl std::fmt::Display) -> Failure {
    Failure::new(ErrorKind::ProviderError, format!("cannot use `{}`: {reason}", model.id))
}

impl Models {
    /// Refuses, before a run starts, a learned model that cannot do its calls. Notes which file each one is.
    pub fn check(
        &self,
        program: &Program,
        entry: PipelineId,
        mut models: Arc<[Model]>,
    ) -> Result<Arc<[Model]>, Failure> {
        for (call, id) in
            reachable_calls(program, entry).flat_map(|(call, ids)| ids.into_iter().map(move |id| (call, id)))
        {
            let model = &mut Arc::make_mut(&mut models)[id.index()];
            if model.kind != ModelKind::Learned {
                continue;
            }
            let Fitted { loaded, fields, .. } =
                self.fit(program, call, model).map_err(|failure| failure.at(call.span))?;
            model.revision = Some(loaded.checksum.clone());
            for name in fields.all.iter().map(fields::Field::name).filter(|name| !loaded.file.weights.has(name)) {
                let notice = format!("`{}` has not learned `{name}`, and never gives it a value", model.id);
                if !model.notices.contains(&notice) {
                    model.notices.push(notice);
                }
            }
        }
        Ok(models)
    }

    /// Fails if the model cannot do this call.
    pub fn fits(&self, program: &Program, call: &AgentCall, model: &Model) -> Result<(), Failure> {
        self.fit(program, call, model).map(drop)
    }

    fn load(&self, model: &Model) -> Result<Arc<Loaded>, Failure> {
        let path = Path::new(&model.name);
        let about = path.metadata().map_err(|error| {
            unusable(model, format_args!("cannot read `{}`: {error}", model.name))
                .with_help("`halo learn PROGRAM --rows ROWS --label COLUMN --output FILE` writes one")
        })?;
        let stamp = (about.len(), about.modified().ok());
        if let Some(loaded) = lock(&self.0).get(&model.name).filter(|loaded| loaded.stamp == stamp) {
            return Ok(loaded.clone());
        }
        let (file, checksum) =
            ModelFile::read(path).map_err(|reason| unusable(model, reason).with_help(LEARN_AGAIN))?;
        let loaded = Arc::new(Loaded { stamp, checksum, file, heads: OnceLock::new() });
        lock(&self.0).insert(model.name.clone(), loaded.clone());
        Ok(loaded)
    }

    fn fit(&self, program: &Program, call: &AgentCall, model: &Model) -> Result<Fitted, Failure> {
        let (loaded, step) = (self.load(model)?, &call.step);
        let fields = Fields::of(&program.types, call).ok_or_else(|| {
            unusable(model, format_args!("`{step}` has no expected type, and it can only give the one that it learned"))
        })?;
        if let Some(difference) = fields.difference(&loaded.file.signature) {
            let reason = format_args!("it was learned for another type than that of `{step}`: {difference}");
            return Err(unusable(model, reason).with_help(LEARN_AGAIN));
        }
        let inputs = [loaded.file.inputs.clone(), input::names(program, call)];
        if inputs[0] != inputs[1] {
            let [was, is] =
                inputs.map(|names| if names.is_empty() { "one input".into() } else { names.join(" and then ") });
            let reason = format_args!("it was learned from {was}, and `{step}` gives it {is}");
            return Err(unusable(model, reason).with_help(LEARN_AGAIN));
        }
        let threshold = call.precision.map(|precision| {
            loaded.file.calibration.threshold(precision).map_err(|reason| {
                unusable(model, format_args!("its rows do not support `precision: {precision}`: {reason}"))
                    .with_help("learn from more rows, or lower `precision`")
            })
        });
        let least_confidence = threshold.transpose()?.map_or(0.0, |threshold| threshold.confidence);
        Ok(Fitted { loaded, fields, least_confidence })
    }

    /// A model that cannot be used ends the run, because a `@cascade` would hide that by paying for every input.
    pub async fn complete(
        &self,
        engine: &local::Engine,
        program: &Program,
        request: &ModelRequest,
        reporter: &Reporter,
    ) -> Result<ModelReply, EffectError> {
        let (model, call) = (&request.model, &program[request.call]);
        let broken =
            |reason: &dyn std::fmt::Display| EffectError::fatal(unusable(model, reason).with_help(LEARN_AGAIN));
        let Fitted { loaded, fields, least_confidence } = self.fit(program, call, model).map_err(EffectError::fatal)?;
        let (name, folder) = (&loaded.file.encoder.name, Path::new(&model.name).with_file_name(""));
        let location = if name.starts_with('.') { folder.join(name).display().to_string() } else { name.clone() };
        let encoder = engine.encoder(&location, reporter).await.map_err(|error| EffectError::fatal(*error.failure))?;
        if encoder.fingerprint() != loaded.file.encoder.fingerprint {
            return Err(broken(&format_args!("its encoder, `{name}`, has changed since it was learned")));
        }

        let usage = Usage { cost: Some(0.0), ..Usage::default() };
        let declined = |reason: &str| {
            let failure =
                Failure::new(ErrorKind::ProviderError, format!("`{}` declined the input: {reason}", model.id));
            let help = "`@cascade(MODEL)` on the agent passes such inputs to another model";
            EffectError { usage, ..failure.with_help(help).into() }
        };
        let mut input = Input::new(&request.sources);
        if let Some(order) = loaded.file.date_order {
            input.passages.assume(order);
        }
        if !input.has_text() {
            return Err(declined("it has no text"));
        }
        let predict = move || {
            let heads = loaded.heads.get_or_init(|| loaded.file.weights.heads(&fields, encoder.dimension()));
            let heads = heads.as_ref().ok_or(DAMAGED)?;
            let features = input::features(&encoder, &[&input], heads.tagger.is_some()).map_err(|it| it.to_string())?;
            Ok::<_, String>(heads.predict(&fields, &input, &features[0]))
        };
        let prediction = tokio::task::spawn_blocking(predict).await.unwrap_or_else(|error| Err(error.to_string()));
        let prediction = prediction.map_err(|reason| broken(&reason))?;
        let value = prediction.value.map_err(|reason| declined(&reason))?;
        if let Some(precision) = call.precision.filter(|_| prediction.confidence < least_confidence) {
            return Err(declined(&format!("it is not sure enough for `precision: {precision}`")));
        }
        let is_text = call.expected.is_some_and(|ty| program.types.plain(ty) == TypeId::STRING);
        let turn = Turn {
            text: if is_text && !value.is_null() { value.to_text() } else { value.to_string() },
            ..Turn::default()
        };
        Ok(ModelReply { turn, usage, citations: prediction.citations, ..ModelReply::default() })
    }
}
