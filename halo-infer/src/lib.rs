//! Runs Llama-family models and BERT-family sentence encoders on the CPU, in process. It knows nothing of the Halo language.
//!
//! A [`Checkpoint`] converts Hugging Face weights to a GGUF file, and a [`Model`] loads one. The model has a thread of
//! its own, which runs all waiting sequences through the transformer as one batch. It can return the next token's
//! log-probabilities ([`Model::score`]), or generate text under a grammar ([`Model::generate`]).
//!
//! An [`Encoder`] turns texts into vectors, straight from a sentence-transformers folder.
//!
//! This crate is internal to `halo-runtime`, and its API may change in any release.

pub mod checkpoint;
mod compute;
mod context;
pub mod encoder;
mod error;
mod generation;
mod gguf;
mod grammar;
pub mod heads;
mod hyperparameters;
mod model;
mod pool;
mod probability;
mod repetition;
mod sampler;
mod scheduler;
mod sequence;
mod tensors;
mod tokenizer;
mod vocabulary;

pub use llguidance::toktrie::SimpleVob as TokenSet;

pub use checkpoint::Checkpoint;
pub use context::{Context, Scored, common_prefix_len};
pub use encoder::{Encoded, Encoder};
pub use error::{Error, LoadError};
pub use generation::{GenerationOptions, Limits};
pub use grammar::Grammar;
pub use model::{Logits, Model, TokenStream};
pub use probability::{log_softmax, log_sum};
pub use sampler::Sampler;
pub use tokenizer::{Tokenizer, Turn};
