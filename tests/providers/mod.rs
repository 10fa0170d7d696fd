//! The providers tests.
