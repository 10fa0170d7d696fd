//! Examples, history and the richer types, as each API receives them.

use serde_json::{Value, json};

use super::script::{APIS, Api, Says};
use super::structured::schema_in;
use crate::support::Server;

const CHAT: &str = r#"
    policy Private: Redact(Email)
    agent A [openai/m] requires Private
    pipeline Main(said: String) -> String:
      said |> A.prompt(
        "Answer.",
        examples([{ input: "From eve@example.com", output: "Noted" }]),
        history([{ role: "user", content: "I am Ada" }, { role: "assistant", content: "Is it ada@example.com?" }]),
      )"#;

/// The role and the text of each turn.
fn turns(api: Api, body: &Value) -> Vec<(String, String)> {
    let list = &body[["messages", "input", "messages", "contents", "messages"][api as usize]];
    let turn = |turn: &Value| {
        let text = ["/content", "/content/0/text", "/parts/0/text"].iter().find_map(|at| turn.pointer(at)?.as_str());
        (turn["role"].as_str().unwrap().into(), text.unwrap().into())
    };
    list.as_array().unwrap().iter().map(turn).collect()
}

#[test]
fn examples_and_history_are_screened_turns_in_a_prefix_that_rows_share() {
    for api in APIS {
        let server = Server::new(move |_| api.streams(Says::Text("Hi")));
        let sandbox = api.sandbox(CHAT, &server);
        for said in ["said=one", "said=two"] {
            assert_eq!(sandbox.run(&["--arg", said]).output(), "Hi");
        }
        let (requests, assistant) = (server.requests(), if api == Api::Gemini { "model" } else { "assistant" });
        let expected = [
            ("user", "Input:\nFrom [REDACTED:Email]"),
            (assistant, "Noted"),
            ("user", "I am Ada"),
            (assistant, "Is it [REDACTED:Email]?"),
            ("user", "Answer.\n\nInput:\none"),
        ];
        assert_eq!(turns(api, &requests[0].json()), expected.map(|(role, text)| (role.into(), text.into())), "{api:?}");
        let [one, two] = [0, 1].map(|row| String::from_utf8(requests[row].body.clone()).unwrap());
        assert_eq!(one.replace(r"Input:\none", r"Input:\ntwo"), two, "{api:?}");
    }
}

#[test]
fn a_blocked_example_or_turn_is_never_sent() {
    for other in ["eve@example.com", "ada@example.com"] {
        let source = CHAT.replace("Redact", "Block").replace(other, "somebody");
        let server = Server::replies(&["Hi"]);
        Api::Chat.sandbox(&source, &server).run(&["--arg", "said=one"]).error("PolicyViolation");
        assert!(server.requests().is_empty());
    }
}

const TRIAGE: &str = r#"
    type Level =
      | "low" /// Cosmetic.
      | "high" /// An outage.
    schema Triage { team: String, level: Level, due: Date, tries: Integer = 3 }
    policy Native: Structured(auto)
    agent A [openai/m] requires Native
    pipeline Main() -> Triage:
      "Hello" |> A.prompt("Sort.") as triage: Triage
        @oneOf(team: [{ name: "billing", description: "Money." }, { name: "bugs", description: "Faults." }])"#;

#[test]
fn options_descriptions_dates_and_defaults_survive_each_dialect() {
    for api in APIS {
        let is_strict = matches!(api, Api::Chat | Api::Responses);
        let tries = if is_strict { r#", "tries": null"# } else { "" };
        let reply = format!(r#"{{"team": "bugs", "level": "low", "due": "2025-01-31"{tries}}}"#);
        let (outcome, server, _sandbox) = api.run(TRIAGE, [api.streams(Says::Text(&reply))]);
        assert_eq!(outcome.output(), json!({ "team": "bugs", "level": "low", "due": "2025-01-31", "tries": 3 }));

        let schema = schema_in(api, &server.requests()[0].json());
        let fields = &schema["properties"];
        assert_eq!(fields["team"]["enum"], json!(["billing", "bugs"]), "{api:?}");
        let said =
            [("team", "Money."), ("level", "An outage."), ("due", r#"format: \"date\""#), ("tries", "default: 3")];
        for (field, words) in said {
            assert!(fields[field].to_string().contains(words), "{api:?}: {schema}");
        }
        assert!(!schema.to_string().contains(r#""default":"#), "{api:?}: {schema}");
        assert_eq!(schema["required"].as_array().unwrap().len(), if is_strict { 4 } else { 3 }, "{api:?}");
    }
}
