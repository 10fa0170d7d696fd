//! Each case holds one mistake, which has to be reported once, and its mended twin.

use std::fmt::Write;

use crate::{check, program, rendered};

const SHARED: &str = r#"
type Level = "low" | "high"
schema Line { amount: Number }
schema Ticket { title: String, level: Level, lines: Array<Line>, owner: String? }
policy Json: Require(JSON)
policy Private: Redact(PII)
tool Orch : Signals(mark_done, give_up)
tool Shell : Bash()
tool Files : Workspace(".", write: true)
tool Db : SQLite("a.db", write: true)
tool Api : REST("example.com")
agent A [local/default] equips Orch, Shell, Title
agent B [local/default]
pipeline Title(ticket: Ticket) -> String: ticket.title
"#;

/// `«wrong¦right»` marks the difference.
const DECLARATIONS: &[&str] = &[
    "tool H : Host { «¦read »find(id: String) }",
    "tool H : Host { «¦read find()» }",
    "tool H : Host { read find() write «find¦save»() }",
    "tool H : Host { read find(id: Integer = «'1'¦1») -> Ticket }",
    "tool H : Host { read find(id: Integer) -> Ticket } pipeline P(): H.find(id: «'1'¦1»)",
    "tool H : Host { read find(id: Integer) -> Ticket } pipeline P(): H.find(«¦id: 1»)",
    "tool H : Host { read find() -> Ticket } pipeline P() -> «Line¦Ticket»: H.find()",
    "tool H : Host { read find(id: Integer) } agent C [local/default«, tools: [H(id: 1)]¦»] equips H",
    "tool H : Host { read find(id: Integer) } agent C [local/default] equips H pipeline P(): C.a(tools: [H(«di¦id»: 1)])",
    "tool H : Host { read find(id: Integer) } agent C [local/default] equips H pipeline P(): C.a(tools: [H(id: «'1'¦1»)])",
    "tool H : Host { read a(id: Integer) read b(id: «String¦Integer») } agent C [local/default] equips H pipeline P(): C.a(tools: [H(id: 1)])",
    "tool H : Host { read a(scan: Document) } agent C [local/default] equips H pipeline P(d: Document): C.a(tools: [H«¦(scan: d)»])",
    "pipeline P(): A.a(tools: [Shell«(command: 'ls')¦»])",
    "«enum Colour { Red, Green }¦type Colour = \"Red\" | \"Green\"» schema S { c: Colour }",
    "schema S { a: String «@description(\"The name\")¦» }",
    "schema S { a: Integer = «\"1\"¦1» }",
    "schema S { a: Integer @min(1) = «0¦1» }",
    "type Tag = String @maxLength(2) schema S { a: Array<Tag> = [\"«abc¦ab»\"] }",
    "type Rank = Integer @min(1) pipeline P(rank: Rank = «0¦1»): System.Value(rank)",
    "@check(\"adds_up\", \"«totl¦total» > 0\") schema S { total: Number }",
    "@expect(\"size(«trim(a)¦trim(a ?? '')») > 0\") schema S { a: String? }",
    "schema S { a: «string¦String» }",
    "tool I : Index(\"i.db\", encoder: \"«anthropic¦openai»/m\")",
    "tool I : Index(\"i.db\", encoder: \"«opnai¦openai»/m\")",
    "tool I : Index(\"i.db\"«¦, write: true») pipeline P(): I.add(key: \"a\", text: \"b\")",
    "tool I : Index(\"i.db\", write: true) pipeline P(): I.add(key: \"a\", text: «1¦[\"b\"]»)",
    "tool I : Index(\"i.db\") pipeline P(t: Ticket): «t¦t.title» |> I.search(limit: 2)",
    "tool I : Index(\"i.db\") pipeline P(): I.search(\"a\") as hits |> System.Value(hits.*.«txt¦text»)",
    "policy Cap: MaxSpend(1) tool I : Index(\"i.db\") pipeline P(): \"a\" |> «Api.get¦I.search»() requires Cap",
    "schema S { a: «Int¦Integer» }",
    "schema S { a: «Json¦JSON» }",
    "schema S { a: Array<String«, String¦»> }",
    "schema S { a: Ticket«<String>¦» }",
    "schema S { a: Integer @min(5) @max(«1¦9») }",
    "schema S { a: «Integer¦String» @format(email) }",
    "schema S { a: String @format(«emial¦email») }",
    "schema S { a: String @pattern(\"«(a¦(a)»\") }",
    "schema S { a: String @minLength(«-1¦1») }",
    "schema S { a: Integer @max(«99999999999999999999999¦9») }",
    "type X = Y type Y = «X¦String» schema S { x: X, y: Y }",
    "schema S { t: T } schema T { s: S«¦?» }",
    "@extra(«ignore¦drop») schema S { a: String }",
    "«@retry(1) ¦»schema S { a: String }",
    "«@timeout(1s) ¦»policy P: MaxWords(1)",
    "@expect(\"«totl¦total» > 0\") schema S { total: Number }",
    "@expect(\"total«¦ > 0»\") schema S { total: Number }",
    "@expect(\"total > «¦0»\") schema S { total: Number }",
    "schema S { a: String } agent «S¦T» [local/default] pipeline P(s: S): s",
    "policy P: Require(«XML¦JSON»)",
    "policy P: Block(«Emails¦Email»)",
    "policy P: «Redact¦Block»(Profanity)",
    "policy P: Block(«¦PII»)",
    "policy P: MaxWords(«\"ten\"¦10»)",
    "policy P: Validate(\"score\", \"«at most¦<=»\", 1)",
    "policy P: Validate(\"score\", \"<=\", «\"1\"¦1»)",
    "policy P: Repair(«minimal¦full», allow: [StrToInt])",
    "policy P: Repair(full, tolerance: «3¦2»)",
    "policy P: Repair(full, allow: [«StrToIn¦StrToInt»])",
    "policy P: Repair(full)« & Repair(off)¦»",
    "policy P: Structured(«json¦auto»)",
    "policy P: Precheck(validator: «Json¦B»)",
    "policy P: Precheck(validator: B, «treshold¦threshold»: 0.5)",
    "policy P: Precheck(validator: B, prefix: \"x\"«¦, feedback: prepend»)",
    "policy P: Consensus(B, samples: «1¦2»)",
    "policy P: DenyTools(\"«Shel¦Shell».*\")",
    "policy P: DenyTools(\"Db.«qeury¦query»\")",
    "policy P: ApproveTools(\"Orch.*\") agent C [«claude/cli¦local/default»] requires P pipeline Q(): 1 |> C.a() |> C.b()",
    "agent C [«opnai¦openai»/gpt-4o]",
    "agent C [«claude/sonnet¦claude/cli»]",
    "agent C [«local/default¦claude/cli», builtin_tools: [\"Read\"]]",
    "agent C [codex/cli, builtin_tools: [\"«Read¦shell»\"]]",
    "agent C [local/default, temp: 0«, temperature: 1¦»]",
    "agent C [local/default] system \"Hi «{{name}}¦there»\"",
    "agent C [local/default] system \"Key: «{{Env.KEY}}¦none»\"",
    "agent C [local/default] requires «Jsn¦Json»",
    "agent C [local/default] equips «Shel¦Shell» pipeline Q(): 1 |> C.a(tools: [Shell])",
    "@timeout(«30¦30s») agent C [local/default]",
    "@correct(1) «@correct(2) ¦»agent C [local/default]",
    "@cascade(«mystery¦local/default») agent C [local/default]",
    "tool T : REST(«¦\"example.com\"»)",
    "tool T : REST(\"example.com\", «key¦apiKey»: Env.KEY) pipeline Q(): 1 |> T.get()",
    "tool T : SQLite(«path¦\"a.db\"»)",
    "tool T : Signals(a, «a¦b»)",
    "pipeline P(a: String, «a¦b»: String): a",
    "pipeline P(a: Integer = «1.5¦1»): a",
    "pipeline P(a: Level = \"«mid¦low»\"): a",
    "pipeline P(«current¦value»: String): 1",
    "@expect(\"output.«titel¦title» != ''\") pipeline P(t: Ticket) -> Ticket: t",
    "pipeline P(t: Ticket) -> «Line¦Ticket»: t",
    "pipeline P(t: Ticket) -> «Array<String>¦Array<Line>»: t.lines",
    "pipeline P() -> Line: { «amont¦amount»: 1 }",
    "pipeline P() -> Line: { amount: «\"1\"¦1» }",
    "pipeline P() -> Line: {«¦ amount: 1 »}",
    "pipeline P(n: Number) -> Level: n |? { (n > 1) => System.Value(\"«hihg¦high»\"), else => System.Value(\"low\") }",
    "pipeline P(n: Number) -> Line: n |> A.a() catch System.Value(«\"none\"¦{ amount: 0 }»)",
    "pipeline P(t: «Tiket¦Ticket») -> Ticket: t |? (t.level == \"low\") |> System.Value(t)",
    "schema S { a«¦:» String, b: Number } pipeline P(s: S): s.a",
    "test \"t\" { run Title(«¦{ title: \"\", level: \"low\", lines: [] }») }",
    "test \"t\" { run «A¦Title»(ticket: 1) expect error InputError }",
    "test \"t\" { run Title(ticket: 1) expect error «InputErorr¦InputError» }",
    "test \"t\" { run Title(ticket: 1) expect error InputError« expect halted¦» }",
    "pipeline P() -> Line: 1 |> A.a() test \"t\" { run P() expect (output.«amont¦amount» == 1) }",
    "pipeline P(): 1 test \"t\" { mock «C¦B» => \"\" run P() }",
    "pipeline P(): 1 test \"t\" { mock A => \"\" calls [«mark_don¦mark_done»] run P() }",
    "pipeline P(): 1 test \"t\" { mock Db.«qury¦query» => [] run P() }",
    "pipeline P(): 1 test \"t\" { mock yield => { «aproved¦approved»: true } run P() }",
    "pipeline P(): 1 test \"t\" { run P() } test \"«t¦u»\" { run P() }",
];

