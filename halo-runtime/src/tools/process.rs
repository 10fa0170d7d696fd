//! Starts programs so that neither they nor what they start can outlive their use.

use std::io;
use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio_util::sync::CancellationToken;

/// How long a pipe may stay open after its program has ended.
pub(crate) const LINGER: Duration = Duration::from_secs(1);
const STDERR_KEPT: usize = 64 << 10;

/// Kills its own process group when its stdin closes, which happens however Halo ends.
const WATCHDOG: &str = "trap '' HUP INT TERM; read line; kill -s KILL 0";

/// A program in a process group of its own. Dropping it kills the group.
pub(crate) struct Process {
    pub child: Child,
    /// Leads the group. It is not reaped before the drop, so the group's id cannot be reused.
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
        // Programs such as `timeout` and the CLIs move their children to groups of their own.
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

/// The process and all below it. Only Linux has the `/proc` that tells; elsewhere it is alone.
fn descendants(root: i32) -> Vec<i32> {
    let parent = |entry: std::fs::DirEntry| {
        let pid: i32 = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
        // After the name in parentheses come the state and the parent.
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
        let mut bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        bytes.extend_from_slice(chunk);
        if bytes.len() > 2 * STDERR_KEPT {
            // Cutting between words leaves no half of a key, which masking would miss.
            let from = bytes.len() - STDERR_KEPT;
            let cut = bytes[from..].iter().position(u8::is_ascii_whitespace).unwrap_or(0);
            bytes.drain(..from + cut);
        }
    }

    /// The message, followed by what the program wrote, if anything.
    pub async fn explain(&self, message: &str) -> String {
        tokio::time::timeout(LINGER, self.closed.cancelled()).await.ok();
        let bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        match String::from_utf8_lossy(&bytes).trim() {
            "" => message.into(),
            text => format!("{message}\nits stderr: {text}"),
        }
    }
}
