//! A program and a model whose requests can be told apart by one word.

use super::{Reply, Request, Server, eventually};

pub const SHOUT: &str = r#"
agent Shouter [openai/gpt-5.6-luna]
pipeline Main(word: String) -> String:
  word |> Shouter.prompt("<<{{word}}>>")
"#;

/// What the prompt has between `<<` and `>>`.
pub fn marked(request: &Request) -> String {
    request.prompt().split_once("<<").unwrap().1.split_once(">>").unwrap().0.into()
}

pub fn shout(request: &Request) -> Reply {
    Reply::text(&marked(request).to_uppercase())
}

pub fn until_asked(server: &Server, times: usize) {
    eventually("requests", || (server.requests().len() >= times).then_some(()));
}
