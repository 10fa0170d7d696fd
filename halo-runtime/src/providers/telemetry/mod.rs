//! OpenTelemetry: a span for each model call, exported over OTLP/HTTP. With no endpoint set,
//! nothing here starts.

mod otlp;
mod settings;
mod span;

use std::sync::{Arc, Mutex};

use halo_core::effect::ModelRequest;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use self::otlp::Message;
use self::settings::Settings;
pub(super) use self::span::Span;
use crate::config::{Config, Endpoint};
use crate::http::{HttpClients, root_cause};
use crate::mutex::lock;
use crate::stream::Reporter;

/// The default batch and queue sizes in the OpenTelemetry specification.
const BATCH: usize = 512;
const QUEUE: usize = 2048;

pub(super) struct Telemetry {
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
    pub fn start(config: &Config, reporter: &Reporter) -> Option<Self> {
        let settings =
            Settings::read(config).inspect_err(|why| reporter.notice(format!("no spans are exported: {why}")));
        let exporter = Arc::new(Exporter {
            settings: settings.ok()??,
            clients: HttpClients::default(),
            queue: Mutex::default(),
            has_batch: Notify::new(),
            sending: tokio::sync::Mutex::default(),
            loss: Mutex::default(),
        });
        let task = tokio::spawn(exporter.clone().keep_exporting()).abort_handle();
        Some(Self { exporter, task })
    }

    /// `None` if the run is not sampled.
    pub fn span(&self, request: &ModelRequest, endpoint: Option<&Endpoint>, reporter: &Reporter) -> Option<Span<'_>> {
        if let Some(notice) = self.exporter.untold() {
            reporter.notice(notice);
        }
        Span::start(&self.exporter, request, endpoint, reporter.stream.run())
    }

    pub async fn flush(&self) -> Option<String> {
        let flushed = tokio::time::timeout(self.exporter.settings.timeout, self.exporter.export()).await;
        if flushed.is_err() {
            self.exporter.lose("the collector did not answer in time".into());
        }
        self.exporter.untold()
    }
}

impl Drop for Telemetry {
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
        let spans = std::mem::take(&mut *lock(&self.queue));
        if !spans.is_empty()
            && let Err(why) = self.send(&self.clients, spans).await
        {
            self.lose(why);
        }
    }

    async fn send(&self, clients: &HttpClients, spans: Vec<Message>) -> Result<(), String> {
        let settings = &self.settings;
        let export = otlp::export_request(&settings.resource, spans);
        let (content_type, body) = match settings.is_json {
            true => ("application/json", export.to_json().to_string().into_bytes()),
            false => ("application/x-protobuf", export.to_protobuf()),
        };
        let request = clients.for_url(&settings.url)?.post(settings.url.clone()).timeout(settings.timeout);
        let request = request.headers(settings.headers.clone()).header("content-type", content_type).body(body);
        let status = request.send().await.map_err(|error| root_cause(&error.without_url()))?.status();
        if status.is_success() { Ok(()) } else { Err(format!("the collector answered with HTTP {status}")) }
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
