//! `halo serve`, `halo mcp` and `halo playground`.

mod durability;
mod guards;
pub mod harness;
mod http;
mod mcp;
mod notices;
mod peers;
mod playground;
#[cfg(unix)]
mod remarks;
mod stalls;
