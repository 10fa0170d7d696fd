//! `eval` blocks.

use serde_json::json;

use super::{assert_near, echo, program};
use crate::support::shouter::marked;
use crate::support::{Reply, Sandbox, Server};

const TYPES: &str = "type Result = String\nschema Row { text: String, expected: String }";
const ROWS: &str = "text,expected\nfour,four\nsix,ten\nten,ten\none,one\n";

fn with_block(statements: &str) -> Sandbox {
    let block =
        format!("eval \"words\" {{\n  rows \"./rows.csv\" as row: Row\n  run Read(text: row.text)\n{statements}\n}}\n");
    Sandbox::with(&(program(TYPES) + &block)).file("rows.csv", ROWS)
}

#[test]
fn scores_are_any_expression_and_a_failed_expectation_exits_1() {
    let server = echo();
    let scores = "score right: output == row.expected\nscore length: size(output)\nexpect (max(length) == 4)";
    let sandbox = with_block(&format!("{scores}\nexpect (mean(right) >= 0.75)")).openai(&server);
    let report = sandbox.halo(&["eval", "main.halo", "--json"]).exits(0).json()["evals"][0].take();
    for (score, figures) in [("right", [0.75, 0.301, 0.954]), ("length", [3.25, 2.4545, 4.0455])] {
        ["mean", "low", "high"]
            .iter()
            .zip(figures)
            .for_each(|(key, it)| assert_near(&report["scores"][score][key], it));
    }
    assert_eq!(report["worst"][0]["line"], 3);
    assert_eq!(report["worst"][0]["differences"], json!([{ "field": "right", "expected": "ten", "given": "six" }]));

    let sandbox = with_block(&format!("{scores}\nexpect (mean(right) >= 0.9)")).openai(&server);
    sandbox.halo(&["eval", "main.halo"]).exits(1).says("`mean(right) >= 0.9` does not hold").says("0.75");
}

#[test]
fn a_judge_keeps_its_own_model_and_one_that_fails_scores_0() {
    let server = Server::new(|request| match (request.json()["model"] == "judge", marked(request)) {
        (true, word) => Reply::text(if word == "six" { "perhaps" } else { "true" }),
        (false, word) => Reply::text(&word),
    });
    let judge =
        "agent Critic [openai/judge]\npipeline Fine(word: String) -> Boolean:\n  Critic.prompt(\"<<{{word}}>>\")";
    let sandbox = with_block("score fine: Fine(word: output)").openai(&server);
    let source = sandbox.read("main.halo") + judge;
    let sandbox = sandbox.file("main.halo", source);
    let report =
        sandbox.halo(&["eval", "main.halo", "--json", "--model", "openai/other"]).exits(0).json()["evals"][0].take();
    assert_near(&report["scores"]["fine"]["mean"], 0.75);
    assert_eq!((&report["failed"], &report["unscored"]), (&json!(0), &json!(1)));
    assert_eq!(server.requests().iter().filter(|request| request.json()["model"] == "judge").count(), 4);
    // A judge is not what `halo run` means.
    assert_eq!(sandbox.run(&["--arg", "text=two"]).output(), "two");
}

#[test]
fn one_block_is_chosen_by_name_and_its_rows_can_be_replaced() {
    let block = |name: &str| {
        format!("eval \"{name}\" {{ rows \"./{name}.csv\" as row: Row run Twice(row.n) score s: output }}\n")
    };
    let source =
        format!("schema Row {{ n: Number }}\npipeline Twice(n: Number) -> Number: n * 2\n{}{}", block("a"), block("b"));
    let sandbox = Sandbox::new().file("in/main.halo", source).file("in/a.csv", "n\n1\n").file("in/b.csv", "n\n2\n");
    let means = |args: &[&str]| -> Vec<f64> {
        let report = sandbox.halo(&[&["eval", "in/main.halo", "--json"], args].concat()).exits(0).json();
        report["evals"].as_array().unwrap().iter().map(|eval| eval["scores"]["s"]["mean"].as_f64().unwrap()).collect()
    };
    assert_eq!(means(&[]), [2.0, 4.0]);
    assert_eq!(means(&["--name", "b"]), [4.0]);
    assert_eq!(means(&["--name", "b", "--rows", "in/a.csv"]), [2.0]);
    sandbox.halo(&["eval", "in/main.halo", "--name", "c"]).exits(2).says("\"a\", \"b\"");
    sandbox.halo(&["eval", "in/main.halo", "--arg", "n=1"]).exits(2).says("go with --label");
}

