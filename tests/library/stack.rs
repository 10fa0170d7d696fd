//! Programs at the nesting limits, on the 2 MiB stack of a tokio worker. An overflow aborts the whole test run.

use halo_runtime::effect::{Answer, Message, ModelReply, Request, ToolUse, Turn};
use halo_runtime::store::Store;
use serde_json::value::RawValue;

use super::{program, runtime};
use crate::support::Sandbox;

/// With the one level around them, these reach the limit of 128.
const LEVELS: usize = 127;

fn nested(open: &str, inner: &str, close: &str, levels: usize) -> String {
    format!("{}{inner}{}", open.repeat(levels), close.repeat(levels))
}

/// Checks and runs `P`, with a store. Agents call their first tool if they have one, and otherwise give `reply`.
fn on_a_worker_thread(source: String, reply: String) -> String {
    let sandbox = Sandbox::new();
    let runtime = runtime("", &[]).with_store(Store::open_in(&sandbox.path("data")).unwrap());
    let runtime = runtime.with_handler(move |request, _| {
        let Request::Model(request) = request else { panic!("{request:?}") };
        let turn = match (request.tools.first(), request.messages.last()) {
            (Some(_), Some(Message::ToolResults(results))) => {
                Turn { text: results[0].content.clone(), ..Turn::default() }
            }
            (Some(tool), Some(Message::User(prompt))) => {
                let arguments = format!(r#"{{"n": {}}}"#, prompt.split(['<', '>']).nth(1).unwrap());
                Turn { calls: vec![ToolUse { id: "1".into(), name: tool.name.clone(), arguments }], ..Turn::default() }
            }
            _ => Turn { text: reply.clone(), ..Turn::default() },
        };
        std::future::ready(Ok(Answer::Model(Box::new(ModelReply { turn, ..ModelReply::default() }))))
    });
    let tokio = tokio::runtime::Builder::new_multi_thread().thread_stack_size(2 << 20).enable_all().build().unwrap();
    let run = tokio.spawn(async move { program(&source, runtime).run::<Box<RawValue>>("P", ()).await });
    tokio.block_on(run).unwrap().unwrap_or_else(|error| panic!("{error}")).get().into()
}

/// `Leaf` is the 64th pipeline in a chain of calls that each go through a timeout, an `each` and a `catch`.
fn at_the_bottom(leaf: &str) -> String {
    format!(
        "{leaf}
        @timeout(1h) pipeline P(n: Integer = 1): [n] |* each(x in current) => Next(x + 1) catch System.Fail(error.message)
          |> System.Value(current.0)
        pipeline Next(n: Integer): n |? {{ (n < 62) => P(n + 1), (true) => Last() }}
        pipeline Last(): |> Leaf()"
    )
}

#[test]
fn expressions_types_and_loops() {
    let (list, ty) = (nested("[", "1", "]", LEVELS - 1), nested("Array<", "Integer", ">", LEVELS - 1));
    let leaf = format!("pipeline Leaf() -> {ty}: {list} |> System.Value(current) as dynamic: Any");
    assert_eq!(on_a_worker_thread(at_the_bottom(&leaf), String::new()), list);

    for (expression, value) in [
        (nested("(1 + ", "1", ")", LEVELS / 2), "64"),
        (format!("1{}", " + 1".repeat(LEVELS)), "128"),
        (nested("!", "true", "", LEVELS), "false"),
        (format!("size({})", nested("{ a: ", "1", " }", LEVELS - 1)), "1"),
    ] {
        assert_eq!(on_a_worker_thread(at_the_bottom(&format!("pipeline Leaf(): {expression}")), String::new()), value);
    }

    let loops = " |<> loop(start, (false), max: 1)".repeat(LEVELS);
    let leaf = format!("pipeline Leaf(): 1 |> System.Value(7) as start{loops}");
    assert_eq!(on_a_worker_thread(at_the_bottom(&leaf), String::new()), "7");
}

#[test]
fn a_reply_that_is_repaired_screened_validated_and_looked_up() {
    let rule = format!("size(name){} > 0", " + 1".repeat(LEVELS - 3));
    let leaf = format!(
        r#"@quoted @expect("{rule}") schema Node {{ name: String, next: Node? }}
        policy G: Repair(full, tolerance: 2) & Redact(Email)
        pipeline Leaf() -> Node: "Ada" |> A.read() requires G"#
    );
    let reply = nested("{name: 'Ada', next: ", "None", "}", LEVELS - 1);
    let expected = nested(r#"{"name":"Ada","next":"#, "null", "}", LEVELS - 1);
    assert_eq!(on_a_worker_thread(at_the_bottom(&leaf), format!("Sure: {reply}")), expected);
}

#[test]
fn agents_that_call_pipelines_as_tools() {
    let source = "@correct(1) @timeout(1h) agent B [openai/m, tools: auto] equips P
        pipeline P(n: Integer = 1) -> Integer: n + 1 |? { (n < 64) => B.prompt('<{{current}}>'), (true) => System.Value(n) }";
    assert_eq!(on_a_worker_thread(source.into(), String::new()), "64");
}
