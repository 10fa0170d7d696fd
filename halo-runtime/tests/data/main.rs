//! Reading, validating, repairing and screening data, from source text and replies to values.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod corpus;
mod generate;
mod mentions;
mod properties;
mod reader;
mod recovered;
mod refused;
mod schema;
mod screen;
mod settings;
mod strict;
mod support;
mod validate;
