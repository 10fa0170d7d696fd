//! What the interpreter is handed.

use std::time::Duration;

use halo_check::ir::{AgentCall, Call, Category, ExprKind, ModelKind, Program, StageKind, ToolCall};
use halo_check::model;

use crate::program;

const SHARED: &str = "
schema _T { title: String, n: Integer }
schema _U { ok: Boolean }
agent _A [local/default]
pipeline _Take(u: _U): u
";

fn lowered(text: &str) -> Program {
    program(&format!("{SHARED}{text}"))
}

fn body(returns: &str, stages: &str) -> Program {
    lowered(&format!("pipeline P(t: _T, xs: Array<String>) {returns}: {stages}"))
}

fn expected(program: &Program) -> Vec<String> {
    let show = |call: &AgentCall| call.expected.map_or("-".into(), |ty| program.types.display(ty));
    program.calls.iter().map(show).collect()
}

#[test]
fn the_expected_type_flows_back_to_the_calls_that_produce_the_value() {
    let cases: &[(&str, &str, &[&str])] = &[
        ("-> _T", "t |> _A.a() |> System.Print() |> System.Sleep(1s) |? (true) |! yield(\"?\")", &["_T"]),
        ("-> _T", "t |> _A.a() |> _A.b()", &["-", "_T"]),
        ("-> Object", "t |> _A.a() as u: _U", &["_U"]),
        ("", "t |> _A.a() |> _Take()", &["_U"]),
        ("", "t |> _A.a() as a |> _A.b() |> _Take(a)", &["_U", "-"]),
        ("-> _T", "t |> _A.a() catch _A.b()", &["_T", "_T"]),
        ("-> _T", "t |> _A.a() |? { (true) => _A.b() }", &["_T", "_T"]),
        ("-> _T", "t |> _A.a() |? { (true) => _A.b(), else => _A.c() }", &["-", "_T", "_T"]),
        ("-> Array<_T>", "t |* each(x in xs) => _A.a()", &["_T"]),
        ("-> Array<_T>", "t |* each(x in xs) => _A.a() as all: _T |> System.Value(all)", &["_T"]),
        ("", "t |* each(x in xs) => _A.a() as all: Array<_T>", &["_T"]),
        ("", "t |> _A.a() as a |> System.Value([a, a]) |> _Take(a)", &["_U"]),
        ("-> Array<_U>", "t |* { _A.a(), _A.b() }", &["_U", "_U"]),
        ("-> _T", "t |* { _A.a() as a, _A.b() as b } |> System.Value({ title: a, n: b })", &["String", "Integer"]),
        ("-> _T", "t |> _A.a() |> System.Pick(fields: [\"title\", \"n\"])", &["-"]),
        ("-> String", "t |> _A.a() |> System.Value(current.title)", &["-"]),
        ("-> Any", "t |> _A.a()", &["-"]),
        ("-> _T", "t |> _A.a() |<> until(_A, (true), max_cycles: 2)", &["_T"]),
        ("", "{ ok: true } |> _Take() as first |> _A.a() |<> loop(first, (true), max: 2)", &["_U"]),
    ];
    for (returns, stages, types) in cases {
        assert_eq!(expected(&body(returns, stages)), *types, "{stages}");
    }
}

#[test]
fn a_call_validates_at_once_only_if_something_can_act_on_a_mismatch() {
    let validates = |text: &str| lowered(text).calls[0].validates;
    assert!(!validates("pipeline P() -> _T: 1 |> _A.a()"));
    assert!(validates("pipeline P() -> _T: 1 |> _A.a() catch _A.b()"));
    assert!(validates("@correct(1) pipeline P() -> _T: 1 |> _A.a()"));
    assert!(validates("@cascade(ollama/big) pipeline P() -> _T: 1 |> _A.a()"));
    assert!(!validates("@correct(1) pipeline P(): 1 |> _A.a()"));
}

