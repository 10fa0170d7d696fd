//! Why a model cannot be loaded, or cannot answer.

use std::fmt::Display;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error("{error}")]
    InFile { path: PathBuf, error: LoadError },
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
pub enum LoadError {
    #[error("cannot read {}: {reason}", path.display())]
    Unreadable { path: PathBuf, reason: String },
    #[error("there are no safetensors or GGUF weights in it")]
    NoWeights,
    #[error("its architecture is `{0}`, and only the Llama family can run in process")]
    Architecture(String),
    #[error("its architecture is `{0}`, and a sentence encoder has to be BERT, RoBERTa or XLM-RoBERTa")]
    EncoderArchitecture(String),
    #[error("it has {0}, which the embedded runtime does not support")]
    Unsupported(String),
    #[error("it has weights in {0}, which the embedded runtime does not support")]
    Quantization(String),
    #[error("it has no `{0}`")]
    Lacks(String),
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("it has no chat template")]
    NoTemplate,
    #[error("the kind of tokenizer in this GGUF file cannot be read from it")]
    NoTokenizer(PathBuf),
}

impl Error {
    pub fn grammar(error: impl Display) -> Self {
        Self::Grammar(one_line(error))
    }
}

impl LoadError {
    pub fn unreadable(path: &Path, reason: impl Display) -> Self {
        Self::Unreadable { path: path.into(), reason: one_line(reason) }
    }
}

/// Keeps only the first line of an error, because libraries append backtraces and grammar dumps to their messages.
pub(crate) fn one_line(error: impl Display) -> String {
    error.to_string().lines().next().unwrap_or_default().into()
}

fn prompt_size(tokens: Option<usize>, context: usize) -> String {
    tokens.map_or_else(|| format!("far more than {context} tokens"), |tokens| format!("{tokens} tokens"))
}
