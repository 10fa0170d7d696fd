//! Carries a call's arguments past the MCP library as text, so that Halo's own reader sees them.
//! The library would round a long number and hide a repeated key.

use halo_runtime::data::read_long_json;
use halo_runtime::{ErrorKind, Failure, Value};
use rmcp::model::CallToolRequestParams;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};

use crate::console;

const WRAPPER: &str = "json";

/// Stdin, with the `arguments` of each message wrapped for [`arguments`].
pub fn exact_stdin(limit: usize) -> DuplexStream {
    let (ours, mut pipe) = tokio::io::duplex(1 << 16);
    tokio::spawn(async move {
        let mut stdin = BufReader::new(tokio::io::stdin());
        loop {
            let mut line = Vec::new();
            let Ok(1..) = (&mut stdin).take(limit as u64 + 1).read_until(b'\n', &mut line).await else { break };
            if line.len() > limit {
                console::labelled("error", &format!("a message is larger than the limit of {} MiB", limit >> 20));
                break;
            }
            if pipe.write_all(&wrap(&line).unwrap_or(line)).await.is_err() {
                break;
            }
        }
    });
    ours
}

/// `None` for any other message, which passes as it is.
fn wrap(line: &[u8]) -> Option<Vec<u8>> {
    #[derive(Deserialize)]
    struct Call<'a> {
        #[serde(borrow)]
        params: Params<'a>,
    }
    #[derive(Deserialize)]
    struct Params<'a> {
        #[serde(borrow)]
        arguments: &'a RawValue,
    }
    let text = serde_json::from_slice::<Call>(line).ok()?.params.arguments.get();
    let start = text.as_ptr().addr() - line.as_ptr().addr();
    Some([&line[..start], json!({ WRAPPER: text }).to_string().as_bytes(), &line[start + text.len()..]].concat())
}

pub fn arguments(request: &CallToolRequestParams) -> Result<Value, Failure> {
    let refuse = |why: String| Failure::new(ErrorKind::InputError, format!("cannot read the arguments: {why}"));
    let Some(wrapped) = &request.arguments else { return Ok(Value::object([])) };
    let text = wrapped.get(WRAPPER).and_then(|text| text.as_str());
    let value = read_long_json(text.ok_or_else(|| refuse("the message is malformed".into()))?);
    value.map(|value| if value.is_null() { Value::object([]) } else { value }).map_err(|it| refuse(it.to_string()))
}
