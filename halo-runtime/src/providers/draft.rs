//! Accumulates a reply as it streams in, in a form that is the same for every API.

use halo_core::effect::ToolUse;
use tokio::time::Instant;

use super::finish::FinishReason;
use crate::config::Tokens;
use crate::stream::Reporter;

/// About how fast large models write.
const TOKENS_PER_SECOND: u64 = 50;

pub(super) struct Draft<'a> {
    reporter: &'a Reporter,
    /// `None` until the reply has some content. An explicitly empty answer is `Some("")`.
    pub text: Option<String>,
    pub calls: Vec<ToolUse>,
    pub echo: Option<String>,
    pub tokens: Option<Tokens>,
    /// The provider's own figure, in US dollars.
    pub cost: Option<f64>,
    pub stop: Option<FinishReason>,
    /// Whether the stream's last event has arrived.
    pub is_closed: bool,
    /// Bytes of text, reasoning and arguments.
    pub size: usize,
    /// The number of pieces so far that contained more than whitespace.
    pub progress: usize,
    /// The number of whitespace-only pieces since the last piece with other content.
    pub blanks: usize,
    /// Set while the model reasons, which it may do for minutes without showing any of it.
    pub thinking_since: Option<Instant>,
}

impl<'a> Draft<'a> {
    pub fn new(reporter: &'a Reporter) -> Self {
        Self {
            reporter,
            text: None,
            calls: Vec::new(),
            echo: None,
            tokens: None,
            cost: None,
            stop: None,
            is_closed: false,
            size: 0,
            progress: 0,
            blanks: 0,
            thinking_since: None,
        }
    }

    pub fn set_thinking(&mut self, is_thinking: bool) {
        self.thinking_since = is_thinking.then(Instant::now);
    }

    /// An estimate of the reasoning that is billed for a reply that broke off while the model was thinking.
    pub fn unseen_tokens(&self) -> u64 {
        self.thinking_since.map_or(0, |since| since.elapsed().as_secs() * TOKENS_PER_SECOND)
    }

    /// Updates the size and progress counters for a piece of any model output, including reasoning and arguments.
    pub fn count_output(&mut self, piece: &str) {
        self.size += piece.len();
        if piece.trim_start().is_empty() {
            self.blanks += usize::from(!piece.is_empty());
        } else {
            self.progress += 1;
            self.blanks = 0;
        }
    }

    /// Counts a piece, and adds it to `whole`.
    pub fn gather(&mut self, whole: &mut String, piece: Option<&str>) {
        let piece = piece.unwrap_or_default();
        self.count_output(piece);
        whole.push_str(piece);
    }

    /// Appends a piece of the answer's text, and reports it as partial text.
    pub fn push_text(&mut self, piece: &str) {
        if !piece.is_empty() {
            self.count_output(piece);
            self.text.get_or_insert_default().push_str(piece);
            self.reporter.partial_text(piece);
        }
    }

    /// Records the finish reason. A later reason never overwrites an earlier failure.
    pub fn end(&mut self, stop: FinishReason) {
        if matches!(self.stop, None | Some(FinishReason::Done)) {
            self.stop = Some(stop);
        }
    }

    pub fn call(&mut self, id: Option<String>, name: String, arguments: String) {
        self.calls.push(ToolUse { id: id.unwrap_or_default(), name, arguments });
    }
}
