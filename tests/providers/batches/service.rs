//! OpenAI's and Anthropic's batch APIs on loopback. `sdk.py` uses it through the vendors' own clients.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::providers::script::{Api, Says};
use crate::support::{Reply, Request, Server, json_lines};

pub enum Fate {
    Says(String),
    CallsTool,
    Invalid(&'static str),
    Overloaded,
    Expired,
    Cancelled,
    Missing,
}

pub struct Batch {
    /// Each with its id.
    pub requests: Vec<(String, Value)>,
    results: Vec<Value>,
    /// What OpenAI was given to create it. Null for Anthropic.
    params: Value,
    /// How often it is still to be described as running.
    pub looks_left: u32,
    /// Why OpenAI has failed it whole.
    failure: Option<&'static str>,
    pub is_deleted: bool,
}

#[derive(Default)]
pub struct Account {
    /// By id, the name and the content.
    pub files: BTreeMap<String, (String, String)>,
    file_count: usize,
    pub batches: Vec<Batch>,
    /// OpenAI fails a larger batch with this code.
    pub most_requests: Option<(usize, &'static str)>,
    /// Whether new batches run until they are cancelled.
    pub is_stuck: bool,
}

pub struct Service {
    pub server: Server,
    account: Arc<Mutex<Account>>,
}

type Judge = dyn Fn(&Value) -> Fate + Send + Sync;

impl Service {
    /// `judge` decides what becomes of each request's body.
    pub fn new(judge: impl Fn(&Value) -> Fate + Send + Sync + 'static) -> Self {
        Self::behind(|_, serve| serve(), judge)
    }

    /// `front` gets each HTTP request, and what would serve it.
    pub fn behind(
        front: impl Fn(&Request, &dyn Fn() -> Reply) -> Reply + Send + Sync + 'static,
        judge: impl Fn(&Value) -> Fate + Send + Sync + 'static,
    ) -> Self {
        let account = Arc::<Mutex<Account>>::default();
        let shared = account.clone();
        let server = Server::new(move |request| front(request, &|| shared.lock().unwrap().serve(request, &judge)));
        Self { server, account }
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap()
    }

    /// The bodies of each batch that was run.
    pub fn rounds(&self) -> Vec<Vec<Value>> {
        let account = self.account();
        let run = account.batches.iter().filter(|batch| batch.failure.is_none());
        run.map(|batch| batch.requests.iter().map(|(_, body)| body.clone()).collect()).collect()
    }

    pub fn sizes(&self) -> Vec<usize> {
        self.rounds().iter().map(Vec::len).collect()
    }

