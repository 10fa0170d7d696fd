//! Finds quoted values in a call's sources. Nothing here waits, or depends on a model.

mod number_words;
mod numbers;
mod sources;
mod words;

pub use numbers::{Mention, numbers};
pub use sources::{Part, Passage, Sources};
pub use words::is_word_boundary;
