//! The embedded model. Most tests run a tiny model that they make; those in `real` download SmolLM2.

mod copying;
mod decoding;
mod encoders;
mod loading;
mod nearest;
pub mod real;
pub mod tiny;
pub mod tiny_encoder;
