//! `halo check` in each format, its walk of folders, and `halo explain`.

use serde_json::json;

use super::GOOD;
use crate::support::Sandbox;

/// The mistake follows an emoji, so that its column shows what is counted.
pub const TYPO: &str = "pipeline Greet(name: String):\n  \"😀 {{nmae}} {{name}}\"\n";
pub const UNUSED: &str = "policy Idle: MaxWords(5)\n\npipeline Echo(text: String):\n  text\n";

#[test]
fn a_person_gets_the_source_line_on_stderr() {
    let outcome = Sandbox::with(TYPO).halo(&["check", "main.halo"]).exits(1);
    assert_eq!(outcome.stdout, "");
    outcome.says("main.halo:2:8").says("{{nmae}}").says("did you mean `name`?").says("checked 1 file: 1 error");
    Sandbox::with(GOOD).halo(&["check"]).exits(0).says("checked 1 file: no problems");
}

#[test]
fn warnings_fail_only_under_strict() {
    let sandbox = Sandbox::with(UNUSED);
    sandbox.halo(&["check", "."]).exits(0).says("1 warning");
    sandbox.halo(&["check", ".", "--strict"]).exits(1).says("--strict does not allow");
}

#[test]
fn json_is_the_same_however_the_file_is_saved() {
    for text in [TYPO.to_owned(), format!("\u{feff}{}", TYPO.replace('\n', "\r\n"))] {
        let mut report = Sandbox::with(&text).halo(&["check", ".", "--format", "json"]).exits(1).json();
        assert!(report["diagnostics"][0]["message"].take().as_str().unwrap().contains("`nmae`"));
        let diagnostic = json!({
            "severity": "error", "code": "H0201", "message": null, "help": "did you mean `name`?", "related": [],
            "file": "main.halo", "line": 2, "column": 8, "end_line": 2, "end_column": 12,
            "fixes": [{ "replacement": "name", "file": "main.halo", "line": 2, "column": 8, "end_line": 2, "end_column": 12 }],
        });
        assert_eq!(report, json!({ "files": 1, "errors": 1, "warnings": 0, "diagnostics": [diagnostic] }));
    }
}

#[test]
fn github_annotations_are_one_line_each() {
    let outcome = Sandbox::new().file("50%, a.halo", TYPO).halo(&["check", ".", "--format", "github"]).exits(1);
    let [line] = outcome.stdout.lines().collect::<Vec<_>>()[..] else { panic!("{outcome:?}") };
    assert!(
        line.starts_with("::error file=50%25%2C a.halo,line=2,endLine=2,col=8,endColumn=12,title=H0201::"),
        "{line}"
    );
    assert!(line.ends_with("%0Ahelp: did you mean `name`?"), "{line}");
}

#[test]
fn sarif_has_the_rule_the_place_and_the_fix() {
    let log = Sandbox::new().file("a b/c+d.halo", TYPO).halo(&["check", ".", "--format", "sarif"]).exits(1).json();
    let (run, result) = (&log["runs"][0], &log["runs"][0]["results"][0]);
    assert_eq!((&run["tool"]["driver"]["rules"][0]["id"], &result["ruleId"]), (&json!("H0201"), &json!("H0201")));
    let region = json!({ "startLine": 2, "startColumn": 8, "endLine": 2, "endColumn": 12 });
    let place = json!({ "artifactLocation": { "uri": "a%20b/c%2Bd.halo" }, "region": region });
    assert_eq!(result["locations"][0]["physicalLocation"], place);
    assert_eq!(result["fixes"][0]["artifactChanges"][0]["replacements"][0]["insertedContent"]["text"], "name");
}

#[test]
fn sarif_doubles_the_braces_of_a_message_and_not_those_of_a_fix() {
    let source = "agent A [local/default]\npipeline P(x: String): x |> A.prompt(\"Read {x}.\")";
    let sandbox = Sandbox::with(source);
    let result = sandbox.halo(&["check", ".", "--format", "sarif"]).json()["runs"][0]["results"][0].take();
    let message = result["message"]["text"].as_str().unwrap();
    assert!(message.contains("`{{{{x}}}}`"), "{message}");
    assert_eq!(result["fixes"][0]["artifactChanges"][0]["replacements"][0]["insertedContent"]["text"], "{{x}}");
}

#[test]
fn folders_are_walked_as_git_would() {
    let sandbox = Sandbox::with(GOOD)
        .file(".gitignore", "build/\n*.old.halo\n")
        .file("build/bad.halo", TYPO)
        .file("deep/bad.old.halo", TYPO)
        .file("deep/LOUD.HALO", GOOD)
        .file(".hidden/good.halo", GOOD)
        .file("notes.txt", TYPO);
    sandbox.halo(&["check", ".", "main.halo"]).exits(0).says("checked 3 files");
    sandbox.halo(&["check", "deep"]).exits(0).says("checked 1 file");
    sandbox.halo(&["check", "build/bad.halo"]).exits(1);
}

#[test]
fn a_gitignore_above_the_repository_does_not_count() {
    let sandbox = Sandbox::new().file(".gitignore", "*.halo").file("app/.git/x.halo", TYPO).file("app/main.halo", GOOD);
    sandbox.halo(&["check", "app"]).exits(0).says("checked 1 file");
}

#[test]
fn nothing_to_check_is_not_a_pass() {
    let sandbox = Sandbox::with(GOOD).file("docs/notes.txt", "");
    sandbox.halo(&["check", "main.halo", "docs"]).exits(2).says("there is no `.halo` file in `docs`");
    sandbox.halo(&["check", "gone.halo"]).exits(2).says("cannot read `gone.halo`");
}

#[test]
fn a_shared_mistake_is_told_once() {
    let user = "use \"./shared.halo\" { Greet }\npipeline Main():\n  \"Ada\" |> Greet()\n";
    let sandbox = Sandbox::new().file("shared.halo", TYPO).file("a.halo", user).file("b.halo", user);
    let report = sandbox.halo(&["check", ".", "--format", "json"]).exits(1).json();
    assert_eq!((&report["errors"], &report["diagnostics"][0]["file"]), (&json!(1), &json!("shared.halo")));
}

#[test]
fn a_file_that_cannot_be_read_hides_no_other() {
    let sandbox =
        Sandbox::with(TYPO).file("latin1.halo", b"// caf\xe9").file("sub/halo.toml", "[").file("sub/a.halo", GOOD);
    sandbox.halo(&["check", "."]).exits(1).says("not UTF-8").says("halo.toml").says("H0201").says("3 errors");
    assert_eq!(
        sandbox.halo(&["check", ".", "--format", "json"]).exits(1).json()["diagnostics"][0]["file"],
        "latin1.halo"
    );
}

#[test]
fn every_explanation_prints_a_wrong_example_and_a_right_one() {
    let list = Sandbox::new().halo(&["explain"]).exits(0).stdout;
    assert_eq!(list.lines().count(), halo_check::EXPLANATIONS.len());
    let page = Sandbox::new().halo(&["explain", "h0204"]).exits(0).stdout;
    let (wrong, right) = page.split_once("Wrong:").unwrap().1.split_once("Right:").unwrap();
    Sandbox::with(wrong).halo(&["check", "."]).exits(1).says("error[H0204]");
    Sandbox::with(right).halo(&["check", "--strict", "."]).exits(0);
    Sandbox::new().halo(&["explain", "H9999"]).exits(2).says("there is no diagnostic `H9999`");
}
