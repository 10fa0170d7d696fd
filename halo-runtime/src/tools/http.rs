//! `REST` and `POST`: requests under one base URL, which neither a path nor a redirect can leave.

use std::time::Duration;

use halo_core::effect::Piece;
use halo_core::json;
use halo_core::limits::VALUE_BYTES;
use halo_core::tool::{http_route, sends_query};
use halo_core::value::{Object, Value};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, LOCATION, RETRY_AFTER};
use reqwest::{Method, Response, StatusCode};
use url::Url;

use super::call::{Call, Outcome, ToolError};
use crate::http::{HttpClients, root_cause};
use crate::telemetry::trace_headers;

const MAX_REDIRECTS: usize = 5;
const TIMEOUT: Duration = Duration::from_secs(600);
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A URL with no scheme is HTTPS.
pub(super) fn base_url(text: &str) -> Outcome<Url> {
    let whole = if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
    let url = Url::parse(&whole).map_err(|error| format!("`{text}` is not a URL: {error}"))?;
    if matches!(url.scheme(), "http" | "https") { Ok(url) } else { Err(format!("`{text}` is not an HTTP URL").into()) }
}

pub(super) async fn send(
    clients: &HttpClients,
    call: &Call<'_>,
    base: &str,
    api_key: Option<String>,
    headers: HeaderMap,
    always_posts: bool,
) -> Outcome<Value> {
    let base = base_url(base)?;
    let (verb, named_path) = http_route(call.method(), always_posts);
    let mut verb = Method::from_bytes(verb.as_bytes()).map_err(|error| error.to_string())?;
    let mut url = under(&base, named_path, &encoded_path(call)?)?;
    let entries = call.request.args.as_object().map(Object::entries).unwrap_or_default();
    let fields: Object = entries.iter().filter(|(name, _)| name != "path").cloned().collect();
    let mut body = None;
    if verb == Method::DELETE {
        refuse_empty_lists(&fields)?;
    }
    if sends_query(verb.as_str()) {
        append_query(&mut url, &fields);
    } else {
        let input = call.request.input.clone().filter(|_| fields.entries().is_empty());
        body = Some(input.unwrap_or(Value::Object(fields)).to_string());
    }
    let client = clients.for_url(&base)?;
    for _ in 0..=MAX_REDIRECTS {
        let mut request = client.request(verb.clone(), url.clone()).timeout(TIMEOUT);
        request = request.header(ACCEPT, "application/json, */*;q=0.5");
        if let Some(key) = &api_key {
            request = request.bearer_auth(key.trim());
        }
        if let Some(body) = &body {
            request = request.header(CONTENT_TYPE, "application/json").body(body.clone());
        }
        let response = request.headers(trace_headers()).headers(headers.clone()).send().await.map_err(unreachable)?;
        let Some(location) = header(&response, LOCATION).filter(|_| response.status().is_redirection()) else {
            return result(response).await;
        };
        url = (url.join(location).ok().filter(|next| is_under(&base, next)))
            .ok_or_else(|| format!("the server redirects to `{location}`, which is outside the tool's URL"))?;
        match response.status() {
            StatusCode::SEE_OTHER => (verb, body) = (Method::GET, None),
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => {}
            _ if verb == Method::GET => {}
            // Other redirects do not say whether the write happened, so it is neither repeated nor turned into a GET.
            status => return Err(format!("the server answered the {verb} with {status}, to `{location}`").into()),
        }
    }
    Err(format!("the server redirects more than {MAX_REDIRECTS} times").into())
}

/// Percent-encodes the `path:` argument. Only literal text in the program can start a query string.
fn encoded_path(call: &Call) -> Outcome<String> {
    let encode = |text: &str| utf8_percent_encode(text, RESERVED).to_string();
    let Some(pieces) = call.template() else {
        return match call.request.args.get("path") {
            None => Ok(String::new()),
            Some(Value::Number(number)) => Ok(encode(number.as_str())),
            Some(_) => Ok(call.text("path")?.split('/').map(encode).collect::<Vec<_>>().join("/")),
        };
    };
    let mut path = String::new();
    for piece in pieces {
        match piece {
            Piece::Literal(text) => path.push_str(text),
            // With an empty `id`, `users/{{id}}` would address the whole collection.
            Piece::Data(text) if text.is_empty() && !path.contains('?') && (path.is_empty() || path.ends_with('/')) => {
                return Err("a placeholder that starts a segment of `path` is empty".into());
            }
            Piece::Data(text) => path.push_str(&encode(text)),
        }
    }
    Ok(path)
}

