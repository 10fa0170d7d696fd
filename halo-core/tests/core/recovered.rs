//! Replies that the most tolerant `Repair` has to recover, kind by kind.

use crate::support::{FULL, recovers};

const HI: &str = r#"{"text": "hi"}"#;
const ADA: &str = r#"{"name": "Ada", "age": 36}"#;

/// In each reply, `@` stands for a valid `Note`.
#[track_caller]
fn finds(replies: &[&str]) {
    let replies: Vec<_> = replies.iter().map(|reply| reply.replace('@', HI)).collect();
    recovers(FULL, &replies.iter().map(|reply| ("Note", reply.as_str(), HI)).collect::<Vec<_>>());
}

/// Each string as the model wrote it, and its text. It is tried first, last, and in a list.
#[track_caller]
fn reads_strings(cases: &[(&str, &str)]) {
    for (written, text) in cases {
        let json = serde_json::to_string(text).unwrap();
        for frame in [r#"{"a": @}"#, r#"{"a": @, "b": "c"}"#, "{\n  \"a\": [\n    @,\n    \"c\"\n  ]\n}"] {
            recovers(FULL, &[("Object", &frame.replace('@', written), &frame.replace('@', &json))]);
        }
    }
}

#[test]
fn what_stands_beside_the_answer_is_not_always_a_rival() {
    finds(&[
        "@, which is short",
        "@ :-}",
        "Draft: {\"text\": 5}\nFinal: @",
        r#"@ Usage: {"tokens": 5, "text": 1}"#,
        r#"@ It has no {"title": "x"}."#,
    ]);
    let ada = r#"{"name": "Ada", "age": 36}"#;
    recovers(FULL, &[("Person", &format!(r#"{ada} I am sure of {{"age": 36}}."#), ada)]);
}

#[test]
fn a_sentence_around_brackets_stays_whole_where_text_fits() {
    let ty = "String | Array<Integer>";
    recovers(FULL, &[(ty, "See [1, 2] for more.", r#""See [1, 2] for more.""#), (ty, "Here: [1, 2]", "[1, 2]")]);
}

#[test]
fn valid_text_that_looks_broken_stays() {
    let texts = [
        r#"{"text": "<think>True, None // x</think> ```json [1,] ``` “q” it's"}"#,
        r#"{"text": "{\"text\": \"inner\"}"}"#,
        r#"{"text": "C:\\new\\table \b\f"}"#,
        r#"{"text": " 42 "}"#,
        r#"{"text": "}"}"#,
    ];
    recovers(FULL, &texts.map(|text| ("Note", text, text)));
}

#[test]
fn fences() {
    finds(&[
        "```\n@\n```",
        "```json5\n@\n```\nDone.",
        "```json\n@",
        "@\n```",
        "`@`",
        "1. Result:\n   ```js\n   const result = @;\n   ```",
        "```python\nfor k in d: print(f\"{k}: {d[k]}\")\n```\n```json\n@\n```",
        "```c\nint main() { puts(\"}\"); return a[0]; }\n```\n```json\n@\n```",
        "```json\n@\n```\nStyle it:\n```css\np { color: red; }\n```",
        "```json\n@\n```\nRead it:\n```sh\njq '.[\"text\"] | {t: .}' out.json\n```",
    ]);
    reads_strings(&[("\"Run:\n```sh\nls\n```\n\"", "Run:\n```sh\nls\n```\n")]);
}

#[test]
fn prose() {
    finds(&[
        "Here's what I'd say: @. That's all, isn't it?",
        "@ I hope that \"hi\" is fine :-)",
        "**Answer:** **@**",
        "It is \"@\", I think.",
        "It is '@'.",
        "\"Hello\" was too formal, so: @",
        "结果如下：@。谢谢",
        "# Result\n\n@\n\n---\n* done",
        "42 words became: @",
        "@, which is short",
    ]);
}

#[test]
fn decoys() {
    finds(&[
        "As [1] and [2, 3] say (see [the guide](https://example.org)): @ [4]",
        "- [x] read\n- [ ] write\n@",
        "The template {{name}} and ${HOME} and {0} gave: @",
        "Scores lie in [0, 1) or (0, 1]. @",
        "An object opens with { and goes on from there: @",
        "It opens with \"{\" and ends with \"}\": @",
        "It opens with `{`:\n@\nand ends with `}`.",
        r#"The shape is {"text": ...}, so: @"#,
        r#"The shape is {"text": <string>} or { text: string }, so: @"#,
        r#"@ has the shape {"text": "a" | "b"}."#,
        r#"Not {} and not {"text": 5} but: @"#,
        r"With \frac{1}{2} and x^{2} and \[ y \]: @",
        r#"I read row["id"] and the set {"a", "b"}. @"#,
        "[Note: shortened] @ [sic]",
        "Sorry :-{ it took long. @",
        "@ :-}",
    ]);
    recovers(
        FULL,
        &[
            ("Array<Integer>", "By [1], the primes are:\n[2, 3, 5]", "[2, 3, 5]"),
            ("Array<Integer>", "The list is: [7]", "[7]"),
            ("Array<String>", "[INFO] found:\n[\"a\"]\n[END]", r#"["a"]"#),
            ("Any", r#"Given [3, 4], I made {"a": 1, "b": [2]} [1]"#, r#"{"a": 1, "b": [2]}"#),
        ],
    );
}

#[test]
fn reasoning() {
    let draft = r#"{"text": "draft"}"#;
    let replies = [
        "<THINK>#</THINK>@",
        "<think></think>@",
        "<think>#</think>\n<think>#</think>\n@",
        "<reasoning>#</reasoning><answer>@</answer>",
        "<scratchpad>#</scratchpad>@",
        "<analysis>#</analysis>\n<output>@</output>",
        "<chain_of_thought effort=\"high\">#</chain_of_thought>@",
        "[THINK]#[/THINK]@",
        "◁think▷#◁/think▷@",
        "```thinking\n#\n```\n@",
        "<|channel|>analysis<|message|>#<|end|><|start|>assistant<|channel|>final<|message|>@<|return|>",
        "<think>I end with </think> later. #\n</think>\n@",
        "<think>{\"text\": \"dra... no.</think>@",
        "Try {\"text\": \"dra... no.\n</think>\n@",
        "Try [\"a\", and # or #</think>\n@",
        "@\n<reflection>#</reflection>",
    ];
    finds(&replies.map(|reply| reply.replace('#', draft)).each_ref().map(String::as_str));
}

#[test]
fn wrappers() {
    finds(&[
        "<s>@</s>",
        "<analysis>@</analysis>",
        "<|im_start|>assistant\n@<|im_end|>",
        "<|python_tag|>@<|eom_id|>",
        "[TOOL_CALLS]@",
        "json\n@",
        "callback(@);",
        "<result><![CDATA[@]]></result>",
        "data: @\n\ndata: [DONE]",
        "{@}",
        "@}",
        "@<｜end▁of▁sentence｜>",
    ]);
}

#[test]
fn scalars_and_words() {
    recovers(
        FULL,
        &[
            ("Integer", "<think>6 times 7 [sic]</think>\n42", "42"),
            ("Integer", "<answer>42</answer>", "42"),
            ("Integer", "It comes to:\n```json\n42\n```", "42"),
            ("Integer", "\"42\"", "42"),
            ("Boolean", "True", "true"),
            ("Level", "high", r#""high""#),
            ("Level", " HIGH\n", r#""high""#),
            ("Level", "<think>low?</think>high<|im_end|>", r#""high""#),
            ("Level", "'High'", r#""high""#),
            (r#""42" | "43""#, "42", r#""42""#),
            ("Note | String", "No note, sorry.", r#""No note, sorry.""#),
            ("Note | String", r#"Here: {"text": "hi"}"#, HI),
            ("Note?", "null", "null"),
            ("String", "<think>x</think> {'a': 1,}", r#""<think>x</think> {'a': 1,}""#),
        ],
    );
}

#[test]
fn commas_and_comments() {
    let replies = [
        "{\"name\": \"Ada\", \"age\": 36 , \n }",
        "{\"name\": \"Ada\", \"age\": 36, // last\n}",
        "// the \"answer\" {as asked}\n{\"name\": \"Ada\"/* \"Eve\" */, \"age\": 36} // end",
        "{\"name\": \"Ada\" // it's \"short\"\n, \"age\": 36#years\n}",
        "{\n  # who\n  \"name\": \"Ada\"  # no \"comma\"\n  /** age\n  */ \"age\": 36}",
        r#"{"name": "Ada" "age": 36}"#,
        r#"{"age": 36"name": "Ada"}"#,
        "{name: 'Ada'\n age: 36}",
    ];
    recovers(FULL, &replies.map(|reply| ("Person", reply, ADA)));
    recovers(
        FULL,
        &[
            ("Array", r#"[{"a": 1} {"a": 2}{"a": 3}]"#, r#"[{"a": 1}, {"a": 2}, {"a": 3}]"#),
            ("Array", r#"["a" "b" true null [1] [2]]"#, r#"["a", "b", true, null, [1], [2]]"#),
            ("Array", "[1 2 3.5 -4.5\n100\n200]", "[1, 2, 3.5, -4.5, 100, 200]"),
            (
                "Object",
                r#"{"a": [1] "b": {"c": true "d": null} "e": 1}"#,
                r#"{"a": [1], "b": {"c": true, "d": null}, "e": 1}"#,
            ),
            ("Note", "{\"text\": \"https://a.org/#b /* c */\", // d\n}", r#"{"text": "https://a.org/#b /* c */"}"#),
        ],
    );
}

#[test]
fn python_and_json5() {
    reads_strings(&[
        ("'None of True'", "None of True"),
        (r"'a\xa0b\U0001F600\n'", "a\u{a0}b😀\n"),
        (r"'C:\\Users\\x'", r"C:\Users\x"),
        (r"'it\'s in C:\\new'", r"it's in C:\new"),
        ("'it's the parents' turn'", "it's the parents' turn"),
        ("'say 'no' twice'", "say 'no' twice"),
        ("'one \\\ntwo'", "one two"),
    ]);
    recovers(
        FULL,
        &[
            (
                "Object",
                "{'a': ('x', 'y'), 'b': (1,), 'c': (), 1: None}",
                r#"{"a": ["x", "y"], "b": [1], "c": [], "1": null}"#,
            ),
            (
                "Object",
                "{größe: 0x1F, $x: -.5e1, 名前: 5., due-date: TRUE}",
                r#"{"größe": 31, "$x": -5, "名前": 5, "due-date": true}"#,
            ),
            ("Person", "{name: Ada, age: 36}", ADA),
            ("Person", "{u'name': u'Ada', u'age': 36}", ADA),
            (
                "Person",
                "{\n name: Ada O'Neil\n age: 36\n tags: [a, b c]}",
                r#"{"name": "Ada O'Neil", "age": 36, "tags": ["a", "b c"]}"#,
            ),
        ],
    );
}

#[test]
fn raw_line_ends() {
    reads_strings(&[
        ("\"a\tb\r\nc\"", "a\tb\r\nc"),
        ("\"{\n  x: [1,\n}\n\"", "{\n  x: [1,\n}\n"),
        ("\"a\\n\nb\"", "a\n\nb"),
    ]);
}

#[test]
fn unescaped_quotes() {
    let texts = [
        r#"She said "never again", and left."#,
        r#"They call it "fine""#,
        r#""Great" is too much"#,
        r#"Press "Save" and then "Close"."#,
        r#"Robert "Bob" Smith"#,
        r#"a 27" screen and a "4K" label"#,
        r#"it measures 27""#,
        r#"print("a: " + name)"#,
        r##"<a href="#top" title="">up</a>"##,
        r#"<img src="//example.org/a.png">"#,
        r#"send {"a": "b", "c": ["d"]} to it"#,
        r#"row["id"] is set"#,
        r#"The label "Total": too small"#,
        "He wrote \"stop\"\nand left",
    ];
    let written = texts.map(|text| format!("\"{text}\""));
    reads_strings(&written.iter().map(String::as_str).zip(texts).collect::<Vec<_>>());
    recovers(FULL, &[("Note", r#"{"text": "Use "a", "b" or "c""}"#, r#"{"text": "Use \"a\", \"b\" or \"c\""}"#)]);
}

#[test]
fn unknown_escapes_keep_their_backslash() {
    reads_strings(&[
        (r#""D:\Projects\Halo\data\2024""#, r"D:\Projects\Halo\data\2024"),
        (r#""C:\users\xavier\videos""#, r"C:\users\xavier\videos"),
        (r#""\$5 or 10\% in my\_file""#, r"\$5 or 10\% in my\_file"),
        (r#""\vec{v} \cdot \underline{u}""#, r"\vec{v} \cdot \underline{u}"),
        (r#""m = re('\d+')\nif m:\n\treturn""#, "m = re('\\d+')\nif m:\n\treturn"),
        (r#""\\d+\.\d+""#, r"\d+\.\d+"),
        (r#""it\'s""#, "it's"),
    ]);
}

#[test]
fn typographic_marks() {
    reads_strings(&[
        ("“it’s “fine”, she said”", "it’s “fine”, she said"),
        ("‘it’s fine’", "it’s fine"),
        ("„leise“", "leise"),
        ("“mixed\"", "mixed"),
        ("”same”", "same"),
        ("“say \"no\" now”", "say \"no\" now"),
        ("«oui»", "oui"),
        ("「他说“好”，走了」", "他说“好”，走了"),
    ]);
    recovers(
        FULL,
        &[("Person", "{\"name\"：\"Ada\"，“age”：36}", ADA), ("Reading", "{\"value\": −3.5}", r#"{"value": -3.5}"#)],
    );
}

#[test]
fn unusual_space() {
    finds(&[
        "\u{feff}\u{200b}@\u{2060}\0",
        "{\u{a0}\"text\"\u{3000}:\u{2028}\"hi\"\u{200b}\u{a0}}",
        "\u{202b}@\u{202c}",
    ]);
}

#[test]
fn json_in_strings() {
    let encode = |text: &str| serde_json::to_string(text).unwrap();
    let once = encode(HI);
    finds(&[
        &encode(&once),
        &encode(&encode(&once)),
        &format!("```json\n{once}\n```"),
        &format!("The tool gave {once}."),
        &format!("<think>so</think>{}", encode(&once)),
        &encode(&format!("```json\n{HI}\n```")),
        &once[1..once.len() - 1],
        r#"{\n  \"text\": \"hi\"\n}"#,
        "'@'",
    ]);
    let team = format!(r#"{{"lead": {ADA}}}"#);
    recovers(
        FULL,
        &[
            ("Team", r#"{"lead": "{\"name\": \"Ada\", \"age\": \"36\"}"}"#, &team),
            ("Team", r#"{"lead": "{"name": "Ada", "age": 36}"}"#, &team),
            ("Team", r#"{"lead": "{'name': 'Ada', 'age': 36}"}"#, &team),
            ("Array<Note>", &format!("[{once}, {HI}]"), &format!("[{HI}, {HI}]")),
        ],
    );
}

#[test]
fn conversions() {
    recovers(
        FULL,
        &[
            (
                "Array<Integer>",
                r#"["-7", " 8 ", "1e3", "18446744073709551615"]"#,
                "[-7, 8, 1000, 18446744073709551615]",
            ),
            ("Array<Number?>", r#"["0.10", null, "3"]"#, "[0.1, null, 3]"),
            ("Array<Boolean>", r#"["True", " false "]"#, "[true, false]"),
            ("Array<Level>", r#"[" Low", "HIGH\n"]"#, r#"["low", "high"]"#),
            (r#"Array<"été" | "a" | "A">"#, r#"["ÉTÉ", " A"]"#, r#"["été", "A"]"#),
            ("Array<Integer | String>", r#"["1", 1]"#, r#"["1", 1]"#),
            ("Array<Integer | Boolean>", r#"["1", "true"]"#, "[1, true]"),
            ("Array<Integer> | Array<String>", r#"["1"]"#, r#"["1"]"#),
            ("Search | Finish", r#"{"tool": "FINISH", "result": "3"}"#, r#"{"tool": "finish", "result": 3}"#),
        ],
    );
}

#[test]
fn identical_repeats() {
    finds(&["@, @", "@\nAgain:\n```json\n@\n```", "@ or {text: 'hi'}", r#"{"text": "hi", 'text': "h\u0069"}"#]);
    recovers(FULL, &[("Person", r#"{"name": "Ada", "age": 36} {"age": "36", "name": "Ada"}"#, ADA)]);
}

#[test]
fn a_template_or_other_data_is_no_second_answer() {
    finds(&[
        r#"The form is {"text": <your text>}, so: @"#,
        r#"The form is {"text": "string", ...}, so: @"#,
        r#"The form is {"text": "yes" | "no"}, so: @"#,
        r#"From {"context": "x",, "id": 4} I get @"#,
    ]);
}

#[test]
fn ordinary_comments_and_words_are_no_placeholders() {
    for remark in ["truncated to 2 decimals", "the remaining balance", "2 more than last year", "surname omitted"] {
        finds(&[&format!("{{\"text\": \"hi\" /* {remark} */}}")]);
    }
    let words = r#"["less", "more", "rest day", "your order shipped", "black or white"]"#;
    recovers(FULL, &[("Array<String>", &words.replace('"', ""), words)]);
}

#[test]
fn a_fence_in_a_blockquote() {
    finds(&["Here:\n\n> ```json\n> {\n>   \"text\": \"hi\"\n> }\n> ```\n\nDone."]);
    recovers(FULL, &[("Note", "{\"text\": \"a\n> ```\n> b\"}", r#"{"text": "a\n> ```\n> b"}"#)]);
}

#[test]
fn triple_quotes() {
    reads_strings(&[("\"\"\"say \"hi\",\nthen go\"\"\"", "say \"hi\",\nthen go")]);
}
