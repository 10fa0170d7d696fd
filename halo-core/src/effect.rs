//! What the step machine asks of a host, and what it gets back.
//!
//! Requests and answers are stored in journals, so their JSON form has to stay compatible. They refer to secrets by
//! name, and never contain their values.

use std::fmt;
use std::time::Duration;

use halo_check::ir::{CallId, Choices, ModelKind, Screen, Settings, Structured, ToolId};
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::failure::{ErrorKind, Failure};
use crate::value::Value;

/// An effect's whole path: call sites, branch, item, cycle, turn and attempt. Unique in a run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EffectKey(pub String);

impl fmt::Display for EffectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// One turn of an API model or the embedded one.
    Model(Box<ModelRequest>),
    /// A whole call of a CLI agent, its tool calls included.
    Driver(Box<DriverRequest>),
    Tool(Box<ToolRequest>),
    /// The methods that a tool offers to an agent.
    ListTools(ToolId),
    /// Which of a call's examples to show.
    Nearest(Box<NearestRequest>),
    Ask(Question),
    Sleep(Duration),
    /// A pipeline's `@timeout`. This timer is paused while the run is waiting only for answers to questions.
    Deadline(Duration),
    /// The present moment, as a value such as `"2025-01-31T09:30:00Z"`.
    Now,
}

impl Request {
    /// The `Block` and `Redact` rules that its response has to pass. The request itself has passed them already.
    pub fn screen(&self) -> Option<&Screen> {
        match self {
            Self::Model(request) => Some(&request.screen),
            Self::Driver(request) => Some(&request.screen),
            Self::Tool(request) => Some(&request.screen),
            Self::ListTools(_) | Self::Nearest(_) | Self::Ask(_) | Self::Sleep(_) | Self::Deadline(_) | Self::Now => {
                None
            }
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Model(Box<ModelReply>),
    Driver(Box<DriverReport>),
    /// A tool's result, or the answer to a question.
    Value(Value),
    /// A tool's result in which a secret has been masked.
    Masked(Value),
    /// The result of an `Index` call that used a provider's embeddings.
    Billed {
        value: Value,
        is_masked: bool,
        usage: Usage,
    },
    Tools(Vec<ToolSpec>),
    /// Indexes into [`NearestRequest::among`], the nearest first.
    Nearest(Vec<usize>),
    Elapsed,
    /// A paid call that was not made, because the run reached its cap while the call waited.
    OverBudget,
}

impl Answer {
    /// A model's reply that is only this text.
    pub fn reply(text: impl Into<String>) -> Self {
        Self::Model(Box::new(ModelReply {
            turn: Turn { text: text.into(), ..Turn::default() },
            ..ModelReply::default()
        }))
    }
}

pub type Response = Result<Answer, EffectError>;

/// An effect that failed. The machine alone decides whether to try again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EffectError {
    pub failure: Box<Failure>,
    /// Whether the same request may well succeed later, as after a transport error.
    pub transient: bool,
    /// The wait that the server asked for.
    pub retry_after: Option<Duration>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate_limit: Option<RateLimit>,
    /// A refused, cut-off or blocked reply is still paid for.
    pub usage: Usage,
    /// Ends the run from a model's call: no `catch` or `@cascade` sees it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fatal: bool,
}

/// Marks an error as a provider's rate limit, which is worth waiting out.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RateLimit {
    /// Random, so that calls that were refused together do not return together. The host draws it, because the
    /// machine has to give the same run for the same answers.
    pub jitter: u8,
}

impl RateLimit {
    /// Lengthens a wait by up to a quarter.
    pub(crate) fn spread(self, wait: Duration) -> Duration {
        wait + wait * u32::from(self.jitter) / 1024
    }
}

impl EffectError {
    pub fn fatal(failure: Failure) -> Self {
        Self { fatal: true, ..failure.into() }
    }

    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Failure::new(kind, message).into()
    }

    pub fn transient(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { transient: true, ..Self::new(kind, message) }
    }
}

impl From<Failure> for EffectError {
    fn from(failure: Failure) -> Self {
        Self {
            failure: Box::new(failure),
            transient: false,
            retry_after: None,
            rate_limit: None,
            usage: Usage::default(),
            fatal: false,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// The tokens that the model was sent.
    pub input_tokens: u64,
    /// The tokens that the model wrote.
    pub output_tokens: u64,
    /// The cost in US dollars. It is null when the model has no known price.
    pub cost: Option<f64>,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cost = self.cost.into_iter().chain(other.cost).reduce(|ours, theirs| ours + theirs);
    }
}

/// A model, after `--model` and `fallback_model` have been applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// The id that events and messages show.
    pub id: String,
    /// `openai`, `local`, `claude`, a name from `halo.toml`, and so on.
    pub provider: String,
    /// The provider's own name for the model.
    pub name: String,
    pub kind: ModelKind,
    /// Whether its calls report a cost, which is needed to enforce `MaxSpend`.
    pub priced: bool,
    /// From `--max-spend`, in US dollars for the whole run. Like `--model`, it is stored with the models.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_spend: Option<f64>,
    /// How this differs from what the program asks for, as under `fallback_model`. They are stored with the models,
    /// so that a queued task can report them when it starts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
    /// For a learned model, the checksum of its file, because learning again keeps the id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
}

