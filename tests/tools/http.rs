use serde_json::json;

use super::{AWKWARD, SECRET, program};
use crate::support::{Reply, Sandbox, Server};

fn ok() -> Server {
    Server::new(|_| Reply::json(200, &json!({ "ok": true })))
}

fn api(provider: &str, server: &Server, call: &str) -> Sandbox {
    program(&format!(r#"{provider}("{}/v1", apiKey: Env.KEY)"#, server.url()), &format!("|> T.{call}"))
        .env("KEY", SECRET)
}

#[test]
fn methods_choose_the_verb_the_path_and_the_place_of_arguments() {
    let cases = [
        (
            "REST",
            r#"get(path: "users/{{x}}?all=1", tag: ["a b", null, 2], none: null)"#,
            "GET /v1/users/7?all=1&tag=a+b&tag=2 ",
        ),
        ("REST", "users(limit: x)", "GET /v1/users?limit=7 "),
        ("REST", r#"delete(path: "/users/{{x}}", hard: true)"#, "DELETE /v1/users/7?hard=true "),
        ("REST", r#"put(path: "users", id: x)"#, r#"PUT /v1/users {"id":7}"#),
        ("REST", "patch()", "PATCH /v1 7"),
        ("POST", "send()", "POST /v1 7"),
        ("POST", "get(n: 0.10000000000000000001)", r#"POST /v1/get {"n":0.10000000000000000001}"#),
    ];
    for (provider, call, expected) in cases {
        let server = ok();
        assert_eq!(api(provider, &server, call).run_on(7).output(), json!({ "ok": true }));
        let request = &server.requests()[0];
        assert_eq!(format!("{} {} {}", request.method, request.path, String::from_utf8_lossy(&request.body)), expected);
        assert_eq!(request.headers["authorization"], format!("Bearer {SECRET}"));
    }
}

#[test]
fn a_placeholder_stays_one_segment_or_one_value() {
    let server = ok();
    let sandbox = api("REST", &server, r#"get(path: "users/{{x}}?a={{x}}", b: x)"#);
    for text in AWKWARD {
        sandbox.run_on(json!(text)).exits(0);
        let url = url::Url::parse(&(server.url() + &server.requests().pop().unwrap().path)).unwrap();
        let segments: Vec<_> = url.path_segments().unwrap().collect();
        let last = url::form_urlencoded::parse(segments[2].as_bytes()).next().unwrap().0;
        assert_eq!((&segments[..2], segments.len(), &*last), (&["v1", "users"][..], 3, *text));
        assert_eq!(url.query_pairs().map(|(_, value)| value).collect::<Vec<_>>(), [*text, *text]);
    }
    sandbox.run_on(r#""..""#).tool_fails("may not leave");
    sandbox.run_on(r#""""#).tool_fails("is empty");
    assert_eq!(server.requests().len(), AWKWARD.len());
}

#[test]
fn a_computed_path_stays_under_the_url() {
    let (server, other) = (ok(), ok());
    let sandbox = api("REST", &server, "get(path: x)");
    sandbox.run_on(r#""../../x""#).tool_fails("may not leave");
    for path in [other.url(), other.url().replace("http:", ""), "%2e%2e/x".into(), "..\\x".into()] {
        sandbox.run_on(json!(path)).exits(0);
    }
    assert!(server.requests().iter().all(|request| request.path.starts_with("/v1/")));
    assert!(other.requests().is_empty());
}

#[test]
fn a_redirect_is_followed_only_under_the_url() {
    let other = ok();
    let moved = |to: &str| Reply::new(302, "text/plain", "").header("location", to);
    let server =
        Server::script([moved("/v1/b"), Reply::new(200, "text/plain", "42"), moved(&other.url()), moved("/v2")]);
    let sandbox = api("REST", &server, "a()");
    assert_eq!(sandbox.run(&[]).output(), "42");
    sandbox.run(&[]).tool_fails("outside the tool's URL");
    sandbox.run(&[]).tool_fails("outside the tool's URL");
    assert!(other.requests().is_empty());
}

#[test]
fn a_response_is_exact_or_an_error() {
    let exact = r#"{"id":18446744073709551615,"price":0.12345678901234567890}"#;
    let bodies = [exact.into(), String::new(), r#"{"a":1,"a":2}"#.into(), r#"{"a":"#.into(), " ".repeat(33 << 20)];
    let server = Server::script(bodies.map(|body: String| Reply::new(200, "application/json; charset=utf-8", body)));
    let sandbox = api("REST", &server, "get()");
    sandbox.run(&[]).prints_exactly(exact);
    assert!(sandbox.run(&[]).output().is_null());
    sandbox.run(&[]).tool_fails("cannot be read as JSON");
    sandbox.run(&[]).tool_fails("cannot be read as JSON");
    sandbox.run(&[]).tool_fails("limit of 32 MiB");
}

#[test]
fn only_a_read_is_retried() {
    let flaky = || {
        Server::script([Reply::new(503, "text/plain", "busy").header("retry-after", "0"), Reply::json(200, &json!(1))])
    };
    assert_eq!(api("REST", &flaky(), "get()").run(&[]).output(), 1);
    let server = flaky();
    api("REST", &server, "post()").run(&[]).tool_fails("503 Service Unavailable: busy");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_key_that_the_server_quotes_is_masked_in_every_spelling() {
    let form: String = url::form_urlencoded::byte_serialize(SECRET.as_bytes()).collect();
    let lower = form.replace('+', "%20").to_lowercase();
    let body = json!({ SECRET: [SECRET, form, lower, json!(SECRET).to_string().replace('/', "\\/")] });
    // A long message is cut in the middle, and one of these lies across the cut.
    let long = Reply::new(400, "text/plain", SECRET.repeat(1000));
    let server = Server::script([Reply::json(200, &body), Reply::json(401, &json!(SECRET)), long]);
    let sandbox = api("REST", &server, "get()");
    for code in [0, 1, 1] {
        let outcome = sandbox.run(&[]).exits(code);
        sandbox.assert_keeps_secret(&outcome);
        assert!(outcome.stdout.contains("[masked]") && outcome.stdout.len() < 4000);
    }
}

#[test]
fn a_delete_of_an_empty_list_is_not_a_delete_of_everything() {
    let server = ok();
    let sandbox = api("REST", &server, r#"delete(path: "orders", id: x)"#);
    for nothing in ["[]", "[null]"] {
        sandbox.run_on(nothing).tool_fails("a DELETE is not sent without it");
    }
    sandbox.run_on("[7]").exits(0);
    assert_eq!(server.requests().iter().map(|it| &it.path).collect::<Vec<_>>(), ["/v1/orders?id=7"]);
}

#[test]
fn headers_are_sent_and_their_secrets_masked() {
    let elsewhere = ok();
    let target = elsewhere.url();
    let server = Server::new(move |request| match request.path.as_str() {
        "/away" => Reply::new(307, "text/plain", "").header("location", &target),
        _ => Reply::json(200, &json!(["x-gate", "x-tenant", "accept"].map(|name| &request.headers[name]))),
    });
    let headers = r#"{ "X-Gate": Env.GATE, "x-tenant": Env.TENANT, Accept: "text/csv" }"#;
    let call = |call: &str| {
        let sandbox = program(&format!(r#"REST("{}", headers: {headers})"#, server.url()), call);
        sandbox.env("GATE", SECRET).env("TENANT", "acme")
    };
    let sandbox = call("|> T.get()");
    assert_eq!(sandbox.run(&[]).output(), json!(["[masked]", "acme", "text/csv"]));
    assert_eq!(server.requests()[0].headers["x-gate"], SECRET);
    sandbox.assert_holds_no("s3cr3t");
    call("|> T.away()").run(&[]).tool_fails("outside the tool's URL");
    assert!(elsewhere.requests().is_empty());
    call("|> T.get()").env("GATE", "a\r\nb: c").run(&[]).tool_fails("`x-gate` holds a control character");

    for (settings, message) in [
        (r#"headers: { "a b": "c" }"#, "no space or colon"),
        (r#"headers: { a: "1", A: "2" }"#, "given twice"),
        (r#"apiKey: "k", headers: { Authorization: "k" }"#, "already sets this header"),
    ] {
        program(&format!(r#"REST("example.com", {settings})"#), "|> T.get()").run(&[]).exits(1).says(message);
    }
}
