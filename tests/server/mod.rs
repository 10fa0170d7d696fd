//! The server tests.
