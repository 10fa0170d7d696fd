//! The cache's files: their limit, damage to them, and several processes.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{CACHED, OFFLINE, TWO_STEPS, counting, files, stored};
use crate::support::shouter::{SHOUT, marked};
use crate::support::{Outcome, Reply, Sandbox, Server};

#[test]
fn the_least_recently_used_reply_goes_first() {
    let server = Server::new(|request| Reply::text(&marked(request).repeat(300_000)));
    let sandbox = Sandbox::with(SHOUT).file("halo.toml", "[cache]\nmax_megabytes = 1").openai(&server);
    let run = |word: &str, flags: &[&str]| sandbox.run(&[&["--arg", &format!("word={word}")], flags].concat());
    for word in ["a", "b", "c", "a", "d"] {
        run(word, &CACHED).exits(0);
    }
    assert!(stored(&sandbox).len() <= 1 << 20);
    assert_eq!(["a", "b", "c", "d"].map(|word| run(word, &OFFLINE).code.unwrap()), [0, 1, 0, 0]);
    run("long", &CACHED).exits(0).says("larger than `max_megabytes`");
    assert_eq!(files(&sandbox).len(), 3);
}

#[test]
fn a_damaged_file_is_a_miss_and_is_replaced() {
    let server = counting();
    let sandbox = Sandbox::with(SHOUT).openai(&server);
    let run = |flags: &[&str]| sandbox.run(&[&["--arg", "word=a"], flags].concat());
    run(&CACHED).exits(0);
    for damage in [|text: String| text[..40].to_owned(), |text: String| text.replace("reply 1", "reply 9")] {
        fs::write(&files(&sandbox)[0], damage(stored(&sandbox))).unwrap();
        run(&OFFLINE).error("ProviderError");
        assert_eq!(run(&CACHED).output(), run(&OFFLINE).output());
    }
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn the_folder_is_private_and_may_be_read_only() {
    let server = counting();
    let sandbox = Sandbox::with(TWO_STEPS).openai(&server);
    let output = sandbox.run(&CACHED).output();
    let folder = sandbox.path("replies/replies-1");
    for path in files(&sandbox).iter().chain([&folder]) {
        let mode = path.metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{path:?}");
        fs::set_permissions(path, Permissions::from_mode(mode & 0o500)).unwrap();
    }
    assert_eq!(sandbox.run(&OFFLINE).output(), output);
    fs::set_permissions(&folder, Permissions::from_mode(0o700)).unwrap();

    fs::write(folder.join("notes.json"), "mine").unwrap();
    sandbox.halo(&["cache", "clear", "--cache-dir", "replies"]).exits(0);
    assert_eq!(stored(&sandbox), "mine");
    sandbox.run(&["--cache-dir", "main.halo"]).exits(1).says("cannot use the reply cache in `main.halo`");
}

#[test]
fn processes_that_ask_at_once_go_on_with_one_reply() {
    let (together, count) = (Barrier::new(4), AtomicUsize::new(0));
    let server = Server::new(move |_| {
        together.wait();
        Reply::text(&format!("reply {}", count.fetch_add(1, Ordering::SeqCst)))
    });
    let sandbox = Sandbox::with(SHOUT).openai(&server);
    let args = ["run", "main.halo", "--json", "--arg", "word=a", "--cache-dir", "replies"];
    let children = [(); 4].map(|()| sandbox.command(&args).spawn().unwrap());
    let outputs = children.map(|child| Outcome::from(child.wait_with_output().unwrap()).output());
    let replayed = sandbox.halo(&[&args[..], &["--offline"]].concat()).output();
    assert!(outputs.iter().all(|output| *output == replayed), "{outputs:?}");
    assert_eq!(files(&sandbox).len(), 1);
}
