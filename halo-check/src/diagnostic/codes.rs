//! Every diagnostic code, with its reason and two programs: one that earns it and one that is
//! mended. The tests check both. A code is never reused or renumbered.

use super::Severity;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    pub code: &'static str,
    pub severity: Severity,
    /// A few lowercase words.
    pub title: &'static str,
    pub reason: &'static str,
    pub wrong: &'static str,
    pub right: &'static str,
}

/// What a code such as `H0204` means.
pub fn explain(code: &str) -> Option<&'static Explanation> {
    let named = |explanation: &&Explanation| explanation.code.eq_ignore_ascii_case(code);
    EXPLANATIONS.iter().find(named)
}

/// Each example is what the two programs open with, then how they differ, then how they end.
macro_rules! codes {
    ($(
        $code:ident $severity:ident $name:ident $title:literal $reason:literal
        $before:literal [$wrong:literal => $right:literal] $after:literal;
    )*) => {
        $(pub(crate) const $name: &Explanation = &Explanation {
            code: stringify!($code),
            severity: Severity::$severity,
            title: $title,
            reason: $reason,
            wrong: concat!($before, $wrong, $after, "\n"),
            right: concat!($before, $right, $after, "\n"),
        };)*

        /// All codes, in order.
        pub const EXPLANATIONS: &[Explanation] = &[$(*$name),*];
    };
}