impl Model {
    /// Tells this model from any other. Stored digests are made of it.
    pub fn identity(&self) -> String {
        self.revision.iter().fold(self.id.clone(), |id, revision| format!("{id}@{revision}"))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelRequest {
    pub model: Model,
    pub step: String,
    pub call: CallId,
    pub system: Option<String>,
    pub messages: Vec<Message>,
    pub settings: Settings,
    pub tools: Vec<ToolSpec>,
    /// Present when the reply is to be constrained. The prompt shows the shape either way.
    pub output: Option<OutputSpec>,
    pub screen: Screen,
    pub timeout: Option<Duration>,
    /// The texts that a value in the reply may be copied from. Only a model that runs in process is given these and
    /// `instructions`. They are not stored in journals, and are serialized only to reach a Temporal worker.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Source>,
    /// The call's guidance, task and instructions, without Halo's wording and without the inputs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instructions: Vec<String>,
    /// The options of the call's `@oneOf`s. Only the embedded model is given these, to narrow the call's type with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<Choices>,
    /// How many of the first `messages` are examples, and how many after those are history.
    #[serde(default, skip_serializing_if = "Earlier::is_empty")]
    pub earlier: Earlier,
    /// They belong to the call's own message, which is the first after those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// How many earlier calls of the run began with the same request, as the samples of a `Consensus` do. A cache has
    /// to keep their replies apart.
    #[serde(default)]
    pub sample: u32,
    /// Only for showing the reply while it arrives, so it is not stored.
    #[serde(skip)]
    pub origin: Origin,
}

/// Tells apart the replies of a run that arrive at the same time, or one after the other for the same call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// Names one agent call, and is unique in its run.
    pub call: String,
    /// The index in each enclosing `each`, the outermost first.
    pub item: Vec<usize>,
    /// Counts the call's requests from 1, across its turns, retries, corrections and models.
    pub attempt: u32,
    /// The call is a validator's or a sampler's, so its reply is no step's value.
    #[serde(skip)]
    pub is_helper: bool,
}

/// Asks for the `count` texts of `among` that are nearest in meaning to `text`. They have all been screened.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NearestRequest {
    pub step: String,
    pub text: String,
    pub among: Vec<String>,
    pub count: usize,
}

impl NearestRequest {
    /// Stands in for the answer where no model reads the examples.
    pub(crate) fn first_ones(&self) -> Answer {
        Answer::Nearest((0..self.count).collect())
    }
}

/// The pages of a document that are pictures. Whatever text OCR has found in them is in the message already.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attachment {
    /// Finds the document's bytes, which no request holds.
    pub digest: String,
    pub name: String,
    pub media_type: String,
    /// From 1.
    pub pages: Vec<usize>,
    /// Of the whole document.
    pub page_count: usize,
    /// The call's error if the model takes no images. With none, the text will do.
    pub unless_seen: Option<Failure>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Earlier {
    /// Two for each example.
    pub examples: usize,
    pub history: usize,
}

