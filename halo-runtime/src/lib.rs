//! Runs Halo pipelines from Rust.

mod drivers;
mod eval;
mod failure;
#[cfg(feature = "local")]
mod local;
mod prompt;
mod providers;

// The `halo` binary is built on these. They are no part of the library's API, and may change.
#[doc(hidden)]
pub mod batch;
#[doc(hidden)]
pub mod config;
#[doc(hidden)]
pub mod decode;
#[doc(hidden)]
pub mod effect;
#[doc(hidden)]
pub mod event;
#[doc(hidden)]
pub mod health;
#[doc(hidden)]
pub mod host;
#[doc(hidden)]
pub mod json;
#[doc(hidden)]
pub mod limits;
#[doc(hidden)]
pub mod machine;
#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod schema;
#[doc(hidden)]
pub mod screen;
#[doc(hidden)]
pub mod store;
#[doc(hidden)]
pub mod tools;
#[doc(hidden)]
pub mod validate;
#[doc(hidden)]
pub mod value;

pub use failure::{ErrorKind, Failure, Issue};
