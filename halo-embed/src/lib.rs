//! What the Python and Node packages share. A binding passes JSON text in and out, and waits in its language's way.
//!
//! [`Library::start`] takes a request and gives a [`Run`], whose messages end with one `result`. No thread of this crate
//! ever calls into the other language, so neither its locks nor its shutdown can hold a run up.

mod library;
mod process;
mod request;
mod run;
mod session;
mod sources;

pub use library::{Library, close};
pub use process::spawn;
pub use run::{Message, Run};