#[test]
fn the_flowing_value_is_an_input_unless_it_is_read_or_withheld() {
    let cases = [
        ("t |> _A.a(\"Go\")", true),
        ("t |> _A.a(xs)", true),
        ("t |> _A.a(\"{{t}}\")", false),
        ("t |> _A.a(\"{{t.title}}\", input: current)", true),
        ("t |> _A.a(about: context.input.t)", false),
        ("t |> _A.a(\"{{current.n}} {{t.title}}\")", false),
        ("t |> _A.a(input: null)", false),
        ("t.title |> _A.a(\"{{t.title}}\")", false),
        ("t.title |> _A.a(\"{{t.n}}\")", true),
        ("t |> System.Print() |? (t.n > 1) |> _A.a(t)", false),
        ("t |> _A.a() as a |> _A.b(\"{{a}}\")", false),
        ("t |> _A.a() as a |> _A.b(\"{{t}}\")", true),
        ("t |* each(x in xs) => _A.a(\"{{x}}\")", false),
        ("t |* each(x in xs) => _A.a(\"{{t}}\")", true),
        ("t |* { _A.a() as a, _A.b() as b } |> _A.c(a, b)", false),
        ("t |> _A.a(\"{{t}}\") |<> until(_A, (true), max_cycles: 2)", true),
        ("t |> _A.a(\"{{t}}\") as t |<> until(_A, (true), max_cycles: 2)", false),
        ("|> _A.a(\"Go\")", false),
    ];
    for (stages, is_input) in cases {
        let program = body("", stages);
        let inputs = &program.calls.last().unwrap().inputs;
        assert_eq!(inputs.iter().any(|input| matches!(input.value.kind, ExprKind::Current)), is_input, "{stages}");
    }
}

#[test]
fn settings_override_and_checks_add_up() {
    let program = program(
        "policy Own: Repair(full) & Structured(auto) & MaxWords(9) & Redact(Email) & MaxSpend(2)
         policy Step: Repair(off) & MaxWords(5) & Redact(SSN, Email) & MaxSpend(1)
         @correct(0) @timeout(1s) agent A [local/default, temp: 1, seed: 3] requires Own
         @correct(2) @retry(4) @timeout(9s) pipeline P(): 1 |> A.prompt(temp: 0) requires Own, Step as x |> A.two()",
    );
    let [step, plain] = &program.calls[..] else { panic!() };
    assert_eq!((step.step.as_str(), &step.task), ("x", &None));
    assert_eq!((plain.step.as_str(), plain.task.as_deref()), ("A.two", Some("two")));
    assert_eq!((step.settings.temperature, step.settings.seed), (Some(0.0), Some(3)));
    assert_eq!((step.rules.output.repair.is_some(), plain.rules.output.repair.is_some()), (false, true));
    assert_eq!(step.rules.structured, plain.rules.structured);
    assert_eq!(step.rules.output.checks.len(), 2);
    assert_eq!(step.rules.screen.redact, [Category::Email, Category::Ssn]);
    assert_eq!(step.rules.max_spend, Some(1.0));
    assert_eq!((step.directives.correct, step.directives.retry.unwrap().times), (0, 4));
    assert_eq!(step.directives.timeout, Some(Duration::from_secs(1)));
}

#[test]
fn validators_and_samplers_are_calls_under_the_same_guards() {
    let program = lowered(
        "policy Sure: Precheck(required: [\"goal\"], validator: _A) & Consensus(_A) & Redact(Email)
         pipeline P(goal: String) -> _T: goal |> _A.a() requires Sure",
    );
    assert_eq!(expected(&program), ["Verdict", "_T", "_T"]);
    assert!(program.calls.iter().all(|call| call.rules.screen.redact == [Category::Email]));
    assert_eq!(program.pipelines[1].agent_calls.len(), 3);
    assert_eq!(program.calls[2].rules.prechecks[0].required[0].0, "goal");
}

