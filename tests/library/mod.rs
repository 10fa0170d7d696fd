//! `halo-runtime`, as a Rust caller uses it.

mod front_end;
mod host_tools;
mod layers;
mod partials;
mod results;
mod stack;

use halo_runtime::effect::{Answer, Request};
use halo_runtime::{Config, Program, Runtime};

use crate::support::Server;

/// With these settings and variables, and none of this machine's.
fn runtime(settings: &str, variables: &[(&str, &str)]) -> Runtime {
    Runtime::new(
        Config::from_toml(settings)
            .unwrap()
            .with_env(variables.iter().copied().chain(crate::support::NO_CLOUD_IDENTITY)),
    )
}

fn on(server: &Server) -> Runtime {
    runtime("", &[("OPENAI_BASE_URL", &server.url()), ("OPENAI_API_KEY", "unused")])
}

/// Every model gives this reply.
fn replying(text: &str) -> Runtime {
    let text = text.to_owned();
    runtime("", &[]).with_handler(move |request, next| {
        let text = text.clone();
        async move { if let Request::Model(_) = request { Ok(Answer::reply(text)) } else { next.run(request).await } }
    })
}

/// A program that can use the agent `A`.
fn program(source: &str, runtime: Runtime) -> Program {
    Program::compile(&format!("agent A [openai/m]\n{source}"))
        .unwrap_or_else(|error| panic!("{error}"))
        .with_runtime(runtime)
}
