//! Runs on many machines: a Temporal workflow for each run, and an activity for each effect.
//!
//! The workflow is one more host for the same step machine. Temporal's
//! history takes the journal's place, and a [`Client`] takes the store's.

mod activity;
mod batch;
mod client;
mod commands;
mod follower;
mod history;
mod host;
mod past;
mod programs;
mod wire;
mod worker;
mod workflow;

pub use batch::Batch;
pub use client::Client;
pub use follower::Follower;
pub use worker::work;
