//! Serves an agent's tools to its CLI, with one MCP server per tool. The loopback port is open for the
//! duration of one agent call, and accepts only that call's bearer token.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use halo_core::effect::OfferedTool;
use halo_core::json;
use halo_core::limits::VALUE_BYTES;
use halo_core::value::{Object, Value};
use ring::digest::{SHA256, digest};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult, MetaObject,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{BridgedResult, ToolBridge};

/// How long a CLI should wait for a tool. `@timeout` is the real limit.
pub(super) const CALL_SECONDS: u32 = 24 * 60 * 60;
/// The largest tool result that both CLIs can be configured to pass to their model untruncated. It is
/// the maximum that `claude` allows.
pub(super) const RESULT_BYTES: u32 = 500_000;

/// Dropping it closes the port and stops the calls that are still running.
pub(super) struct Endpoint {
    pub token: String,
    /// Each server's name and URL.
    pub servers: Vec<(String, String)>,
    _stop: DropGuard,
}

/// The MCP server's name: the tool's name in lower case, plus its number if an earlier tool's name
/// differs from it only in case.
pub(super) fn server_name(tools: &[OfferedTool], tool: &OfferedTool) -> String {
    let name = tool.owner.to_ascii_lowercase();
    let clashes = tools.iter().any(|other| other.offer < tool.offer && other.owner.eq_ignore_ascii_case(&name));
    if clashes { format!("{name}-{}", tool.offer) } else { name }
}

impl Endpoint {
    /// Returns `None`, and opens no port, if there are no tools.
    pub async fn serve(tools: &[OfferedTool], bridge: ToolBridge) -> Result<Option<Self>, String> {
        if tools.is_empty() {
            return Ok(None);
        }
        let cannot = |error| format!("cannot serve its tools on loopback: {error}");
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(cannot)?;
        let address = listener.local_addr().map_err(cannot)?;
        let (token, stop) = (uuid::Uuid::new_v4().simple().to_string(), CancellationToken::new());
        // Origin validation with an empty allowlist rejects every request from a web page.
        let config = StreamableHttpServerConfig::default()
            .with_allowed_hosts([address.to_string()])
            .enforce_origin_validation()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(VALUE_BYTES)
            .with_cancellation_token(stop.clone());

        let mut by_server = BTreeMap::<_, Vec<_>>::new();
        tools.iter().for_each(|tool| by_server.entry(server_name(tools, tool)).or_default().push(tool.clone()));
        let (mut router, mut servers) = (Router::new(), Vec::new());
        for (name, tools) in by_server {
            let server = Server { tools: tools.into(), bridge: bridge.clone(), stop: stop.clone() };
            let service = StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config.clone());
            let expected = format!("Bearer {token}");
            let handler = move |request: Request| async move { answer(&service, &expected, request).await };
            router = router.route(&format!("/{name}"), axum::routing::any(handler));
            let url = format!("http://{address}/{name}");
            servers.push((name, url));
        }
        tokio::spawn(
            axum::serve(listener, router).with_graceful_shutdown(stop.clone().cancelled_owned()).into_future(),
        );
        Ok(Some(Self { token, servers, _stop: stop.drop_guard() }))
    }
}

/// A call's arguments as parsed by `halo_core::json`, because rmcp's parser would round long numbers.
#[derive(Clone)]
struct Arguments(Result<Value, String>);

async fn answer(
    service: &StreamableHttpService<Server, NeverSessionManager>,
    expected: &str,
    request: Request,
) -> Response {
    let given = request.headers().get(header::AUTHORIZATION).map(|value| value.as_bytes()).unwrap_or_default();
    // Compare digests, so that the time the comparison takes reveals nothing about the token.
    if digest(&SHA256, given).as_ref() != digest(&SHA256, expected.as_bytes()).as_ref() {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let (mut parts, body) = request.into_parts();
    let Ok(body) = axum::body::to_bytes(body, VALUE_BYTES).await else {
        return StatusCode::PAYLOAD_TOO_LARGE.into_response();
    };
    let message =
        json::read(&String::from_utf8_lossy(&body)).map_err(|error| format!("the arguments cannot be read: {error}"));
    let arguments = |message: Value| message.get("params")?.get("arguments").cloned();
    parts.extensions.insert(Arguments(message.map(|it| arguments(it).unwrap_or(Value::Object(Object::default())))));
    service.handle(Request::from_parts(parts, Body::from(body))).await.into_response()
}

#[derive(Clone)]
struct Server {
    tools: Arc<[OfferedTool]>,
    bridge: ToolBridge,
    stop: CancellationToken,
}

impl Server {
    async fn call(&self, name: &str, context: &RequestContext<RoleServer>) -> Result<BridgedResult, String> {
        let tool = self
            .tools
            .iter()
            .find(|tool| tool.spec.name == name)
            .ok_or_else(|| format!("there is no tool `{name}`"))?;
        let arguments = context.extensions.get::<Parts>().and_then(|parts| parts.extensions.get::<Arguments>());
        let arguments = arguments.ok_or("the arguments are missing")?.0.clone()?;
        let call = context.ct.run_until_cancelled((self.bridge)(tool, arguments));
        self.stop.run_until_cancelled(call).await.flatten().ok_or("the call was cancelled")?
    }
}

/// Fails if the result is over `RESULT_BYTES`, because a CLI would truncate it and still report success.
fn whole_text(result: Value) -> Result<String, String> {
    let text = result.to_text();
    if text.len() <= RESULT_BYTES as usize {
        return Ok(text);
    }
    Err(format!(
        "ToolError: the call was made, but its result has {} bytes, and a CLI agent can be given at most \
         {RESULT_BYTES}; ask for a part of it",
        text.len()
    ))
}

fn blocks(BridgedResult { value, pictures }: BridgedResult) -> Result<Vec<ContentBlock>, String> {
    let text = Some(whole_text(value)?).filter(|text| pictures.is_empty() || !text.trim().is_empty());
    let images = pictures.into_iter().flat_map(|picture| {
        [ContentBlock::text(picture.label), ContentBlock::image(&*picture.base64, picture.media_type)]
    });
    Ok(text.map(ContentBlock::text).into_iter().chain(images).collect())
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("halo", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        // Without this hint, `claude` saves a result of over 50,000 characters to a file that its model cannot open.
        let meta = MetaObject([("anthropic/maxResultSizeChars".into(), RESULT_BYTES.into())].into_iter().collect());
        let tool = |OfferedTool { spec, .. }: &OfferedTool| {
            Tool::new(
                spec.name.clone(),
                spec.description.clone(),
                spec.parameters.as_object().cloned().unwrap_or_default(),
            )
            .with_meta(meta.clone())
        };
        Ok(ListToolsResult::with_all_items(self.tools.iter().map(tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        Ok(match self.call(&request.name, &context).await.and_then(blocks) {
            Ok(blocks) => CallToolResult::success(blocks).into(),
            Err(message) => CallToolResult::error(vec![ContentBlock::text(message)]).into(),
        })
    }
}
