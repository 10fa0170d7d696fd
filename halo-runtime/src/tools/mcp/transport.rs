//! MCP transports that preserve the exact JSON of a tool's result.
//!
//! rmcp parses messages into `serde_json::Value`, which rounds long numbers and hides duplicate keys.
//! So before rmcp sees a tool's result, `seal` wraps its JSON text in a text block, and `unseal` later
//! parses that text with `halo_core::json`.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::stream::BoxStream;
use futures::{Sink, Stream, StreamExt};
use halo_core::limits::VALUE_BYTES;
use halo_core::value::Value;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue};
use rmcp::model::{CallToolResult, ClientJsonRpcMessage, ClientRequest, ServerJsonRpcMessage};
use rmcp::transport::async_rw::JsonRpcMessageCodec;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransport, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse,
};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use sse_stream::{Sse, SseStream};
use tokio::process::{ChildStdin, ChildStdout};
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead, FramedWrite};
use url::Url;

use crate::tools::call::{Outcome, ToolError};
use crate::tools::http;

/// Wraps a tool's result in a text block. Any other message is returned unchanged.
fn seal(message: String) -> String {
    #[derive(Deserialize)]
    struct Response<'m> {
        id: &'m RawValue,
        #[serde(borrow)]
        result: &'m RawValue,
    }
    let sealed = serde_json::from_str::<Response>(&message).ok().and_then(|Response { id, result }| {
        let fields: HashMap<String, &RawValue> = serde_json::from_str(result.get()).ok()?;
        let is_tool_result = ["content", "structuredContent", "isError"].iter().any(|key| fields.contains_key(*key));
        let result = json!({ "content": [{ "type": "text", "text": result.get() }] });
        is_tool_result.then(|| format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#))
    });
    sealed.unwrap_or(message)
}

pub(super) fn unseal(result: &CallToolResult) -> Outcome<Value> {
    let text = result.content.first().and_then(|block| block.as_text()).ok_or("the MCP server's result is empty")?;
    Ok(halo_core::json::read(&text.text).map_err(|error| format!("the MCP server's result cannot be read: {error}"))?)
}

/// A line past the size limit ends the connection, and sets `overflowed`.
pub(super) fn stdio(
    stdin: ChildStdin,
    stdout: ChildStdout,
    overflowed: Arc<AtomicBool>,
) -> (
    impl Sink<ClientJsonRpcMessage, Error: std::error::Error + Send + Sync + 'static> + Send + Unpin + 'static,
    impl Stream<Item = ServerJsonRpcMessage> + Send + Unpin + 'static,
) {
    let lines = FramedRead::new(stdout, AnyDelimiterCodec::new_with_max_length(vec![b'\n'], Vec::new(), VALUE_BYTES));
    // Some servers log to stdout, so a line that is not a JSON-RPC message is skipped.
    let messages = lines.filter_map(move |line| {
        std::future::ready(match line {
            Ok(line) => String::from_utf8(line.into()).ok().and_then(|line| serde_json::from_str(&seal(line)).ok()),
            Err(error) => {
                overflowed.store(matches!(error, AnyDelimiterCodecError::MaxChunkLengthExceeded), Ordering::Relaxed);
                None
            }
        })
    });
    (FramedWrite::new(stdin, JsonRpcMessageCodec::<ClientJsonRpcMessage>::default()), messages)
}

pub(super) fn http(
    client: &reqwest::Client,
    url: &Url,
    api_key: &Option<String>,
    headers: &[(HeaderName, HeaderValue)],
) -> StreamableHttpClientTransport<Sealing> {
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
    config.auth_header = api_key.as_ref().map(|key| key.trim().into());
    config.custom_headers = headers.iter().cloned().collect();
    StreamableHttpClientTransport::with_client(Sealing(client.clone()), config)
}

/// Delegates to rmcp's HTTP client, except that it sends tool calls itself so that it can `seal` their results.
#[derive(Clone)]
pub(super) struct Sealing(reqwest::Client);

type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;
type HttpResult<T> = Result<T, StreamableHttpError<reqwest::Error>>;

fn seal_events(events: impl Stream<Item = Result<Sse, sse_stream::Error>> + Send + 'static) -> Events {
    let seal_event = |mut event: Sse| {
        event.data = event.data.map(seal);
        event
    };
    events.map(move |event| event.map(seal_event)).boxed()
}

fn unexpected(problem: ToolError) -> StreamableHttpError<reqwest::Error> {
    io::Error::other(problem.message).into()
}

impl StreamableHttpClient for Sealing {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        key: Option<String>,
        headers: HashMap<HeaderName, HeaderValue>,
    ) -> HttpResult<StreamableHttpPostResponse> {
        if !matches!(&message, ClientJsonRpcMessage::Request(it) if matches!(it.request, ClientRequest::CallToolRequest(_)))
        {
            return self.0.post_message(uri, message, session, key, headers).await;
        }
        let mut request = self.0.post(&*uri).headers(headers.into_iter().collect()).json(&message);
        request = request.header(ACCEPT, "application/json, text/event-stream");
        if let Some(key) = key {
            request = request.bearer_auth(key);
        }
        if let Some(session) = &session {
            request = request.header("mcp-session-id", &**session);
        }
        let response = request.send().await.map_err(StreamableHttpError::Client)?;
        if response.status() == reqwest::StatusCode::NOT_FOUND && session.is_some() {
            return Err(StreamableHttpError::SessionExpired);
        }
        // Since 2026-07-28 a server sends some of the protocol's own errors with this status.
        if response.status() == reqwest::StatusCode::BAD_REQUEST {
            let body = http::body(response).await.map_err(unexpected)?;
            return match (serde_json::from_slice(&body), message) {
                (Ok(ServerJsonRpcMessage::Error(refusal)), ClientJsonRpcMessage::Request(call)) => Ok(
                    StreamableHttpPostResponse::Json(ServerJsonRpcMessage::error(refusal.error, Some(call.id)), None),
                ),
                _ => Err(unexpected(http::refusal_with(reqwest::StatusCode::BAD_REQUEST, &body))),
            };
        }
        if !response.status().is_success() {
            return Err(unexpected(http::refusal(response).await));
        }
        if !http::header(&response, CONTENT_TYPE).is_some_and(|kind| kind.starts_with("text/event-stream")) {
            let body = String::from_utf8(http::body(response).await.map_err(unexpected)?).map_err(io::Error::other)?;
            return Ok(StreamableHttpPostResponse::Json(serde_json::from_str(&seal(body))?, None));
        }
        let mut received = 0;
        let chunks = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(io::Error::other)?;
            received += chunk.len();
            if received > VALUE_BYTES { Err(io::Error::other(ToolError::too_large().message)) } else { Ok(chunk) }
        });
        Ok(StreamableHttpPostResponse::Sse(seal_events(SseStream::from_bytes_stream(chunks)), None))
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        key: Option<String>,
        headers: HashMap<HeaderName, HeaderValue>,
    ) -> HttpResult<()> {
        self.0.delete_session(uri, session, key, headers).await
    }

    /// These events are sealed too, because a result arrives here if its original stream was interrupted and resumed.
    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        key: Option<String>,
        headers: HashMap<HeaderName, HeaderValue>,
    ) -> HttpResult<Events> {
        self.0.get_stream(uri, session, last_event, key, headers).await.map(seal_events)
    }
}
