//! Splits AWS's binary event stream into JSON documents: `{"contentBlockDelta": …}` for an event, and
//! `{"exception": {"type": …, "body": …}}` for an error.

use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};
use bytes::BytesMut;
use serde_json::{Value, json};

use super::exchange::TransportError;
use super::frames::Split;

pub(super) const MEDIA_TYPE: &str = "application/vnd.amazon.eventstream";

#[derive(Default)]
pub(super) struct EventStream {
    decoder: MessageFrameDecoder,
    unread: BytesMut,
}

impl Split for EventStream {
    fn split(&mut self, chunk: &[u8]) -> Result<Vec<Vec<u8>>, TransportError> {
        self.unread.extend_from_slice(chunk);
        let damaged = |error| TransportError::Dropped(format!("an event is damaged: {error}"));
        let mut documents = Vec::new();
        while let DecodedFrame::Complete(message) = self.decoder.decode_frame(&mut self.unread).map_err(damaged)? {
            let header = |name: &str| {
                let header = message.headers().iter().find(|header| header.name().as_str() == name)?;
                Some(header.value().as_string().ok()?.as_str())
            };
            let payload = if message.payload().is_empty() { &b"{}"[..] } else { message.payload() };
            documents.push(match (header(":message-type"), header(":event-type")) {
                (Some("event"), Some(kind)) => [format!("{{{}:", Value::from(kind)).as_bytes(), payload, b"}"].concat(),
                _ => {
                    let body = header(":error-message").map_or_else(|| String::from_utf8_lossy(payload), Into::into);
                    let kind = header(":exception-type").or(header(":error-code")).unwrap_or_default();
                    json!({ "exception": { "type": kind, "body": body } }).to_string().into()
                }
            });
        }
        Ok(documents)
    }

    /// Part of an event has no checksum, so it is not read.
    fn rest(self: Box<Self>) -> Vec<Vec<u8>> {
        Vec::new()
    }
}
