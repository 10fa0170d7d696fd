//! Distributes runs over many machines with Temporal. Each run is a workflow, and each model or tool call is an
//! activity.
//!
//! The workflow is another host for the same step machine that local runs use. Temporal's history replaces the journal,
//! and a [`Client`] replaces the store.

mod activity;
mod batch;
mod blobs;
mod client;
mod commands;
mod follower;
mod history;
mod host;
mod keeper;
mod past;
mod programs;
mod scans;
mod wire;
mod worker;
mod workflow;

pub use batch::Batch;
pub use client::Client;
pub use follower::Follower;
pub use worker::work;
