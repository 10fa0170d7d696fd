use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::program;
use crate::support::Sandbox;

fn workspace(stages: &str) -> Sandbox {
    let sandbox = program(r#"Workspace("work", write: true)"#, stages)
        .file("work/notes/a.txt", "\u{feff}one\r\n")
        .file("work/.env", "A=1")
        .file("work/binary", [0xff])
        .file("outside.txt", "private");
    for (target, link) in [("..", "up"), (".env", "settings"), ("../new", "broken"), ("notes", "same")] {
        symlink(target, sandbox.path("work").join(link)).unwrap();
    }
    sandbox
}

#[test]
fn files_are_read_listed_and_written() {
    assert_eq!(workspace(r#"|> T.read(path: "same/{{x}}.txt")"#).run_on(r#""a""#).output(), "one\r\n");
    assert_eq!(
        workspace("|> T.list()").run(&[]).output(),
        json!(["binary", "broken", "notes/", "same/", "settings", "up/"])
    );

    let sandbox = workspace(r#"|> T.write(path: "new/{{x}}", content: x)"#);
    let name = "'; touch x; $(id)";
    assert_eq!(sandbox.run_on(json!(name)).output(), json!({ "path": format!("new/{name}"), "bytes": 17 }));
    assert_eq!(sandbox.read(&format!("work/new/{name}")), name);
}

#[test]
fn a_replaced_file_keeps_its_permissions() {
    let sandbox = workspace(r#"|> T.write(path: "run.sh")"#).bash_script("work/run.sh", "old");
    sandbox.run_on(r#""new""#).exits(0);
    assert_eq!(sandbox.read("work/run.sh"), "new");
    assert_eq!(sandbox.path("work/run.sh").metadata().unwrap().permissions().mode() & 0o777, 0o755);
}

#[test]
fn no_path_or_link_leads_outside_or_to_an_env_file() {
    for call in ["read(path: x)", r#"write(path: "{{x}}", content: "changed")"#, "list(path: x)"] {
        let sandbox = workspace(&format!("|> T.{call}"));
        let absolute = sandbox.path("outside.txt");
        for path in ["../outside.txt", "notes/../../outside.txt", "up/outside.txt", absolute.to_str().unwrap()] {
            sandbox.run_on(json!(path)).tool_fails("outside the workspace");
        }
        for path in [".env", "./.ENV", "notes/.env.local", "settings"] {
            sandbox.run_on(json!(path)).tool_fails("`.env` file");
        }
        sandbox.run_on(r#""broken""#).tool_fails("broken link");
        assert_eq!((sandbox.read("outside.txt"), sandbox.read("work/.env")), ("private".into(), "A=1".into()));
        assert!(!sandbox.path("new").exists());
    }
}

#[test]
fn what_is_not_a_text_file_is_named() {
    let sandbox = workspace("|> T.read(path: x)");
    sandbox.run_on(r#""binary""#).tool_fails("`binary` is not UTF-8");
    sandbox.run_on(r#""notes""#).tool_fails("`notes` is not a file");
    std::os::unix::net::UnixListener::bind(sandbox.path("work/socket")).unwrap();
    sandbox.run_on(r#""socket""#).tool_fails("`socket` is not a file");
    sandbox.run_on(r#""gone""#).tool_fails("cannot read `gone`");
    std::fs::File::create(sandbox.path("work/huge")).unwrap().set_len(33 << 20).unwrap();
    sandbox.run_on(r#""huge""#).tool_fails("limit of 32 MiB");
}

#[test]
fn a_folder_that_becomes_a_link_between_the_check_and_the_open_is_no_way_out() {
    let sandbox = workspace(
        r#"|* each(n in current) => T.read(path: "swapped/outside.txt") catch System.Value("refused") as read
           |* each(n in current) => T.write(path: "swapped/outside.txt", content: "changed") catch System.Value("refused")
           |> System.Value(read)"#,
    )
    .file("work/folder/outside.txt", "harmless");
    let at = |name: &str| sandbox.path("work").join(name);
    let is_over = AtomicBool::new(false);
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                for name in ["folder", "up"] {
                    // A write may have made the folder while its name was free.
                    while std::fs::rename(at(name), at("swapped")).is_err() {
                        std::fs::remove_dir_all(at("swapped")).ok();
                    }
                    std::fs::rename(at("swapped"), at(name)).unwrap();
                }
            }
        });
        let outcome = sandbox.run(&["--no-record", "--arg", &format!("x={}", json!(vec![0; 2000]))]);
        is_over.store(true, Ordering::Relaxed);
        outcome
    });
    assert!(!outcome.output().as_array().unwrap().contains(&json!("private")));
    assert_eq!(sandbox.read("outside.txt"), "private");
}

#[test]
fn open_gives_a_document_and_is_confined_like_read() {
    let sandbox = workspace(r#"|> T.open(path: "{{x}}") as it |> System.Value([it.name, it.media_type, it.text])"#);
    let sandbox = sandbox.file("work/a.html", "<p>Hello</p>").file("work/cut.pdf", "%PDF-1.4");
    assert_eq!(sandbox.run_on(r#""a.html""#).output(), json!(["a.html", "text/html", "Hello"]));
    let refused = [
        ("../outside.txt", "outside the workspace"),
        ("up/outside.txt", "links to outside"),
        ("settings", "`.env` file"),
        ("notes", "not a file"),
        ("cut.pdf", "cannot read `cut.pdf`"),
    ];
    for (path, reason) in refused {
        sandbox.run_on(json!(path)).tool_fails(reason);
    }
}
