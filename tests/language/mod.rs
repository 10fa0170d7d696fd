//! The parts of the language that need a real server, tool or command. The rest are cases in `halo-core/tests/cases`.

mod directives;
mod errors;
mod misleading;
mod placeholders;
mod stages;
mod test_blocks;

use crate::support::{Sandbox, Server};

/// A program that can use the agent `A`.
fn with_agent(source: &str, server: &Server) -> Sandbox {
    Sandbox::with(&format!("agent A [openai/m]\n{source}")).openai(server)
}
