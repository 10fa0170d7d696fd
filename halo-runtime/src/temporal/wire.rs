//! The data stored in a Temporal history, and Temporal's size limits for it. All of these types are stored formats, and
//! must stay compatible.

use halo_check::ir::SourceFile;
use halo_core::effect::{EffectKey, Question, Request, Response, Usage};
use halo_core::event::Event;
use halo_core::plan::{Ending, Plan};
use halo_core::value::Value;
use halo_core::{ErrorKind, Failure};
use halo_syntax::{FileId, Span};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use temporalio_common::data_converters::RawValue;
use temporalio_common::protos::temporal::api::common::v1::Payload;

pub const FORMAT: u32 = 1;

/// Temporal's payload limit is 2 MiB. The difference leaves room for the envelope around the data.
pub const PAYLOAD_BYTES: usize = 2_000_000;
/// The most that the input or the result of a run or a call may take. Past [`PAYLOAD_BYTES`] it is stored as a blob.
pub const BLOB_BYTES: usize = halo_core::limits::VALUE_BYTES;
pub const HISTORY_EVENTS: usize = 51_200;
pub const HISTORY_BYTES: usize = 50_000_000;

/// The keys of a workflow's memo, which can be read with no worker.
pub const MEMO_PIPELINE: &str = "pipeline";
pub const MEMO_FILE: &str = "file";
pub const MEMO_PAUSE: &str = "pause";

/// The keys of a part's metadata: the id of its run, and how many parts its blob has.
pub const PART_RUN: &str = "halo-run";
pub const PART_COUNT: &str = "halo-parts";
/// The key of the metadata of a payload that stands for a blob. It holds the blob's digest.
const BLOB: &str = "halo-blob";

/// One event, as its line of `--events`.
pub type Line = Box<serde_json::value::RawValue>;
pub type Questions = Vec<(EffectKey, Question)>;

/// The workflow's input.
#[derive(Serialize, Deserialize)]
pub struct Start {
    pub format: u32,
    pub sources: Vec<SourceFile>,
    pub plan: Plan,
}

/// The workflow's result.
#[derive(Serialize, Deserialize)]
pub struct End {
    ending: Ending,
    /// The source span of a failure: file id, start and end.
    place: Option<[u32; 3]>,
    pub usage: Usage,
    /// `None` if the events did not fit in the result, and have to be queried from a worker.
    pub events: Option<Vec<Line>>,
}

impl End {
    pub fn new(ending: Ending, usage: Usage, events: Option<Vec<Line>>) -> Self {
        let span = if let Ending::Failed(failure) = &ending { failure.span } else { None };
        Self { ending, place: span.map(|span| [span.file.0, span.start, span.end]), usage, events }
    }

    pub fn into_ending(self) -> Ending {
        match (self.ending, self.place) {
            (Ending::Failed(failure), Some([file, start, end])) => {
                Ending::Failed(failure.at(Span::new(FileId(file), start, end)))
            }
            (ending, _) => ending,
        }
    }
}

/// The activity's input. It refers to the program by digest, so that the sources are stored only once in the history.
#[derive(Serialize, Deserialize)]
pub struct Effect {
    pub program: String,
    pub request: Request,
}

/// The activity's result, or why the run cannot go on.
pub type Performed = Result<(Response, Vec<Event>), Failure>;

/// The signal that answers a question: the one with this key or id, and else the first that is open.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    pub key: Option<EffectKey>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    pub answer: Value,
}

/// The query's result: the next events or, once there are none, what the run waits for.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum View {
    Events(Vec<Line>),
    Waiting { questions: Questions, is_paused: bool },
}

/// The entry that the memo holds while a run is paused.
#[derive(Default, Serialize, Deserialize)]
pub struct Pause {
    /// Empty if the questions are too large for a memo.
    pub questions: Questions,
    pub usage: Usage,
}

pub fn refusal(message: impl Into<String>) -> Failure {
    Failure::new(ErrorKind::EvaluationError, message)
}

pub fn too_large(what: &str, bytes: usize) -> Failure {
    refusal(format!("{what} takes {bytes} bytes, which is past Temporal's limit of 2 MB for a payload"))
        .with_help("pass a path or a key in place of the data, or split the work into rows")
}

/// Encodes a payload directly as JSON text, because only that keeps the exact digits of the numbers in a [`Value`].
pub fn encode(what: &str, value: &impl Serialize) -> Result<RawValue, Failure> {
    let data = serialize(what, value)?;
    if data.len() > PAYLOAD_BYTES { Err(too_large(what, data.len())) } else { Ok(json(data)) }
}

/// Like [`encode`], for a payload that is packed before it goes to Temporal.
pub fn encode_large(what: &str, value: &impl Serialize) -> Result<RawValue, Failure> {
    let data = serialize(what, value)?;
    if data.len() > BLOB_BYTES {
        let (bytes, limit) = (data.len(), BLOB_BYTES >> 20);
        return Err(refusal(format!("{what} takes {bytes} bytes, which is past the limit of {limit} MiB on Temporal"))
            .with_help("split the work into rows"));
    }
    Ok(json(data))
}

fn serialize(what: &str, value: &impl Serialize) -> Result<Vec<u8>, Failure> {
    serde_json::to_vec(value).map_err(|error| refusal(format!("{what} cannot be stored: {error}")))
}

pub fn json(data: Vec<u8>) -> RawValue {
    let metadata = [("encoding".to_owned(), b"json/plain".to_vec())].into_iter().collect();
    RawValue::new(vec![Payload { metadata, data, ..Payload::default() }])
}

/// The payload that stands for a blob. Its data names the blob too, because an activity's id is made from the data.
pub fn reference(digest: &str) -> RawValue {
    let mut raw = json(serde_json::json!({ "blob": digest }).to_string().into_bytes());
    raw.payloads.iter_mut().for_each(|payload| drop(payload.metadata.insert(BLOB.into(), digest.into())));
    raw
}

pub fn referred_to(raw: &RawValue) -> Option<&str> {
    metadata(raw.payloads.first()?, BLOB)
}

pub fn metadata<'a>(payload: &'a Payload, key: &str) -> Option<&'a str> {
    str::from_utf8(payload.metadata.get(key)?).ok()
}

pub fn decode<T: DeserializeOwned>(what: &str, raw: &RawValue) -> Result<T, Failure> {
    serde_json::from_slice(bytes(raw)).map_err(|error| refusal(format!("{what} cannot be read: {error}")))
}

pub fn bytes(raw: &RawValue) -> &[u8] {
    raw.payloads.first().map_or(&[], |payload| &payload.data)
}

pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    format!("{:032x}", u128::from_be_bytes(halo_core::digest::Hasher::digest(parts)))
}
