//! Runs Halo pipelines from Rust. What you get back has passed the pipeline's declared type.
//!
//! ```
//! # use std::io::{Read, Write};
//! # let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
//! # // SAFETY: no other thread is running yet.
//! # unsafe { std::env::set_var("OPENAI_BASE_URL", format!("http://{}", server.local_addr().unwrap())) };
//! # unsafe { std::env::set_var("OPENAI_API_KEY", "unused") };
//! # std::thread::spawn(move || {
//! #     let body = r#"{"choices": [{"message": {"content": "{\"name\": \"Ada\", \"age\": 36}"}, "finish_reason": "stop"}]}"#;
//! #     let (mut client, _) = server.accept().unwrap();
//! #     client.read_exact(&mut [0]).unwrap();
//! #     write!(client, "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
//! #     client.read_to_end(&mut Vec::new())
//! # });
//! #[derive(serde::Deserialize)]
//! struct Person {
//!     name: String,
//!     age: u32,
//! }
//!
//! # tokio::runtime::Runtime::new().unwrap().block_on(async {
//! let program = halo_runtime::Program::compile(
//!     r#"
//!     schema Person { name: String, age: Integer @min(0) }
//!     agent Reader [openai/gpt-6-luna]
//!     pipeline Extract(bio: String) -> Person: bio |> Reader.prompt("Who is this?")
//!     "#,
//! )?;
//! let person: Person = program.run("Extract", serde_json::json!({ "bio": "Ada is 36." })).await?;
//! assert_eq!((person.name.as_str(), person.age), ("Ada", 36));
//! # Ok::<(), halo_runtime::Error>(()) }).unwrap();
//! ```
//!
//! [`Program::run`] is all that most callers need. A front end that stores runs, asks people or cancels makes a
//! [`Job`] and gives it to a [`Runtime`], as every `halo` command does.
//!
//! Later releases keep the names at this level, and [`store::Store`]. The modules grow with the language, so their
//! enums and structs may gain variants and fields.

pub mod batch;
mod cache;
pub mod catalogue;
mod config;
mod credentials;
mod daily_cap;
mod deserialize;
pub mod doctor;
pub mod documents;
mod drivers;
mod embedder;
pub mod evaluation;
pub mod files;
pub mod health;
mod host;
mod http;
mod job;
#[cfg(feature = "local")]
mod learned;
#[cfg(feature = "local")]
pub mod learning;
#[cfg(feature = "local")]
mod local;
mod models;
mod mutex;
mod partials;
mod pictures;
pub mod preview;
mod program;
mod providers;
pub mod review;
mod runtime;
pub mod store;
mod stream;
mod telemetry;
#[cfg(feature = "temporal")]
pub mod temporal;
pub mod testing;
mod tools;
pub mod uploads;
mod worker;

pub use halo_core::evidence::Evidence;
pub use halo_core::partial::{Change, Key, PartialValue};
pub use halo_core::plan::question::OpenQuestion;
pub use halo_core::plan::{Completion, Ending, Remarks};
pub use halo_core::value::Value;
pub use halo_core::{ErrorKind, Failure, Issue, effect, event, exit_code};
/// Reads the text of PDFs, Office files, web pages, mail and scans.
pub use halo_read as read;
pub use tokio_util::sync::CancellationToken;

pub use cache::{CacheCounts, ReplyCache};
pub use config::Config;
pub use daily_cap::DailyCap;
pub use documents::Access;
pub use host::Next;
pub use job::Job;
pub use partials::{Delta, Deltas, Partial, RunStream, Unvalidated};
pub use program::{Error, Program};
pub use runtime::{Event, Runtime};
pub use telemetry::TraceContext;

/// Reads, validates and describes data by a program's types, outside any run.
pub mod data {
    pub use halo_core::decode::{Decoded, Decoder, Layout};
    pub use halo_core::document::Document;
    pub use halo_core::eval::default_of;
    pub use halo_core::eval::validate::{field_path, validate};
    pub use halo_core::evidence::link as link_evidence;
    pub use halo_core::json::{ReadError, read as read_json, read_any_length as read_long_json};
    pub use halo_core::limits::VALUE_BYTES;
    pub use halo_core::partial::streamed_steps;
    pub use halo_core::plan::{Details, Summary, reachable_calls};
    pub use halo_core::schema::{SchemaWriter, arguments_schema, json_schema, uploads_schema};
    pub use halo_core::screen::text as screen_text;
    pub use halo_core::tool::host_methods;
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct ManualPage;
