//! Where the playground says that a reply's answer, repairs and issues lie, and a result's evidence.

use serde_json::{Value, json};

use super::playground::Page;
use crate::support::{Sandbox, Server, json_lines};

const TYPES: &str = "schema Count { n: Integer, note: String? }\nagent A [openai/gpt-6-luna]\n";

fn at(text: &Value, range: &Value) -> String {
    let [start, end] = [0, 1].map(|index| range[index].as_u64().unwrap() as usize);
    String::from_utf16(&text.as_str().unwrap().encode_utf16().collect::<Vec<_>>()[start..end]).unwrap()
}

fn tried(page: &Page, ty: &str, reply: &str) -> Value {
    let draft = json!({ "document": "Welcome", "source": format!("{TYPES}type Counts = Array<Count>") });
    let trial = json!({ "reply": reply, "expected": { "draft": draft, "name": ty } });
    page.send("POST /api/decode", &trial).is(200)[6]["reply"].take()
}

fn marks(reply: &Value) -> Vec<String> {
    let ranges = reply["changes"].as_array().unwrap().iter().map(|change| &change["range"]);
    ranges.filter(|range| !range.is_null()).map(|range| at(&reply["text"], range)).collect()
}

fn finished(page: &Page, source: &str) -> (String, Value) {
    let path = format!("GET /api/runs/{}", json_lines(&page.run(source).body)[0]["run"].as_str().unwrap());
    (path.clone(), page.send(&path, &json!({})).is(200))
}

#[test]
fn each_repair_is_marked_where_it_was_made() {
    let sandbox = Sandbox::new();
    let page = Page::open(&sandbox, &[]);
    for (reply, expected) in [
        (r#"<think>{"n": "1", "note": "a draft"}</think>😀 {"n": "2"}"#, &[r#""2""#][..]),
        (r#"Use {"n": <number>, "note": "<text>"}: {"n": "2"}"#, &[r#""2""#]),
        ("{\"n\": \"2\", # it's {odd\n}", &["# it's {odd", ",", r#""2""#]),
        (r#"{"note": "http://a.example/b" "n": "2"}"#, &["", r#""2""#]),
        ("> ```json\n> {\n>   n: \"2\"\n> }\n> ```", &["n", r#""2""#]),
        ("{\"note\": \"a\nb\", \"n\"：\"2\"}", &["：", "\"a\nb\"", r#""2""#]),
        (r#"{"note": "the "big" one", 'n': 2}"#, &[r#""the "big" one""#, "'n'"]),
    ] {
        assert_eq!(marks(&tried(&page, "Count", reply)), expected, "{reply}");
    }
    let thought = tried(&page, "Count", r#"<think>{"n": 1, "note": "a draft"}</think>{"n": 2}"#);
    assert_eq!(at(&thought["text"], &thought["answer"]), r#"{"n": 2}"#);
    assert_eq!(marks(&tried(&page, "Counts", "{\"n\": 1}\n{\"n\": \"2\"}")), [r#""2""#]);

    let many = tried(&page, "Counts", &json!(vec![json!({ "n": "1" }); 250]).to_string());
    assert_eq!((marks(&many).len(), &many["unlisted_changes"]), (100, &json!(150)));
    let wrong = tried(&page, "Counts", r#"Here: [{"n": true}, {"note": "x"}]"#);
    assert_eq!(wrong["issue_ranges"], json!([[13, 17], [20, 21]]));
}

#[test]
fn a_late_rejection_belongs_to_the_reply_that_caused_it() {
    let model = Server::replies(&[r#"{"n": 1}"#, r#"{"n": "two"}"#, r#"{"n": 3}"#]);
    let sandbox = Sandbox::new().openai(&model);
    let page = Page::open(&sandbox, &[]);
    let source = "pipeline P() -> Array<Count>: [1, 2, 3] |* each(x in current) => A.prompt() |> System.Log()";
    let (path, run) = finished(&page, &format!("{TYPES}{source}"));
    let replies = run["replies"].as_array().unwrap().iter();
    let replies: Vec<_> =
        replies.map(|it| page.send(&format!("{path}/replies/{}", it["seq"]), &json!({})).is(200)).collect();
    let rejected: Vec<_> = replies.iter().filter(|reply| !reply["error"].is_null()).collect();
    assert_eq!(rejected.len(), 1, "{run}");
    assert_eq!(at(&rejected[0]["text"], &rejected[0]["issue_ranges"][0]), r#""two""#);
}

#[test]
fn evidence_follows_its_value_through_later_stages() {
    let model = Server::replies(&[r#"[{"name": "Pen", "price": 1200}, {"name": "Ink", "price": 5}]"#]);
    let sandbox = Sandbox::new().openai(&model);
    let page = Page::open(&sandbox, &[]);
    let source = r#"@quoted
        schema Item { name: String, price: Number }
        agent A [openai/gpt-6-luna]
        pipeline P(text: String) -> Array<Item>: text |> A.prompt() as items: Array<Item> |> sort(by: it => it.price)"#;
    let fields = json!({ "text": "😀 PEN $1,200.00, ink five" });
    let launch = json!({ "document": "Welcome", "source": source, "pipeline": "P", "fields": fields });
    let id = json_lines(&page.send("POST /api/runs", &launch).body)[0]["run"].take();
    let run = page.send(&format!("GET /api/runs/{}", id.as_str().unwrap()), &json!({})).is(200);
    let items = run["result"]["fields"]["items"].as_array().unwrap().iter();
    let quoted = items.flat_map(|item| item["fields"].as_array().unwrap()).map(|field| {
        let quote = &run["input"]["quotes"][field["node"]["quote"].as_u64().unwrap() as usize];
        at(&run["input"]["sources"][0]["text"], &quote["place"]["range"])
    });
    assert_eq!(quoted.collect::<Vec<_>>(), ["ink", "five", "PEN", "1,200.00"]);
}
