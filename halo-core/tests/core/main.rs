//! The language and its handling of data, tested in process: source text and replies in, values out.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::disallowed_methods)]

mod cases;
mod corpus;
mod frozen;
mod functions;
mod generate;
mod mentions;
#[path = "../../../tests/reference/page.rs"]
mod page;
mod partials;
mod properties;
mod random_programs;
mod reader;
mod recovered;
mod refused;
mod schema;
mod screen;
mod settings;
mod strict;
mod support;
mod validate;
