//! OpenTelemetry: spans for runs, steps and calls, exported over OTLP/HTTP. With no endpoint set, nothing here starts,
//! and a caller's trace context is only passed on.

mod calls;
mod context;
mod otlp;
mod run;
mod settings;
mod span;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use halo_core::event::Event;
use reqwest::header::RETRY_AFTER;
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::Instant;

pub use self::context::TraceContext;
use self::otlp::Message;
pub(crate) use self::run::RunSpans;
use self::settings::Settings;
pub(crate) use self::span::{ResponseIdentity, Span, identify_response, trace_headers};
use crate::config::Config;
use crate::http::{HttpClients, root_cause};
use crate::mutex::lock;
use crate::stream::Stream;

/// The default batch size in the OpenTelemetry specification.
const BATCH: usize = 512;
/// Four times the specification's default, because a batch of rows makes spans faster than a server does.
const QUEUE: usize = 8192;
/// How often an export is tried. The last one delays the end of `halo run`, so all the waits take under two seconds.
const TRIES: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);

pub(crate) struct Telemetry {
    config: Arc<Config>,
    /// The error says what is wrong with the settings.
    export: OnceLock<Result<Option<Export>, String>>,
    has_warned: AtomicBool,
}

/// An exporter, and the task that keeps it sending.
struct Export {
    exporter: Arc<Exporter>,
    task: AbortHandle,
}

struct Exporter {
    settings: Settings,
    clients: HttpClients,
    queue: Mutex<Vec<Message>>,
    has_batch: Notify,
    /// Held through an export, so that a flush waits for one that is under way.
    sending: tokio::sync::Mutex<()>,
    loss: Mutex<LossReport>,
}

/// Lost spans never fail a run, and are mentioned once.
#[derive(Default)]
enum LossReport {
    #[default]
    None,
    Untold(String),
    Told,
}

impl Telemetry {
    pub fn new(config: Arc<Config>) -> Self {
        Self { config, export: OnceLock::new(), has_warned: AtomicBool::new(false) }
    }

    fn export(&self) -> &Result<Option<Export>, String> {
        self.export.get_or_init(|| Ok(Settings::read(&self.config)?.map(Export::start)))
    }

    /// Opens a span of the run that has this stream, and tells that run of any trouble that nobody has been told of.
    pub fn span(&self, parent: Option<&TraceContext>, stream: &Stream) -> Span {
        let (exporter, notice) = match self.export() {
            Ok(None) => (None, None),
            Ok(Some(Export { exporter, .. })) => (Some(exporter), exporter.untold()),
            Err(_) if self.has_warned.swap(true, Ordering::Relaxed) => (None, None),
            Err(why) => (None, Some(format!("no spans are exported: {why}"))),
        };
        notice.into_iter().for_each(|message| stream.publish(Event::Notice { message }));
        Span::start(exporter, parent, stream.run())
    }

    /// Whether a collector is named, so that a run's steps are worth marking.
    pub fn is_on(&self) -> bool {
        matches!(self.export(), Ok(Some(_)))
    }

    /// Sends the remaining spans. Returns a notice if some could not be delivered.
    pub async fn flush(&self) -> Option<String> {
        let exporter = &self.export.get()?.as_ref().ok()?.as_ref()?.exporter;
        if tokio::time::timeout(exporter.settings.timeout, exporter.export()).await.is_err() {
            exporter.lose("the collector did not answer in time".into());
        }
        exporter.untold()
    }
}

impl Export {
    fn start(settings: Settings) -> Self {
        let exporter = Arc::new(Exporter {
            settings,
            clients: HttpClients::default(),
            queue: Mutex::default(),
            has_batch: Notify::new(),
            sending: tokio::sync::Mutex::default(),
            loss: Mutex::default(),
        });
        let task = tokio::spawn(exporter.clone().keep_exporting()).abort_handle();
        Self { exporter, task }
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        self.task.abort();
        let spans = std::mem::take(&mut *lock(&self.exporter.queue));
        if spans.is_empty() {
            return;
        }
        // Spans are left because `close` was not called, and the process may be about to exit. The last
        // export gets its own thread and runtime, because the caller's runtime cannot be blocked on
        // from inside, and its connections would make no progress while we wait.
        let exporter = self.exporter.clone();
        let send = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
            runtime.block_on(exporter.send(&HttpClients::default(), spans)).ok()
        };
        std::thread::Builder::new().spawn(send).map(std::thread::JoinHandle::join).ok();
    }
}

impl Exporter {
    fn push(&self, span: Message) {
        let mut queue = lock(&self.queue);
        if queue.len() >= QUEUE {
            return self.lose("the collector is not keeping up".into());
        }
        queue.push(span);
        if queue.len() == BATCH {
            self.has_batch.notify_one();
        }
    }

    async fn keep_exporting(self: Arc<Self>) {
        loop {
            tokio::time::timeout(self.settings.delay, self.has_batch.notified()).await.ok();
            self.export().await;
        }
    }

    async fn export(&self) {
        let _sending = self.sending.lock().await;
        loop {
            let spans: Vec<_> = {
                let mut queue = lock(&self.queue);
                let count = queue.len().min(BATCH);
                queue.drain(..count).collect()
            };
            let is_last = spans.len() < BATCH;
            if !spans.is_empty()
                && let Err(why) = self.send(&self.clients, spans).await
            {
                self.lose(why);
            }
            if is_last {
                break;
            }
        }
    }

    async fn send(&self, clients: &HttpClients, spans: Vec<Message>) -> Result<(), String> {
        let settings = &self.settings;
        let export = otlp::export_request(&settings.resource, spans);
        let (content_type, body) = match settings.is_json {
            true => ("application/json", export.to_json().to_string().into_bytes()),
            false => ("application/x-protobuf", export.to_protobuf()),
        };
        let (client, body) = (clients.for_url(&settings.url)?, bytes::Bytes::from(body));
        let (started, mut tries) = (Instant::now(), 0);
        loop {
            let request = client.post(settings.url.clone()).timeout(settings.timeout.saturating_sub(started.elapsed()));
            let request = request.headers(settings.headers.clone()).header("content-type", content_type);
            let (why, asked_wait) = match request.body(body.clone()).send().await {
                Ok(response) if response.status().is_success() => return Ok(()),
                Ok(response) => {
                    let why = format!("the collector answered with HTTP {}", response.status());
                    // OTLP allows a retry after these statuses and no others.
                    if !matches!(response.status().as_u16(), 429 | 502 | 503 | 504) {
                        return Err(why);
                    }
                    let seconds = response.headers().get(RETRY_AFTER).and_then(|wait| wait.to_str().ok()?.parse().ok());
                    (why, seconds.map(Duration::from_secs))
                }
                Err(error) => (root_cause(&error.without_url()), None),
            };
            let wait = asked_wait.unwrap_or((FIRST_BACKOFF * (1 << tries)).mul_f64(0.8 + 0.4 * fastrand::f64()));
            tries += 1;
            if tries == TRIES || wait >= settings.timeout.saturating_sub(started.elapsed()) {
                return Err(why);
            }
            tokio::time::sleep(wait).await;
        }
    }

    fn lose(&self, why: String) {
        let mut loss = lock(&self.loss);
        if matches!(*loss, LossReport::None) {
            *loss = LossReport::Untold(why);
        }
    }

    fn untold(&self) -> Option<String> {
        let mut loss = lock(&self.loss);
        let LossReport::Untold(why) = &*loss else { return None };
        let notice = format!("some OpenTelemetry spans were not delivered: {why}");
        *loss = LossReport::Told;
        Some(notice)
    }
}