fn under(base: &Url, named_path: Option<&str>, path: &str) -> Outcome<Url> {
    let (path, query) = path.split_once('?').map_or((path, None), |(path, query)| (path, Some(query)));
    // Reject dot segments, because a URL parser resolves them even when they are percent-encoded.
    if path.split(['/', '\\']).any(|segment| matches!(&*percent_decode_str(segment).decode_utf8_lossy(), "." | "..")) {
        return Err("`path` has a `.` or `..` segment, and may not leave the tool's URL".into());
    }
    let mut url = base.clone();
    for part in named_path.into_iter().chain([path.trim_start_matches('/')]).filter(|part| !part.is_empty()) {
        url.set_path(&format!("{}/{part}", url.path().trim_end_matches('/')));
    }
    if let Some(query) = query {
        url.set_query(Some(&base.query().into_iter().chain([query]).collect::<Vec<_>>().join("&")));
    }
    if is_under(base, &url) { Ok(url) } else { Err("`path` may not leave the tool's URL".into()) }
}

fn is_under(base: &Url, url: &Url) -> bool {
    let below = url.path().strip_prefix(base.path().trim_end_matches('/'));
    url.origin() == base.origin() && below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// An empty list adds nothing to the query string, so "delete these rows" would become "delete all rows".
fn refuse_empty_lists(fields: &Object) -> Outcome<()> {
    let is_empty = |value: &Value| value.as_array().is_some_and(|items| items.iter().all(Value::is_null));
    match fields.entries().iter().find(|(_, value)| is_empty(value)) {
        Some((name, _)) => Err(format!("`{name}` lists nothing, and a DELETE is not sent without it").into()),
        None => Ok(()),
    }
}

/// A list becomes one parameter per item, all with the same name. `null` is left out.
fn append_query(url: &mut Url, fields: &Object) {
    for (name, value) in fields.entries() {
        for item in value.as_array().unwrap_or(std::slice::from_ref(value)).iter().filter(|item| !item.is_null()) {
            url.query_pairs_mut().append_pair(name, &item.to_text());
        }
    }
}

fn unreachable(error: reqwest::Error) -> ToolError {
    let transient = !error.is_builder();
    ToolError { transient, ..format!("the request failed: {}", root_cause(&error.without_url())).into() }
}

pub(super) fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

pub(super) async fn body(mut response: Response) -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        if bytes.len() + chunk.len() > VALUE_BYTES {
            return Err(ToolError::too_large());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

pub(super) async fn refusal(response: Response) -> ToolError {
    let status = response.status();
    let retry_after = header(&response, RETRY_AFTER).and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
    ToolError { retry_after, ..refusal_with(status, &body(response).await.unwrap_or_default()) }
}

pub(super) fn refusal_with(status: reqwest::StatusCode, body: &[u8]) -> ToolError {
    let separator = if body.is_empty() { "" } else { ": " };
    let message = format!("the server answered {status}{separator}{}", String::from_utf8_lossy(body));
    ToolError { transient: status.is_server_error() || matches!(status.as_u16(), 408 | 429), ..message.into() }
}

async fn result(response: Response) -> Outcome<Value> {
    if !response.status().is_success() {
        return Err(refusal(response).await);
    }
    let media_type = header(&response, CONTENT_TYPE).and_then(|value| value.split(';').next()).unwrap_or_default();
    let media_type = media_type.trim().to_ascii_lowercase();
    let text = String::from_utf8(body(response).await?).map_err(|_| "the response is not UTF-8 text")?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
    if text.is_empty() {
        Ok(Value::Null)
    } else if media_type.ends_with("/json") || media_type.ends_with("+json") {
        Ok(json::read(text).map_err(|error| format!("the response cannot be read as JSON: {error}"))?)
    } else {
        Ok(text.into())
    }
}
