//! The policies tests.
