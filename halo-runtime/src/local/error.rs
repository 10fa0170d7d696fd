//! What can go wrong with the embedded model, and how each case is worded.

use std::path::PathBuf;

use halo_core::effect::EffectError;
use halo_core::{ErrorKind, Failure};
use halo_infer::{Error as ModelError, LoadError};
use reqwest::StatusCode;

use crate::http::root_cause;

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("this is not the name of a local model")]
    BadName,
    #[error("cannot open {}: {error}", path.display())]
    NoPath { path: PathBuf, error: std::io::Error },
    #[error("there are several GGUF files: {}", .0.join(", "))]
    SeveralFiles(Vec<String>),
    #[error("the download failed: {}", download_failure(.0))]
    Download(#[from] reqwest::Error),
    #[error("it is not in {}, and `{variable}` forbids downloading it", cache.display())]
    Offline { variable: &'static str, cache: PathBuf },
    #[error("cannot write {}: {error}", path.display())]
    Unsaved { path: PathBuf, error: std::io::Error },
    #[error("`HALO_LOCAL_THREADS` is `{0}`, which is not a number from 1 to 1024")]
    BadThreads(String),
    #[error("`{field}` is required, and the input gives it as {written}, which has more than one reading")]
    AmbiguousDate { field: String, written: String },
    #[error("{}", .0.failure.message)]
    Encoder(Box<EffectError>),
    #[error(transparent)]
    Model(#[from] ModelError),
}

impl From<LoadError> for Error {
    fn from(error: LoadError) -> Self {
        Self::Model(error.into())
    }
}

impl Error {
    pub(super) fn into_effect_error(self, model: &str) -> EffectError {
        let help = self.help();
        self.described(&format!("`{model}`"), help)
    }

    /// The advice about names and files differs for a sentence encoder.
    pub(super) fn into_encoder_error(self, name: &str) -> EffectError {
        let help = match &self {
            Self::BadName | Self::NoPath { .. } => {
                "name an encoder as `default`, `OWNER/MODEL` or `./FOLDER`; a relative path starts at the current folder"
                    .into()
            }
            Self::Model(ModelError::Load(LoadError::EncoderArchitecture(_) | LoadError::Unsupported(_))) => {
                format!("choose another encoder, such as {}", super::DEFAULT_ENCODER)
            }
            Self::Model(ModelError::Load(_)) => {
                "an encoder is a folder with config.json, tokenizer.json and model.safetensors, all whole".into()
            }
            _ => self.help(),
        };
        self.described(&format!("the encoder `{name}`"), help)
    }

    fn described(self, subject: &str, help: String) -> EffectError {
        let kind = match self {
            Self::AmbiguousDate { .. } => ErrorKind::SchemaValidationError,
            _ => ErrorKind::ProviderError,
        };
        let failure = Failure::new(kind, format!("{subject}: {self}")).with_help(help);
        let transient = matches!(&self, Self::Download(error) if !error.is_builder()
            && error.status().is_none_or(|status| status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS));
        let transient = transient || matches!(&self, Self::Encoder(error) if error.transient);
        EffectError { transient, ..failure.into() }
    }

    fn help(&self) -> String {
        match self {
            Self::BadName => "write `local/default`, `local/OWNER/MODEL`, `local/OWNER/MODEL/FILE.gguf` or \"local/./PATH\"",
            Self::NoPath { .. } => "give a model's folder or GGUF file; a relative path starts at the current folder",
            Self::SeveralFiles(_) => "add `/` and the name of one of them to the model's id",
            Self::Download(error) => match error.status().map(|status| status.as_u16()) {
                Some(401 | 403 | 404) => "check the model's name; for a private or gated model, set `HF_TOKEN`",
                _ => "check the connection, or set `HF_ENDPOINT` to a mirror. The next run goes on from where this one stopped",
            },
            Self::Offline { .. } => "run once without that variable, or set `HF_HUB_CACHE` to a cache that has the model",
            Self::Unsaved { .. } => "free some space, or set `HF_HOME` to a folder that can be written",
            Self::BadThreads(_) => "unset it to use every core",
            Self::AmbiguousDate { .. } => "make the field a `String` to get the date as it is written, or optional to get `null`",
            Self::Encoder(error) => return error.failure.help.clone().unwrap_or_default(),
            Self::Model(error) => return model_help(error),
        }
        .into()
    }
}

fn model_help(error: &ModelError) -> String {
    match error {
        ModelError::InFile { path, error: LoadError::Unreadable { .. } | LoadError::Damaged(_) } => {
            return format!("replace {}; if Halo downloaded or converted it, delete it and run again", path.display());
        }
        ModelError::Load(error) | ModelError::InFile { error, .. } => return load_help(error),
        ModelError::Template(_) => "choose another model, such as `local/default`",
        ModelError::PromptTooLong { .. } | ModelError::ContextFull(_) => {
            "split a long text with `chunks`, or choose a model with a longer context"
        }
        ModelError::Grammar(_) => "simplify the type, or add `Structured(off)` to validate the reply only afterwards",
        ModelError::CutOff(_) => "raise `max_tokens`, or ask for a shorter answer",
        ModelError::Repeating => {
            "choose a larger model or a higher `temp`; if the repetition is wanted, set `max_tokens`"
        }
        ModelError::NoScores => "the model's files are damaged; fetch them again",
        ModelError::Stopped => "this is a bug in Halo; please report it with the model's name",
    }
    .into()
}

fn load_help(error: &LoadError) -> String {
    match error {
        LoadError::Architecture(_) | LoadError::EncoderArchitecture(_) | LoadError::Unsupported(_) => "serve it with Ollama or llama.cpp and name that provider, or use `local/default`".into(),
        LoadError::Quantization(_) => "choose the model's Q8_0 or Q4_0 file, or serve this one with Ollama or llama.cpp".into(),
        LoadError::NoTemplate => "choose the model's instruction-tuned version, whose name often ends in `-Instruct`".into(),
        LoadError::NoTokenizer(path) => format!("save the original model's tokenizer as {}", path.display()),
        LoadError::Unreadable { .. } | LoadError::NoWeights | LoadError::Lacks(_) | LoadError::Damaged(_) => {
            "a model is a GGUF file, or config.json, tokenizer.json, tokenizer_config.json and safetensors weights, all whole".into()
        }
    }
}

/// Describes a failed download. The URL's query is left out, because the hub redirects to signed URLs.
fn download_failure(error: &reqwest::Error) -> String {
    let place = error.url().map(|url| format!("{}{}: ", url.origin().ascii_serialization(), url.path()));
    let cause = error.status().map_or_else(|| root_cause(error), |status| status.to_string());
    place.unwrap_or_default() + &cause
}
