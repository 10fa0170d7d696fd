//! A scripted HTTP server on loopback. It writes raw bytes, so that it can also misbehave.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With the query.
    pub path: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
    /// Counts connections from 0.
    pub connection: usize,
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    /// The text of all the messages of a chat completions request.
    pub fn prompt(&self) -> String {
        let body = self.json();
        let texts = body["messages"].as_array().unwrap().iter().filter_map(|message| message["content"].as_str());
        texts.collect::<Vec<_>>().join("\n")
    }
}

type Writer = Box<dyn FnOnce(&mut TcpStream) -> io::Result<()> + Send>;

pub enum Reply {
    Whole {
        status: u16,
        headers: Vec<(String, String)>,
        body: Vec<u8>,
    },
    /// Writes the whole response by hand. The connection is closed afterwards.
    Raw(Writer),
}

impl Reply {
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self::Whole { status, headers: vec![("content-type".into(), content_type.into())], body: body.into() }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        if let Self::Whole { headers, .. } = &mut self {
            headers.push((name.into(), value.into()));
        }
        self
    }

    /// A chat completion of 10 prompt tokens and 5 reply tokens.
    pub fn completion(message: Value, finish_reason: &str) -> Self {
        let choices = json!([{ "index": 0, "message": message, "finish_reason": finish_reason }]);
        let usage = json!({ "prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15 });
        Self::json(
            200,
            &json!({ "id": "c", "object": "chat.completion", "created": 0, "model": "m", "choices": choices, "usage": usage }),
        )
    }

    pub fn text(text: &str) -> Self {
        Self::completion(json!({ "role": "assistant", "content": text }), "stop")
    }

    /// A streamed chat completion. `pieces` may block, and the server sends each piece as it gets it.
    pub fn pieces(pieces: impl IntoIterator<Item = String> + Send + 'static) -> Self {
        Self::Raw(Box::new(move |stream| {
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n")?;
            let mut send =
                |choice: Value| stream.write_all(format!("data: {}\n\n", json!({ "choices": [choice] })).as_bytes());
            pieces.into_iter().try_for_each(|piece| send(json!({ "delta": { "content": piece } })))?;
            send(json!({ "delta": {}, "finish_reason": "stop" }))?;
            stream.write_all(b"data: [DONE]\n\n")
        }))
    }

    /// A reply that starts with `first` and never ends. The receiver is disconnected once the client has hung up.
    pub fn endless(first: &str) -> (Self, Receiver<()>) {
        let (alive, receiver) = std::sync::mpsc::channel();
        let more = std::iter::repeat_with(move || {
            let _alive: &Sender<()> = &alive;
            std::thread::sleep(Duration::from_millis(20));
            "x".to_owned()
        });
        (Self::pieces(std::iter::once(first.to_owned()).chain(more)), receiver)
    }

    pub fn tool_call(name: &str, arguments: &str) -> Self {
        let call = json!({ "id": "call_1", "type": "function", "function": { "name": name, "arguments": arguments } });
        Self::completion(json!({ "role": "assistant", "content": null, "tool_calls": [call] }), "tool_calls")
    }
}

pub struct Server {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
    stopped: Arc<AtomicBool>,
}

impl Server {
    /// Each connection has a thread, so `handler` may block.
    pub fn new(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { address: listener.local_addr().unwrap(), requests: Arc::default(), stopped: Arc::default() };
        let (requests, stopped) = (server.requests.clone(), server.stopped.clone());
        let handler = Arc::new(move |request: Request| {
            requests.lock().unwrap().push(request.clone());
            handler(&request)
        });
        std::thread::spawn(move || {
            let connections = listener.incoming().flatten().take_while(|_| !stopped.load(Ordering::SeqCst));
            for (connection, stream) in connections.enumerate() {
                let handler = handler.clone();
                std::thread::spawn(move || serve(stream, connection, &*handler));
            }
        });
        server
    }

    /// Gives these replies in turn, and then a 400.
    pub fn script(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Mutex::new(replies.into_iter().collect::<VecDeque<_>>());
        let spent = json!({ "error": { "message": "the script has no more replies" } });
        Self::new(move |_| replies.lock().unwrap().pop_front().unwrap_or_else(|| Reply::json(400, &spent)))
    }

    /// Gives these chat completions in turn.
    pub fn replies(texts: &[&str]) -> Self {
        Self::script(texts.iter().map(|text| Reply::text(text)))
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // Wakes the thread that waits for a connection.
        TcpStream::connect(self.address).ok();
    }
}

fn serve(mut stream: TcpStream, connection: usize, handler: &dyn Fn(Request) -> Reply) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream.try_clone()?);
    loop {
        let head: Vec<String> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let words: Vec<_> = head.first().into_iter().flat_map(|line| line.split(' ')).collect();
        let [method, path, _] = words[..] else { return Ok(()) };
        let fields = head[1..].iter().filter_map(|line| line.split_once(':'));
        let headers: BTreeMap<_, _> =
            fields.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body)?;
        match handler(Request { method: method.into(), path: path.into(), headers, body, connection }) {
            Reply::Raw(write) => return write(&mut stream),
            Reply::Whole { status, headers, body } => {
                let fields: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
                let head = format!("HTTP/1.1 {status} Scripted\r\n{fields}content-length: {}\r\n\r\n", body.len());
                stream.write_all(&[head.as_bytes(), &body].concat())?;
            }
        }
    }
}
