//! Times reading, repairing and validating replies, and prints the figures as one JSON object.
//!
//! `--inputs DIR` also saves each reply and its value, so that other tools can be given the same
//! work. `--only NAME` runs one case, for a profiler.
#![allow(clippy::disallowed_types, clippy::disallowed_methods, clippy::disallowed_macros)]

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use halo_check::ir::OutputRules;
use halo_core::decode::Decoder;
use halo_core::event::Site;
use serde_json::{Map, Value, json};

const PROGRAM: &str = include_str!("report.halo");

const SIZES: [(&str, usize); 4] = [("1kb", 1_000), ("10kb", 10_000), ("1mb", 1_000_000), ("10mb", 10_000_000)];

/// The cases take turns, so that a machine whose speed drifts slows all alike.
const ROUNDS: usize = 9;

/// Each is repeated to 8 MB after its first part, and has to be refused.
const HOSTILE: [(&str, &str, &str); 10] = [
    ("open_braces", "", "{"),
    ("open_brackets", "", "["),
    ("open_quotes", "", "\""),
    ("open_objects", "", "{\"a\":"),
    ("inner_quotes", "{\"title\": \"", "a \"b\" "),
    ("small_lists", "", "[1]"),
    ("small_objects", "", "{a:1} "),
    ("broken_objects", "", "{\"a\":}"),
    ("prose_braces", "", "{a "),
    ("reasoning_ends", "", "</think>"),
];

fn order(index: usize) -> Value {
    json!({
        "id": 10_000 + index,
        "customer": format!("Customer number {index} of the northern depot"),
        "status": (["open", "paid", "sent"][index % 3]),
        "total": (index % 900) as f64 + 10.25,
        "gift": index.is_multiple_of(4),
        "tags": ["web", "priority"],
        "note": index.is_multiple_of(2).then_some("Leave the parcel with the neighbour at number 12, who is usually in."),
    })
}

/// The order with a bare key, single quotes, a Python literal, a comment and trailing commas.
fn messy_order(order: &Value) -> String {
    let Value::String(status) = &order["status"] else { return String::new() };
    let gift = if order["gift"] == true { "True" } else { "False" };
    let [id, customer, total, note] = ["id", "customer", "total", "note"].map(|field| &order[field]);
    format!(
        "    {{\n      id: {id},\n      \"customer\": {customer},\n      \"status\": '{status}',\n      \
         \"total\": {total}, // with tax\n      \"gift\": {gift},\n      \"tags\": [\"web\", \"priority\",],\n      \
         \"note\": {note},\n    }},\n"
    )
}

/// A reply of at least this many bytes, and its value.
fn reply(messy: bool, bytes: usize) -> (String, Value) {
    let (mut orders, mut body) = (Vec::new(), String::new());
    while body.len() < bytes {
        let order = order(orders.len());
        body += &if messy { messy_order(&order) } else { order.to_string() };
        orders.push(order);
    }
    let value = json!({"title": "Orders", "orders": orders});
    let text = match messy {
        true => format!(
            "Here is the report:\n\n```json\n{{\n  \"title\": \"Orders\",\n  \"orders\": [\n{body}  ]\n}}\n```\n"
        ),
        false => value.to_string(),
    };
    (text, value)
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// The median of as many runs as fit in a twentieth of a second, and of one at least.
fn time(work: impl Fn()) -> Duration {
    let started = Instant::now();
    let mut times = Vec::new();
    while times.is_empty() || started.elapsed() < Duration::from_millis(50) {
        let started = Instant::now();
        work();
        times.push(started.elapsed());
    }
    median(times)
}

fn main() -> Result<(), Box<dyn Error>> {
    let option = |flag: &str| std::env::args().skip_while(|argument| argument != flag).nth(1);
    let (inputs, only) = (option("--inputs"), option("--only"));
    let is_wanted = |name: &str| only.as_ref().is_none_or(|only| only == name);

    let program = halo_check::check_text(PROGRAM).program.ok_or("the program does not check")?;
    let expected = program.named_types.iter().find(|(name, _)| name == "Report").map(|(_, ty)| *ty);
    let (strict, site) = (OutputRules::default(), Site::default());
    let decode = |messy: bool, text: &str| {
        let rules = if messy { &program.named_policies[0].1.output } else { &strict };
        let types = &program.types;
        Decoder { types, rules, expected, validates: true, null_means_absent: false, shape_only: false, tokens: None }
            .decode(text, &site)
    };

    let mut cases = Vec::new();
    for (kind, messy) in [("messy", true), ("clean", false)] {
        for (name, bytes) in SIZES.map(|(size, bytes)| (format!("{kind}_{size}"), bytes)) {
            if !is_wanted(&name) {
                continue;
            }
            let (text, value) = reply(messy, bytes);
            if serde_json::to_value(decode(messy, &text).value?)? != value {
                return Err(format!("{name} decodes to a wrong value").into());
            }
            if let Some(folder) = inputs.as_ref().map(Path::new) {
                std::fs::create_dir_all(folder)?;
                std::fs::write(folder.join(format!("{name}.txt")), &text)?;
                std::fs::write(folder.join(format!("{name}.json")), value.to_string())?;
            }
            cases.push((name, messy, text, Vec::new()));
        }
    }
    for (name, first, repeated) in HOSTILE.into_iter().filter(|(name, ..)| is_wanted(name)) {
        let text = format!("{first}{}", repeated.repeat(8_000_000 / repeated.len()));
        if decode(true, &text).value.is_ok() {
            return Err(format!("{name} was accepted").into());
        }
        cases.push((name.into(), true, text, Vec::new()));
    }

    for _ in 0..ROUNDS {
        for (_, messy, text, times) in &mut cases {
            times.push(time(|| drop(black_box(decode(*messy, black_box(text))))));
        }
    }
    let mut figures = Map::new();
    for (name, _, text, times) in cases {
        figures.insert(name, json!({"bytes": text.len(), "micros": median(times).as_nanos() as f64 / 1000.0}));
    }
    println!("{:#}", Value::Object(figures));
    Ok(())
}
