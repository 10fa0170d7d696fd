//! Replies that even the most tolerant `Repair` has to refuse, each with its cause.

use crate::support::{FULL, refuses};

/// In each reply, `@` stands for a valid `Note`.
#[track_caller]
fn refuses_all(ty: &str, cause: &str, replies: &[&str]) {
    let replies: Vec<_> = replies.iter().map(|reply| reply.replace('@', r#"{"text": "hi"}"#)).collect();
    refuses(FULL, &replies.iter().map(|reply| (ty, reply.as_str(), cause)).collect::<Vec<_>>());
}

#[test]
fn cut_off() {
    let replies = [
        r#"{"text": "hi""#,
        r#"{"text": "hi", "#,
        r#"{"text": "hi", "n": 12"#,
        r#"{"text": "hi", "n": 1."#,
        r#"{"text": "hi", "n": tr"#,
        r#"{"text": "hi" /* and"#,
        r#"{"text": "hi" // }"#,
        r#"{"text": "a \ud83d"#,
        r#"{"text": "an open {brace}"#,
        r#"{"text": "it is "good"#,
        r#"{"text": "x = {"a": "b"}"#,
        "```json\n{\"text\": \"and then\n```",
        "[@",
        "[@, @,",
        r#"{"notes": [@], "more": "#,
        r#"{'outer': 'see @ and"#,
        r#"@ No, wait: {"text": "hel"#,
        r#"@ {"#,
        r#""{\"text\": \"hi\"}"#,
    ];
    refuses_all("Note", "cut off", &replies);
    refuses_all("Any", "cut off", &replies);
    refuses_all("Note", "cut off", &[r#""{\"text\": \"hi\"""#]);
}

#[test]
fn brackets_that_do_not_match() {
    let replies = [
        "```json\n{\"text\": \"hi\"\n```\nDone.",
        r#"{"a": [@}"#,
        r#"{"a": [1, 2}, "b": @}"#,
        r#"{"text": "hi"]"#,
        r#"{"text": "hi"}, "more": 1}"#,
        r#"{"text": "hi"}, "more": "#,
        r#"{"text": "close with "}" always"}"#,
        r#"{"text": "a "}, b"}"#,
        r#""id": 1, "note": @"#,
    ];
    refuses_all("Note", "cannot recover", &replies);
}

#[test]
fn a_part_of_a_broken_or_different_value() {
    let replies = [
        r#"{"a": ???, "note": @}"#,
        r#"{"a": NaN, "note": @}"#,
        r#"{a b: 1, note: @}"#,
        "[1, ???, @]",
        "[??? @]",
        r#"{"result": @}"#,
        "[@]",
        "[@, ...]",
    ];
    refuses_all("Note", "", &replies);
    refuses_all("Any", "", &[r#"{"score": NaN, "comment": "long enough"} as in {"a": 1}"#, "[1, ???, [2, 3]]"]);
}

#[test]
fn missing_and_unknown_fields() {
    refuses(
        FULL,
        &[
            ("Person", "{}", "$.name: expected String, found nothing"),
            ("Team", r#"{"lead": {"name": "Ada"}}"#, "$.lead.age"),
            ("Person", r#"{"name": "Ada"} {"age": 36}"#, "missing"),
            ("Person", r#"{"name": "Ada", "age": }"#, "where a value should be"),
            ("Person", "{\"name\": \"Ada\" // \"age\": 36\n}", "$.age"),
            ("Person", r#"{"Name": "Ada", "age": 36}"#, "did you mean `name`"),
            ("Note", r#"{"text": "hi", "why": null}"#, "$.why"),
            ("Note", r#"{"text": "hi" "why": "because"}"#, "$.why"),
            ("Note", r#"{"text": "hi", why: "because"}"#, "$.why"),
            ("Note", r#"{"text": "a "b" c", "why": "because"}"#, "$.why"),
        ],
    );
}

#[test]
fn two_candidates() {
    let replies = [
        r#"@{"text": "ho"}"#,
        "@\nCorrection:\n```json\n{text: 'ho',}\n```",
        r#"@ @ {"text": "Hi"}"#,
        r#"@ or "{\"text\": \"ho\"}""#,
        r#"@ [or maybe: {"text": "ho"}]"#,
        r#"@<think>hm</think>{"text": "ho"}"#,
        "@ // or {\"text\": \"ho\"}",
    ];
    refuses_all("Note", "two different values", &replies);
    refuses_all("Person", "two different", &[r#"{"name": "A", "age": 1} {"name": "A", "age": "2"}"#]);
    refuses_all("Array<Integer>", "two different", &["Either [3] or [4, 5]."]);
    refuses_all("Any", "two different", &[r#"{"a": 1} {"a": 2}"#]);
}

#[test]
fn conflicting_keys() {
    let replies =
        [r#"{"text": "a", text: "b"}"#, r#"{"text": "a", "t\u0065xt": "b"}"#, r#"{"text": null, "text": "b"}"#];
    refuses_all("Note", "$.text is given twice", &replies);
    refuses_all("Team", "", &[r#"{"lead": "{\"name\": \"A\", \"age\": 1, \"age\": 2}"}"#]);
}

#[test]
fn numbers_that_would_be_a_guess() {
    let numbers = [
        "\"1,200\"",
        "\"$5\"",
        "\"50%\"",
        "\"12 kg\"",
        "\"007\"",
        "\"0x10\"",
        "\"\"",
        "\"1/2\"",
        "\"ten\"",
        "\"NaN\"",
        "\"Infinity\"",
        "\"1e999\"",
        "1,200",
        "1 200",
        "007",
        "1_000",
        "12kg",
        "5%",
        "1/2",
        "2 + 3",
        "10-20",
        "1.2.3",
        "(5)",
        "~5",
        "NaN",
        "nan",
        "-Infinity",
        "inf",
        "1e999",
        "123456789012345678901234567890",
        "true",
        "[5]",
        "null",
    ];
    let replies = numbers.map(|number| format!(r#"{{"value": {number}}}"#));
    refuses_all("Reading", "", &replies.each_ref().map(String::as_str));
    refuses_all("Array<Integer>", "", &["[3.5]", r#"["2.000"]"#, "[1 234]", "[1,000]", "[5 -3]", "[1,,2]", "[1e30]"]);
    refuses_all("Array", "NaN or Infinity", &["[1, NaN]", "[+Infinity]", "{a: [-inf]}"]);
}

#[test]
fn no_value() {
    refuses_all("Note", "cannot recover", &["", " \n", "I can't fill in {text} [policy].", "```json\n```", "text: hi"]);
    refuses_all("Array<String>", "no JSON value", &["I can't help [content removed].", "[No results]"]);
    refuses_all("Array<Integer>", "no JSON value", &["That is not known [1].", "[1] is the only source."]);
    refuses_all("Integer", "no JSON value", &["Between 3 and 4.", "The answer is not 42"]);
    refuses_all("Level", "does not fit", &["not high", "It is high or low."]);
}

#[test]
fn placeholders() {
    let replies =
        ["{text: string}", "{text: String}", r#"{"text": ...}"#, r#"{"text": undefined}"#, r#"{"text": "hi", ...}"#];
    refuses_all("Note", "placeholder", &replies);
    refuses_all(
        "Array",
        "placeholder",
        &[r#"["a", ...]"#, r#"["a", etc.]"#, "[\"a\", // ... 40 more\n]", "[\"a\", …]"],
    );
    refuses_all(
        "Note",
        "",
        &[r#"{"text": <text>}"#, r#"{"text": "a"|"b"}"#, r#"{"text": "a" or "b"}"#, r#"{"text": N/A}"#],
    );
}

#[test]
fn a_value_only_in_reasoning() {
    let replies = [
        "@\n</think>\nI do not know.",
        "<think>@</think>",
        "<Thinking>@",
        "<reasoning>@</reasoning> No.",
        "<analysis>@</analysis> I cannot answer.",
        "<think><reflection>a</reflection>@",
        "@<think>but is it",
        "[THINK]@",
    ];
    refuses_all("Note", "reasoning", &replies);
}

#[test]
fn wrong_kinds_of_value() {
    let fields = [
        r#""name": 5"#,
        r#""name": ["A"]"#,
        r#""name": "A", "active": "yes""#,
        r#""name": "A", "active": 1"#,
        r#""name": "A", "active": "null""#,
        r#""name": "A", "tags": "a""#,
        r#""name": "A", "tags": "a, b""#,
        r#""name": "A", "tags": "[a]""#,
        r#""name": "A", "tags": "[\"a\"""#,
    ];
    let replies = fields.map(|fields| format!(r#"{{{fields}, "age": 1}}"#));
    refuses_all("Person", "does not fit", &replies.each_ref().map(String::as_str));
    refuses_all("Ticket", "$.level", &[r#"{"level": "highest"}"#, r#"{"level": "hi gh"}"#, r#"{"level": "high."}"#]);
    refuses_all(r#"Array<"Polish" | "polish">"#, "$[0]", &[r#"["POLISH"]"#]);
}

#[test]
fn strings_with_two_readings() {
    let replies = [
        r#"{"title": "open, "text": "b"}"#,
        r#"{"title": "open, "n": 1, "text": "b}"#,
        r#"{"title": "a "b", "text": "c"}"#,
        r#"{"title": "a", "text" "b"}"#,
        r#"{"title": "a" + "b"}"#,
        r#"{"title": "a"+"b"}"#,
        r#"{"title": "a" "b"}"#,
        r#"{"title": "C:\dir\", "text": "b"}"#,
        r#"{"title": "C:\data\new"}"#,
        r#"{"title": "C:\temp\logs"}"#,
        r#"{"title": "\\server\share"}"#,
        r#"{"title": "\alpha \times \beta"}"#,
        r#"{"title": "\b\d+"}"#,
        r#"{"title": "\u00e"}"#,
        r#"{"title": "\ud83d"}"#,
        "{title: Bay #4\n}",
        "{title: Hello, world}",
        r#"["a, "b", "c"]"#,
        r#"{"title": "docs\new\api"}"#,
        r#"["a""b"]"#,
        r#"["x="y" 27" "z"]"#,
        r#"{"a": "{ "z", "b": "x "y"}"#,
        r#"[{"a": "x "y"}, {"a": "z "w"}]"#,
        "[None of these, 1]",
        "[\"a\", #fff,\n \"b\"]",
    ];
    refuses_all("Any", "cannot recover", &replies);
}

#[test]
fn a_fourth_layer_of_encoding() {
    let encoded = (0..4).fold(r#"{"text": "hi"}"#.to_owned(), |text, _| serde_json::to_string(&text).unwrap());
    refuses_all("Note", "more than 3 times", &[&encoded]);
}

#[test]
fn a_broken_second_answer() {
    let first = r#"{"name":"Al","age":3}"#;
    let unquoted = format!(r#"{first} Correction: {{name:"Bo",age:4}}"#);
    refuses("Repair(minimal)", &[("Person", &unquoted, "second answer")]);
    for broken in [r#"{"name":"Bo","age":4,,}"#, r#"{"name":"Bo","age":1,000}"#, r#"{"name":"Bo","age":4]"#] {
        refuses_all(
            "Person",
            "second answer",
            &[&format!("{first} Correction: {broken}"), &format!("{broken} {first}")],
        );
    }
    refuses_all("Array<String>", "second answer", &[r#"["a"] I mean ["b",, "c"]"#]);
    refuses_all("Array<Note>", "second answer", &[r#"[@] I mean [{"text": "b"},,]"#]);
    refuses_all("Object", "second answer", &[r#"@ I mean {"b": 1,,}"#]);
}

#[test]
fn a_second_answer_that_does_not_fit() {
    let (good, bad) = (r#"{"name":"Al","age":3}"#, r#"{"name":"Bo","age":"old"}"#);
    let replies = [
        format!("Like this: {good}\nMy answer: {bad}"),
        format!(r#"{good} No, it is {{"name":"Bo"}}."#),
        format!("{bad}\nIt follows {good} from the prompt."),
    ];
    refuses_all("Person", "second answer", &replies.each_ref().map(String::as_str));
    refuses_all("Array<String>", "second answer", &[r#"["a"] I mean ["b", 5]"#]);
    refuses_all("Array<Note>", "second answer", &[r#"[@] I mean [{"text": 5}]"#]);
}

#[test]
fn a_bracket_that_closes_too_soon() {
    refuses_all("Array<Note>", "cannot recover", &["[@], @, @]", r#"[@], {"text": 5}]"#]);
    refuses_all("Array<Integer>", "cannot recover", &["[1, 2], 3, 4]", "```json\n[1, 2],\n -3]\n```"]);
    refuses_all("Note", "cannot recover", &["@, age: 36}", r#"@, {"title": "b"}]"#]);
}

#[test]
fn words_that_stand_in_for_data() {
    let lists = [
        r#"["a", "b", and more]"#,
        r#"["a", and so on]"#,
        r#"["a", truncated]"#,
        r#"["a", more]"#,
        r#"["a", "b", /* rest omitted */]"#,
        "[\"a\", \"b\" // and 40 more\n]",
        "[\"a\", # 12 other cities not shown\n]",
    ];
    refuses_all("Array<String>", "placeholder", &lists);
    refuses_all(
        "Note",
        "placeholder",
        &["{text: string or null}", "{text: your name here}", "{text: title goes here}"],
    );
}
