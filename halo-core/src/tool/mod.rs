//! What is known about a tool without calling it: its methods, and whether a call is safe to repeat.

mod arguments;
mod host;
mod methods;

use halo_check::ir::{Program, ToolProvider};

pub(crate) use self::arguments::check_arguments;
pub use self::host::host_methods;
pub use self::methods::known_methods;
use crate::effect::ToolRequest;
use crate::value::Value;

/// What takes a secret's place in a tool's result.
pub const MASK: &str = "[masked]";

/// Whether a value that a tool is about to be given has a mask in it.
pub(crate) fn holds_mask(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
        Value::String(text) => text.contains(MASK),
        Value::Array(items) => items.iter().any(holds_mask),
        Value::Object(object) => object.entries().iter().any(|(key, field)| key.contains(MASK) || holds_mask(field)),
    }
}

/// Whether doing the call twice is the same as doing it once, as for a read or an upsert with a key.
pub fn is_repeatable(program: &Program, request: &ToolRequest) -> bool {
    let method = request.method.as_str();
    match &program[request.tool].provider {
        ToolProvider::Signals(_) | ToolProvider::Index { .. } => true,
        ToolProvider::Host(_) => program[request.tool].host_method(method).is_some_and(|method| !method.writes),
        ToolProvider::McpStdio { .. } | ToolProvider::McpHttp { .. } | ToolProvider::Bash { .. } => false,
        ToolProvider::Http { post, .. } => http_route(method, *post).0 == "GET",
        ToolProvider::Workspace { .. } => method != "write",
        ToolProvider::Sqlite { write, .. } | ToolProvider::Postgres { write, .. } => {
            !write || method == "insert" && upsert_key(&request.args).is_ok_and(|key| !key.is_empty())
        }
    }
}

/// Returns the HTTP verb for a method name. If the name does not stand for a verb, it is also returned, as the path.
pub fn http_route(method: &str, always_posts: bool) -> (&'static str, Option<&str>) {
    match (method, always_posts) {
        ("post", _) | ("send" | "", true) => ("POST", None),
        (_, true) => ("POST", Some(method)),
        ("get" | "", _) => ("GET", None),
        ("put", _) => ("PUT", None),
        ("patch", _) => ("PATCH", None),
        ("delete", _) => ("DELETE", None),
        _ => ("GET", Some(method)),
    }
}

/// Whether this HTTP verb puts a call's arguments in the query, and not in the body.
pub fn sends_query(verb: &str) -> bool {
    verb.eq_ignore_ascii_case("get") || verb.eq_ignore_ascii_case("delete")
}

/// The columns that an `insert` names in `key:`.
pub fn upsert_key(args: &Value) -> Result<Vec<String>, &'static str> {
    let Some(key) = args.get("key").filter(|key| !key.is_null()) else { return Ok(Vec::new()) };
    let names = key.as_array().unwrap_or(std::slice::from_ref(key)).iter().map(|name| name.as_str().map(str::to_owned));
    names.collect::<Option<_>>().ok_or("`key` has to be a list of field names")
}
