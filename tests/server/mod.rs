//! `halo serve`, `halo mcp` and `halo playground`.

pub mod documents;
mod durability;
mod guards;
pub mod harness;
mod http;
mod marks;
mod mcp;
mod monitoring;
mod notices;
mod partials;
mod peers;
mod playground;
mod private;
#[cfg(unix)]
mod remarks;
mod review;
mod stalls;
