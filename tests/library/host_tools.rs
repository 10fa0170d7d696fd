//! Tools that the application supplies, and the arguments that a call binds.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use halo_runtime::store::{Status, Store};
use halo_runtime::{Ending, Error, ErrorKind, Program, Runtime, Value};
use serde_json::json;

use super::{on, program, runtime};
use crate::server::harness::Running;
use crate::support::{Reply, Sandbox, Server};

const SHOP: &str = r#"
schema Status { state: "packed" | "shipped", total: Number }

/// The shop's orders.
tool Orders : Host {
  /// Where an order is.
  read status(
    /// As on the receipt.
    id: Integer @min(1),
    user: String,
  ) -> Status
  write cancel(id: Integer, user: String, reason: String = "none", note: String?) -> Boolean
}

policy Careful: ApproveTools("Orders.cancel")
policy Reading: DenyTools("Orders.cancel") & Redact(Email)
agent Support [openai/m] equips Orders, Look

pipeline Look(id: Any, user: String) -> Status: id |> Orders.status(user: user)
pipeline Cancel(id: Integer) -> Boolean: id |> Orders.cancel(user: "ada")
pipeline Ask(user: String) -> String: "Where is 7?" |> Support.answer(tools: [Orders(user: user)]) requires Reading
pipeline Nested(user: String) -> String: "Where is 7?" |> Support.answer(tools: [Look(user: user)])
pipeline Act(user: String) -> String: "Cancel 7" |> Support.answer(tools: [Orders(user: user)]) requires Careful
pipeline Later() -> Status: 7 |> Look(user: "ada") as before |! yield("Again?") |> Look(id: 8, user: "ada")
"#;

type Calls = Arc<Mutex<Vec<String>>>;

/// Both methods note their arguments.
fn supplied(runtime: Runtime, status: &str) -> (Runtime, Calls) {
    let calls = Calls::default();
    let runtime =
        [("Orders.status", status), ("Orders.cancel", "true")].iter().fold(runtime, |runtime, (name, json)| {
            let (calls, result) = (calls.clone(), halo_runtime::data::read_json(json).unwrap());
            runtime.with_tool(name, move |args: Value| {
                calls.lock().unwrap().push(args.to_string());
                std::future::ready(Ok::<_, Infallible>(result.clone()))
            })
        });
    (runtime, calls)
}

const SHIPPED: &str = r#"{"state":"shipped","total":0.10000000000000000001}"#;

