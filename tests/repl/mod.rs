//! The REPL, fed through a pipe and typed into on a pseudo-terminal.

#[cfg(unix)]
mod terminal;

use crate::support::{Outcome, Sandbox, Server};

const PROGRAM: &str = r#"
schema Mood { happy: Boolean, why: String? }
agent Judge [openai/first]
pipeline Assess(text: String) -> Mood:
  text |> Judge.assess()
"#;

fn piped(input: &str) -> Outcome {
    Sandbox::new().halo_with_stdin(&["repl"], input)
}

#[test]
fn values_flow_from_one_entry_to_the_next() {
    let outcome =
        piped("0.1 + 0.2\n\n_ * 10\n\n|> System.Value([current, 4]) as xs\n|> System.Value(sum(xs))\n\nxs.1\n");
    assert_eq!(outcome.exits(0).stdout, "0.3\n3\n7\n4\n");
}

#[test]
fn entries_that_cannot_be_one_need_no_blank_line() {
    let input = "pipeline Twice(n: Number):\n  n * 2\nTwice(4)\n_ + 1\n:type _\n:quit\n100\n";
    assert_eq!(piped(input).exits(0).stdout, "8\n9\nNumber\n");
    assert_eq!(piped(&format!("\u{feff}{}", input.replace('\n', "\r\n"))).exits(0).stdout, "8\n9\nNumber\n");
}

#[test]
fn a_blank_line_inside_a_long_string_is_text() {
    assert_eq!(piped("\"\"\"\na\n\n:b\n\"\"\"\n").exits(0).stdout, "a\n\n:b\n");
}

#[test]
fn an_error_keeps_all_state_and_fails_the_script() {
    let outcome = piped(
        "System.Value({ n: 1 }) as kept\n\nkept.m\n\n1 +\n\nSystem.Value(2) as kept |> System.Value(1 / 0)\n\n\
         schema Broken { a: Strng }\n\n:lod x\n:type Broken\nkept.n + _.n\n",
    );
    assert!(outcome.stdout.ends_with("}\n2\n"), "{outcome:?}");
    outcome.exits(1).says("has no field `m`").says("<repl>:1:6").says("EvaluationError").says("did you mean `:load`?");
}

#[test]
fn a_script_does_not_go_on_past_a_stage_that_gave_no_value() {
    for stage in ["|? (current < 100)", "|> System.Value(1 / 0)", "|> Sytem.Value(1)"] {
        let input = format!(
            "500\n\n{stage}\n\n|> System.Value(\"paid\")\n\n_ + 1\n\n// fine\n\n|> System.Value(current + 1)\n"
        );
        assert_eq!(piped(&input).exits(1).says("were not run").stdout, "500\n501\n502\n", "{stage}");
    }
}

#[test]
fn a_redefinition_reaches_what_was_loaded_before() {
    let server = Server::replies(&[r#"{"happy": true}"#; 3]);
    let input = "Assess(\"a\") as mood\n\nagent Judge [openai/second]\n\nAssess(\"b\")\n\n:model openai/third\nAssess(\"c\")\n\n\
                 :type mood\n:type mood.why\nschema Mood { level: Integer }\n\n:type Mood\n1\n";
    let outcome = Sandbox::with(PROGRAM).openai(&server).halo_with_stdin(&["repl", "main.halo"], input).exits(0);
    assert!(outcome.stdout.ends_with("Mood\nString?\nschema Mood { level: Integer }\n1\n"), "{outcome:?}");
    let models: Vec<_> = server.requests().iter().map(|request| request.json()["model"].clone()).collect();
    assert_eq!(models, ["first", "second", "third"]);
}

#[test]
fn a_value_loses_its_type_when_its_schema_changes() {
    let input = "schema In { n: Integer }\n\nschema Out { inner: In }\n\nSystem.Value({ inner: { n: 1 } }) as kept: Out\n\n\
                 schema In { n: Integer }\n\n:type kept\nschema In { n: String }\n\n:type kept\nkept.inner.n\n\n\
                 System.Value(kept) as again: Out\n";
    let outcome = piped(input).exits(1).says("$.inner.n");
    assert!(outcome.stdout.ends_with("Out\nAny\n1\n"), "{outcome:?}");
}

#[test]
fn a_redefinition_that_breaks_something_is_refused() {
    let input = "policy Judge: MaxWords(1)\n\n:type Judge\n";
    let outcome = Sandbox::with(PROGRAM).halo_with_stdin(&["repl", "main.halo"], input).says("main.halo:5:11");
    assert_eq!(outcome.stdout, "agent Judge [openai/first]\n");
}

#[test]
fn a_typed_binding_validates_a_reply() {
    let server = Server::replies(&[r#"{"happy": "yes"}"#]);
    let input = "\"fine\"\n\n|> Judge.prompt(\"Happy?\") as mood: Mood\n\n_\n";
    let outcome = Sandbox::with(PROGRAM).openai(&server).halo_with_stdin(&["repl", "main.halo"], input);
    assert_eq!(outcome.exits(1).says("$.happy").stdout, "fine\nfine\n");
    assert!(server.requests()[0].prompt().contains("fine"));
}

#[test]
fn a_loaded_file_keeps_its_own_folder() {
    let sandbox = Sandbox::new()
        .file("app/main.halo", "use \"./files.halo\" { Notes }\npipeline Read(): |> Notes.read(path: \"a.txt\")")
        .file("app/files.halo", "tool Notes : Workspace(\"notes\")")
        .file("app/notes/a.txt", "hello");
    assert_eq!(sandbox.halo_with_stdin(&["repl"], ":load app/main.halo\nRead()").exits(0).stdout, "hello\n");
    let imported = sandbox.halo_with_stdin(&["repl", "app/main.halo"], ":type Notes\n").exits(0);
    assert_eq!(imported.stdout, "tool Notes : Workspace(\"notes\")\n");
}

#[test]
fn wrong_usage_names_its_cause() {
    Sandbox::new().halo(&["repl", "missing.halo"]).exits(2).says("cannot read `missing.halo`");
    piped(":reload\n:model nonsense\n:type\n")
        .exits(1)
        .says("no file has been loaded")
        .says("`nonsense`")
        .says(":type ENTRY");
    piped("1 |! yield(\"Fine?\")").exits(1).says("nobody is here to answer: Fine?");
    Sandbox::new().halo_with_stdin(&["repl"], b"\xff\n").exits(1).says("UTF-8");
    assert!(piped(":help").exits(0).stdout.contains(":reload"));
}

#[test]
fn functions_work_and_have_help() {
    assert_eq!(
        piped("[3, 1, 2]\n\n|> sort()\n|> map(n => n * 2)\n|> join('-')\n").exits(0).stdout,
        "[\n  3,\n  1,\n  2\n]\n2-4-6\n"
    );
    let trim = halo_check::functions::find("trim").unwrap();
    assert_eq!(piped(":help trim\n").exits(0).stdout, format!("{}\n\n{}\n", trim.signature(), trim.help()));
    assert!(piped(":help\n").exits(0).stdout.contains(" trim"));
    piped(":help trimm\n").exits(1).says("did you mean `trim`?");
}

#[test]
fn variables_keep_the_built_in_types() {
    let input = "System.Value('2026-01-31') as day: Date\n\n\
                 System.Value([{ role: 'user', content: 'Hi' }]) as turns: Array<Message>\n\n\
                 :type day\n:type turns\nadd_days(day, 1)\n";
    let outcome = piped(input).exits(0);
    assert!(outcome.stdout.ends_with("Date\nArray<Message>\n2026-02-01\n"), "{outcome:?}");
}