    /// Whether it holds no request and no reply any more.
    pub fn is_clean(&self) -> bool {
        let account = self.account();
        account.files.is_empty() && account.batches.iter().all(|batch| batch.is_deleted || !batch.params.is_null())
    }
}

impl Account {
    fn serve(&mut self, request: &Request, judge: &Judge) -> Reply {
        let url = url::Url::parse(&format!("http://localhost{}", request.path)).unwrap();
        let query: BTreeMap<_, _> = url.query_pairs().collect();
        let path: Vec<_> = url.path_segments().unwrap().skip(1).filter(|part| *part != "messages").collect();
        let number = |id: &str| id.strip_prefix("batch_")?.parse::<usize>().ok();
        let known =
            path.get(1).and_then(|id| number(id)).filter(|it| self.batches.get(*it).is_some_and(|it| !it.is_deleted));
        let body = match (request.method.as_str(), &path[..], known) {
            ("POST", ["files"], _) => self.upload(request),
            ("GET", ["files"], _) => {
                let files: Vec<_> = self.files.iter().map(|(id, (name, _))| file(id, name)).collect();
                json!({ "object": "list", "data": files, "has_more": false })
            }
            ("GET", ["files", id, "content"], _) if self.files.contains_key(*id) => {
                return Reply::new(200, "application/octet-stream", self.files[*id].1.clone());
            }
            ("DELETE", ["files", id], _) if self.files.remove(*id).is_some() => {
                json!({ "id": id, "object": "file", "deleted": true })
            }
            ("POST", ["batches"], _) => self.create(request.json(), judge),
            ("GET", ["batches"], _) => {
                let after = query.get("after").or(query.get("after_id")).and_then(|id| number(id));
                let older = (0..after.unwrap_or(self.batches.len())).rev().filter(|it| !self.batches[*it].is_deleted);
                // A short page makes the client turn it.
                let (older, limit): (Vec<_>, _) = (older.collect(), query["limit"].parse::<usize>().unwrap().min(2));
                let page: Vec<_> = older.iter().take(limit).map(|it| self.describe(*it, request)).collect();
                let (first, last) = (page.first().map(|it| &it["id"]), page.last().map(|it| &it["id"]));
                json!({ "data": page, "has_more": older.len() > limit, "first_id": first, "last_id": last })
            }
            ("GET", ["batches", _], Some(batch)) => self.describe(batch, request),
            ("POST", ["batches", _, "cancel"], Some(batch)) => {
                self.batches[batch].looks_left = 1;
                self.describe(batch, request)
            }
            ("GET", ["batches", _, "results"], Some(batch)) if self.batches[batch].looks_left == 0 => {
                return Reply::new(200, "application/x-jsonl", lines(self.batches[batch].results.iter()));
            }
            ("DELETE", ["batches", id], Some(batch)) if self.batches[batch].looks_left == 0 => {
                self.batches[batch].is_deleted = true;
                json!({ "id": id, "message_batch_id": id, "type": "message_batch_deleted" })
            }
            _ => return Reply::json(404, &json!({ "error": { "message": "no such thing" } })),
        };
        Reply::json(200, &body)
    }

    fn add_file(&mut self, name: &str, content: String) -> String {
        self.file_count += 1;
        let id = format!("file-{}", self.file_count);
        self.files.insert(id.clone(), (name.into(), content));
        id
    }

    fn upload(&mut self, request: &Request) -> Value {
        let boundary = multer::parse_boundary(&request.headers["content-type"]).unwrap();
        let body = futures::stream::iter([Ok::<_, std::io::Error>(request.body.clone())]);
        let (name, content) = futures::executor::block_on(async {
            let mut form = multer::Multipart::new(body, boundary);
            let purpose = form.next_field().await.unwrap().unwrap();
            assert_eq!(purpose.name(), Some("purpose"));
            assert_eq!(purpose.text().await.unwrap(), "batch");
            let file = form.next_field().await.unwrap().unwrap();
            assert_eq!(file.name(), Some("file"));
            (file.file_name().unwrap().to_owned(), file.text().await.unwrap())
        });
        assert!(name.ends_with(".jsonl"));
        file(&self.add_file(&name, content), &name)
    }

    fn create(&mut self, mut params: Value, judge: &Judge) -> Value {
        let (api, field, sent) = match params["input_file_id"].as_str() {
            Some(id) => {
                let sent = json_lines(&self.files[id].1);
                assert!(sent.iter().all(|line| line["url"] == params["endpoint"] && line["method"] == "POST"));
                assert!(sent.iter().all(|line| line["body"]["model"] == sent[0]["body"]["model"]));
                (if params["endpoint"] == "/v1/responses" { Api::Responses } else { Api::Chat }, "body", sent)
            }
            None => (Api::Anthropic, "params", params.take()["requests"].as_array().unwrap().clone()),
        };
        let requests: Vec<(String, _)> =
            sent.iter().map(|line| (line["custom_id"].as_str().unwrap().into(), line[field].clone())).collect();
        assert!(requests.iter().all(|(id, body)| id.len() <= 64 && body.get("stream").is_none()));
        let failure = self.most_requests.filter(|(most, _)| requests.len() > *most).map(|(_, code)| code);
        let run = requests.iter().rev().filter(|_| failure.is_none());
        let results = run.filter_map(|(id, body)| result(api, id, judge(body))).collect();
        let looks_left = if self.is_stuck { u32::MAX } else { 2 };
        self.batches.push(Batch { requests, results, params, looks_left, failure, is_deleted: false });
        self.look(self.batches.len() - 1, "")
    }

