//! What makes two requests the same.

use serde_json::json;

use super::{AGENT, CACHED, OFFLINE, TWO_STEPS, asked, counting};
use crate::local::tiny::Tiny;
use crate::support::{Sandbox, Server};

#[test]
fn an_edit_pays_only_for_the_requests_that_it_changes() {
    let server = counting();
    let mut sandbox = Sandbox::with(TWO_STEPS).openai(&server);
    sandbox.run(&CACHED).exits(0);
    let edits: [(&str, &str, &[&str]); 8] = [
        ("as first", "as renamed", &[]),
        ("agent A", "agent Unused [openai/other]\n@timeout(9s) agent A", &[]),
        ("word |>", "word |> A.prompt(\"<<new>>\") |> System.Value(word) |>", &["new"]),
        ("<<two>>", "<<three>>", &["three"]),
        ("<<one>>", "<<zero>>", &["zero", "two"]),
        ("openai/test", "openai/other", &["one", "two"]),
        ("openai/test", "openai/test, temp: 0.5", &["one", "two"]),
        ("agent A [openai/test]", "policy P: Redact(Email)\nagent A [openai/test] requires P", &["one", "two"]),
    ];
    for (old, new, paid) in edits {
        let before = server.requests().len();
        sandbox = sandbox.file("main.halo", TWO_STEPS.replace(old, new));
        sandbox.run(&CACHED).exits(0);
        assert_eq!(asked(&server, before), paid, "{new}");
    }
    sandbox.file("main.halo", TWO_STEPS).openai(&counting()).run(&OFFLINE).error("ProviderError");
}

#[test]
fn equal_requests_in_one_run_keep_their_own_replies() {
    let programs = [
        r#"pipeline Main(xs: Array<Integer> = [1, 1, 1]): xs |* each(x in xs) => A.a()"#,
        r#"pipeline Main(): "x" |> A.a("go", input: null) as said: String |<> until(A, (said == "reply 2"), max_cycles: 3)"#,
        r#"agent S [openai/test]
        policy P: Consensus(S, samples: 2, threshold: 0.99, on_fail: record)
        pipeline Main(): "x" |> A.a() requires P"#,
    ];
    for program in programs {
        let server = counting();
        let sandbox = Sandbox::with(&format!("{AGENT}{program}")).openai(&server);
        let replies = || {
            let mut texts: Vec<_> = sandbox.events("model_replied").iter().map(|it| it["text"].to_string()).collect();
            texts.sort();
            texts.dedup();
            texts
        };
        let first = (sandbox.run(&CACHED).output(), replies());
        assert_eq!((first.1.len(), server.requests().len()), (3, 3), "{program}");
        assert_eq!((sandbox.run(&OFFLINE).output(), replies()), first, "{program}");
    }
}

#[test]
fn corrections_replay_and_so_does_a_rule_on_tokens() {
    let server = Server::replies(&["many", "many", "7", "ok"]);
    let source = "@correct(2) agent A [openai/test]\npipeline Main() -> Integer: \"x\" |> A.count()";
    let sandbox = Sandbox::with(source).openai(&server);
    assert_eq!(sandbox.run(&CACHED).output(), json!(7));
    assert_eq!(sandbox.run(&OFFLINE).exits(0).json()["corrections"], 2);

    // The provider counted five tokens, where an estimate from the text would give one.
    let source = "policy P: MaxTokens(4)\nagent A [openai/test] requires P\npipeline Main(): \"x\" |> A.say()";
    let sandbox = sandbox.file("main.halo", source);
    sandbox.run(&CACHED).error("PolicyViolation");
    sandbox.run(&OFFLINE).error("PolicyViolation");
}

#[test]
fn the_embedded_model_replays_without_its_files_unless_its_type_changes() {
    let source = r#"schema Side { side: "left" | "right" }
        agent Model ["local/./model"]
        pipeline Ask(text: String = "Hello") -> Side: text |> Model.prompt()"#;
    let sandbox = Tiny::random().beside(source);
    let output = sandbox.run(&CACHED).output();
    std::fs::remove_dir_all(sandbox.path("model")).unwrap();
    assert_eq!(sandbox.run(&OFFLINE).output(), output);
    sandbox.file("main.halo", source.replace("right", "up")).run(&OFFLINE).error("ProviderError");
}

#[tokio::test]
async fn numbered_samples_share_counts_and_no_replies() {
    use halo_runtime::{CacheCounts, Config, Program, ReplyCache, Runtime};
    let (server, folder) = (counting(), tempfile::tempdir().unwrap());
    let runtime = Runtime::new(Config::default().with_env([("OPENAI_BASE_URL", server.url())]));
    let cache = ReplyCache::open(Some(folder.path())).unwrap();
    let mut outputs = Vec::<String>::new();
    for number in [0, 1, 0] {
        let runtime = runtime.clone().with_reply_cache(cache.clone().sample(number));
        outputs.push(Program::compile(TWO_STEPS).unwrap().with_runtime(runtime).run("Main", ()).await.unwrap());
    }
    assert_eq!(outputs, ["reply 1", "reply 3", "reply 1"]);
    assert_eq!(cache.counts(), CacheCounts { hits: 2, misses: 4 });
}