/// Stages that follow `pipeline P(t: Ticket, n: Integer, text: String): t`.
const STAGES: &[&str] = &[
    "|> «Titel¦Title»()",
    "|> «Json¦Title»()",
    "|> Title«.run¦»()",
    "|> Title(«n¦t»)",
    "|> Title(«tiket¦ticket»: t)",
    "|> Title(t«, n¦»)",
    "|> Title()« |> Title()¦»",
    "|> Title()« requires Json¦»",
    "|> Title() as s: «Number¦String» |> System.Print(s)",
    "|> System.Value(«title¦current.title»)",
    "|> System.Value(«A¦t»)",
    "|> System.Value(t.lines«¦.*».amount)",
    "|> System.Value(t.lines.«len¦length»)",
    "|> System.Value(t«¦.lines».0)",
    "|> System.Value(«text¦n» + 1)",
    "|> System.Value(sum(«t.lines¦t.lines.*.amount»))",
    "|> System.Value(size(«n¦text»))",
    "|> System.Value(«siz¦size»(text))",
    "|> System.Value(«len¦size»(text))",
    "|> System.Value(slice(text, «1.5¦1»))",
    "|> System.Value(chunks(«n¦text», size: 9))",
    "|> B.a() as reply: «Array<Document>¦Array<Line>»",
    "|> Files.open(text) |> upper(current«¦.text»)",
    "|> System.Value(«contains(text, \"a\")¦\"a\" in text»)",
    "|> «sortBy¦sort»(t.lines, l => l.amount)",
    "|> filter(t.lines, l => l.«amont¦amount» > 0)",
    "|> filter(t.lines, l => l.amount«¦ > 0»)",
    "|> filter(t.lines, line => «lin¦line».amount > 0)",
    "|> filter(«text¦t.lines», l => true)",
    "|> sort(t.lines, by: «\"amount\"¦l => l.amount»)",
    "|> sort(t.lines«¦, by: l => l.amount»)",
    "|> map(t.lines, «(l)¦l» => l.amount)",
    "|> System.Value(«first(t.lines).amont¦first(t.lines).amount»)",
    "|> System.Value(first(group(t.lines, l => l.amount)).«values¦items»)",
    "|> System.Value(merge(t, { n: n }).«m¦n»)",
    "|> System.Value(upper(text«, 1¦»))",
    "|> System.Value(split(text«¦, \",\"»))",
    "|> System.Value(matches(text, \"«(¦a»\"))",
    "|> System.Value(«text.upper()¦upper(text)»)",
    "|> «text.split(\",\")¦split(text, \",\")»",
    "|> System.Value(«t.lines.map(l => l.amount).length¦map(t.lines, l => l.amount).length»)",
    "|> System.Value(«n > 1 ? text : \"none\"¦if(n > 1, text, \"none\")»)",
    "|> System.Value(1 + «n % 2¦mod(n, 2)»)",
    "|> System.Value(date(\"2026-02-«30¦28»\"))",
    "|> System.Value(date(text) < «2026-12-25¦\"2026-12-25\"»)",
    "|> System.Value(date(text) < \"«25/12/2026¦2026-12-25»\")",
    "|> System.Value(«date(text) + 1¦add_days(date(text), 1)»)",
    "|> System.Now() |? («current¦date(current)» < date(text))",
    "|? (t.level «>=¦==» \"high\")",
    "|> System.Value(\"{{#if t.owner«¦ != null»}}a{{/if}}\")",
    "|> System.Value(\"{{#if n > 1}}a«¦{{/if}}»\")",
    "|> System.Value(\"{{#if n > 1}}a{{«else¦#else»}}b{{/if}}\")",
    "|> System.Value(\"{{#if n > 1}}a{{/«for¦if»}}\")",
    "|> System.Value(\"{{#«each t.lines¦for l in t.lines»}}a{{/for}}\")",
    "|> System.Value(\"{{#for l in t.lines}}{{l.«amont¦amount»}}{{/for}}\")",
    "|> System.Value(\"{{#for l in «t¦t.lines»}}{{l}}{{/for}}\")",
    "|> System.Value(\"{{«n-1¦n - 1»}}\")",
    "|> System.Value(\"{{n «//¦/» 2}}\")",
    "|> Shell.run(\"ls «{{#if n > 1}}-a{{/if}}¦{{if(n > 1, 'a', 'b')}}»\")",
    "|> Db.query(\"select 1 «{{#if n > 1}}limit 1{{/if}}¦»\")",
    "|> Api.get(\"/a«{{#for l in t.lines}}/b{{/for}}¦»\")",
    "|> B.a(\"{{#for l in t.lines}}{{l.amount}}{{/for}}\"«¦, input: null»)",
    "|> System.Value(t.lines) |> B.a(\"{{«first¦reverse»(current)}}\")",
    "|> B.a() as r«¦: Array<String>» |> map(s => upper(s)) |> join(\",\") |> Files.write(\"a\")",
    "|> B.a() as r«¦: String» @oneOf([text])",
    "|> B.a() as r: Ticket @oneOf(«titel¦title»: [text])",
    "|> B.a() as r: Ticket @oneOf(«\"lines.*.amount\"¦owner»: [text])",
    "|> B.a() as r: String @oneOf(«t.lines¦[{ name: text }]»)",
    "|> B.a() as r: String @oneOf([«¦text»])",
    "|> B.a() as r: Line @expect(\"r.amount < «m¦n»\")",
    "|> B.a() as r: Line @check(«¦\"low\", »\"r.amount < n\")",
    "|> B.a(history(«[text]¦[{ role: \"user\", content: text }]»))",
    "|> B.a(history([{ role: \"«system¦user»\", content: text }]))",
    "|> B.a(examples([{ input: text, output: \"«mid¦low»\" }]), input: text) as level: Level",
    "|> B.a(examples([{ input: «1¦text», output: 1 }]), input: text)",
    "|> B.a(examples([{ input: t«¦, output: 1» }])) as count: Integer",
    "|> B.a(examples([], nearest: «0¦8»))",
    "|> B.a(examples([], nearest: «n¦8»))",
    "|> B.a(examples([], «closest¦nearest»: 8))",
    "|> B.a(examples(«\"shots.csv\"¦[]»))",
    "|> System.Value({ a: 1, «a¦b»: 2 })",
    "|> System.Value(«Env.KEY¦text»)",
    "|> System.Value(context.data.«txt¦text»)",
    "|> System.Value(context.«inputs¦input».text)",
    "|> A.a() as a |> System.Value(context.«input¦data».a)",
    "|> A.ask() |> System.Value(context.data.A.«aks¦ask»)",
    "|> System.Pick(fields: [\"«titel¦title»\"])",
    "|> System.Pick(fields: [\"title\"]) |> System.Value(current.«level¦title»)",
    "|> System.Sleep(«5¦5s»)",
    "|? (n«¦ > 0»)",
    "|? (text == «1¦\"1\"»)",
    "|? (t.level in [\"low\", \"«urgent¦high»\"])",
    "|? (n in «text¦[1, 2]»)",
    "|? (!«n¦(n > 1)»)",
    "|? (n > 0 && «text¦true»)",
    "|? («cycle¦n» > 1)",
    "|? («num_tool_calls¦n» > 1)",
    "|> A.a(\"{{«error.message¦text»}}\")",
    "|> A.a() catch B.b() |> System.Value(«error¦text»)",
    "|> A.a() catch System.Value(error.type == \"«Timeout¦TimeoutError»\")",
    "|> A.a(«max_token¦max_tokens»: 5)",
    "|> A.a(temp: «n¦1»)",
    "|> «B¦A».a(tools: auto)",
    "|> A.a(tool: «Db¦Title»)",
    "|> A.a(tool: Orch«¦.give_up»)",
    "|> A.a(tool: Shell«¦, command: \"ls\"»)",
    "|* { A.a() as a, B.b(«a¦t») }",
    "|* { A.a() as a, B.b() as «a¦b» }",
    "|* each(x in «n¦t.lines») => A.a(x)",
    "|* each(x in t.lines) => A.a(x.«amont¦amount»)",
    "|* each(x in t.lines, concurrency: «0¦1») => A.a()",
    "|* each(x in t.lines) => A.a() |> System.Value(«x¦t»)",
    "|> A.a() |> A.b() as b |<> loop(«A¦b», (true), max: 1)",
    "|> A.a() |<> loop(A, (true)«¦, max: 1»)",
    "|> A.a() |<> until(A, (true), «max¦max_cycles»: 1)",
    "|> A.a() |> B.b() |<> loop(A, (true), max: 1) |<> loop(«B¦A», (true), max: 1)",
    "|> Title() as s«¦ |> System.Value(t)» |<> loop(s, (true), max: 1)",
    "|> A.a(«¦tools: [Orch]») |<> until(A, (\"mark_done\" in tools_called), max_cycles: 1)",
    "|> A.a(tools: auto) |> B.b() |<> until(A, (\"«Orch.¦»mark_done\" in tools_called), max_cycles: 1)",
    "|> «Ax¦A».a() as a |<> until(a, (\"x\" in «tools_called¦[text]»), max_cycles: 1)",
    "|! yield(\"Fine?\") as answer |? (answer.«aproved¦approved»)",
    "|> Shell.run(command: «text¦\"ls {{text}}\"»)",
    "|> Shell.run(command: \"echo «'{{text}}'¦{{text}}»\")",
    "|> Shell.run(command: \"ls\") as r |? (r.«exitcode¦exitCode» == 0)",
    "|> Shell.«exec¦run»(command: \"ls\")",
    "|> Shell.run(command: \"ls\") requires «Json¦Private»",
    "|> Db.insert(table: \"t\", key: [\"«id¦title»\"])",
    "«|> Title() ¦»|> Db.insert(table: \"t\")",
    "|> Api.search(«¦q: »text)",
    "|> A.a() as a«¦: String» |> Shell.run(command: \"ls {{a}}\")",
    "|> A.a() as a«¦: Ticket» |> Api.post(title: a.title)",
    "|> A.a() «¦catch System.Fail(\"no\") »|> Files.write(path: \"a\")",
    "|* each(x in t.lines) => A.a()«¦ as rows: Array<Line>» |> Db.insert(table: \"t\")",
    "|> A.a() |> Q() |> Db.insert(table: \"t\") pipeline Q(x: «Any¦Line»): x",
];

