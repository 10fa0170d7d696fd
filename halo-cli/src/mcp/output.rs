//! Carries a call's structured result past the MCP library as text, because the library would round a long number.

use halo_runtime::Value;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::task::JoinHandle;

/// Structured content that [`exact_stdout`] turns back into the value.
pub fn sealed(value: &Value) -> serde_json::Value {
    json!({ "json": value.to_string() })
}

/// Stdout, with each structured result unsealed. The task ends when the stream is dropped and all is written.
pub fn exact_stdout() -> (DuplexStream, JoinHandle<std::io::Result<()>>) {
    let (ours, pipe) = tokio::io::duplex(1 << 16);
    let writing = tokio::spawn(async move {
        let (mut lines, mut stdout) = (BufReader::new(pipe).lines(), tokio::io::stdout());
        while let Some(line) = lines.next_line().await? {
            stdout.write_all((unseal(&line).unwrap_or(line) + "\n").as_bytes()).await?;
            stdout.flush().await?;
        }
        Ok(())
    });
    (ours, writing)
}

/// `None` for any other message, which passes as it is.
fn unseal(line: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Response<'a> {
        #[serde(borrow)]
        result: CallResult<'a>,
    }
    #[derive(Deserialize)]
    struct CallResult<'a> {
        #[serde(borrow, rename = "structuredContent")]
        content: &'a RawValue,
    }
    #[derive(Deserialize)]
    struct Sealed {
        json: String,
    }
    let sealed = serde_json::from_str::<Response>(line).ok()?.result.content.get();
    let Sealed { json } = serde_json::from_str(sealed).ok()?;
    let start = sealed.as_ptr().addr() - line.as_ptr().addr();
    Some([&line[..start], &json, &line[start + sealed.len()..]].concat())
}
