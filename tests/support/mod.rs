//! Runs the binary in a scratch folder, cut off from the machine's keys and settings.

mod server;
pub mod shouter;

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
pub use server::{Reply, Request, Server};

/// Keeps a run that has no credentials from asking a cloud's metadata address, or the machine's `az`.
pub const NO_CLOUD_IDENTITY: [(&str, &str); 3] = [
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("NO_GCE_CHECK", "true"),
    ("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential"),
];

/// `HALO_TEST_BIN` lets the suites that need speed use an optimized build.
pub fn halo_bin() -> PathBuf {
    std::env::var_os("HALO_TEST_BIN").map_or_else(|| env!("CARGO_BIN_EXE_halo").into(), PathBuf::from)
}

/// A path in the repository.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// The files with this extension in a folder and below it. There has to be one.
pub fn files_under(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = ignore::Walk::new(folder).map(|entry| entry.unwrap().into_path());
    let found: Vec<_> = paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect();
    assert!(!found.is_empty(), "{} has no .{extension} file", folder.display());
    found
}

/// Polls until `probe` gives something. The limit is generous because it only ends a hung test.
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < Duration::from_secs(90), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"))).collect()
}

/// A scratch folder that is also the home and data folder of what runs in it.
pub struct Sandbox {
    folder: tempfile::TempDir,
    env: Vec<(String, std::ffi::OsString)>,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), env: Vec::new() }
    }

    /// With `source` as `main.halo`.
    pub fn with(source: &str) -> Self {
        Self::new().file("main.halo", source)
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// Points `openai/…` at the server.
    pub fn openai(self, server: &Server) -> Self {
        self.env("OPENAI_BASE_URL", format!("{}/v1", server.url())).env("OPENAI_API_KEY", "sk-test-key-0123456789")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Asserts that no file here, such as the events, the store or the cache, holds this text.
    #[track_caller]
    pub fn assert_holds_no(&self, secret: &str) {
        let mut paths = vec![self.path("")];
        while let Some(path) = paths.pop() {
            match std::fs::read_dir(&path) {
                Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => {
                    assert!(!String::from_utf8_lossy(&std::fs::read(&path).unwrap()).contains(secret), "{path:?}")
                }
            }
        }
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(halo_bin());
        command.args(args).current_dir(self.folder.path()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("HOME", self.folder.path()).env("HALO_DATA_DIR", self.path("data"));
        command.envs(NO_CLOUD_IDENTITY);
        command.envs(self.env.iter().map(|(name, value)| (name, value)));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn halo(&self, args: &[&str]) -> Outcome {
        self.command(args).output().unwrap().into()
    }

    pub fn halo_with_stdin(&self, args: &[&str], input: impl AsRef<[u8]>) -> Outcome {
        let mut child = self.command(args).stdin(Stdio::piped()).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
        std::thread::scope(|scope| {
            // The command may refuse its input without reading all of it.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output().unwrap().into()
        })
    }

    /// `halo run main.halo --json`, with these further arguments, keeping its events.
    pub fn run(&self, args: &[&str]) -> Outcome {
        self.halo(&[&["run", "main.halo", "--json", "--events", "events.jsonl"], args].concat())
    }

    /// The last [`Sandbox::run`]'s events with this name.
    pub fn events(&self, name: &str) -> Vec<Value> {
        json_lines(&self.read("events.jsonl")).into_iter().filter(|event| event["event"] == name).collect()
    }
}

#[derive(Debug)]
pub struct Outcome {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stderr holds this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "stderr lacks {text:?}:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// The `output` of a `--json` run that completed.
    #[track_caller]
    pub fn output(self) -> Value {
        self.exits(0).json()["output"].take()
    }

    /// The `error` of a `--json` run that failed with this type.
    #[track_caller]
    pub fn error(self, kind: &str) -> Value {
        let error = self.exits(1).json()["error"].take();
        assert_eq!(error["type"], kind, "{error}");
        error
    }
}

/// A batch's JSON Lines or CSV without the task id that ends each completed or failed row, which differs from run to run.
pub fn without_runs(output: &str) -> String {
    let id = regex::Regex::new(r#"(?m),"run":"[^"]+"(\})$|(,)[0-9a-f-]{36}$"#).unwrap();
    let strip = |line: &str| if line.contains("paused") { line.into() } else { id.replace(line, "$1$2").into_owned() };
    output.split_inclusive('\n').map(strip).collect()
}
