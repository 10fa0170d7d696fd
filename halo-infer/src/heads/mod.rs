//! Small models that are learned on top of an encoder's vectors. The same examples always give the same weights.

mod chain;
mod classifier;
mod linear;
mod tagger;

pub use classifier::Classifier;
pub use tagger::{Span, Tag, Tagger, Words};
