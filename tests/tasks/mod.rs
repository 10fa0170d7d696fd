//! The tasks tests.
