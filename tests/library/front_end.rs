//! What a front end needs: a store, questions, resuming, cancelling and closing.

use halo_runtime::store::{Status, Store};
use halo_runtime::{CancellationToken, Ending, Program, Value};
use serde_json::json;

use super::{program, replying, runtime};
use crate::support::{Reply, Sandbox, Server};

const REVIEWED: &str = "pipeline P() -> String: 'x' |> A.draft() |! yield('Publish?')";

#[tokio::test]
async fn a_stored_run_pauses_and_another_runtime_resumes_it_without_calling_the_model_again() {
    let sandbox = Sandbox::new();
    let open = || Store::open_in(&sandbox.path("data")).unwrap();
    let program = program(REVIEWED, replying("A draft.").with_store(open()));
    let job = program.job("P", ()).unwrap();
    let id = job.id().to_owned();
    let questions = program.runtime().run(job).await.unwrap().questions();
    assert_eq!(questions[0].text, "Publish?");
    drop(program);

    let store = open();
    assert_eq!(store.task(&id).unwrap().status, Status::Paused);
    store.answer(&id, Some(&questions[0].id), Value::Bool(true)).await.unwrap();
    let ending = replying("Another draft.").with_store(store).resume(&id).await.unwrap();
    assert!(matches!(&ending, Ending::Completed(done) if done.output == "A draft.".into()), "{ending:?}");
    assert_eq!(sandbox.halo(&["task", "replay", &id, "--json"]).output(), "A draft.");
}

#[tokio::test]
async fn a_question_goes_to_whoever_is_there_to_answer() {
    let answering = |answer: Option<bool>| {
        let runtime = replying("A draft.").on_question(move |_| async move { answer.map(Value::Bool) });
        async { program(REVIEWED, runtime).run::<String>("P", ()).await.map_err(|error| error.to_string()) }
    };
    assert_eq!(answering(Some(true)).await, Ok("A draft.".into()));
    assert_eq!(answering(Some(false)).await, Err("the run halted: not approved".into()));
    assert_eq!(answering(None).await, Err("the run paused: Publish?".into()));
}

#[tokio::test]
async fn cancelling_halts_a_run_in_the_middle_of_a_call() {
    let token = CancellationToken::new();
    let runtime = runtime("", &[]).with_cancellation(token.clone()).with_handler(move |_, _| {
        token.cancel();
        std::future::pending()
    });
    let error = program(REVIEWED, runtime).run::<String>("P", ()).await.unwrap_err();
    assert_eq!(error.to_string(), "the run halted: cancelled");
}

#[tokio::test]
async fn resuming_needs_a_store() {
    assert!(runtime("", &[]).resume("abc").await.unwrap_err().to_string().contains("no store"));
}

#[tokio::test]
async fn spans_are_sent_when_the_runtime_is_closed_or_dropped() {
    for closes in [true, false] {
        let (model, collector) = (Server::replies(&["Hi"]), Server::new(|_| Reply::json(200, &json!({}))));
        let variables = [
            ("OPENAI_BASE_URL", &*model.url()),
            ("OPENAI_API_KEY", "unused"),
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &*collector.url()),
            ("OTEL_BSP_SCHEDULE_DELAY", "3600000"),
        ];
        let program: Program = program("pipeline P() -> String: 'x' |> A.greet()", runtime("", &variables));
        program.run::<String>("P", ()).await.unwrap();
        assert_eq!(collector.requests().len(), 0);
        if closes {
            assert_eq!(program.runtime().close().await, None);
            assert_eq!(collector.requests().len(), 1);
        }
        drop(program);
        assert_eq!(collector.requests().len(), 1);
    }
}

#[test]
fn a_spending_cap_has_to_be_an_amount() {
    let program = program("pipeline P(): 1", runtime("", &[]));
    let accepts = |dollars| program.job("P", ()).unwrap().with_max_spend(dollars).is_ok();
    assert_eq!([0.0, 2.5, -1.0, f64::NAN, f64::INFINITY].map(accepts), [true, true, false, false, false]);
}
