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

mod api;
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
pub mod evidence;
#[doc(hidden)]
pub mod files;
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
#[cfg(feature = "temporal")]
#[doc(hidden)]
pub mod temporal;
#[doc(hidden)]
pub mod testing;
#[doc(hidden)]
pub mod tools;
#[doc(hidden)]
pub mod validate;
#[doc(hidden)]
pub mod value;

pub use api::{Error, Event, Program};
pub use evidence::Evidence;
pub use failure::{ErrorKind, Failure, Issue};
