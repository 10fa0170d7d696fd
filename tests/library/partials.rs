//! Partial results, as a Rust caller reads them.

use std::collections::BTreeMap;
use std::sync::mpsc::TryRecvError;
use std::sync::{Arc, Barrier, Mutex};

use halo_runtime::data::streamed_steps;
use halo_runtime::effect::Request;
use halo_runtime::store::{Status, Store};
use halo_runtime::{CancellationToken, Ending, Program, RunStream, Value};
use serde_json::json;

use super::{on, program, replying};
use crate::support::{Reply, Sandbox, Server, eventually};

const PERSON: &str = "schema Person { name: String, age: Integer @min(0) }";

fn letters(text: &str) -> Reply {
    Reply::pieces(text.chars().map(String::from).collect::<Vec<_>>())
}

/// For each step and item, what was shown just before each reset, and at the end.
async fn follow<T: Send + 'static>(stream: &mut RunStream<T>) -> BTreeMap<String, Vec<String>> {
    let mut shown = BTreeMap::<_, Vec<String>>::new();
    while let Some(partial) = stream.next().await {
        let values = shown.entry(format!("{}{:?}", partial.delta.step, partial.delta.item)).or_default();
        values.truncate(values.len().saturating_sub(usize::from(!partial.delta.reset)));
        values.push(serde_json::to_string(&partial.value).unwrap());
    }
    shown
}

