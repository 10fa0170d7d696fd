//! Starts a server and talks to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use serde_json::Value;

use crate::support::{Outcome, Reply, Sandbox, Server, eventually, halo_bin};

pub const PROGRAM: &str = r#"
schema Person { name: String, age: Integer @min(0) }
agent Reader [openai/gpt-6-luna]

/// Reads a person from a few words.
pipeline Extract(bio: String) -> Person: bio |> Reader.prompt("Who is this?")
pipeline Echo(people: Array<Person>, copies: Integer = 1) -> Array<Person>: people
pipeline Positive(n: Integer) -> Integer: n |? (n > 0)
pipeline Approve(text: String) -> String: text |! yield("Send {{text}}?")
"#;

/// A model whose reply is the JSON object in its prompt that starts with `{"name"`.
pub fn parrot(gate: &Gate) -> Server {
    let gate = gate.clone();
    Server::new(move |request| {
        gate.pass();
        let prompt = request.prompt();
        let Some(start) = prompt.find(r#"{"name":""#) else { return Reply::new(400, "text/plain", "no such model") };
        Reply::text(&prompt[start..=start + prompt[start..].find('}').unwrap()])
    })
}

/// Arguments for `Extract` that [`parrot`] answers with a person of this age.
pub fn bio(age: impl Into<Value>) -> Value {
    serde_json::json!({ "bio": format!(r#"{{"name":"Ada","age":{}}}"#, age.into()) })
}

/// Holds a model's replies back. The default is open.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub fn closed() -> Self {
        Self(Arc::new((Mutex::new(true), Condvar::new())))
    }

    pub fn open(&self) {
        *self.0.0.lock().unwrap() = false;
        self.0.1.notify_all();
    }

    fn pass(&self) {
        drop(self.0.1.wait_while(self.0.0.lock().unwrap(), |closed| *closed).unwrap());
    }
}

/// Dropping it kills the process.
pub struct Running {
    child: Child,
    log: Arc<Mutex<String>>,
    /// As it was printed.
    pub url: String,
    pub port: u16,
}

impl Running {
    pub fn serve(sandbox: &Sandbox, flags: &[&str]) -> Self {
        Self::start(sandbox, &[&["serve", "main.halo"], flags].concat())
    }

    pub fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        Self::spawn(sandbox.command(args))
    }

    pub fn spawn(mut command: Command) -> Self {
        let mut child = command.args(["--port", "0"]).spawn().unwrap();
        let (log, stderr) = (Arc::<Mutex<String>>::default(), child.stderr.take().unwrap());
        let mut running = Self { child, log: log.clone(), url: String::new(), port: 0 };
        let lines = BufReader::new(stderr).lines().map_while(Result::ok);
        let reader = std::thread::spawn(move || lines.for_each(|line| log.lock().unwrap().push_str(&(line + "\n"))));
        running.url = eventually("the address", || {
            assert!(!reader.is_finished(), "the server did not start: {}", running.log());
            running.log().split_whitespace().find(|word| word.starts_with("http://")).map(String::from)
        });
        running.port = url::Url::parse(&running.url).unwrap().port().unwrap();
        running
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub fn signal(&self) {
        assert!(Command::new("sh").args(["-c", &format!("kill {}", self.child.id())]).status().unwrap().success());
    }

    pub fn terminate(&self) {
        self.signal();
        eventually("the drain to start", || self.log().contains("finishing").then_some(()));
    }

    pub fn exit_code(mut self) -> Option<i32> {
        eventually("the server to end", || self.child.try_wait().unwrap()).code()
    }

    pub fn get(&self, path: &str) -> Response {
        self.send(&format!("GET {path}"), &[], "")
    }

    pub fn post(&self, path: &str, body: &Value) -> Response {
        self.send(&format!("POST {path}"), &[], body.to_string())
    }

    /// Gives the id of the new task.
    pub fn queue(&self, pipeline: &str, body: &Value) -> String {
        self.send(&format!("POST /pipelines/{pipeline}"), &["Prefer: respond-async"], body.to_string()).run()
    }

    /// The task, once it has ended or paused.
    pub fn settled(&self, id: &str) -> Value {
        self.send(&format!("GET /tasks/{id}"), &["Prefer: wait=90"], "").is(200)
    }

    pub fn send(&self, line: &str, headers: &[&str], body: impl AsRef<[u8]>) -> Response {
        Response::read(self.begin(line, headers, body))
    }

    /// Sends a request and reads nothing yet. With HTTP/1.0, the response comes in one piece.
    pub fn begin(&self, line: &str, headers: &[&str], body: impl AsRef<[u8]>) -> TcpStream {
        let own = [format!("Host: 127.0.0.1:{}", self.port), format!("Content-Length: {}", body.as_ref().len())];
        let is_replaced = |own: &str| headers.iter().any(|given| given.split(':').next() == own.split(':').next());
        let headers = own.iter().map(String::as_str).filter(|own| !is_replaced(own)).chain(headers.iter().copied());
        let head: String = headers.map(|header| format!("{header}\r\n")).collect();
        let mut stream = self.connect();
        stream.write_all(&[format!("{line} HTTP/1.0\r\n{head}\r\n").as_bytes(), body.as_ref()].concat()).unwrap();
        stream
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        stream
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

impl Response {
    pub fn read(stream: TcpStream) -> Self {
        let mut reader = BufReader::new(stream);
        let lines = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let body = std::io::read_to_string(reader.take(length.unwrap_or(u64::MAX))).unwrap();
        Self { status: head.split(' ').nth(1).expect("no response").parse().unwrap(), head, body }
    }

    /// The JSON body of a response with this status.
    #[track_caller]
    pub fn is(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error}: {}", self.body))
    }

    /// The message of a refusal with this status, after which nothing ran.
    #[track_caller]
    pub fn refusal(&self, status: u16) -> String {
        let body = self.is(status);
        assert_eq!((body.get("run"), body["status"].as_str()), (None, Some("failed")));
        body["error"]["message"].as_str().unwrap().into()
    }

    /// The id of a task that was accepted.
    #[track_caller]
    pub fn run(&self) -> String {
        let body: Value = serde_json::from_str(&self.body).unwrap();
        assert!(matches!(self.status, 200 | 202), "{self:?}");
        body["run"].as_str().unwrap().into()
    }
}

/// Runs an outside program in the sandbox, where Node finds the suite's packages.
pub fn outside(sandbox: &Sandbox, program: &str, args: &[&str]) -> Outcome {
    #[cfg(unix)]
    if let Some(modules) = std::env::var_os("HALO_TEST_NODE_MODULES") {
        std::os::unix::fs::symlink(modules, sandbox.path("node_modules")).ok();
    }
    let mut command = Command::new(program);
    command.args(args).current_dir(sandbox.path(".")).env("HALO_TEST_BIN", halo_bin()).env("no_proxy", "*");
    command.output().unwrap_or_else(|error| panic!("cannot run {program}: {error}")).into()
}
