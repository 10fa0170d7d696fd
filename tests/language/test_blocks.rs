use crate::support::{Outcome, Sandbox, Server};

const PROGRAM: &str = "schema S { name: String, age: Integer }
    agent A [openai/m]
    pipeline P(go: Boolean = true) -> S: go |? (go) |> System.Sleep(2d) |> A.read()";

fn sandbox(body: &str) -> Sandbox {
    Sandbox::with(&format!("{PROGRAM}\ntest \"case\" {{\n{body}\n}}"))
}

fn test(body: &str) -> Outcome {
    sandbox(body).halo(&["test", "main.halo"])
}

#[test]
fn each_kind_of_expectation_passes_and_time_is_not_waited_for() {
    let passed = test("mock A => { name: 'Ada', age: 3 } run P() expect (output.age == 3)").exits(0);
    assert_eq!(passed.stdout, "ok   main.halo: case\n\n1 passed, 0 failed\n");
    test("mock A => 'words' run P() expect error SchemaValidationError").exits(0);
    test("mock A => error TimeoutError run P() expect error TimeoutError").exits(0);
    test("run P(go: false) expect halted").exits(0);
}

#[test]
fn each_kind_of_expectation_can_fail() {
    test("mock A => { name: 'Ada', age: 3 } run P() expect halted")
        .exits(1)
        .says("expected the run to halt, but it completed");
    test("mock A => 'words' run P() expect error PolicyViolation")
        .exits(1)
        .says("it failed with SchemaValidationError");
    test("mock A => 'words' run P()").exits(1).says("expected the run to complete");
    test("mock A => { name: 'Ada', age: 3 } run P() expect (output.age > 3)").exits(1).says("\"age\": 3");
}

#[test]
fn a_failed_comparison_is_shown_as_a_diff() {
    let outcome = test("mock A => { name: 'Ada', age: 3 } run P() expect (output == { name: 'Ada', age: 4 })").exits(1);
    outcome.says("-   \"age\": 4").says("+   \"age\": 3").says("main.halo:5");
}

#[test]
fn an_unmocked_call_fails_the_test_unless_it_is_live() {
    let server = Server::replies(&[r#"{"name": "Ada", "age": 3}"#]);
    let source = "agent A [openai/m] pipeline P(): 1 |> A.read() catch System.Value(0) test \"case\" { run P() expect (output.age == 3) }";
    let sandbox = Sandbox::with(source).openai(&server);
    sandbox.halo(&["test", "main.halo"]).exits(1).says("mock A =>");
    assert!(server.requests().is_empty());
    sandbox.halo(&["test", "main.halo", "--live"]).exits(0);
}

#[test]
fn finding_no_test_is_no_pass() {
    Sandbox::with(PROGRAM).halo(&["test", "."]).exits(1).says("no test");
    sandbox("run P(go: false) expect halted").halo(&["test", ".", "--filter", "other"]).exits(1);
}
