//! What programs mean when they run.

mod directives;
mod expressions;
mod generated;
mod misleading;
mod pick;
mod placeholders;
mod stages;
mod test_blocks;

use crate::support::{Sandbox, Server};

/// A program that can use the agent `A`.
fn with_agent(source: &str, server: &Server) -> Sandbox {
    Sandbox::with(&format!("agent A [openai/m]\n{source}")).openai(server)
}
