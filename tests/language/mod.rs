//! The language tests.
