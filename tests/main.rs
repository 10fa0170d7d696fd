//! End-to-end tests: source in and output out, through the real binary and real HTTP on loopback.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod adaptive;
mod architecture;
mod cache;
mod documents;
mod eval;
mod evidence;
mod generate;
mod language;
#[cfg(feature = "local")]
mod learn;
mod library;
mod local;
mod policies;
mod providers;
mod reference;
mod repl;
mod run;
mod search;
mod server;
mod support;
mod tasks;
mod temporal;
mod tooling;
mod tools;
mod upgrade;
