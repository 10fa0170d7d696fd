//! Keys in and screen text out, through a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use super::PROGRAM;
use crate::support::{Reply, Sandbox, Server, eventually};

/// The editor turns bracketed paste on when it is ready for keys.
const READY: &str = "\x1b[?2004h";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const UP: &str = "\x1b[A";

struct Terminal {
    child: Child,
    keyboard: File,
    unread: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    fn open(sandbox: &Sandbox, args: &[&str]) -> Self {
        let (mut master, mut slave) = (0, 0);
        let mut size = libc::winsize { ws_row: 40, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the pointers are valid or null, and both descriptors are new and owned from here on.
        let (master, slave) = unsafe {
            assert_eq!(libc::openpty(&mut master, &mut slave, null_mut(), null_mut(), &raw mut size), 0);
            (OwnedFd::from_raw_fd(master), OwnedFd::from_raw_fd(slave))
        };
        // Unlike the originals, copies are not inherited by what other tests start.
        let (keyboard, stream) = (File::from(master.try_clone().unwrap()), || slave.try_clone().unwrap());
        let mut command = sandbox.command(args);
        command.env("TERM", "xterm").stdin(stream()).stdout(stream()).stderr(stream());
        // SAFETY: both calls are safe between fork and exec. They make Ctrl-C a signal to the child.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY as _, 0);
                Ok(())
            });
        }
        let unread = Arc::new(Mutex::new(Vec::new()));
        let (mut screen, shown) = (keyboard.try_clone().unwrap(), unread.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut buffer) {
                shown.lock().unwrap().extend(&buffer[..length]);
            }
        });
        let terminal = Self { child: command.spawn().unwrap(), keyboard, unread };
        terminal.until(READY);
        terminal
    }

    fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for the text, and gives all that was shown up to its end.
    fn until(&self, text: &str) -> String {
        eventually(&format!("{text:?}"), || {
            let mut unread = self.unread.lock().unwrap();
            let start = unread.windows(text.len()).position(|window| window == text.as_bytes())?;
            Some(String::from_utf8_lossy(unread.drain(..start + text.len()).as_slice()).into_owned())
        })
    }

    /// Presses the keys and Enter, and gives what the entry printed.
    fn enter(&mut self, keys: &str) -> String {
        self.press(&format!("{keys}\r"));
        self.until("\x1b[?2004l");
        let escapes = regex::Regex::new("\x1b\\[[0-9;?]*[a-zA-Z]|\r").unwrap();
        escapes.replace_all(&self.until(READY), "").trim().into()
    }

    fn leave(mut self) {
        self.press(CTRL_D);
        assert_eq!(eventually("the exit", || self.child.try_wait().unwrap()).code(), Some(0));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn bare_halo_takes_entries_of_several_lines() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::open(&sandbox, &[]);
    assert_eq!(terminal.enter("schema Point {\r  x: Number\r}"), "declared: Point");
    assert_eq!(terminal.enter("pipeline Twice(p: Point):\r  p.x\r  |> System.Value(current * 2)\r"), "declared: Twice");
    assert!(terminal.enter("Twice(1)").contains("error[H0301]"));
    assert_eq!(terminal.enter("Twice({ x:\r21 })"), "42");
    terminal.leave();
}

#[test]
fn tab_completes_commands_files_names_and_fields() {
    let server = Server::replies(&[r#"{"happy": true}"#, r#"{"verdict": "fine"}"#]);
    let sandbox = Sandbox::with(PROGRAM).openai(&server);
    let mut terminal = Terminal::open(&sandbox, &["repl"]);
    assert_eq!(terminal.enter(":lo\t mai\t"), "loaded: main.halo");
    terminal.enter("Ass\t(\"x\") as mood");
    assert_eq!(terminal.enter(":type moo\t.wh\t"), "String?");
    assert_eq!(terminal.enter("\"{{mood.ha\t}}\""), "true");
    terminal.enter("|> Jud\t.pro\t()");
    assert_eq!(terminal.enter("_.ver\t"), "fine");
    assert_eq!(terminal.enter("System.Val\t(7)"), "7");
    terminal.leave();
}

#[test]
fn ctrl_c_cancels_the_call_or_the_line_and_keeps_the_session() {
    // It never answers, and waits for the caller to hang up.
    let server = Server::new(|_| Reply::Raw(Box::new(|stream| stream.read(&mut [0]).map(drop))));
    let sandbox = Sandbox::with(PROGRAM).openai(&server);
    let mut terminal = Terminal::open(&sandbox, &["repl", "main.halo"]);
    terminal.enter("41");
    for calls in 1..=2 {
        terminal.press("Assess(\"x\")\r");
        eventually("the call", || (server.requests().len() == calls).then_some(()));
        terminal.press(CTRL_C);
        assert!(terminal.until(READY).contains("cancelled"));
    }
    terminal.press(&format!("half typed{CTRL_C}"));
    terminal.until(READY);
    assert_eq!(terminal.enter("_ + 1"), "42");
    terminal.leave();
}

#[test]
fn reload_reads_a_file_that_was_mended_or_changed() {
    let sandbox = Sandbox::with("pipeline Answer(): nope");
    let mut terminal = Terminal::open(&sandbox, &["repl", "main.halo"]);
    for (source, answer) in [("1", "1"), ("2", "2"), ("broken", "2")] {
        std::fs::write(sandbox.path("main.halo"), format!("pipeline Answer(): {source}")).unwrap();
        terminal.enter(":reload");
        assert_eq!(terminal.enter("Answer()"), answer);
    }
    terminal.leave();
}

#[test]
fn history_outlives_the_session() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::open(&sandbox, &["repl"]);
    terminal.enter("6 * 7");
    terminal.leave();
    assert_eq!(Terminal::open(&sandbox, &["repl"]).enter(UP), "42");
}

#[test]
fn what_is_typed_is_coloured_unless_that_is_turned_off() {
    let shown = |sandbox: Sandbox| {
        let mut terminal = Terminal::open(&sandbox, &["repl"]);
        terminal.press("\"green\"\r");
        terminal.until(READY)
    };
    assert!(shown(Sandbox::new()).contains("\x1b[32m\"green\"\x1b[0m"));
    assert!(!shown(Sandbox::new().env("NO_COLOR", "1")).contains("\x1b[32m"));
}

#[test]
fn a_question_is_answered_or_cancelled_on_the_same_terminal() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::open(&sandbox, &["repl"]);
    let ask = |terminal: &mut Terminal| {
        terminal.press("1 |! yield(\"Fine?\") as answer |> System.Value(answer.approved)\r");
        terminal.until("later): ");
    };
    ask(&mut terminal);
    terminal.press("yes\r");
    assert!(terminal.until(READY).contains("true"));
    ask(&mut terminal);
    terminal.press(CTRL_C);
    terminal.until("press Enter");
    terminal.press("\r");
    terminal.until(READY);
    assert_eq!(terminal.enter("answer.action"), "approve");
    terminal.leave();
}