#[tokio::test]
async fn a_partial_arrives_while_the_reply_does_and_has_a_type_of_its_own() {
    #[derive(serde::Deserialize)]
    struct PartialPerson {
        name: Option<String>,
        age: Option<u32>,
    }
    let (send, pieces) = std::sync::mpsc::channel::<String>();
    let server = Server::script([Reply::pieces(pieces)]);
    let program = program(&format!("{PERSON} pipeline P() -> Person: 'x' |> A.read()"), on(&server));
    let mut stream = program.stream::<Value>("P", ()).unwrap();
    for (piece, name, age) in
        [(r#"{"name": "A"#, "A", None), (r#"da", "age": 12"#, "Ada", None), ("00}", "Ada", Some(1200))]
    {
        send.send(piece.into()).unwrap();
        let person = stream.next().await.unwrap().read::<PartialPerson>().unwrap().unwrap();
        assert_eq!((person.peek().name.as_deref(), person.peek().age), (Some(name), age));
    }
    drop(send);
    assert_eq!(stream.result().await.unwrap().to_string(), r#"{"name":"Ada","age":1200}"#);
}

#[tokio::test]
async fn parallel_replies_never_mix() {
    let in_step = Arc::new(Barrier::new(2));
    let server = Server::new(move |request| {
        let (word, in_step) = (if request.prompt().contains("left") { "left" } else { "rite" }, in_step.clone());
        Reply::pieces(word.chars().map(String::from).inspect(move |_| _ = in_step.wait()))
    });
    let source = "pipeline P() -> Array<String>: ['left', 'rite'] |* each(word in current) => A.echo()";
    let texts = Arc::new(Mutex::new(BTreeMap::<String, String>::new()));
    let heard = texts.clone();
    let program = program(source, on(&server)).on_event(move |event| {
        let (json, mut heard) = (json!(event), heard.lock().unwrap());
        let origin = json!([json["call"].is_string(), json["item"], json["attempt"]]).to_string();
        event.partial_text().into_iter().for_each(|text| heard.entry(origin.clone()).or_default().push_str(text));
    });
    let shown = follow(&mut program.stream::<Value>("P", ()).unwrap()).await;
    assert_eq!(json!(shown), json!({ "A.echo[0]": ["\"left\""], "A.echo[1]": ["\"rite\""] }));
    assert_eq!(json!(*texts.lock().unwrap()), json!({ "[true,[0],1]": "left", "[true,[1],1]": "rite" }));
}

#[tokio::test]
async fn a_retry_a_correction_and_a_cascade_each_reset_the_value() {
    let cut_off = "data: {\"choices\": [{\"delta\": {\"content\": \"{\\\"name\\\": \\\"Al\"}}]}\n\n";
    let server = Server::script([
        Reply::new(200, "text/event-stream", cut_off),
        letters(r#"{"name": "Bo", "age": -1}"#),
        letters(r#"{"name": "Cy"}"#),
        letters(r#"{"name": "Di", "age": 4}"#),
    ]);
    let source = "@retry(1, 1ms)\n@correct(1)\n@cascade(openai/other)\npipeline P() -> Person: 'x' |> A.read() as who";
    let mut stream = program(&format!("{PERSON}\n{source}"), on(&server)).stream::<Value>("P", ()).unwrap();
    let shown = [r#"{"name":"Al"}"#, r#"{"name":"Bo","age":-1}"#, r#"{"name":"Cy"}"#, r#"{"name":"Di","age":4}"#];
    assert_eq!(json!(follow(&mut stream).await), json!({ "who[]": shown }));
    assert_eq!(stream.result().await.unwrap().to_string(), shown[3]);
}

#[tokio::test]
async fn nothing_is_shown_of_a_screened_call_or_of_a_sample() {
    let source = "agent B [openai/m] policy R: Redact(Email) policy K: Block(Phone) policy C: Consensus(B, samples: 2)
        pipeline P(): 'x' |> A.a() requires R as redacted |> A.b() requires K |> A.c() requires C as open: String";
    let server = Server::new(|_| letters("To ada@example.com"));
    let program = program(source, on(&server));
    let shown = follow(&mut program.stream::<Value>("P", ()).unwrap()).await;
    assert_eq!(json!(shown), json!({ "open[]": ["\"To ada@example.com\""] }));
    let steps = streamed_steps(program.ir(), program.pipeline("P").unwrap());
    let steps: Vec<_> = steps.iter().map(|(step, ty)| format!("{step}: {}", program.ir().types.display(*ty))).collect();
    assert_eq!(steps, ["open: String"]);
}

const TEXT: &str = "pipeline P() -> String: 'x' |> A.say()";

#[tokio::test(flavor = "multi_thread")]
async fn dropping_a_stream_halts_the_task_and_closes_its_request() {
    let (reply, request) = Reply::endless("Hi");
    let (server, sandbox) = (Server::script([reply]), Sandbox::new());
    let store = Store::open_in(&sandbox.path("data")).unwrap();
    let program = program(TEXT, on(&server).with_store(store.clone()));
    let job = program.job("P", ()).unwrap();
    let id = job.id().to_owned();
    let mut stream = program.runtime().stream(job);
    stream.next_delta().await.unwrap();
    drop(stream);
    assert_eq!(store.settled(&id).await.unwrap().status, Status::Halted);
    eventually("the request to close", || (request.try_recv() == Err(TryRecvError::Disconnected)).then_some(()));
}

/// Reads nothing until the run has ended.
async fn read_late(program: Program) -> (BTreeMap<String, Vec<String>>, usize) {
    let ended = CancellationToken::new();
    let signal = ended.clone();
    let program = program.on_event(move |event| {
        if matches!(event.record().event, halo_runtime::event::Event::TaskCompleted) {
            signal.cancel();
        }
    });
    let mut stream = program.stream::<Value>("P", ()).unwrap();
    ended.cancelled().await;
    (follow(&mut stream).await, stream.result().await.unwrap().as_array().unwrap().len())
}

#[tokio::test]
async fn a_slow_reader_holds_no_run_up_and_only_so_much_waits_for_it() {
    let source =
        "pipeline P() -> Array<String>: range(0, 10) |* each(n in current, concurrency: 1) => A.say(input: 'x')";
    let (shown, results) = read_late(program(source, replying(&"x".repeat(1_000_000)))).await;
    assert_eq!((shown.len(), results), (8, 10));
}

#[tokio::test]
async fn two_replies_that_a_handler_asks_for_are_not_joined() {
    let server = Server::script([letters("one"), letters("two")]);
    let runtime = on(&server).with_handler(async |request: Request, next| {
        next.clone().run(request.clone()).await?;
        next.run(request).await
    });
    let mut stream = program(TEXT, runtime).stream::<String>("P", ()).unwrap();
    assert_eq!(follow(&mut stream).await["A.say[]"].last().unwrap(), "null");
    assert_eq!(stream.result().await.unwrap(), "two");
}

#[tokio::test]
async fn a_resumed_run_shows_the_calls_that_are_left() {
    let sandbox = Sandbox::new();
    let store = Store::open_in(&sandbox.path("data")).unwrap();
    let source = "pipeline P() -> String: 'x' |> A.first() |! yield('Go on?') |> A.second()";
    let program = program(source, replying("Hi").with_store(store.clone()));
    let job = program.job("P", ()).unwrap();
    let id = job.id().to_owned();
    assert!(matches!(program.runtime().stream(job).result().await, Ok(Ending::Paused(_))));
    store.answer(&id, None, Value::Bool(true)).await.unwrap();
    assert_eq!(json!(follow(&mut program.runtime().stream_resumed(&id)).await), json!({ "A.second[]": ["\"Hi\""] }));
}