#[test]
fn a_yield_halts_unless_its_own_answer_is_read() {
    let program = body(
        "",
        "t |! yield(\"1\") as a |! yield(\"2\") as b |! yield(\"3\") |? (b.approved && context.data.yield.approved)",
    );
    let halts = program.pipelines[1].stages.iter().filter_map(|stage| match &stage.kind {
        StageKind::Yield(question) => Some(question.halts_unless_approved),
        _ => None,
    });
    assert_eq!(halts.collect::<Vec<_>>(), [true, false, false]);
}

#[test]
fn types_of_expressions() {
    let cases = [
        ("t.n * 2 - 1", "Integer"),
        ("t.n / 2", "Number"),
        ("xs.0", "String?"),
        ("t.*", "Array"),
        ("xs.0 ?? \"none\"", "String"),
        ("xs + [\"a\"]", "Array<String>"),
        ("[t, t] |> System.Value(current.*.n)", "Array<Integer>"),
        ("{ a: [1, 2.5], b: null }", "{ a: Array<Number>, b: null }"),
        ("t |? { (true) => System.Value(1) as x } |> System.Value(x)", "Integer?"),
        ("t |? { (true) => System.Value(1) as x, else => System.Fail(\"no\") } |> System.Value(x)", "Integer"),
        ("t |> _A.a() |> System.Value(current.deep.0)", "Any"),
        ("t |> System.Pick(fields: [\"n\"])", "{ n: Integer }"),
    ];
    for (stages, ty) in cases {
        let program = body("", &format!("{stages} |> System.Print()"));
        let StageKind::Call(step) = &program.pipelines[1].stages.last().unwrap().kind else { panic!() };
        let Call::Print(shown) = &step.call else { panic!() };
        assert_eq!(program.types.display(shown.ty), ty, "{stages}");
    }
}

#[test]
fn what_may_fit_is_left_to_the_run() {
    program(
        "type Level = \"low\" | \"high\"
         schema Wide { a: Number, b: String? } schema Narrow { a: Integer }
         pipeline A(n: Number) -> Integer: n
         pipeline B(s: String?) -> Level: s
         pipeline C(w: Wide) -> Narrow: w
         pipeline D(u: Wide | String) -> Number: u.a",
    );
}

#[test]
fn tool_calls_say_what_they_send() {
    let call = |stage: &str| -> ToolCall {
        let tools = "tool _R : REST(\"r\") tool _P : POST(\"p\") tool _D : SQLite(\"d\", write: true)";
        let program = lowered(&format!("{tools} pipeline P(t: _T): t |> {stage}"));
        let StageKind::Call(step) = &program.pipelines[1].stages[0].kind else { panic!() };
        let Call::Tool(call) = &step.call else { panic!() };
        (**call).clone()
    };
    let get = call("_R.get(path: \"a/{{t.n}}\", page: 2)");
    assert_eq!((get.template.unwrap().len(), get.args.len(), get.takes_input), (2, 1, false));
    assert!(call("_R.put(path: \"a\")").takes_input && call("_P.send()").takes_input);
    assert!(!call("_P.send(a: 1)").takes_input && !call("_R.users()").takes_input);
    assert!(call("_D.insert(table: \"t\")").passes_input);
}

#[test]
fn model_ids() {
    assert_eq!(model::split("gpt-4o"), Ok(("openai", "gpt-4o", ModelKind::Api)));
    assert_eq!(model::split("gemini/x"), Ok(("google", "x", ModelKind::Api)));
    assert_eq!(model::split("openrouter/a/b"), Ok(("openrouter", "a/b", ModelKind::Api)));
    assert_eq!(model::split("local/a/b"), Ok(("local", "a/b", ModelKind::Local)));
    assert_eq!(model::split("codex/cli"), Ok(("codex", "cli", ModelKind::Cli)));
    assert!(["", "/", "openai/", "llama3"].iter().all(|id| model::split(id).is_err()));
}
