//! Programs that would run, and not do what they say.

use serde_json::json;

use super::with_agent;
use crate::support::{Reply, Sandbox, Server};

const TICKET: &str = r#"{"t": {"subject": "Printer", "body": "It is on fire."}}"#;

fn about_a_ticket(call: &str, server: &Server) -> Sandbox {
    let schema = "schema Ticket { subject: String, body: String }";
    with_agent(&format!("{schema} pipeline P(t: Ticket, vip: Boolean = false): t |> {call}"), server)
}

#[track_caller]
fn fails_strictly(sandbox: &Sandbox, code: &str, advice: &str) {
    let outcome = sandbox.halo(&["check", "--strict", "main.halo"]).exits(1);
    let report = outcome.stdout + &outcome.stderr;
    assert!(report.contains(code) && report.contains(advice), "{report}");
}

#[test]
fn a_piped_value_that_is_read_in_part_needs_an_input() {
    let server = Server::replies(&["a", "b"]);
    let call = |input| about_a_ticket(&format!(r#"A.summarise("Titled {{{{t.subject}}}}."{input})"#), &server);
    fails_strictly(&call(""), "H0409", "`input: t`");
    call(", input: t").run(&["--args", TICKET]).exits(0);
    call(", input: null").run(&["--args", TICKET]).exits(0);
    let saw_body: Vec<_> = server.requests().iter().map(|request| request.prompt().contains("on fire")).collect();
    assert_eq!(saw_body, [true, false]);
}

#[test]
fn a_setting_is_never_pasted_into_the_prompt() {
    let server = Server::replies(&[]);
    for setting in
        [r#"model: "openai/x""#, r#"reasoning_effort: "high""#, r#"system: "Be brief.""#, "stop_sequences: ['END']"]
    {
        let sandbox = about_a_ticket(&format!("A.x({setting})"), &server);
        fails_strictly(&sandbox, "H0410", "pasted into the prompt");
        sandbox.run(&["--args", TICKET]).says("H0410");
    }
    assert_eq!(server.requests().len(), 0);
}

#[test]
fn a_template_tag_reaches_a_model_only_if_it_is_escaped() {
    let server = Server::replies(&["ok"]);
    fails_strictly(&about_a_ticket(r#"A.x("{% if vip %}Offer a refund.{% endif %}")"#, &server), "H0411", "{{#if");
    about_a_ticket(r#"A.x("Explain \u{7b}% if vip %}.")"#, &server).run(&["--args", TICKET]).exits(0);
    assert!(server.requests()[0].prompt().contains("Explain {% if vip %}."));
}

#[test]
fn a_rule_that_cannot_work_is_refused_before_a_call_is_paid() {
    let server = Server::replies(&[]);
    for (rule, advice) in [
        (r#"Precheck(required: ["gaol"])"#, "did you mean `goal`?"),
        (r#"Validate("agee", ">=", 18)"#, "`age`"),
        (r#"Validate("age", "==", "context.data.page.count")"#, "gate"),
    ] {
        let source = format!(
            "schema Person {{ age: Integer }} policy G: {rule} pipeline P(goal: String) -> Person: goal |> A.x() requires G"
        );
        let sandbox = with_agent(&source, &server);
        fails_strictly(&sandbox, "H0504", advice);
        sandbox.run(&["--arg", "goal=x"]).says("H0504");
    }
    assert_eq!(server.requests().len(), 0);
}

#[test]
fn an_unvalidated_reply_is_followed_into_an_mcp_tool() {
    let source = r#"tool Files : MCP("server") pipeline P(): 1 |> A.prompt() as r |> Files.delete_file(path: r.path)"#;
    fails_strictly(&with_agent(source, &Server::replies(&[])), "H0902", "Files.delete_file");
}

#[test]
fn a_rule_that_computes_with_an_optional_field_is_reported() {
    let source = r#"@expect("net + tax == total") schema Invoice { net: Number, tax: Number?, total: Number }"#;
    fails_strictly(&Sandbox::with(source), "H0904", "tax ?? 0");
}

#[test]
fn the_call_after_catch_keeps_the_guards_of_its_step() {
    let run = |rule: &str, fallback: &str| {
        let server = Server::script([Reply::json(400, &json!({})), Reply::text("ok")]);
        let source = format!(
            r#"policy G: {rule} & MaxWords(9) tool _Api : REST("{}")
               pipeline P(): "Mail ada@example.com" |> A.x() requires G catch {fallback}"#,
            server.url()
        );
        let outcome = with_agent(&source, &server).run(&[]);
        let sent = server.requests();
        assert!(
            sent.iter().all(|request| !String::from_utf8_lossy(&request.body).contains("ada@")),
            "{rule} {fallback}"
        );
        (outcome, sent.len())
    };
    for fallback in ["A.y()", "_Api.post()"] {
        let (outcome, requests) = run("Redact(Email)", fallback);
        assert_eq!((outcome.code, requests), (Some(0), 2));
        run("Block(Email)", fallback).0.error("PolicyViolation");
    }
    assert_eq!(run("Block(Email)", "System.Value('no')").0.output(), "no");
}

#[test]
fn the_call_after_catch_is_not_offered_what_its_step_denies() {
    let server = Server::script([Reply::json(400, &json!({})), Reply::text("ok")]);
    let source = r#"tool S : Signals(keep, wipe) agent B [openai/m, tools: auto] equips S policy G: DenyTools("S.wipe")
        pipeline P(): "x" |> A.x() requires G catch B.y()"#;
    with_agent(source, &server).run(&[]).exits(0);
    let tools = server.requests()[1].json()["tools"].to_string();
    assert!(tools.contains("keep") && !tools.contains("wipe"), "{tools}");
}

#[test]
fn until_never_takes_the_input_of_an_agent_that_gave_up_for_its_reply() {
    let server = Server::script([Reply::tool_call("think", "{}"), Reply::text("A slogan.")]);
    let source = r#"tool S : Signals(think) agent W [openai/m, tools: auto, max_steps: 1] equips S
        pipeline P() -> String: "a product" |> W.write() |<> until(W, (size(current) < 50), max_cycles: 2)"#;
    assert_eq!(with_agent(source, &server).run(&[]).output(), "A slogan.");
}
