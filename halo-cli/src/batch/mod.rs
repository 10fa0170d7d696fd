//! `halo run --input`.
