//! Runs a checked Halo program without touching the outside world.
//!
//! The [`machine`] turns a program into [`effect`]s, and a [`host`] carries them out. Nothing in this crate
//! does I/O or reads a clock, so the same answers in the same order always give the same run.
//!
//! It serves `halo-runtime`, and may change in any release.

#![forbid(unsafe_code)]

pub mod blame;
pub mod decode;
pub mod digest;
pub mod document;
pub mod effect;
pub mod eval;
pub mod event;
pub mod evidence;
pub mod exit_code;
mod failure;
pub mod host;
pub mod json;
pub mod limits;
pub mod machine;
pub mod partial;
pub mod plan;
pub mod preview;
mod prompt;
pub mod schema;
pub mod scoring;
pub mod screen;
pub mod search;
mod stack;
pub mod testing;
pub mod tool;
pub mod value;

pub use failure::{Culprit, ErrorKind, Failure, Issue};
