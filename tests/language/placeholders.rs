//! What a placeholder does with `null` on its way to a tool, and what `halo fmt` does with its defaults.

use serde_json::json;

use crate::support::{Outcome, Reply, Sandbox, Server};

#[track_caller]
fn is_refused(outcome: Outcome, cause: &str) {
    let error = outcome.error("EvaluationError");
    assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
}

fn with_tools(pipelines: &str, api: &Server) -> Sandbox {
    let tools = r#"tool _Sh : Bash() tool _Files : Workspace("files", write: true) tool _Api : REST(Env.API)"#;
    Sandbox::with(&format!("{tools}\n{pipelines}")).file("files/kept", "").env("API", api.url())
}

#[test]
fn a_default_stands_in_for_null_and_for_a_missing_field() {
    let source = r#"pipeline P(a: String?, d: Any):
        ["{{a ?? "b"}}", "{{a ?? 'it\'s }}'}}", "{{a ?? \"c\"}}", '{{ a ?? d.gone ?? -1.5 }}', """{{a??d.n}}""", "{{d.n ?? 9}}"]"#;
    let sandbox = Sandbox::with(source);
    let expected = json!(["b", "it's }}", "c", "-1.5", "0", "0"]);
    assert_eq!(sandbox.run(&["--args", r#"{"d": {"n": 0}}"#]).output(), expected);
    sandbox.halo(&["fmt", "main.halo"]).exits(0);
    assert_eq!(sandbox.run(&["--args", r#"{"d": {"n": 0}}"#]).output(), expected);
}

#[test]
fn null_never_reaches_a_path_a_url_or_a_command() {
    let api = Server::new(|_| Reply::json(200, &json!({})));
    for body in [
        r#"|> _Sh.run(command: "touch files/ran {{id}}")"#,
        r#""text" |> _Files.write(path: "{{id}}.txt")"#,
        r#"|> _Api.delete(path: "users/{{id}}")"#,
        r#"|> _Api.delete(path: "users", id: id)"#,
        r#"|> _Api.get(path: "users", filter: "id={{id}}")"#,
        r#"|> System.Value("users/{{id}}") as path |> _Api.delete(path: path)"#,
        r#"|> _Api.delete(path: "users/" + "{{id}}")"#,
        r#"["files/x{{id}}"] |* each(path in current) => _Sh.run(command: "touch {{path}}")"#,
        r#"|> Remove("users/{{id}}") pipeline Remove(path: String): |> _Api.delete(path: path)"#,
        r#"|> Where(id) |> _Api.delete(path: current) pipeline Where(id: String?) -> String: "users/{{id}}""#,
    ] {
        let sandbox = with_tools(&format!("pipeline P(id: String?): {body}"), &api);
        is_refused(sandbox.run(&["-p", "P"]), "`id` is null");
        assert_eq!(sandbox.path("files").read_dir().unwrap().count(), 1, "{body}");
    }
    assert_eq!(api.requests().len(), 0);
}

#[test]
fn null_is_empty_in_what_a_tool_is_given_as_content() {
    let api = Server::new(|_| Reply::json(200, &json!({})));
    let source = r#"pipeline P(id: String?):
        |> _Api.post(path: "users/{{id ?? 'me'}}", text: "a{{id}}b") |> _Files.write(path: "out", content: "c{{id}}d")"#;
    let sandbox = with_tools(source, &api);
    sandbox.run(&[]).exits(0);
    assert_eq!((&*api.requests()[0].path, api.requests()[0].json()), ("/users/me", json!({ "text": "ab" })));
    assert_eq!(sandbox.read("files/out"), "cd");
}