    fn describe(&mut self, number: usize, request: &Request) -> Value {
        self.look(number, &request.headers["host"])
    }

    fn look(&mut self, number: usize, host: &str) -> Value {
        let (id, created) = (format!("batch_{number}"), 1_700_000_000 + number as i64);
        let batch = &mut self.batches[number];
        let is_running = batch.looks_left > 0;
        batch.looks_left = batch.looks_left.saturating_sub(1);
        if batch.params.is_null() {
            let time = jiff::Timestamp::from_second(created).unwrap().to_string();
            let [processing, succeeded] =
                if is_running { [batch.requests.len(), 0] } else { [0, batch.requests.len()] };
            return json!({
                "id": id, "type": "message_batch", "created_at": time, "expires_at": time,
                "processing_status": if is_running { "in_progress" } else { "ended" },
                "results_url": (!is_running).then(|| format!("http://{host}/v1/messages/batches/{id}/results")),
                "request_counts": { "processing": processing, "succeeded": succeeded, "errored": 0, "canceled": 0, "expired": 0 },
            });
        }
        let status = match batch.failure {
            _ if is_running => "in_progress",
            Some(_) => "failed",
            None => "completed",
        };
        let errors =
            batch.failure.map(|code| json!({ "data": [{ "code": code, "message": format!("It is {code}.") }] }));
        if !is_running {
            let results = std::mem::take(&mut batch.results);
            let (good, bad): (Vec<_>, _) = results.iter().partition(|line| line["response"]["status_code"] == 200);
            for (field, part) in [("output_file_id", good), ("error_file_id", bad)] {
                if !part.is_empty() {
                    self.batches[number].params[field] = self.add_file("out.jsonl", lines(part.into_iter())).into();
                }
            }
        }
        let mut described =
            json!({ "id": id, "object": "batch", "created_at": created, "status": status, "errors": errors });
        described.as_object_mut().unwrap().extend(self.batches[number].params.as_object().unwrap().clone());
        described
    }
}

fn file(id: &str, name: &str) -> Value {
    json!({ "id": id, "object": "file", "filename": name, "bytes": 1, "created_at": 0, "purpose": "batch", "status": "processed" })
}

fn lines<'a>(values: impl Iterator<Item = &'a Value>) -> String {
    values.map(|value| format!("{value}\n")).collect()
}

fn result(api: Api, id: &str, fate: Fate) -> Option<Value> {
    let error = |kind: &str, message: &str| json!({ "type": "error", "error": { "type": kind, "message": message } });
    let response = match fate {
        Fate::Missing => return None,
        Fate::Says(text) => Ok((200, api.whole(Says::Text(&text)))),
        Fate::CallsTool => Ok((200, api.whole(Says::ToolCall))),
        Fate::Invalid(message) => Ok((400, error("invalid_request_error", message))),
        Fate::Overloaded => Ok((503, error("overloaded_error", "Too busy."))),
        Fate::Expired => Err(["expired", "batch_expired"]),
        Fate::Cancelled => Err(["canceled", "batch_cancelled"]),
    };
    Some(match (api, response) {
        (Api::Anthropic, Ok((200, body))) => {
            json!({ "custom_id": id, "result": { "type": "succeeded", "message": body } })
        }
        (Api::Anthropic, Ok((_, body))) => json!({ "custom_id": id, "result": { "type": "errored", "error": body } }),
        (Api::Anthropic, Err([kind, _])) => json!({ "custom_id": id, "result": { "type": kind } }),
        (_, Ok((status, body))) => {
            json!({ "custom_id": id, "response": { "status_code": status, "body": body }, "error": null })
        }
        (_, Err([_, code])) => {
            json!({ "custom_id": id, "response": null, "error": { "code": code, "message": "Not run." } })
        }
    })
}
