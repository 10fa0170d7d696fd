//! No text from a source, an argument or a model steers the terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::process::Child;
use std::ptr::null_mut;

use serde_json::{Value, json};

use crate::support::{Sandbox, json_lines};

const STEERING: &str = "\u{1b}[2J\u{9b}2J\u{7f}\u{202e}";

fn assert_spelt_out(shown: &str) {
    assert!(shown.contains("2J") && !shown.contains(['\u{1b}', '\u{9b}', '\u{7f}', '\u{202e}']), "{shown:?}");
}

/// Starts `halo` with all three streams on a new terminal, and gives its other end.
fn on_terminal(sandbox: &Sandbox, args: &[&str]) -> (Child, File) {
    let (mut master, mut slave) = (0, 0);
    // SAFETY: the pointers are valid or null, and both descriptors are new and owned from here on.
    let ends = unsafe {
        assert_eq!(libc::openpty(&mut master, &mut slave, null_mut(), null_mut(), null_mut()), 0);
        [OwnedFd::from_raw_fd(master), OwnedFd::from_raw_fd(slave)]
    };
    // Unlike the originals, copies are not inherited by what other tests start.
    let [master, slave] = ends.map(|end| end.try_clone().unwrap());
    let stream = || slave.try_clone().unwrap();
    let mut command = sandbox.command(args);
    let child = command.env("NO_COLOR", "1").stdin(stream()).stdout(stream()).stderr(stream()).spawn().unwrap();
    (child, master.into())
}

fn read_until(terminal: &mut File, end: &str) -> String {
    let mut screen = Vec::new();
    while !screen.ends_with(end.as_bytes()) {
        let mut byte = [0];
        terminal.read_exact(&mut byte).unwrap();
        screen.extend(byte);
    }
    String::from_utf8(screen).unwrap()
}

fn screen(sandbox: &Sandbox, args: &[&str]) -> String {
    let (mut child, mut terminal) = on_terminal(sandbox, args);
    let mut shown = Vec::new();
    // A terminal that nobody has open any more ends with an error.
    terminal.read_to_end(&mut shown).ok();
    child.wait().unwrap();
    String::from_utf8(shown).unwrap()
}

#[test]
fn control_characters_in_a_source_are_spelt_out() {
    let source = format!("/// {STEERING}\npipeline   Main():  1 |> System.Fail(\"{STEERING}\")\n");
    let sandbox = Sandbox::with(&source).file("wrong.halo", format!("use \"./{STEERING}.halo\" {{ A }}"));
    for args in [
        &["fmt", "--check", "main.halo"][..],
        &["run", "main.halo"],
        &["gen", "main.halo", "--lang", "typescript"],
        &["check", "wrong.halo"],
        &["check", "wrong.halo", "--format", "json"],
        &["check", "wrong.halo", "--format", "github"],
    ] {
        assert_spelt_out(&screen(&sandbox, args));
    }
    assert_spelt_out(&sandbox.halo(&["fmt", "--check", "main.halo"]).exits(1).stdout);
    assert!(sandbox.halo_with_stdin(&["fmt", "-"], source).exits(0).stdout.contains(STEERING));
}

#[test]
fn json_spells_them_out_and_keeps_its_value() {
    let source = "pipeline Main(text: String): [text] |> System.Log(text)\npipeline Bare(text: String): text";
    let sandbox = Sandbox::with(source);
    let arg = format!("text={STEERING}");
    let run = ["run", "main.halo", "-p", "Main", "--arg", &arg];
    assert_spelt_out(&screen(&sandbox, &run));

    let (plain, whole) = (sandbox.halo(&run).exits(0), sandbox.run(&run[2..]).exits(0));
    let trace = sandbox.halo(&["task", "trace", whole.json()["run"].as_str().unwrap(), "--json"]).exits(0).stdout;
    [&plain.stdout, &whole.stdout, &trace, &sandbox.read("events.jsonl")]
        .into_iter()
        .for_each(|it| assert_spelt_out(it));
    assert_eq!((plain.json(), whole.output()), (json!([STEERING]), json!([STEERING])));
    assert!(json_lines(&trace).iter().any(|event: &Value| event["text"] == STEERING));

    let bare = ["run", "main.halo", "-p", "Bare", "--arg", &arg];
    assert_spelt_out(&screen(&sandbox, &bare));
    assert_eq!(sandbox.halo(&bare).exits(0).stdout, format!("{STEERING}\n"));
}

#[test]
fn the_rows_of_a_batch_spell_them_out_on_a_terminal() {
    let sandbox = Sandbox::with("pipeline Main(text: String): text");
    let sandbox = sandbox.file("rows.jsonl", format!("{}\n", json!({ "text": STEERING })));
    let shown = screen(&sandbox, &["run", "main.halo", "--input", "rows.jsonl", "--output", "-"]);
    assert!(shown.contains(r#""output":"\u001b[2J\u009b2J\u007f\u202e""#), "{shown:?}");
}

#[test]
fn a_line_that_was_typed_twice_does_not_answer_the_next_question() {
    let sandbox = Sandbox::with(r#"pipeline Main(): 1 |! yield("Send the mail?") |! yield("Refund 500 euro?")"#);
    let (mut child, mut terminal) = on_terminal(&sandbox, &["run", "main.halo"]);
    read_until(&mut terminal, "later): ");
    terminal.write_all(b"yes\nyes\n").unwrap();
    assert!(read_until(&mut terminal, "later): ").contains("Refund"));
    terminal.write_all(b"no\n").unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(3));
}