async fn failure(program: &Program, pipeline: &str, args: serde_json::Value) -> (ErrorKind, String) {
    match program.run::<Value>(pipeline, args).await {
        Err(Error::Failed(failure)) => (failure.kind, failure.message),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_pipeline_calls_a_function_with_every_argument_and_keeps_its_digits() {
    let (runtime, calls) = supplied(runtime("", &[]), SHIPPED);
    let shop = program(SHOP, runtime);
    assert_eq!(shop.run::<Value>("Look", json!({ "id": 7, "user": "ada" })).await.unwrap().to_string(), SHIPPED);
    assert!(shop.run::<bool>("Cancel", json!({ "id": 7 })).await.unwrap());
    assert_eq!(
        *calls.lock().unwrap(),
        [r#"{"id":7,"user":"ada"}"#, r#"{"id":7,"user":"ada","reason":"none","note":null}"#]
    );
}

#[tokio::test]
async fn arguments_and_results_are_validated_and_an_error_is_a_tool_error() {
    let (runtime, calls) = supplied(runtime("", &[]), r#"{"state":"lost","total":1}"#);
    let shop = program(SHOP, runtime);
    assert_eq!(failure(&shop, "Look", json!({ "id": 0, "user": "ada" })).await.0, ErrorKind::SchemaValidationError);
    assert!(calls.lock().unwrap().is_empty());
    let args = json!({ "id": 7, "user": "ada" });
    let misfit = "`Orders.status` ran, but its result is not a valid `Status`";
    assert_eq!(failure(&shop, "Look", args.clone()).await, (ErrorKind::ToolError, misfit.into()));
    let shop = shop.with_tool("Orders.status", async |_: Value| Err::<(), _>("no such order"));
    assert_eq!(
        failure(&shop, "Look", args).await,
        (ErrorKind::ToolError, "`Orders.status` failed: no such order".into())
    );
}

#[tokio::test]
async fn only_the_developer_is_told_what_an_invalid_result_holds() {
    let results = [r#"{"state":"packed","total":1,"card":"4111-PRIV"}"#, r#""{\"card\":\"4111-PRIV\"}""#];
    for (pipeline, tool, result) in results.iter().flat_map(|it| [("Ask", "status", it), ("Nested", "Look", it)]) {
        let server = Server::script([Reply::tool_call(tool, r#"{"id": 7}"#), Reply::text("Sorry.")]);
        let notices = Calls::default();
        let heard = notices.clone();
        let runtime = supplied(on(&server), result).0.on_event(move |event| {
            if let halo_runtime::event::Event::Notice { message } = &event.record().event {
                heard.lock().unwrap().push(message.clone());
            }
        });
        program(SHOP, runtime).run::<String>(pipeline, json!({ "user": "ada" })).await.unwrap();
        let sent = server.requests()[1].json().to_string();
        assert!(sent.contains("is not a valid `Status`") && !sent.contains("card") && !sent.contains("PRIV"), "{sent}");
        assert!(notices.lock().unwrap().concat().contains("4111-PRIV"));
    }
}

#[tokio::test]
async fn a_model_neither_sees_nor_overrides_a_bound_argument() {
    for (pipeline, tool) in [("Ask", "status"), ("Nested", "Look")] {
        let server = Server::script([
            Reply::tool_call(tool, r#"{"id": 7, "user": "bob"}"#),
            Reply::tool_call(tool, r#"{"id": 7}"#),
            Reply::text("Shipped."),
        ]);
        let (runtime, calls) = supplied(on(&server), SHIPPED);
        let answer = program(SHOP, runtime).run::<String>(pipeline, json!({ "user": "ada@example.com" })).await;
        assert_eq!(answer.unwrap(), "Shipped.");
        assert_eq!(*calls.lock().unwrap(), [r#"{"id":7,"user":"ada@example.com"}"#]);
        let last = &server.requests()[2];
        assert!(last.prompt().contains("no such argument") && last.prompt().contains(SHIPPED), "{}", last.prompt());
        assert!(!last.json().to_string().contains("ada@"));
        assert!(!last.json()["tools"].to_string().contains("user"));
    }
}

#[tokio::test]
async fn a_model_is_shown_the_descriptions_and_a_denied_method_needs_no_function() {
    let server = Server::replies(&["Hello."]);
    let shop = program(SHOP, on(&server)).with_tool("Orders.status", async |_: Value| Err::<(), _>("unused"));
    shop.run::<String>("Ask", json!({ "user": "ada" })).await.unwrap();
    let tools = &server.requests()[0].json()["tools"];
    assert_eq!(tools.as_array().unwrap().len(), 1);
    assert_eq!(tools[0]["function"]["description"], "The shop's orders.\nWhere an order is.");
    assert_eq!(tools[0]["function"]["parameters"]["properties"]["id"]["description"], "As on the receipt.");
}

#[tokio::test]
async fn an_approval_shows_the_whole_call_and_a_refusal_stops_it() {
    for approves in [true, false] {
        let server = Server::script([Reply::tool_call("cancel", r#"{"id": 7}"#), Reply::text("Done.")]);
        let (runtime, calls) = supplied(on(&server), SHIPPED);
        let runtime = runtime.on_question(move |question| {
            assert!(question.text.contains(r#"`Orders.cancel` with {"id":7,"user":"ada""#), "{}", question.text);
            async move { Some(Value::Bool(approves)) }
        });
        program(SHOP, runtime).run::<String>("Act", json!({ "user": "ada" })).await.unwrap();
        assert_eq!(calls.lock().unwrap().len(), usize::from(approves));
    }
}

#[tokio::test]
async fn a_resumed_run_needs_the_functions_again_and_repeats_no_call() {
    let sandbox = Sandbox::new();
    let store = Store::open_in(&sandbox.path("data")).unwrap();
    let bare = runtime("", &[]).with_store(store.clone());
    let (runtime, calls) = supplied(bare.clone(), SHIPPED);
    let job = program(SHOP, runtime.clone()).job("Later", ()).unwrap();
    let id = job.id().to_owned();
    runtime.run(job).await.unwrap();
    store.answer(&id, None, Value::Bool(true)).await.unwrap();

    assert_eq!(bare.resume(&id).await.unwrap_err().to_string(), "no function was supplied for `Orders.status`");
    assert!(matches!(runtime.resume(&id).await.unwrap(), Ending::Completed(_)));
    assert_eq!(*calls.lock().unwrap(), [r#"{"id":7,"user":"ada"}"#, r#"{"id":8,"user":"ada"}"#]);
}

#[tokio::test]
async fn after_a_crash_a_read_is_repeated_and_a_write_is_asked_about() {
    for (pipeline, method, args) in
        [("Look", "Orders.status", json!({ "id": 7, "user": "ada" })), ("Cancel", "Orders.cancel", json!({ "id": 7 }))]
    {
        let sandbox = Sandbox::new();
        let store = Store::open_in(&sandbox.path("data")).unwrap();
        let (runtime, calls) = supplied(runtime("", &[]).with_store(store.clone()), SHIPPED);
        let started = halo_runtime::CancellationToken::new();
        let signal = started.clone();
        let hanging = runtime.clone().with_tool(method, move |_: Value| {
            signal.cancel();
            std::future::pending::<Result<(), Infallible>>()
        });
        let job = program(SHOP, hanging.clone()).job(pipeline, args).unwrap();
        let id = job.id().to_owned();
        assert!(started.run_until_cancelled(hanging.run(job)).await.is_none());

        let ending = runtime.resume(&id).await.unwrap();
        let is_read = pipeline == "Look";
        assert_eq!(calls.lock().unwrap().len(), usize::from(is_read), "{ending:?}");
        assert_eq!(store.task(&id).unwrap().status, if is_read { Status::Completed } else { Status::Paused });
    }
}

#[test]
fn a_command_refuses_a_host_tool_unless_it_is_mocked() {
    let blocks = r#"
        test "mocked" {
          mock Orders.status => { state: "packed", total: 1 }
          run Look(id: 7, user: "ada")
          expect (output.state == "packed")
        }
        test "a mock is validated" { mock Orders.status => { state: "lost" } run Look(id: 7, user: "ada") expect error ToolError }
        eval "mocked" {
          rows "./rows.jsonl" as row: Row
          mock Orders.cancel => true
          run Cancel(id: row.id)
          score done: output
        }
        schema Row { id: Integer }"#;
    let server = Server::replies(&[]);
    let sandbox =
        Sandbox::with(&format!("{SHOP}{blocks}")).file("rows.jsonl", r#"{"id": 7, "ok": true}"#).openai(&server);
    let missing = "no function was supplied for `Orders.cancel`, `Orders.status`";
    assert_eq!(sandbox.run(&["-p", "Act", "--arg", "user=ada"]).error("ToolError")["message"], missing);
    let served = Running::serve(&sandbox, &[]);
    assert_eq!(served.post("/pipelines/Act", &json!({ "user": "ada" })).refusal(500), missing);
    assert!(server.requests().is_empty());

    sandbox.halo(&["test", "main.halo"]).exits(0);
    sandbox.halo(&["test", "main.halo", "--live"]).exits(0);
    sandbox.halo(&["prompt", "main.halo", "-p", "Act", "--arg", "user=ada"]).exits(0);
    sandbox.halo(&["eval", "main.halo"]).exits(0);
    sandbox.halo(&["eval", "main.halo", "-p", "Cancel", "--rows", "rows.jsonl", "--label", "ok"]).says("can write");
}