#[test]
fn a_row_that_does_not_fit_its_schema_is_reported_with_its_line() {
    let server = echo();
    let sandbox = with_block("score s: true").file("rows.jsonl", "{\"text\": \"a\", \"expected\": 1}").openai(&server);
    sandbox.halo(&["eval", "main.halo", "--rows", "rows.jsonl"]).exits(2).says("line 1: the row does not fit `Row`");
    assert!(server.requests().is_empty());
}

#[test]
fn the_checker_finds_a_blocks_mistakes() {
    with_block("score right: output == row.expected").halo(&["check", "--strict", "main.halo"]).exits(0);
    for (statements, expected) in [
        ("", "this evaluation has no `score`"),
        ("score s: output", "H0703"),
        ("score s: output == row.expcted", "expected"),
        ("score s: Read(output) == \"a\"", "has to be the whole score"),
        ("score s: true\nscore s: false", "the score `s` is given twice"),
        ("score s: true\nrun Read(text: \"a\")", "only one `run`"),
        ("score right: true\nexpect (mean(rihgt) > 0)", "`right`"),
        ("score s: true\nexpect (output == \"a\")", "`output`"),
        ("score s:\nscore t: true", "expected a Boolean, a number or a call"),
    ] {
        let outcome = with_block(statements).halo(&["check", "main.halo"]).exits(1);
        assert!(format!("{}{}", outcome.stdout, outcome.stderr).contains(expected), "{statements}: {outcome:?}");
    }
}

#[test]
fn the_new_words_are_not_reserved_and_a_block_is_formatted() {
    let pipeline = "schema Row {\n  score: Number\n}\n\n\
                    pipeline Sum(eval: Number, rows: Number, score: Number) -> Number:\n  eval + rows + score\n\n";
    let messy = "eval   \"sums\"{rows \"./r.csv\"as rows :Row // Few.\nrun Sum(1,2,rows.score) \
                 score  score :output==rows.score+3 expect(mean(score)==1)}";
    let sandbox = Sandbox::with(&format!("{pipeline}{messy}")).file("r.csv", "score\n4\n");
    sandbox.halo(&["fmt", "main.halo"]).exits(0);
    let tidy = "eval \"sums\" {\n  rows \"./r.csv\" as rows: Row // Few.\n  run Sum(1, 2, rows.score)\n  \
                score score: output == rows.score + 3\n  expect (mean(score) == 1)\n}\n";
    assert_eq!(sandbox.read("main.halo"), format!("{pipeline}{tidy}"));
    assert_eq!(halo_syntax::meaning(&sandbox.read("main.halo")), halo_syntax::meaning(pipeline));
    sandbox.halo(&["eval", "main.halo"]).exits(0);
}

#[test]
fn a_new_project_has_an_evaluation() {
    let server = Server::new(|_| Reply::text(r#"{"name": "Tomas Berg", "age": 29, "city": "Malmo"}"#));
    let sandbox = Sandbox::new().openai(&server);
    sandbox.halo(&["init"]).exits(0);
    let report = sandbox.halo(&["eval", "main.halo", "--model", "openai/scripted", "--json"]).exits(1).json();
    assert_near(&report["evals"][0]["scores"]["city"]["mean"], 0.2);
}

#[test]
fn the_new_words_are_keywords_only_in_a_block() {
    let source = "pipeline P(eval: Number, score: Number, rows: Number):\n  score as n\n    |> System.Value(eval + rows)\n\
                  eval \"e\" {\n  rows \"r.csv\" as row: Row\n  score s: true\n}";
    let runs = halo_syntax::highlight(source).into_iter();
    let keywords = runs.filter(|(_, kind)| *kind == halo_syntax::Highlight::Keyword).map(|(range, _)| &source[range]);
    assert_eq!(keywords.collect::<Vec<_>>(), ["pipeline", "as", "eval", "rows", "as", "score", "true"]);
}

#[test]
fn a_failed_row_never_beats_an_answer() {
    let server = Server::new(|request| match marked(request).as_str() {
        "one" => Reply::json(400, &json!({})),
        text => Reply::text(text),
    });
    let sandbox = with_block("score error: 0 - size(output)\nexpect (mean(error) > -3)").openai(&server);
    let report = sandbox.halo(&["eval", "main.halo", "--json"]).exits(1).json()["evals"][0].take();
    assert_near(&report["scores"]["error"]["mean"], -3.5);
}
