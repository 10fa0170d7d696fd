//! The adaptive tests.
