//! The repl tests.
