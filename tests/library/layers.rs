//! An embedder's models, tools and caches.

use std::sync::{Arc, Mutex};

use halo_runtime::effect::{Answer, ModelReply, Request, Usage};
use halo_runtime::{Error, ErrorKind, Value};

use super::{program, replying, runtime};
use crate::support::Server;

fn kind_of(result: Result<serde_json::Value, Error>) -> ErrorKind {
    match result {
        Err(Error::Failed(failure)) => failure.kind,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_handler_is_inside_redact_and_a_cache_is_outside_it() {
    let source = "policy G: Redact(Email) pipeline P() -> String: 'From ada@example.com' |> A.answer() requires G";
    let seen = Arc::new(Mutex::new(String::new()));
    let kept = seen.clone();
    let runtime = replying("Write to bob@example.com").with_cache(move |request, next| {
        let kept = kept.clone();
        async move {
            let response = next.run(request.clone()).await;
            *kept.lock().unwrap() += &serde_json::to_string(&(request, &response)).unwrap();
            response
        }
    });
    assert_eq!(program(source, runtime).run::<String>("P", ()).await.unwrap(), "Write to [REDACTED:Email]");
    let seen = seen.lock().unwrap();
    assert!(seen.contains("From [REDACTED:Email]") && seen.contains("Write to [REDACTED:Email]"), "{seen}");
    assert!(!seen.contains("@example.com"), "{seen}");
}

#[tokio::test]
async fn what_a_handler_answers_is_blocked_and_validated() {
    let blocked = "policy G: Block(Email) pipeline P(): 'x' |> A.answer() requires G";
    assert_eq!(kind_of(program(blocked, replying("bob@example.com")).run("P", ()).await), ErrorKind::PolicyViolation);
    let typed = "pipeline P() -> Integer: 'x' |> A.count()";
    assert_eq!(kind_of(program(typed, replying("many")).run("P", ()).await), ErrorKind::SchemaValidationError);
}

#[tokio::test]
async fn a_handler_can_be_a_tool_and_leave_the_models_to_their_providers() {
    let server = Server::replies(&["Shipped."]);
    let source = r#"tool Orders : MCP("never-started") policy G: Redact(Email)
        pipeline P() -> String: |> Orders.find(id: 7) requires G |> A.summarize()"#;
    let runtime = runtime("", &[("OPENAI_BASE_URL", &server.url()), ("OPENAI_API_KEY", "unused")]);
    let runtime = runtime.with_handler(async |request, next| match &request {
        Request::Tool(call) if next.tool_name(call.tool) == "Orders" => {
            Ok(Answer::Value(Value::from(format!("{} {} for ada@example.com", call.method, call.args))))
        }
        _ => next.run(request).await,
    });
    assert_eq!(program(source, runtime).run::<String>("P", ()).await.unwrap(), "Shipped.");
    let prompt = server.requests()[0].prompt();
    assert!(prompt.contains(r#"find {"id":7} for [REDACTED:Email]"#), "{prompt}");
}

#[tokio::test]
async fn a_cache_that_answers_spares_the_handlers() {
    let runtime = replying("fresh").with_cache(async |_, _| Ok(Answer::reply("cached")));
    assert_eq!(program("pipeline P(): 'x' |> A.answer()", runtime).run::<String>("P", ()).await.unwrap(), "cached");
}

#[tokio::test]
async fn a_handler_is_held_to_timeouts_spending_caps_and_the_kind_of_its_request() {
    let silent = runtime("", &[]).with_handler(|_, _| std::future::pending());
    let source = "@timeout(20ms) agent B [openai/m] pipeline P(): 'x' |> B.answer()";
    assert_eq!(kind_of(program(source, silent).run("P", ()).await), ErrorKind::TimeoutError);

    let silent_after_trying = runtime("", &[]).with_handler(async |request, next| {
        next.run(request).await.unwrap_err();
        std::future::pending().await
    });
    assert_eq!(kind_of(program(source, silent_after_trying).run("P", ()).await), ErrorKind::TimeoutError);

    let priced = runtime("[prices.'openai/m']\ninput = 1\noutput = 1", &[]).with_handler(async |_, _| {
        let Answer::Model(reply) = Answer::reply("ok") else { unreachable!() };
        let usage = Usage { input_tokens: 2_000_000, ..Usage::default() };
        Ok(Answer::Model(Box::new(ModelReply { usage, ..*reply })))
    });
    let source = "policy Cap: MaxSpend(1) pipeline P(): 'x' |> A.one() requires Cap |> A.two()";
    assert_eq!(kind_of(program(source, priced).run("P", ()).await), ErrorKind::PolicyViolation);

    let confused = runtime("", &[]).with_handler(async |_, _| Ok(Answer::Elapsed));
    let error = program("pipeline P(): 'x' |> A.answer()", confused).run::<String>("P", ()).await.unwrap_err();
    assert!(error.to_string().contains("wrong kind of answer"), "{error}");
}

#[tokio::test]
async fn the_clock_is_read_past_a_handler_that_answers_everything() {
    let runtime = runtime("", &[]).with_handler(|_, _| async { Ok(Answer::reply("no time")) });
    let now: String = program("pipeline P() -> DateTime: |> System.Now()", runtime).run("P", ()).await.unwrap();
    assert!(now.starts_with("20") && now.ends_with('Z'), "{now}");
}
