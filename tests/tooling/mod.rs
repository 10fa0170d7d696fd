//! The tooling tests.
