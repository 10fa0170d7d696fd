//! Programs are generated at random. Whichever the checker accepts, run on arbitrary replies,
//! ends in a value of its declared type or in one of the documented ways.

use halo_core::eval::validate::validate;
use halo_core::plan::{Completion, Ending};
use halo_core::testing::{TestFailure, run_test};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

const DECLARATIONS: &str = r#"
    schema Item { name: String, price: Number @min(0), tags: Array<String>?, next: Item? }
    type Level = "low" | "high"
    policy Json: Require(JSON)
    policy Mend: Repair(full, tolerance: 2)
    policy Safe: Redact(PII) & MaxWords(20)
    agent A [openai/m]
    @correct(1) @cascade(openai/n) agent B [openai/m]
    pipeline Sub(i: Item) -> Number: i.price
"#;

fn ty() -> impl Strategy<Value = &'static str> {
    select(
        &[
            "Any",
            "Item",
            "Item?",
            "Level",
            "String",
            "Integer",
            "Number",
            "Boolean",
            "Array",
            "Array<Item>",
            "Object",
            "Item | Level",
        ][..],
    )
}

fn expression() -> impl Strategy<Value = String> {
    let leaves = [
        "current",
        "d",
        "d.price",
        "d.tags.0",
        "d.*.price",
        "current.length",
        "item.price",
        "item.next",
        "item.tags",
        "0",
        "2.5",
        "'low'",
        "'{{d}}'",
        "true",
        "null",
    ];
    select(leaves.to_vec()).prop_map(String::from).prop_recursive(2, 6, 2, |inner| {
        let operator = select(&["+", "-", "*", "/", "??", "==", "<", "in", "&&", "||"][..]);
        let wrapper = select(&[("size(", ")"), ("sum(", ")"), ("(!", ")"), ("[", "]"), ("{ name: ", " }")][..]);
        prop_oneof![
            (inner.clone(), operator, inner.clone())
                .prop_map(|(left, operator, right)| format!("({left} {operator} {right})")),
            (wrapper, inner).prop_map(|((open, close), inner)| format!("{open}{inner}{close}")),
        ]
    })
}

fn call() -> impl Strategy<Value = String> {
    let agent =
        (select(&["A.go()", "B.go()"][..]), select(&["", " requires Json", " requires Mend", " requires Safe"][..]));
    prop_oneof![
        3 => agent.prop_map(|(call, policy)| format!("{call}{policy}")),
        2 => (select(&["System.Value", "System.Print", "Sub"][..]), expression()).prop_map(|(callee, arg)| format!("{callee}({arg})")),
        1 => Just("System.Pick(fields: ['name'])".to_owned()),
    ]
}

fn stage() -> impl Strategy<Value = String> {
    prop_oneof![
        call().prop_map(|call| format!("|> {call}")),
        (call(), ty()).prop_map(|(call, ty)| format!("|> {call} as d: {ty}")),
        (call(), call()).prop_map(|(call, other)| format!("|> {call} catch {other}")),
        expression().prop_map(|condition| format!("|? ({condition})")),
        (expression(), call()).prop_map(|(condition, call)| format!("|? {{ ({condition}) => {call} }}")),
        (call(), call()).prop_map(|(left, right)| format!("|* {{ {left}, {right} }}")),
        (expression(), call()).prop_map(|(items, call)| format!("|* each(x in {items}) => {call}")),
        (call(), expression())
            .prop_map(|(call, condition)| format!("|> {call} as again |<> loop(again, ({condition}), max: 2)")),
    ]
}

fn reply() -> impl Strategy<Value = String> {
    let item = r#"{"name": "pen", "price": 2, "tags": ["a"]}"#;
    let known = [
        item.into(),
        format!("[{item}, {item}]"),
        format!("Sure: {item}"),
        item.replace('2', "'2'"),
        item[..20].into(),
    ];
    prop_oneof![3 => select(known.to_vec()), 2 => select(&["low", "3", "1e308", "true", "null", "[]", ""][..]).prop_map(String::from), 1 => "[ -~]{0,30}"]
}

fn program() -> impl Strategy<Value = String> {
    (ty(), prop::collection::vec(stage(), 1..3), prop::collection::vec(reply(), 4)).prop_map(
        |(returns, stages, replies)| {
            let mock = |(agent, reply): (&str, &String)| {
                format!("mock {agent} => {}\n", serde_json::json!(reply).to_string().replace("{{", "\\{{"))
            };
            let mocks: String = ["A", "A", "B", "B"].into_iter().zip(&replies).map(mock).collect();
            format!(
                "{DECLARATIONS} pipeline P(item: Item) -> {returns}: item |> A.first() as d {}
             test \"any\" {{ {mocks} run P(item: {{ name: 'ink', price: 1 }}) expect error InputError }}",
                stages.join("\n")
            )
        },
    )
}

#[test]
fn a_program_that_checks_never_meets_an_internal_error() {
    let mut runner = TestRunner::deterministic();
    let (strategy, mut completed, mut failed) = (program(), 0, 0);
    for _ in 0..2500 {
        let source = strategy.new_tree(&mut runner).unwrap().current();
        let Some(program) = halo_check::check_text(&source).program.map(std::sync::Arc::new) else { continue };
        let test = &program.tests[0];
        // The test expects the error that a confused machine would give, so that it hands back any other ending.
        match &futures::executor::block_on(run_test(&program, test)).failures[..] {
            [TestFailure::Ended { ending: Ending::Completed(Completion { output, .. }), .. }] => {
                let valid =
                    program[test.pipeline].returns.is_none_or(|ty| validate(&program.types, ty, output).is_ok());
                assert!(valid, "{source}");
                completed += 1;
            }
            [TestFailure::Ended { ending: Ending::Failed(_) | Ending::Halted(_), .. }] => failed += 1,
            _ => panic!("{source}"),
        }
    }
    assert!(completed > 40 && failed > 40, "only {completed} programs completed and {failed} failed");
}
