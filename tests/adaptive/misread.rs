//! Replies that hold a fitting value which is not the answer, or is not what the model meant to write.

use serde_json::{Value, json};

use crate::support::{Sandbox, Server};

const PROGRAM: &str = r#"
schema Pet { name: String, legs: Integer }
schema Note { text: String }
schema Home { pets: Array<Pet> }
type Pets = Array<Pet>
type Ids = Array<Integer>
type Words = Array<String>
type Size = "small" | "large"
type Remark = String?
policy Mend: Repair(full, tolerance: 2)
policy Tidy: Repair(minimal)
policy Plain: Repair(off)
"#;

const REX: &str = r#"{"name": "Rex", "legs": 4}"#;
const PIP: &str = r#"{"name": "Pip", "legs": 2}"#;

/// In a reply, `REX` and `PIP` stand for two valid pets.
fn spelt_out(reply: &str) -> String {
    reply.replace("REX", REX).replace("PIP", PIP)
}

fn decode(ty: &str, policy: &str, reply: &str) -> Value {
    let args = ["decode", "main.halo", ty, "--policy", policy, "--json"];
    Sandbox::with(PROGRAM).halo_with_stdin(&args, spelt_out(reply)).json()
}

/// Fails with every fault at once.
#[track_caller]
fn check(ty: &str, policy: &str, replies: &[&str], is_right: impl Fn(&Value) -> bool) {
    let results = replies.iter().map(|reply| (reply, decode(ty, policy, reply)));
    let faults = results.filter(|(_, result)| !is_right(result));
    let faults: Vec<_> = faults.map(|(reply, result)| format!("{reply:?} under {policy}\n  {result}")).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[track_caller]
fn gives(ty: &str, expected: &str, replies: &[&str]) {
    let expected: Value = serde_json::from_str(&spelt_out(expected)).unwrap();
    check(ty, "Mend", replies, |result| result["status"] == "completed" && result["output"] == expected);
}

/// The most tolerant setting refuses each for this cause, and with no setting the error recommends none.
#[track_caller]
fn refuses(ty: &str, cause: &str, replies: &[&str]) {
    check(ty, "Mend", replies, |result| result["error"]["message"].as_str().is_some_and(|why| why.contains(cause)));
    if ty != "Any" {
        let is_refused = |result: &Value| result["status"] == "failed" && result["error"]["help"].is_null();
        check(ty, "Plain", replies, is_refused);
    }
}

#[test]
fn a_draft_in_reasoning_is_never_the_answer_whatever_its_markers() {
    let blocks = [
        "<|channel>thought\nMaybe:\nPIP\n<channel|>",
        "<seed:think>\nPIP\n</seed:think>",
        "<|START_THINKING|>PIP<|END_THINKING|>",
        "<|inner_prefix|>Let me try this:\nPIP<|inner_suffix|>",
        "<unused94>thought\nPIP<unused95>",
        "[REASONING]\nPIP\n[/REASONING]",
        "<ponder>It could be this:\nPIP</ponder>",
        "Thinking...\nPIP\n...done thinking.\n",
        "Maybe:\nPIP\n<channel|>",
    ];
    let followed_by = |rest: &str| blocks.map(|block| format!("{block}{rest}"));
    gives("Pet", "REX", &followed_by("REX").each_ref().map(String::as_str));
    refuses("Pet", "reasoning", &followed_by("The letter names no animal.").each_ref().map(String::as_str));
    refuses("Pet", "reasoning never ends", &["<|channel>thought\nPIP", "<|START_THINKING|>\nPIP"]);
}

#[test]
fn an_answer_stands_apart_from_the_prose() {
    let replies = [
        "I found one animal, and no owner.\nREX",
        "Ein Tier wird genannt: REX",
        "Sure! REX Anything else?",
        "The animal is REX. Do you need anything else?",
        "Here is an example pet:\n```json\nREX\n```",
        "Reasoning: it barks.\nPet: REX",
        "→ REX",
        "\u{1b}[0mREX",
        "Sorry for the delay! Here is the pet in the expected format:\nREX",
        "Please find the pet below, in the format you asked for:\nREX",
        "No owner is named. The pet in JSON format:\nREX",
        "I could not find its breed, which is not asked for anyway.\n\n```json\nREX\n```",
    ];
    gives("Pet", "REX", &replies);
    gives("Ids", "[4, 9]", &["The ids: [4, 9]", "As [1] shows, there are two.\n[4, 9]"]);

    let replies = [
        "The letter is about rent. A typical record reads REX.",
        "At first I read it as REX, but that is the neighbour's.",
        "Der Brief nennt kein Tier, sonst stünde hier REX.",
    ];
    refuses("Pet", "inside a sentence", &replies);
    let replies = ["Two studies [3, 8] disagree about it.", "Nobody knows. [3, 8]", "[3, 8] are my sources."];
    refuses("Ids", "inside a sentence", &replies);
    refuses("Words", "inside a sentence", &[r#"The column takes values in ["a", "b"] and is empty here."#]);
}

#[test]
fn an_example_in_a_refusal_is_not_the_answer() {
    let replies = [
        "Sorry, the letter names no pet. For example: REX",
        "I can't answer that. The expected format is:\n```json\nREX\n```",
        "There is no animal here. If there were, it would look like this:\nREX",
        "Please send the letter, and I will return something like REX.",
        "I need the letter first. For instance: REX",
        "There is no pet here. A valid answer would be:\nREX",
        "Could you paste the letter? I will answer in this form: REX",
        "The letter is about rent. Format: REX",
        "Thinking:\nREX\nActually no, the letter is about rent.",
        "1. Draft: REX\n2. That is the neighbour's.",
    ];
    refuses("Pet", "as an example", &replies);
    refuses("Ids", "as an example", &["I found no ids. See the sources: [3, 8]", "Sources: [3, 8]\nI found no ids."]);
}

#[test]
fn a_field_of_another_format_is_not_the_answer() {
    let replies = [
        "name: Tom\nlegs: 4\nfriend: REX",
        "friend: REX\nname: Tom",
        "```yaml\nfriend: REX\n```",
        "name = \"Tom\"\nfriend = REX",
        "- **Name:** Tom\n- **Friend:** REX",
        "name: Tom\nfriend:\n  REX",
        "[tom]\nfriend = REX",
        "Pet(name=\"Tom\", friend=REX)",
    ];
    refuses("Pet", "larger record", &replies);
    refuses("Pets", "larger record", &["- name: Tom\n  legs: 4\n  kittens: []", "pets:\n- name: Tom\n  toys: []\n"]);
    refuses("Words", "cannot recover", &["- [ ] feed Tom\n- [x] walk Rex", "To do: [ ] feed Tom", "[ ] feed Tom"]);
}

#[test]
fn no_record_is_left_behind() {
    refuses("Any", "two different values", &["REX\nPIP\n{\"name\": \"Marmalade\"}", "[1, 2]\n[3, 4, 5]"]);
    refuses("Pets", "outside the list", &["[REX]\nPIP", "PIP\n[REX]", "```json\n[REX]\n```\nAnd also: PIP"]);
    refuses("Home", "outside the list", &["{\"pets\": [REX]}\nPIP"]);
    gives("Home", r#"{"pets": [REX]}"#, &["{\"pets\": [REX]}\nThe dog is REX."]);
    refuses("Words", "more data", &["[\"a\"]\n\"b\"", "[\"a\"]\n- b"]);
    let replies = [
        "[REX]\n… and 12 more.",
        "[REX]\n(remaining pets omitted)",
        "```json\n[REX]\n```\nThe list goes on like this.",
        "[REX]\nThis list is incomplete.",
        "Here are only the first 2:\n[REX, PIP]",
    ];
    refuses("Pets", "left out", &replies);
    gives("Pets", "[REX, PIP]", &["[REX, PIP]\nThe dog is REX.", "[REX, PIP]\nAsk if you need more detail."]);
}

#[test]
fn json_lines_are_a_list_where_one_is_expected() {
    gives("Pets", "[REX, PIP]", &["REX\nPIP", "REX,\r\nPIP\r\n", "Found:\n```jsonl\nREX\nPIP\n```"]);
    gives("Pets", "[REX, PIP, REX]", &["REX\nPIP\nREX"]);
    let replies = ["REX", "REX\nPIP\n{\"name\": \"To", "REX\nPIP,", "REX\nor maybe\nPIP", "REX\nPIP\n{\"name\": 1}"];
    refuses("Pets", "", &replies);
    refuses("Pets", "left out", &["REX\nPIP\n..."]);
}

#[test]
fn a_backslash_is_never_lost() {
    let written = [
        r"half is \frac{1}{2}",
        r"$\beta = 2$",
        r"3 \times 4",
        r"$a \neq b$",
        r"x \rightarrow y",
        r"C:\temp",
        r".\temp",
        r"\\server\network",
        r"src\tests\new.py",
        r"c:\new folder",
        r"see C:\notes.txt",
        r"saved in D:\reports",
        "set -e\nmake \\\n  all",
        "make \\\n  all",
        r#"it says \\"go\\" twice"#,
    ];
    let replies = written.map(|text| format!(r#"{{"text": "{text}"}}"#));
    refuses("Note", "backslash", &replies.each_ref().map(String::as_str));
    for text in [
        "a\tb\nthen\rnext",
        "src\nlib\nmain.py",
        "end\u{c}Page 2",
        "Option C:\nnone",
        "$5\nto $6",
        r"$\frac{1}{2}$ in C:\temp",
    ] {
        let reply = json!({ "text": text }).to_string();
        gives("Note", &reply, &[&reply]);
    }
}

#[test]
fn a_string_in_backticks_is_read_unless_it_has_two_readings() {
    gives("Note", r#"{"text": "say \"hi\"\n\\d"}"#, &["{text: `say \"hi\"\n\\d`}"]);
    refuses("Note", "", &["{text: `Dear ${name}`}", r"{text: `a\nb`}", "{text: `a` + `b`}"]);
}

#[test]
fn one_word_may_be_decorated() {
    let replies = ["**large**", "`large`", "Large.", "Size: large", "**Size:** large", "Final answer: **large**."];
    gives("Size", "\"large\"", &replies);
    gives("Integer", "12", &["**12**", "Count: 12", r"$\boxed{12}$"]);
    gives("Boolean", "false", &["False.", "Answer: false"]);
    let replies = ["Not: large", "Example: large", "small: large", "large?", "large...", "~~large~~", "It is large."];
    refuses("Size", "", &replies);
}

#[test]
fn an_empty_list_may_have_a_remark() {
    gives("Words", "[]", &["[] // none", "[] # none", "[] /* none */", "[] (the letter names none)"]);
}

#[test]
fn null_is_no_text_where_a_string_is_optional() {
    for policy in ["Mend", "Plain"] {
        let gives = |text: Value| move |result: &Value| result["status"] == "completed" && result["output"] == text;
        check("Remark", policy, &["null", "null\n", "```json\nnull\n```"], gives(Value::Null));
        check("Remark", policy, &["null and void"], gives("null and void".into()));
        check("String", policy, &["null"], gives("null".into()));
    }
}

#[test]
fn a_setting_that_reads_less_of_the_reply_takes_no_part_of_it() {
    check("Pet", "Tidy", &["REX\nI mean {name: 'Pip', legs: 2}"], |result| result["status"] == "failed");
    check("Any", "Tidy", &["REX\n{name: 'Pip'}"], |result| result["status"] == "failed");
    let help = &decode("Pets", "Plain", "REX\nPIP")["error"]["help"];
    assert!(help.as_str().unwrap().contains("`Repair(minimal)`"), "{help}");
}

#[test]
fn a_run_asks_again_rather_than_return_an_example() {
    let server = Server::replies(&[&spelt_out("I see no pet. An answer would look like PIP."), REX]);
    let main = "@correct(1) agent Vet [openai/m] requires Mend\npipeline Main() -> Pet: \"Rex\" |> Vet.describe()";
    let sandbox = Sandbox::with(&format!("{PROGRAM}{main}")).openai(&server);
    assert_eq!(sandbox.run(&[]).output(), json!({ "name": "Rex", "legs": 4 }));
}