fn twins(case: &str) -> [String; 2] {
    [0, 1].map(|side| {
        let mut pieces = case.split('«');
        let first = pieces.next().unwrap().to_owned();
        pieces.fold(first, |text, piece| {
            let (choice, rest) = piece.split_once('»').unwrap();
            text + choice.split('¦').nth(side).unwrap() + rest
        })
    })
}

fn reports(text: &str) -> halo_check::Checked {
    let mut checked = check(&format!("{SHARED}{text}"));
    checked.diagnostics.retain(|diagnostic| diagnostic.code != "H0901");
    checked
}

#[test]
fn each_mistake_is_reported_once_and_its_twin_is_clean() {
    let stages = STAGES.iter().map(|stages| format!("pipeline P(t: Ticket, n: Integer, text: String): t {stages}"));
    let cases = DECLARATIONS.iter().map(ToString::to_string).chain(stages);
    let (mut summary, mut faults) = (String::new(), String::new());
    for (case, written) in cases.zip(DECLARATIONS.iter().chain(STAGES)) {
        let [wrong, right] = twins(&case).map(|text| reports(&text));
        if wrong.diagnostics.len() != 1 || !right.diagnostics.is_empty() {
            writeln!(faults, "{case}\nwrong:\n{}right:\n{}", rendered(&wrong), rendered(&right)).unwrap();
        }
        for report in &wrong.diagnostics {
            let marked = &wrong.files[0].text[report.span.range()];
            writeln!(summary, "{}\n  {} at `{marked}`: {}", twins(written)[0], report.code, report.message).unwrap();
            summary.extend(report.help.iter().map(|help| format!("  help: {help}\n")));
        }
    }
    insta::assert_snapshot!(summary);
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn independent_mistakes_are_all_found_in_one_pass() {
    let checked = check(
        "schema S { a: Strng, b: Number, b: Number }\nagent A [local/default] requires Nope\n\
         pipeline P(s: S: s\npipeline Q(s: S) -> Missing: s |? (s.c) |> A.a(\"{{t}}\")",
    );
    assert_eq!(crate::codes(&checked), ["H0202", "H0205", "H0202", "H0101", "H0202", "H0204", "H0201"]);
}

#[test]
fn the_tour_is_clean() {
    program(include_str!("tour.halo"));
}

#[test]
fn only_a_file_with_pipelines_hears_of_unused_declarations() {
    let declarations = "schema S { a: String } policy P: MaxWords(1) agent A [local/default] tool _T : Bash()";
    program(declarations);
    assert_eq!(crate::codes(&check(&format!("{declarations} pipeline Q(): 1"))), ["H0901"; 3]);
}

#[test]
fn a_program_may_take_the_second_spellings_of_types_for_itself() {
    let program = program("schema Result { ok: Boolean } pipeline P() -> Result: { ok: true }");
    assert_eq!(program.types.display(program.pipelines[0].returns.unwrap()), "Result");
}
