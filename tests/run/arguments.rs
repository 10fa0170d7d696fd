//! `--arg`, `--args` and sample arguments.

use serde_json::{Value, json};

use crate::support::Sandbox;

fn echo(ty: &str) -> Sandbox {
    Sandbox::with(&format!("pipeline P(x: {ty}): x"))
}

fn read(ty: &str, text: &str) -> Value {
    echo(ty).run(&["--arg", &format!("x={text}")]).output()
}

#[test]
fn a_value_is_read_by_its_parameters_type() {
    assert_eq!(read("String", "007"), "007");
    assert_eq!(read("String", "a=b"), "a=b");
    assert_eq!(read("Integer", "7"), 7);
    assert_eq!(read("Boolean", "TRUE"), true);
    assert_eq!(read("Array<Number>", "[1, 2.5]"), json!([1, 2.5]));
    assert_eq!(read("\"1\" | \"2\"", "1"), "1");
    assert_eq!(read("Integer?", "null"), Value::Null);
    assert_eq!(read("String", "@@ada"), "@ada");
}

#[test]
fn a_value_comes_from_a_file_or_stdin() {
    let sandbox = echo("Array").file("list.json", "\u{feff}[1,\r\n2]\r\n");
    assert_eq!(sandbox.run(&["--arg", "x=@list.json"]).output(), json!([1, 2]));
    assert_eq!(sandbox.halo_with_stdin(&["run", "main.halo", "--json", "--arg", "x=@-"], "[3]").output(), json!([3]));
    sandbox.run(&["--arg", "x=@gone.json"]).exits(2).says("gone.json");
}

#[test]
fn wrong_arguments_are_wrong_usage() {
    let error = echo("Integer").run(&["--arg", "x=3.5"]).exits(2).json()["error"].take();
    assert_eq!((&error["type"], &error["issues"][0]["path"]), (&json!("InputError"), &json!("$.x")));
    echo("Integer").run(&[]).exits(2).says("--arg x=");
    echo("Integer").run(&["--args", r#"{"x": "3"}"#]).exits(2).says("$.x: expected Integer");
    echo("Integer").run(&["--args", "[3]"]).exits(2).says("JSON object");
    echo("Integer").run(&["--args", r#"{"x": 1, "x": 2}"#]).exits(2).says("--args");
    echo("Integer").run(&["--arg", "x=1", "--arg", "x=2"]).exits(2).says("twice");
    echo("Integer").run(&["--arg", "x"]).exits(2).says("NAME=VALUE");
}

#[test]
fn a_sample_fills_only_what_is_left_out_and_says_so() {
    let sandbox = Sandbox::with("pipeline P(topic: String): topic").file("halo.toml", "[args]\ntopic = \"bees\"\n");
    assert_eq!(sandbox.run(&[]).says("sample").output(), "bees");
    let given = sandbox.run(&["--arg", "topic=ants"]);
    assert_eq!((given.stderr.clone(), given.output()), (String::new(), json!("ants")));
    sandbox.run(&["--arg", "topik=ants"]).exits(2).says("did you mean `topic`?");
}

#[test]
fn a_default_may_read_an_earlier_parameter() {
    let sandbox = Sandbox::with("pipeline P(a: Integer = 2, b: Integer = a * 10, c: String?): [a, b, c]");
    assert_eq!(sandbox.run(&[]).output(), json!([2, 20, null]));
    assert_eq!(sandbox.run(&["--args", r#"{"a": 3}"#]).output(), json!([3, 30, null]));
}

#[test]
fn an_unknown_argument_hides_no_other_fault() {
    let error = echo("Integer").run(&["--args", r#"{"y": 1, "x": "1"}"#]).exits(2).json()["error"].take();
    assert_eq!([&error["issues"][0]["path"], &error["issues"][1]["path"]], ["$.y", "$.x"]);
}
