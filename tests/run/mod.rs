//! The run tests.
