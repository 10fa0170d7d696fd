//! Secrets are masked, settings are not, and no tool is given a mask in place of data.

use serde_json::{Value, json};

use super::SECRET;
use crate::support::{Reply, Sandbox, Server};

/// A shell that is given the variable, and a database that is not.
fn given(name: &str, value: &str, stages: &str) -> Sandbox {
    let source = format!(
        r#"tool Sh : Bash(env: {{ {name}: Env.{name} }})
        tool Db : SQLite(":memory:")
        tool Docs : Workspace(".", write: true)
        pipeline Main(): null {stages}"#
    );
    Sandbox::with(&source).env(name, value)
}

fn printed(name: &str, value: &str, command: &str) -> Value {
    given(name, value, &format!("|> Sh.run(command: {})", json!(command))).run(&[]).output()["stdout"].take()
}

fn selected(name: &str, value: &str, text: &str) -> Value {
    given(name, value, &format!(r#"|> Db.query(sql: "SELECT '{text}' AS a")"#)).run(&[]).output()[0]["a"].take()
}

#[test]
fn a_setting_changes_no_text() {
    let settings = [
        ("STAGE", "prod"),
        ("NODE_ENV", "production"),
        ("AWS_REGION", "eu-west-1"),
        ("USE_TOKEN", "true"),
        ("DATA_DIR", "/srv/Q4x9reports"),
        ("API_URL", "https://api.example.com/v1"),
        ("TEAM", "sales"),
        ("WORKERS", "1000"),
    ];
    for (name, value) in settings {
        let text = format!("The {value}uct passed in {value}.");
        assert_eq!(selected(name, value, &text), text);
        assert_eq!(printed(name, value, &format!("printf '{text}'")), text);
    }
    assert_eq!(printed("STAGE", "prod", "printf $STAGE"), "prod");
}

#[test]
fn a_folders_name_is_not_masked_in_its_files() {
    let source = r#"
        tool Docs : Workspace(Env.DOCS, write: true)
        pipeline Sign():
          null |> Docs.read(path: "a.txt") as text: String |> Docs.write(path: "a.txt", content: text + " Reviewed.")"#;
    let sandbox = Sandbox::with(source).env("DOCS", "base").file("base/a.txt", "The database has a base.");
    sandbox.run(&[]).exits(0);
    assert_eq!(sandbox.read("base/a.txt"), "The database has a base. Reviewed.");
}

#[test]
fn a_secret_is_known_by_its_name_or_by_its_look() {
    let secrets = [
        ("PGPASSWORD", "sesame"),
        ("DOOR_PIN", "4711"),
        ("STRIPE", "rk_live_4eC39HqLyjWDarjt"),
        ("S", "hunter2"),
        ("ACCOUNT", "12345678"),
        ("DATABASE_URL", "postgres://app:sesame@db/shop"),
        ("ALERTS_URL", "https://chat.example.com/services/T0A1B2C3D/x9Yz8Wv7"),
    ];
    for (name, value) in secrets {
        assert_eq!(selected(name, value, &format!("It is {value}.")), "It is [masked].", "{name}");
    }
    assert_eq!(selected("DATABASE_URL", "postgres://app:sesame@db/shop", "Say sesame."), "Say [masked].");
}

#[test]
fn a_short_secret_is_masked_where_it_stands_alone_and_stays_out_of_the_store() {
    let sandbox = given("PIN", "127", r#"|> Sh.run(command: "printf 'pin=%s pin%s 41275' $PIN $PIN; exit $PIN")"#);
    let result = sandbox.run(&[]).output();
    assert_eq!(result, json!({ "stdout": "pin=[masked] pin[masked] 41275", "stderr": "", "exitCode": 127 }));
    for file in std::fs::read_dir(sandbox.path("data")).unwrap().map(|entry| entry.unwrap().path()) {
        assert!(!String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).contains("pin=127"));
    }
    assert_eq!(selected("PIN", "127", "Room 127"), "Room 127");
    assert_eq!(printed("PASSWORD", "test", r"printf %s 'latest test a\ntest'"), r"latest [masked] a\n[masked]");
}

#[test]
fn a_plain_value_under_a_name_that_says_nothing_is_masked_where_it_is_asked_for() {
    assert_eq!(printed("DOOR", "sesame", "printf $DOOR"), "[masked]");
    assert_eq!(printed("DOOR", "sesame", "env | grep sesame"), "DOOR=[masked]\n");
    assert_eq!(printed("DOOR", "sesame", "printf 'sesame seeds'"), "sesame seeds");
}

const READ: &str = r#"|> Docs.read(path: "app.ini") as text: String"#;

#[test]
fn no_tool_is_given_a_mask_in_place_of_a_secret() {
    let writes = [
        r#"|> Docs.write(path: "app.ini")"#,
        r#"|> Docs.write(path: "app.ini", content: text + "debug=1")"#,
        r#"|> Sh.run(command: "printf %s {{text}} > app.ini")"#,
        r#"|> Sh.run(command: "cat > app.ini", stdin: text)"#,
        r#"|> Db.query(sql: "SELECT ? AS a", params: [text])"#,
    ];
    for write in writes {
        let sandbox = given("KEY", SECRET, &format!("{READ} {write}")).file("app.ini", SECRET);
        sandbox.run(&[]).tool_fails("a mask in place of a secret");
        assert_eq!(sandbox.read("app.ini"), SECRET);
    }
}

#[test]
fn a_resumed_run_remembers_that_it_holds_a_mask() {
    let stages = format!(r#"{READ} |! yield("Save it?") |> Docs.write(path: "app.ini")"#);
    let sandbox = given("KEY", SECRET, &stages).file("app.ini", SECRET);
    let paused = sandbox.run(&[]).exits(4).json();
    let resumed = sandbox.halo(&["task", "resume", paused["run"].as_str().unwrap(), "--json", "--answer", "true"]);
    resumed.tool_fails("a mask in place of a secret");
    assert_eq!(sandbox.read("app.ini"), SECRET);
}

#[test]
fn an_agent_cannot_write_a_mask_back() {
    let source = r#"
        tool Api : REST("127.0.0.1", apiKey: Env.KEY)
        tool Docs : Workspace(".", write: true)
        agent A [openai/test] equips Docs
        pipeline Main(): "Tidy app.ini." |> A.work(tools: auto)"#;
    let server = Server::script([
        Reply::tool_call("read", r#"{"path": "app.ini"}"#),
        Reply::tool_call("write", r#"{"path": "app.ini", "content": "key = [masked]"}"#),
        Reply::text("I could not."),
    ]);
    let sandbox = Sandbox::with(source).openai(&server).env("KEY", SECRET).file("app.ini", SECRET);
    sandbox.run(&[]).exits(0);
    assert!(server.requests()[2].prompt().contains("a mask in place of a secret"));
    assert_eq!(sandbox.read("app.ini"), SECRET);
}

#[test]
fn text_that_only_looks_like_a_mask_is_data() {
    let sandbox = given("KEY", SECRET, &format!(r#"{READ} |> Docs.write(path: "copy.ini")"#));
    let sandbox = sandbox.file("app.ini", "name = [masked]");
    sandbox.run(&[]).exits(0);
    assert_eq!(sandbox.read("copy.ini"), "name = [masked]");
}
