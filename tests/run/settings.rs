//! `.env` and `halo.toml` as people write and save them.

use serde_json::json;

use crate::support::{Outcome, Sandbox};

/// The value leaves in hexadecimal, since a secret's own text is masked.
const SHOW: &str = r#"
tool Shell : Bash(env: { VALUE: Env.SHOP_KEY })
pipeline Main() -> String:
  null |> Shell.run(command: "printf %s \"$VALUE\" | od -An -v -tx1") as shown |> System.Value(shown.stdout)
"#;

fn run(dot_env: impl AsRef<[u8]>) -> Outcome {
    Sandbox::with(SHOW).file("halo.toml", "").file(".env", dot_env).run(&[])
}

fn value(dot_env: impl AsRef<[u8]>) -> String {
    let output = run(dot_env).output();
    let bytes = output.as_str().unwrap().split_whitespace().map(|byte| u8::from_str_radix(byte, 16).unwrap());
    String::from_utf8(bytes.collect()).unwrap()
}

#[test]
fn a_value_in_dot_env_is_taken_as_written() {
    let values = ["pa$word123", "$2b$10$abc", "${HOME}/x", r"C:\new\dir", "it's", r#"{"a": "b"}"#, "#x#y", "a b=c=="];
    for written in values {
        assert_eq!(value(format!("SHOP_KEY={written}\n")), written);
    }
}

#[test]
fn quotes_and_comments_in_dot_env_are_not_part_of_the_value() {
    let cases = [
        ("export SHOP_KEY = pa$word # the shop's", "pa$word"),
        (r#"SHOP_KEY="pa$word #1" # the shop's"#, "pa$word #1"),
        (r"SHOP_KEY=' a\nb '", r" a\nb "),
        (r#"SHOP_KEY="a\nb\"\\""#, "a\nb\"\\"),
        ("SHOP_KEY=\"BEGIN\r\nQUJD==\r\nEND\"\r\nOTHER=1", "BEGIN\nQUJD==\nEND"),
    ];
    for (written, expected) in cases {
        assert_eq!(value(written), expected);
    }
}

#[test]
fn dot_env_is_read_with_any_line_ends_and_byte_order_mark() {
    assert_eq!(value("# keys\rOTHER=1\rSHOP_KEY=clé\rLAST=2\r"), "clé");
    let utf16: Vec<_> = "\u{feff}SHOP_KEY=clé\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(value(utf16), "clé");
    run(b"SHOP_KEY=cl\xe9").exits(1).says("not UTF-8");
}

#[test]
fn a_value_with_two_readings_is_refused_by_its_line_and_not_shown() {
    let cases = [
        ("\"secret\nSIZE=27\"", "not closed"),
        ("'secret'more", "not closed"),
        (r#""C:\secret\new""#, "backslash"),
        ("“secret”", "typographic"),
    ];
    for (written, cause) in cases {
        let outcome = run(format!("A=1\nSHOP_KEY={written}\n")).exits(1).says(".env, line 2").says(cause);
        assert!(!outcome.stderr.contains("secret"));
    }
}

#[test]
fn dot_env_beside_the_program_is_read_wherever_halo_toml_is() {
    let sandbox = Sandbox::new().file("shop/main.halo", SHOW).file("shop/.env", "SHOP_KEY=near");
    let shown = |sandbox: &Sandbox| sandbox.halo(&["run", "shop/main.halo", "--json"]).output();
    assert_eq!(shown(&sandbox).as_str().unwrap().split_whitespace().collect::<String>(), "6e656172");
    let alone = shown(&sandbox);
    assert_eq!(shown(&sandbox.file("halo.toml", "").file(".env", "SHOP_KEY=far")), alone);
}

#[test]
fn a_character_that_only_looks_right_in_halo_toml_is_named() {
    for (line, cause) in [("a\u{a0}= 1", "no-break space"), ("a = “b”", "typographic quote")] {
        let sandbox = Sandbox::with("pipeline Main(): 1").file("halo.toml", format!("[args]\n{line}\n"));
        sandbox.run(&[]).exits(1).says("line 2").says(cause);
    }
}

#[test]
fn samples_apply_only_when_no_argument_is_given() {
    let sandbox = Sandbox::with("pipeline Bill(name: String, note: String?): [name, note]")
        .file("halo.toml", "[args]\nname = \"Sample\"\nnote = \"sample note\"");
    assert_eq!(sandbox.run(&[]).output(), json!(["Sample", "sample note"]));
    assert_eq!(sandbox.run(&["--args", r#"{"name": "Real"}"#]).output(), json!(["Real", null]));
    for flags in [["--arg", "note=real"], ["--args", "{}"]] {
        assert_eq!(sandbox.run(&flags).exits(2).json()["error"]["issues"][0]["path"], "$.name");
    }
}

#[test]
#[ignore = "needs root, to give a file to another user"]
fn settings_that_another_user_left_above_the_program_are_refused() {
    let sandbox = Sandbox::new().file("mine/main.halo", "pipeline Main(): 1").file("halo.toml", "");
    std::os::unix::fs::chown(sandbox.path("halo.toml"), Some(4242), None).unwrap();
    sandbox.halo(&["run", "mine/main.halo"]).exits(1).says("belongs to another user");
    std::os::unix::fs::chown(sandbox.path("mine"), Some(4242), None).unwrap();
    sandbox.halo(&["run", "mine/main.halo"]).exits(0);
}
