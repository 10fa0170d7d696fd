//! Spawns child processes so that they, and all their descendants, are killed once they are no longer needed.

use std::io;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio_util::sync::CancellationToken;

use crate::mutex::lock;

/// How long a pipe may stay open after its program has ended.
pub(crate) const LINGER: Duration = Duration::from_secs(1);
const STDERR_KEPT: usize = 64 << 10;

/// A shell script that kills its own process group when its stdin closes, which happens no matter how Halo exits.
const WATCHDOG: &str = "trap '' HUP INT TERM; read line; kill -s KILL 0";

/// A program in a process group of its own. Dropping it kills the group.
pub(crate) struct Process {
    pub child: Child,
    /// The group leader. It is not reaped until this is dropped, so the group's id cannot be reused.
    watchdog: Child,
}

pub(crate) struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

impl Process {
    pub fn spawn(command: &mut Command) -> io::Result<(Self, Pipes)> {
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG]).env_clear().process_group(0);
        let watchdog = watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        command.process_group(pid(&watchdog).ok_or(io::ErrorKind::NotFound)?);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut process = Self { child, watchdog };
        match (process.child.stdin.take(), process.child.stdout.take(), process.child.stderr.take()) {
            (Some(stdin), Some(stdout), Some(stderr)) => Ok((process, Pipes { stdin, stdout, stderr })),
            _ => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Kill the descendants as well as the group, because programs such as `timeout` and the agent
        // CLIs move their children to other process groups.
        let family = pid(&self.child).map(descendants).unwrap_or_default();
        for target in pid(&self.watchdog).map(|group| -group).into_iter().chain(family) {
            // SAFETY: `kill` takes two integers and touches no memory.
            unsafe { libc::kill(target, libc::SIGKILL) };
        }
    }
}

/// `None` once the child has been reaped.
fn pid(child: &Child) -> Option<i32> {
    child.id()?.try_into().ok()
}

/// The process and all its descendants. This relies on Linux's `/proc`, so elsewhere it returns only `root`.
fn descendants(root: i32) -> Vec<i32> {
    let parent = |entry: std::fs::DirEntry| {
        let pid: i32 = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
        // The fields after the parenthesised name are the state and then the parent's pid.
        Some((stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse::<i32>().ok()?, pid))
    };
    let mut others: Vec<_> = std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(parent).collect();
    let (mut family, mut visited) = (vec![root], 0);
    while let Some(&next) = family.get(visited) {
        family.extend(others.extract_if(.., |(parent, _)| *parent == next).map(|(_, pid)| pid));
        visited += 1;
    }
    family
}

/// The last lines of a program's stderr, read as they come so that the program never blocks.
#[derive(Clone, Default)]
pub(crate) struct StderrTail {
    bytes: Arc<Mutex<Vec<u8>>>,
    closed: CancellationToken,
}

impl StderrTail {
    pub fn follow(mut stderr: ChildStderr) -> Self {
        let tail = Self::default();
        let writer = tail.clone();
        tokio::spawn(async move {
            let mut chunk = vec![0; 8 << 10];
            while let Ok(count @ 1..) = stderr.read(&mut chunk).await {
                writer.push(&chunk[..count]);
            }
            writer.closed.cancel();
        });
        tail
    }

    fn push(&self, chunk: &[u8]) {
        let mut bytes = lock(&self.bytes);
        bytes.extend_from_slice(chunk);
        if bytes.len() > 2 * STDERR_KEPT {
            // Cut at whitespace so as not to leave half of a key, which masking would miss.
            let from = bytes.len() - STDERR_KEPT;
            let cut = bytes[from..].iter().position(u8::is_ascii_whitespace).unwrap_or(0);
            bytes.drain(..from + cut);
        }
    }

    /// Returns `message`, followed by the tail of the program's stderr if there is any.
    pub async fn explain(&self, message: &str) -> String {
        tokio::time::timeout(LINGER, self.closed.cancelled()).await.ok();
        let bytes = lock(&self.bytes);
        match String::from_utf8_lossy(&bytes).trim() {
            "" => message.into(),
            text => format!("{message}\nits stderr: {text}"),
        }
    }
}
