//! The `Index` tool.

mod file;
mod providers;
mod rules;
mod stores;

use serde_json::{Value, json};

use crate::support::{Outcome, Reply, Request, Sandbox, Server};

const PIPELINES: &str = r#"
pipeline Add(key: String, text: Any): Help.add(key: key, text: text)
pipeline AddFile(file: Document): file |> Help.add(key: file.name)
pipeline AddChunks(file: Document): Help.add(key: file.name, text: chunks(file, size: 40))
pipeline Remove(key: String): Help.remove(key: key)
pipeline Search(query: String, limit: Integer = 50): query |> Help.search(limit: limit, pages: true)
schema Hit { key: String, text: String, score: Number }
pipeline Typed() -> Array<Hit>: Help.search("anything")
"#;

/// The scripted encoder's meanings. The words of one row are synonyms.
const TOPICS: [&[&str]; 3] = [&["refund", "money"], &["parcel", "delivery"], &["password", "login"]];

fn vector(text: &str) -> Vec<f32> {
    let topics = TOPICS.iter().map(|words| words.iter().filter(|word| text.contains(**word)).count() as f32);
    // Zeros make it longer than one block of the search's arithmetic.
    [0.1].into_iter().chain([0.0; 30]).chain(topics).collect()
}

fn inputs(request: &Request) -> Vec<String> {
    serde_json::from_value(request.json()["input"].take()).unwrap()
}

/// In OpenAI's format, with ten tokens for each text. The last vector comes first, as `index` allows.
fn openai_body(texts: &[String]) -> Value {
    let one =
        |(index, text): (usize, &String)| json!({ "object": "embedding", "index": index, "embedding": vector(text) });
    let (data, tokens) = (texts.iter().enumerate().rev().map(one).collect::<Vec<_>>(), texts.len() * 10);
    json!({ "object": "list", "model": "m", "data": data, "usage": { "prompt_tokens": tokens, "total_tokens": tokens } })
}

pub fn embeddings(request: &Request) -> Reply {
    Reply::json(200, &openai_body(&inputs(request)))
}

/// A program with one index, `Help`, and the server that embeds for it.
struct Library {
    sandbox: Sandbox,
    server: Server,
}

impl Library {
    fn in_file() -> Self {
        Self::new(r#""help.db", write: true, encoder: "openai/test""#, Server::new(embeddings))
    }

    fn new(arguments: &str, server: Server) -> Self {
        let library = Self { sandbox: Sandbox::new().openai(&server), server };
        library.declare(arguments);
        library
    }

    fn declare(&self, arguments: &str) {
        self.write("main.halo", format!("tool Help : Index({arguments})\n{PIPELINES}"));
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.sandbox.path(name), content).unwrap();
    }

    fn call(&self, pipeline: &str, arguments: Value) -> Outcome {
        self.write("arguments.json", arguments.to_string());
        self.sandbox.run(&["-p", pipeline, "--args", "@arguments.json"])
    }

    fn add(&self, key: &str, text: impl serde::Serialize) -> Outcome {
        self.call("Add", json!({ "key": key, "text": text }))
    }

    fn remove(&self, key: &str) -> Outcome {
        self.call("Remove", json!({ "key": key }))
    }

    fn search(&self, query: &str) -> Outcome {
        self.call("Search", json!({ "query": query }))
    }

    /// One field of each hit.
    #[track_caller]
    fn found(&self, query: &str, field: &str) -> Vec<Value> {
        self.search(query).output().as_array().unwrap().iter().map(|hit| hit[field].clone()).collect()
    }

    /// All texts that the server has been sent.
    fn embedded(&self) -> Vec<String> {
        self.server.requests().iter().filter(|it| it.path.ends_with("/embeddings")).flat_map(inputs).collect()
    }
}

impl Outcome {
    #[track_caller]
    fn refuses_with(self, text: &str) {
        let error = self.error("ToolError");
        assert!(error["message"].as_str().unwrap().contains(text), "{error} lacks {text:?}");
    }
}
