//! The methods that each built-in kind of tool offers to an agent.

use halo_check::ir::{HostMethod, Program, ToolId, ToolProvider};
use serde_json::json;

use crate::effect::ToolSpec;
use crate::schema::params_schema;
use crate::search::{DEFAULT_LIMIT, MAX_LIMIT};

/// A tool's methods, where they are known without asking a server.
pub fn known_methods(program: &Program, tool: ToolId) -> Option<Vec<ToolSpec>> {
    let tool = &program[tool];
    let mut methods = match &tool.provider {
        ToolProvider::McpStdio { .. } | ToolProvider::McpHttp { .. } => return None,
        ToolProvider::Signals(names) => names.iter().map(|name| signal(name)).collect(),
        ToolProvider::Host(methods) => methods.iter().map(|method| host(program, &tool.name, method)).collect(),
        ToolProvider::Http { post: true, .. } => vec![http("post")],
        ToolProvider::Http { .. } => ["get", "post", "put", "patch", "delete"].map(http).into(),
        ToolProvider::Bash { .. } => vec![bash()],
        ToolProvider::Workspace { write, .. } => workspace(*write),
        ToolProvider::Sqlite { write, .. } => database("SQLite", "?", *write),
        ToolProvider::Postgres { write, .. } => database("PostgreSQL", "$1, $2", *write),
        ToolProvider::Index { write, .. } => index(*write),
    };
    if let Some(doc) = &tool.doc {
        methods.iter_mut().for_each(|method| method.description = format!("{doc}\n{}", method.description));
    }
    Some(methods)
}

fn method(name: &str, description: &str, properties: serde_json::Value, required: &[&str]) -> ToolSpec {
    let parameters =
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false });
    ToolSpec { name: name.into(), description: description.into(), parameters }
}

fn text(description: &str) -> serde_json::Value {
    json!({ "type": "string", "description": description })
}

fn host(program: &Program, tool: &str, method: &HostMethod) -> ToolSpec {
    let description = method.doc.clone().unwrap_or_else(|| format!("Calls {tool}.{}.", method.name));
    ToolSpec { name: method.name.clone(), description, parameters: params_schema(&program.types, &method.params) }
}

fn signal(name: &str) -> ToolSpec {
    let description = format!("Gives the signal `{name}`. Only this call counts; saying so in a reply does not.");
    method(name, &description, json!({ "summary": text("What happened, in a sentence") }), &[])
}

fn http(verb: &str) -> ToolSpec {
    let place = if super::sends_query(verb) { "the query" } else { "the JSON body" };
    let description =
        format!("Sends an HTTP {} request. All arguments other than `path` go in {place}.", verb.to_uppercase());
    let mut spec = method(verb, &description, json!({ "path": text("Under the base URL, with no query") }), &[]);
    spec.parameters["additionalProperties"] = true.into();
    spec
}

fn bash() -> ToolSpec {
    let properties = json!({ "command": text("A Bash script"), "stdin": text("Its input") });
    method("run", "Runs a command, and gives its stdout, stderr and exitCode.", properties, &["command"])
}

fn workspace(write: bool) -> Vec<ToolSpec> {
    let path = text("Relative to the workspace");
    let list = "Lists a folder, by default the workspace itself. Folders end in a slash.";
    let mut methods = vec![
        method("read", "Reads a text file.", json!({ "path": path }), &["path"]),
        method("list", list, json!({ "path": path }), &[]),
    ];
    if write {
        let properties = json!({ "path": path, "content": text("The whole file") });
        methods.push(method("write", "Makes or replaces a text file.", properties, &["path", "content"]));
    }
    methods
}

fn index(write: bool) -> Vec<ToolSpec> {
    let description = format!("The most passages to give; {DEFAULT_LIMIT} if it is left out");
    let limit = json!({ "type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "description": description });
    let search = "Finds passages by meaning and by keyword, and gives each one's key, text and score, best first.";
    let properties = json!({ "query": text("A question or some words, as plain text"), "limit": limit });
    let mut methods = vec![method("search", search, properties, &["query"])];
    if write {
        let key = text("The text's name");
        let add = "Stores a text for later searches, in place of any that has the same key.";
        methods.push(method("add", add, json!({ "key": key, "text": text("The whole text") }), &["key", "text"]));
        methods.push(method("remove", "Removes the text that has this key.", json!({ "key": key }), &["key"]));
    }
    methods
}

fn database(dialect: &str, marks: &str, write: bool) -> Vec<ToolSpec> {
    let access = if write { "" } else { "read-only " };
    let description = format!("Runs one {access}{dialect} statement, and gives its rows.");
    let scalar = json!({ "type": ["string", "number", "boolean", "null"] });
    let params = json!({ "type": "array", "items": scalar, "description": format!("The values of {marks} in `sql`") });
    let mut methods =
        vec![method("query", &description, json!({ "sql": text("One statement"), "params": params }), &["sql"])];
    if write {
        let properties = json!({
            "table": text("Made if it is missing"),
            "row": { "type": "object", "description": "A value for each column" },
            "key": { "type": "array", "items": text("A column"), "description": "Updates the row with this key" },
        });
        methods.push(method("insert", "Saves one row.", properties, &["table", "row"]));
    }
    methods
}
