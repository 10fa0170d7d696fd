//! What can go wrong with the embedded model, and how each case is worded.

use crate::effect::Fault;
use crate::failure::{ErrorKind, Failure};
use crate::providers::root_cause;
use reqwest::StatusCode;
use std::fmt::Display;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("this is not the name of a local model")]
    BadName,
    #[error("cannot open {}: {error}", path.display())]
    NoPath { path: PathBuf, error: std::io::Error },
    #[error("there are several GGUF files: {}", .0.join(", "))]
    SeveralFiles(Vec<String>),
    #[error("the download failed: {}", download_failure(.0))]
    Download(#[from] reqwest::Error),
    #[error("cannot write {}: {error}", path.display())]
    Unsaved { path: PathBuf, error: std::io::Error },
    #[error(transparent)]
    Unusable(#[from] Unusable),
    #[error("{problem}")]
    InFile { path: PathBuf, problem: Unusable },
    #[error("`HALO_LOCAL_THREADS` is `{0}`, which is not a number from 1 to 1024")]
    BadThreads(String),
    #[error("its chat template refused the conversation: {0}")]
    Template(#[from] minijinja::Error),
    #[error("the prompt is {} and the model's context holds {context}", prompt_size(*.tokens, *.context))]
    PromptTooLong { tokens: Option<usize>, context: usize },
    #[error("cannot decode under this type's grammar: {0}")]
    Grammar(String),
    #[error("the reply was cut off at the limit of {0} tokens")]
    CutOff(usize),
    #[error("the reply was cut off when it filled the model's context of {0} tokens")]
    ContextFull(usize),
    #[error("the reply was cut off because the model kept repeating itself")]
    Repeating,
    #[error("its weights give no score for any token")]
    NoScores,
    #[error("the embedded model stopped unexpectedly")]
    Stopped,
}

/// Why a model's files cannot be run.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unusable {
    #[error("cannot read {}: {reason}", path.display())]
    Unreadable { path: PathBuf, reason: String },
    #[error("there are no safetensors or GGUF weights in it")]
    NoWeights,
    #[error("its architecture is `{0}`, and only the Llama family can run in process")]
    Architecture(String),
    #[error("it has {0}, which the embedded runtime does not support")]
    Unsupported(String),
    #[error("it has no `{0}`")]
    Lacks(String),
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("it has no chat template")]
    NoTemplate,
    #[error("the kind of tokenizer in this GGUF file cannot be read from it")]
    NoTokenizer(PathBuf),
}

impl Problem {
    pub(super) fn grammar(error: impl Display) -> Self {
        Self::Grammar(one_line(error))
    }

    pub(super) fn into_fault(self, model: &str) -> Fault {
        let failure = Failure::new(ErrorKind::ProviderError, format!("`{model}`: {self}")).with_help(self.help());
        let transient = matches!(&self, Self::Download(error) if !error.is_builder()
            && error.status().is_none_or(|status| status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS));
        Fault { transient, ..failure.into() }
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
            Self::Unsaved { .. } => "free some space, or set `HF_HOME` to a folder that can be written",
            Self::InFile { path, problem: Unusable::Unreadable { .. } | Unusable::Damaged(_) } => {
                return format!("replace {}; if Halo downloaded or converted it, delete it and run again", path.display());
            }
            Self::Unusable(problem) | Self::InFile { problem, .. } => return problem.help(),
            Self::BadThreads(_) => "unset it to use every core",
            Self::Template(_) => "choose another model, such as `local/default`",
            Self::PromptTooLong { .. } | Self::ContextFull(_) => "split the input into parts, or choose a model with a longer context",
            Self::Grammar(_) => "simplify the type, or add `Structured(off)` to validate the reply only afterwards",
            Self::CutOff(_) => "raise `max_tokens`, or ask for a shorter answer",
            Self::Repeating => "choose a larger model or a higher `temp`; if the repetition is wanted, set `max_tokens`",
            Self::NoScores => "the model's files are damaged; fetch them again",
            Self::Stopped => "this is a bug in Halo; please report it with the model's name",
        }
        .into()
    }
}

impl Unusable {
    pub(super) fn unreadable(path: &Path, reason: impl Display) -> Self {
        Self::Unreadable { path: path.into(), reason: one_line(reason) }
    }

    fn help(&self) -> String {
        match self {
            Self::Architecture(_) | Self::Unsupported(_) => "serve it with Ollama or llama.cpp and name that provider, or use `local/default`".into(),
            Self::NoTemplate => "choose the model's instruction-tuned version, whose name often ends in `-Instruct`".into(),
            Self::NoTokenizer(path) => format!("save the original model's tokenizer as {}", path.display()),
            Self::Unreadable { .. } | Self::NoWeights | Self::Lacks(_) | Self::Damaged(_) => {
                "a model is a GGUF file, or config.json, tokenizer.json, tokenizer_config.json and safetensors weights, all whole".into()
            }
        }
    }
}

/// Libraries append backtraces and grammar dumps to their messages.
pub(super) fn one_line(error: impl Display) -> String {
    error.to_string().lines().next().unwrap_or_default().into()
}

fn prompt_size(tokens: Option<usize>, context: usize) -> String {
    tokens.map_or_else(|| format!("far more than {context} tokens"), |tokens| format!("{tokens} tokens"))
}

/// The query is left out, because the hub redirects to signed addresses.
fn download_failure(error: &reqwest::Error) -> String {
    let place = error.url().map(|url| format!("{}{}: ", url.origin().ascii_serialization(), url.path()));
    let cause = error.status().map_or_else(|| root_cause(error), |status| status.to_string());
    place.unwrap_or_default() + &cause
}