impl Earlier {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// An input, a placeholder's value or a tool's result, or one string or number inside such a value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    /// Such as `scan` or `ticket.messages[2].body`.
    pub name: String,
    /// The text as the model sees it, that is, after `Redact`.
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputSpec {
    /// Never `Off`.
    pub mode: Structured,
    pub name: String,
    /// Plain JSON Schema, which each provider turns into its own dialect. With no expected type
    /// it is `{}`: any JSON value.
    pub schema: serde_json::Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    User(String),
    Assistant(Turn),
    /// One result for each tool call of the previous turn, in order.
    ToolResults(Vec<ToolResult>),
}

/// What a model said in one turn.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Turn {
    pub text: String,
    pub calls: Vec<ToolUse>,
    /// The provider's own JSON for the turn, where it has to be sent back unchanged.
    pub echo: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolUse {
    pub id: String,
    pub name: String,
    /// The arguments as the model wrote them, which may not be valid JSON.
    pub arguments: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolResult {
    pub id: String,
    pub name: String,
    pub content: String,
    pub is_error: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// The JSON Schema of an object.
    pub parameters: serde_json::Value,
}

/// A successful turn. A refusal or a cut-off reply is an [`EffectError`] instead.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModelReply {
    pub turn: Turn,
    pub usage: Usage,
    /// Why each better way of constraining the reply was passed over.
    pub skipped: Vec<String>,
    pub constrained: Option<Constrained>,
    /// Set if no model was called. `usage` is then what the reply cost at first, and is not counted again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reused: Option<ReplySource>,
    /// In a batch's row, the digest of the whole request, by which a retry of the row finds this reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<Digest>,
    /// Where a learned model found the values that it copied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub citations: Vec<Citation>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Citation {
    /// The names of the fields that lead to the value.
    pub fields: Vec<String>,
    /// Its place in the last of them, if that is a list.
    pub item: Option<usize>,
    /// An index into the request's `sources`.
    pub source: usize,
    /// In bytes.
    pub range: std::ops::Range<usize>,
}

/// Where a reply came from, if not from its model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplySource {
    Cache,
    FailedTask,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Constrained {
    /// Such as `json_schema`, `json_object` or `grammar`.
    pub mode: String,
    /// Optional fields were sent as required and nullable, so there `null` means absent.
    pub null_means_absent: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DriverRequest {
    pub model: Model,
    pub step: String,
    /// The agent call whose rules govern the tool calls that the CLI makes.
    pub call: CallId,
    pub system: Option<String>,
    pub prompt: String,
    pub tools: Vec<OfferedTool>,
    pub builtin_tools: Vec<String>,
    pub max_steps: Option<u32>,
    /// The US dollars left under `MaxSpend`.
    pub budget: Option<f64>,
    /// A secret has been masked earlier in the run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_masked: bool,
    /// How deep the calling pipeline is, so that a pipeline offered as a tool cannot recurse for ever.
    pub depth: usize,
    /// The reply may quote the results of the CLI's tools, so the report has to hold them.
    #[serde(default)]
    pub keeps_results: bool,
    #[serde(skip)]
    pub origin: Origin,
    pub screen: Screen,
    pub timeout: Option<Duration>,
}

/// One method of something that an agent equips. A pipeline's only method has the pipeline's name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OfferedTool {
    /// An index into the agent call's `offered` list.
    pub offer: usize,
    /// The tool's or pipeline's name.
    pub owner: String,
    pub spec: ToolSpec,
    /// The arguments that the agent's call gives. `spec` leaves them out, and no model is shown them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bound: Vec<(String, Value)>,
}

/// The report of a CLI agent whose output reached its final event, whether it succeeded or not.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DriverReport {
    /// The answer or, if the CLI reported a failure, its own error message.
    pub text: String,
    pub artifacts: Vec<Artifact>,
    /// For each successful tool call, its name as a source for quotes, and its result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<(String, Value)>,
    pub usage: Usage,
    /// A secret has been masked in the text, or in the result of one of its tool calls.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_masked: bool,
}

/// What an agent did, whichever driver ran it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Artifact {
    /// `name` is bare: no `mcp__server__` prefix.
    ToolCall {
        call_id: String,
        name: String,
    },
    ToolResult {
        call_id: String,
        is_error: bool,
    },
    Terminal {
        success: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolRequest {
    pub tool: ToolId,
    pub method: String,
    /// An object. If a model chose the call, it has been checked against the method's schema.
    pub args: Value,
    pub chosen_by_model: bool,
    /// A literal `command:` or `path:`, which is then not among `args`.
    pub template: Option<Vec<Piece>>,
    /// The flowing value, for a method that takes it.
    pub input: Option<Value>,
    /// For a call of an `Index` that may have to embed text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoder: Option<Model>,
    pub screen: Screen,
}

impl ToolRequest {
    /// The encoder, if it is a provider's and so may cost money.
    pub fn paid_encoder(&self) -> Option<&Model> {
        self.encoder.as_ref().filter(|model| model.kind == ModelKind::Api)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Piece {
    /// The programmer's own text.
    Literal(String),
    /// The value of a placeholder. It has to stay plain text, so it must not be read as shell or URL syntax.
    Data(String),
}

/// Something that a run waits to be told from outside. `Yield` and `Approval` are answered with
/// `{ approved, action, text }`, a subset of those fields, a Boolean or a string (see `machine::read_verdict`).
/// `Listen` takes any value. Only the journal asks `OutcomeUnknown`, about a write that a crash interrupted, and the
/// answer is `"retry"` or `"fail"`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Yield { message: String, attachments: Vec<Value> },
    Approval { agent: String, tool: String, args: Value },
    Listen { event: String },
    OutcomeUnknown { action: String },
}