codes! {
    H0101 Error UNEXPECTED "syntax error"
    "Something is missing or out of place."
    "pipeline Echo(text: String)" ["" => ":"] "\n  text";

    H0102 Error MISSPELT_KEYWORD "misspelt keyword"
    "A declaration opens with `schema`, `type`, `policy`, `agent`, `tool`, `pipeline`, `test`, `eval` or `use`."
    "" ["shema" => "schema"] " User { name: String }";

    H0103 Error UNTERMINATED "never closed"
    "A string or a block comment has no end. Only a string in triple quotes may span lines."
    "pipeline Greet():\n  \"hello" ["" => "\""] "";

    H0104 Error INVALID_LITERAL "invalid literal"
    "A number, a duration or an escape cannot be read. Durations end in `ms`, `s`, `m`, `h` or `d`, \
     and an integer has to fit in 64 bits."
    "@timeout(" ["5min" => "5m"] ")\npipeline Echo(text: String):\n  text";

    H0105 Error INVALID_PLACEHOLDER "invalid placeholder"
    "Two opening braces in a string start a placeholder, which holds an expression, or a tag such as `#if` whose \
     block has to be closed. Write `\\{{` for the braces themselves."
    "pipeline Greet(name: String):\n  \"Hello, {{name" ["" => "}}"] "\"";

    H0106 Error LIMIT "past a limit"
    "A source file may hold 16 MiB, and an expression or a type may nest 128 levels deep."
    "pipeline Negate(flag: Boolean):\n  "
    ["!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!\n  \
      !!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!" => "!"] "flag";

    H0201 Error UNKNOWN_NAME "unknown name"
    "An expression or a placeholder reads parameters, `current`, and what earlier stages bound with \
     `as`. The branches of one fan-out do not see each other's names."
    "pipeline Greet(name: String):\n  \"Hello, {{" ["nmae" => "name"] "}}\"";

    H0202 Error UNDECLARED "not declared"
    "A type, policy, agent, tool or pipeline has to be declared in the file or imported with `use`."
    "schema User { name: " ["Strng" => "String"] " }";

    H0203 Error WRONG_KIND "wrong kind of name"
    "The name is declared, but as something that cannot stand here."
    "policy Brief: MaxWords(50)\n\nagent Writer [local/default]\n  " ["equips" => "requires"] " Brief";

    H0204 Error UNKNOWN_FIELD "unknown field"
    "The value's type is known and has no such field, so reading it could only give `null`."
    "schema Ticket { urgency: Integer }\n\npipeline Urgency(ticket: Ticket):\n  ticket."
    ["urgncy" => "urgency"] "";

    H0205 Error DUPLICATE "given twice"
    "A declaration, field, parameter, argument, directive or test appears twice under one name."
    "schema Point { x: Number, " ["x" => "y"] ": Number }";

    H0206 Error UNREADABLE_IMPORT "cannot be imported"
    "The path after `use` starts from the folder of the file that holds it, and has to lead to a \
     readable file."
    "" ["use \"./missing.halo\" { User }" => "schema User { name: String }"]
    "\n\npipeline Name(user: User):\n  user.name";

    H0207 Error IMPORT_CYCLE "import cycle"
    "A file may not import itself, directly or through others. Move what the files share into one \
     more file. The example is the file `main.halo`."
    "" ["use \"./main.halo\" { User as Person }" => "type Person = User"]
    "\n\nschema User { friend: Person? }";

    H0208 Error ENV_OUTSIDE_TOOL "`Env` outside a tool"
    "Environment variables hold secrets. Only a `tool` declaration can read them, which keeps them \
     out of prompts, results and the journal."
    "tool Api : REST(\"api.example.com\"" [")\n\npipeline Users():\n  |> Api.users(key: Env.KEY)"
    => ", apiKey: Env.KEY)\n\npipeline Users():\n  |> Api.users()"] "";

    H0209 Error UNKNOWN_METHOD "unknown method"
    "`System` and each kind of tool have a fixed set of methods, and a pipeline has none."
    "pipeline Show(text: String):\n  text |> System." ["print" => "Print"] "()";

    H0210 Error RESERVED_NAME "reserved name"
    "The built-in types, `System`, `Env`, `current` and `context` keep their meaning everywhere."
    "schema " ["String" => "Text"] " { value: String }";

    H0301 Error MISMATCH "wrong type"
    "No value of this type can fit where it is used. Nothing is converted silently."
    "pipeline Age(age: " ["String" => "Integer"] ") -> Integer:\n  age";

    H0302 Error ALIAS_CYCLE "alias cycle"
    "An alias stands for another type, so it cannot contain itself. A schema can."
    "" ["type Tree = Array<Tree>" => "schema Tree { children: Array<Tree> }"] "";

    H0303 Error TYPE_ARGUMENTS "wrong type arguments"
    "`Array`, `List` and `Result` take one type. `Map` takes `String` and the type of its values."
    "type Prices = Map<" ["Integer" => "String"] ", Number>";

    H0304 Error INVALID_CONSTRAINT "invalid constraint"
    "A constraint has to suit the type that it follows, and to leave some value that fits. `@quoted` and \
     `@derived` follow only the type of a schema's field, which takes one of them."
    "schema User { name: String @" ["max" => "maxLength"] "(80) }";

    H0305 Error NOT_IN_ENUM "not one of the values"
    "The string is not among those that the type allows, so it can never fit or be equal."
    "pipeline IsUrgent(level: \"low\" | \"high\"):\n  level == " ["\"hihg\"" => "\"high\""] "";

    H0306 Error INVALID_OPERANDS "wrong operands"
    "Arithmetic and ordering take numbers, and `==` takes two values that could be equal."
    "pipeline IsAdult(age: Integer):\n  age >= " ["\"18\"" => "18"] "";

    H0307 Error ENDLESS_SCHEMA "endless schema"
    "A schema that always has to contain itself has no value. Make the field optional, or a list."
    "schema Node { next: Node" ["" => "?"] " }";

    H0401 Error MISSING_ARGUMENT "missing argument"
    "Every required argument has to be given. A called pipeline takes the flowing value for its \
     first parameter when that is left out."
    "pipeline Add(a: Number, b: Number):\n  a + b\n\npipeline Next(n: Number):\n  n |> Add("
    ["" => "b: 1"] ")";

    H0402 Error UNEXPECTED_ARGUMENT "unexpected argument"
    "An argument or a setting that nothing would read is refused, never ignored."
    "agent Writer [local/default, " ["max_token" => "max_tokens"] ": 200]";

    H0403 Error INVALID_ARGUMENT "invalid argument"
    "Settings, rules and directives take literal values within their range."
    "agent Writer [local/default, top_p: " ["90" => "0.9"] "]";

    H0404 Error INVALID_DIRECTIVE "invalid directive"
    "Agents and pipelines take `@retry`, `@timeout`, `@correct`, `@cascade`, `@expect` and \
     `@checkpoint`. Schemas take `@extra`, `@expect` and `@quoted`."
    "@" ["timout" => "timeout"] "(30s)\nagent Writer [local/default]";

    H0405 Error INVALID_MODEL "invalid model"
    "A model id is `provider/name`. The provider is built in or declared in `halo.toml`."
    "agent Writer [" ["llama3.2" => "ollama/llama3.2"] "]";

    H0406 Error INVALID_LOOP "invalid loop"
    "A loop goes back to an earlier stage, named by its binding or by an agent that is called once. \
     Two loops may nest, but may not overlap in part."
    "agent Writer [local/default]\n\npipeline Draft(topic: String):\n  topic\n    \
     |> Writer.write() as draft\n    |<> loop(" ["topic" => "draft"] ", (size(draft) > 500), max: 3)";

    H0407 Error UNREACHABLE_ARM "unreachable arm"
    "The first arm that matches runs, so nothing after `else` ever could."
    "pipeline Sign(n: Number):\n  n |? { "
    ["else => System.Value(\"+\"), (n < 0) => System.Value(\"-\")"
    => "(n < 0) => System.Value(\"-\"), else => System.Value(\"+\")"] " }";

    H0408 Error CALL_IN_EXPRESSION "call in an expression"
    "An expression never waits, so it can call only the built-in functions. Call anything else in a stage \
     and bind its result with `as`."
    "pipeline One():\n  1\n\npipeline Two():\n  "
    ["1 + One()" => "|> One() as one |> System.Value(1 + one)"] "";

    H0409 Error PARTLY_SENT_INPUT "piped value sent in part"
    "An agent is sent the flowing value unless its arguments read that value. If they read only a part, \
     say with `input:` whether the model is to see the rest."
    "schema Ticket { subject: String, body: String }\n\nagent Reader [local/default]\n\n\
     pipeline Summarise(t: Ticket):\n  t |> Reader.summarise(\"The ticket titled {{t.subject}}.\""
    ["" => ", input: t"] ")";

    H0410 Error SETTING_AS_INPUT "not a setting of a call"
    "A named argument that is no setting is an input, which is pasted into the prompt. A name such as \
     `model`, `system` or `top_k` looks like a setting and would set nothing."
    "agent Writer [local/default]\n\npipeline Reply(mail: String):\n  mail |> Writer.reply("
    ["max_output_tokens" => "max_tokens"] ": 200)";

    H0411 Error TEMPLATE_TAG "template tag in a prompt"
    "Halo does not run tags such as `{% if %}`, so the model would be sent the tag and all that it \
     encloses. Halo's own blocks are `{{#if}}` and `{{#for}}`."
    "agent Writer [local/default]\n\npipeline Reply(mail: String, vip: Boolean):\n  mail "
    ["|> Writer.reply(\"{% if vip %}Offer a refund.{% endif %}\")"
    => "|> Writer.reply(\"{{#if vip}}Offer a refund.{{/if}}\")"] "";

    H0412 Error MISPLACED_LAMBDA "misplaced lambda"
    "A lambda is not a value. It is written as the argument of a function that goes through a list."
    "pipeline Double(ns: Array<Number>):\n  ns |> " ["System.Value" => "map"] "(n => n * 2)";

    H0501 Error UNKNOWN_RULE "unknown rule"
    "Every rule of a policy is enforced, so one that Halo does not know is refused."
    "policy Brief: " ["MaxWord" => "MaxWords"] "(50)";

    H0502 Error UNENFORCEABLE "cannot be enforced"
    "The rule or setting cannot be honoured by this model or on this kind of step, and Halo does not \
     pretend to."
    "policy Exact: Structured(grammar)\n\nagent Coder [" ["claude/cli" => "local/default"]
    "]\n  requires Exact";

    H0503 Error POLICY_CYCLE "policy cycle"
    "The validator of a `Precheck` runs under its own policies, and so does the sampler of a \
     `Consensus`. If those lead back to it, the first call could never start."
    "policy Vetted: Precheck(validator: " ["Planner" => "Judge"]
    ")\n\nagent Judge [local/default]\n\nagent Planner [local/default]\n  requires Vetted";

    H0504 Error UNWORKABLE_RULE "rule cannot work"
    "A rule is checked against each call that it guards. `Precheck` has to find its names there, and \
     `Validate` and an agent's `@expect` have to fit the type of the reply."
    "schema Person { age: Integer }\n\npolicy Adult: Validate(\"" ["agee" => "age"]
    "\", \">=\", 18)\n\nagent Reader [local/default]\n  requires Adult\n\n\
     pipeline Read(bio: String) -> Person:\n  bio |> Reader.extract()";

    H0601 Error UNKNOWN_PROVIDER "unknown kind of tool"
    "A tool is one of `Signals`, `MCP`, `REST`, `POST`, `Bash`, `Workspace`, `SQLite`, `PostgreSQL` and `Index`."
    "tool Db : " ["Sqlite" => "SQLite"] "(\"app.db\")";

    H0602 Error NOT_EQUIPPED "not equipped"
    "An agent may use only the tools and pipelines that it `equips`."
    "tool Docs : Workspace(\"docs\")\n\nagent Reader [local/default]" ["" => "\n  equips Docs"]
    "\n\npipeline Ask(question: String):\n  question |> Reader.answer(tools: [Docs])";

    H0603 Error UNSAFE_TEMPLATE "text could become code"
    "A command or a query is a literal, so that data stays data. A command's placeholders are quoted \
     for you and stand outside any quotes; a query takes its values through `params:`."
    "tool Db : SQLite(\"app.db\")\n\npipeline Find(name: String):\n  \
     name |> Db.query(sql: \"select * from users where name = " ["'{{name}}'\"" => "?\", params: [name]"] ")";

    H0604 Error READ_ONLY_TOOL "read-only tool"
    "A workspace or a database is read-only unless it is declared with `write: true`."
    "tool Db : SQLite(\"app.db\"" ["" => ", write: true"]
    ")\n\npipeline Save(row: Object):\n  row |> Db.insert(table: \"rows\")";

    H0605 Error NOT_OFFERED "tool not offered"
    "`tools_called` holds the bare names of tools that the agent was offered. A test for any other \
     name could never be true."
    "tool Orch : Signals(mark_done)\n\nagent Worker [local/default]\n  equips Orch\n\n\
     pipeline Work(goal: String):\n  goal\n    |> Worker.work(tools: [Orch])\n    |<> until(Worker, ("
    ["\"markdone\"" => "\"mark_done\""] " in tools_called), max_cycles: 3)";

    H0701 Error INVALID_TEST "invalid test"
    "A test runs exactly one pipeline, and expects one outcome: a result, an error or a halt."
    "pipeline One():\n  1\n\ntest \"gives one\" {\n" ["" => "  run One()\n"] "  expect (output == 1)\n}";

    H0702 Error INVALID_EVAL "invalid evaluation"
    "An evaluation reads one file of rows, whose type is a schema. It runs one pipeline on each, and has at least one score."
    "schema Row { n: Number, twice: Number }\n\npipeline Twice(n: Number) -> Number:\n  n * 2\n\n\
     eval \"doubling\" {\n  rows \"./rows.csv\" as row: Row\n  run Twice(n: row.n)\n"
    ["" => "  score right: output == row.twice\n"] "}";

    H0703 Error INVALID_SCORE "invalid score"
    "A score is averaged over the rows, so it is a Boolean or a number, and never `null`. A pipeline that judges a \
     result has to return one of those."
    "schema Row { word: String, loud: String }\n\npipeline Shout(word: String) -> String:\n  word |> upper()\n\n\
     eval \"shouting\" {\n  rows \"./rows.csv\" as row: Row\n  run Shout(word: row.word)\n  score right: output"
    ["" => " == row.loud"] "\n}";

    H0901 Warning UNUSED "never used"
    "Nothing in the file uses this declaration or import. A file with no pipeline is there to be \
     imported, and is not reported. A policy that nothing requires protects nothing. A name that starts with `_` is exempt."
    "policy Private: Redact(PII)\n\nagent Writer [local/default]" ["" => "\n  requires Private"]
    "\n\npipeline Reply(mail: String):\n  mail |> Writer.reply()";

    H0902 Warning UNVALIDATED_WRITE "unvalidated reply"
    "A model's reply reaches a tool that may change something, and nothing has checked its shape. Give \
     it a type on the way."
    "tool Db : SQLite(\"app.db\", write: true)\n\n\
     agent Extractor [local/default]\n\npipeline Save(bio: String):\n  bio\n    |> Extractor.extract()"
    ["\n    |> Db.insert(table: \"users\")"
    => " as user: User\n    |> Db.insert(table: \"users\")\n\nschema User { name: String }"] "";

    H0903 Warning IDLE_TOOL_RULE "idle tool rule"
    "A rule on tools names a method that no tool has, or forbids all of a tool that the call offers."
    "tool Docs : Workspace(\"docs\")\n\npolicy Careful: DenyTools(\"Docs." ["*" => "write"]
    "\")\n\nagent Reader [local/default]\n  equips Docs\n  requires Careful\n\n\
     pipeline Ask(question: String):\n  question |> Reader.answer(tools: [Docs])";

    H0904 Warning NULL_OPERAND "rule fails on `null`"
    "A rule computes with an optional value, so it refuses everything that leaves the value out."
    "@expect(\"net + " ["tax" => "(tax ?? 0)"]
    " == total\")\nschema Invoice { net: Number, tax: Number?, total: Number }";

    H0905 Warning SINGLE_BRACES "single braces"
    "A placeholder takes two braces. A name in single braces is sent as it is written."
    "agent Writer [local/default]\n\npipeline Reply(mail: String, tone: String):\n  \
     mail |> Writer.reply(\"Be " ["{tone}" => "{{tone}}"] ".\")";

    H0906 Warning UNCHECKED_QUOTE "unchecked quotation"
    "`@quoted` is checked at an agent call, against the type that has flowed back to it. This reply \
     meets the quoted type only later, so nothing looks for its values in the input."
    "@quoted\nschema Person { name: String }\n\nagent Reader [local/default]\n\n\
     pipeline Read(bio: String) -> Person:\n  bio\n    |> Reader.extract()" ["" => " as person: Person"]
    "\n    |> System.Value({ name: current.name })";

    H0907 Warning TRAILING_DIRECTIVE "rule belongs to the next declaration"
    "At the end of a pipeline, `@expect` and `@check` are rules of its last binding only if they name that \
     binding. Otherwise they are directives of the declaration below."
    "pipeline Half(n: Number):\n  n |> System.Value(n / 2) as half: Number @expect(\"" ["output" => "half"]
    " < 10\")\n\npipeline Twice(n: Number):\n  n * 2";
}
