//! The host that reaches real models, tools and people.
//!
//! `live` keeps track of a run's effects. Each one passes through the embedder's `layers`, and then reaches `services`.

mod layers;
mod live;
pub(crate) mod pacer;
mod services;

pub use layers::Next;
pub(crate) use layers::{Layer, Layers};
pub(crate) use live::{Asker, LiveHost};
pub(crate) use services::{RunContext, Services, now};
