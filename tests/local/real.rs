//! The real SmolLM2 models. `.ci/suites/local.sh` runs these with a release build.

use serde_json::json;

use crate::support::{Outcome, Sandbox, repo};

/// The sandbox gets this machine's way to the hub, and its cache.
pub fn online(sandbox: Sandbox) -> Sandbox {
    let names = ["HF_HOME", "HF_ENDPOINT", "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTPS_PROXY", "https_proxy"];
    names.into_iter().fold(sandbox, |sandbox, name| match std::env::var_os(name) {
        Some(value) => sandbox.env(name, value),
        None => sandbox,
    })
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn the_reference_program_runs_with_no_key() {
    let example = repo("examples/36-struct-validation.halo");
    let bio = "bio=Grace Mbeki, 58, is a doctor. She sees patients every day.";
    let profile = online(Sandbox::new())
        .halo(&["run", example.to_str().unwrap(), "--arg", bio])
        .exits(0)
        .says("local/default")
        .json();
    assert_eq!((&profile["name"], &profile["age"]), (&json!("Grace Mbeki"), &json!(58)));
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn a_fact_is_recalled_from_a_thousand_tokens_back() {
    let source = r#"
        agent Reader [local/default, max_tokens: 60]
        pipeline Recall(notes: String) -> String: "{{notes}}\n\nWhat is the door code?" |> Reader.prompt()"#;
    let notes = format!(
        "notes=The door code is 4817. {}",
        "The weather was mild and nothing else happened that day. ".repeat(90)
    );
    let answer = online(Sandbox::with(source)).run(&["--arg", &notes]).output();
    assert!(answer.as_str().unwrap().contains("4817"), "{answer}");
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn the_default_model_converges_on_a_tool_call() {
    let source = r#"
        tool Orch : Signals(mark_done)
        agent Worker [local/default]
          equips Orch
        pipeline Converge(goal: String):
          goal
            |> Worker.work("Reach the goal, then call mark_done.", tools: [Orch])
            |<> until(Worker, ('mark_done' in tools_called), max_cycles: 3, reason: "the agent called mark_done")"#;
    let sandbox = online(Sandbox::with(source));
    sandbox.run(&["--arg", "goal=Say hello"]).exits(0);
    assert_eq!(sandbox.events("workflow_terminated")[0]["cycle"], 1);
}

const BOOKING: &str = r#"
    schema Booking { guest: String?, people: Integer?, city: String?, day: String? }
    agent Reader [local/default]
    pipeline Read(text: String) -> Booking: text |> Reader.prompt("Extract the booking.")"#;

fn read(source: &str, text: &str) -> Outcome {
    online(Sandbox::with(source)).run(&["--arg", &format!("text={text}")])
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn optional_fields_hold_what_the_input_gives_and_nothing_else() {
    let nulls = json!({ "guest": null, "people": null, "city": null, "day": null });
    assert_eq!(read(BOOKING, "Book a table.").output(), nulls);
    let booking = read(BOOKING, "A table for 6 people in Leeds on Friday, please.").output();
    assert_eq!(booking, json!({ "guest": null, "people": 6, "city": "Leeds", "day": "Friday" }));
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn the_invoice_example_quotes_a_list_of_objects() {
    let example = repo("examples/37-invoice.halo");
    let invoice = online(Sandbox::new()).halo(&["run", example.to_str().unwrap()]).exits(0).json();
    let lines = json!([{ "item": "Paper", "amount": 12 }, { "item": "Ink", "amount": 30 }]);
    assert_eq!(invoice, json!({ "lines": lines, "total": 42 }));
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn a_quoted_list_has_every_item() {
    let source = r#"
        schema Party { guests: Array<String> @quoted }
        agent Reader [local/default]
        pipeline Read(text: String) -> Party: text |> Reader.prompt("List the guests.")"#;
    let party = read(source, "Invite Ann, Bob, Carla, Dmitri and Eve.").output();
    assert_eq!(party["guests"], json!(["Ann", "Bob", "Carla", "Dmitri", "Eve"]));
    assert_eq!(read(source, "The party is cancelled.").output()["guests"], json!([]));
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn a_true_value_that_breaks_a_bound_is_refused_and_shown() {
    let cases = [
        ("quantity: Integer @min(1) @max(100)", "How many are ordered?", "Please send us 250 chairs.", "250"),
        ("weightKg: Integer", "Copy the weight.", "The parcel weighs 12.75 kg.", "12.75"),
        (r#"sku: String @pattern("^[A-Z]{3}-\d{3}$")"#, "Copy the SKU.", "SKU ABC-12345 is in stock.", "ABC-12345"),
        ("names: Array<String> @maxLength(3)", "List every guest.", "Guests: Ann, Bob, Cy, Dee and Ed.", "5"),
    ];
    for (field, instruction, text, shown) in cases {
        let source = format!(
            "schema Found {{ {field} }}
             agent Reader [local/default]
             pipeline Read(text: String) -> Found: text |> Reader.prompt({instruction:?})"
        );
        let error = read(&source, text).error("SchemaValidationError");
        assert!(error["issues"][0]["found"].as_str().unwrap().contains(shown), "{error}");
    }
}

fn asked_for(returns: &str, instruction: &str, text: &str) -> Outcome {
    let source = format!(
        "schema Votes {{ unanimous: Boolean, votes: Array<String> }}
         agent Reader [local/default]
         pipeline Read(text: String) -> {returns}: text |> Reader.prompt({instruction:?})"
    );
    read(&source, text)
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn a_bare_number_or_list_is_the_answer_and_not_what_a_grammar_leaves() {
    assert_eq!(asked_for("Integer", "How many chairs?", "Send 250 chairs").output(), 250);
    assert_eq!(asked_for("Number", "What is the total?", "Total due: 42.75").output(), 42.75);
    let guests = asked_for("Array<String>", "List the guests.", "Invite Ann, Bob and Cy").output();
    assert_eq!(guests, json!(["Ann", "Bob", "Cy"]));
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn a_list_whose_repeats_are_data_is_never_shortened() {
    for text in [json!(vec!["yes"; 200]).to_string(), "A list of \"yes\" 200 times".into()] {
        asked_for("Votes", "List every vote.", &text).error("ProviderError");
    }
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn dates_are_copied_or_written_and_a_default_fills_a_gap() {
    let source = r#"
        schema Invoice { due: Date @quoted, currency: String = "EUR", issued: Date @derived }
        agent Reader [local/default]
        pipeline Read(text: String) -> Invoice: text |> Reader.prompt("Read the invoice.", examples([{
          input: "Issued 2 May 2021. Pay 5 USD by 9 June 2021.",
          output: { due: "2021-06-09", currency: "USD", issued: "2021-05-02" },
        }]))"#;
    let invoice = read(source, "Issued March 3, 2025. Payment is due on April 17, 2025.").output();
    assert_eq!(invoice, json!({ "due": "2025-04-17", "currency": "EUR", "issued": "2025-03-03" }));
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn one_of_forty_described_options_is_chosen() {
    let topics = "bread cheese wine shoes hats tents bikes boats cars trains lamps chairs beds rugs clocks phones \
        cameras guitars pianos books maps pens paint nails seeds roses dogs cats fish birds soap towels rings toys \
        kites skis ovens knives tea coffee";
    let teams: Vec<_> =
        topics.split(' ').map(|name| json!({ "name": name, "description": format!("Questions on {name}.") })).collect();
    let source = format!(
        "agent Router [local/default]
         pipeline Read(text: String) -> String:
           text |> Router.prompt(\"Which team answers this?\") as team: String @oneOf({})",
        json!(teams)
    );
    assert_eq!(read(&source, "A string on my guitar has snapped.").output(), "guitars");
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn a_value_is_copied_from_what_the_user_said_earlier() {
    let history = r#"history([{ role: "user", content: "A table in Leeds, please." },
        { role: "assistant", content: "On Monday? For how many?" }])"#;
    let source = BOOKING.replace(r#"booking.""#, &format!(r#"booking.", {history}"#));
    let booking = read(&source, "We are 6 people, on Friday.").output();
    assert_eq!(booking, json!({ "guest": null, "people": 6, "city": "Leeds", "day": "Friday" }));
}

/// This also downloads what `halo-infer`'s tests hold against sentence-transformers.
#[test]
#[ignore = "needs the Hugging Face hub"]
fn the_nearest_example_is_found_by_meaning_and_in_any_language() {
    let source = r#"
        agent A [openai/m]
        pipeline Main(text: String) -> String:
          text |> A.prompt(examples([
            { input: "My new kitten is very playful", output: "pets" },
            { input: "Someone took my wallet", output: "theft" },
            { input: "It has been raining for days", output: "weather" },
          ], nearest: 1))"#;
    let multilingual = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";
    for (encoder, text) in [("default", "text=I was robbed"), (multilingual, "text=У меня украли кошелёк")]
    {
        let sandbox = online(Sandbox::with(source)).env("HALO_ENCODER", encoder);
        let shown = sandbox.halo(&["prompt", "main.halo", "--json", "--arg", text]).exits(0).json();
        assert_eq!(shown["calls"][0]["messages"][1]["content"], "theft");
    }
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn the_readmes_command_gives_the_output_that_it_shows() {
    let readme = std::fs::read_to_string(repo("README.md")).unwrap();
    let command = readme.lines().find_map(|line| line.strip_prefix("cargo run --release -- ")).unwrap();
    let command = command.split('#').next().unwrap().replace("examples/", &format!("{}/", repo("examples").display()));
    let printed = online(Sandbox::new()).halo(&command.split_whitespace().collect::<Vec<_>>()).exits(0).stdout;
    let shown = readme.split("```text\n").nth(1).unwrap().split("```").next().unwrap();
    for part in shown.lines().map(str::trim).collect::<String>().split('…') {
        assert!(printed.contains(part), "{part} is not in {printed}");
    }
}
