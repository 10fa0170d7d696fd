//! A reply as it arrives, in terms that are the same for every API.

use halo_core::effect::ToolUse;

use super::finish::FinishReason;
use crate::config::Tokens;
use crate::stream::Reporter;

pub(super) struct Draft<'a> {
    reporter: &'a Reporter,
    /// `None` until the model has said something, if only an empty string.
    pub text: Option<String>,
    pub calls: Vec<ToolUse>,
    pub echo: Option<String>,
    pub tokens: Option<Tokens>,
    /// The provider's own figure, in US dollars.
    pub cost: Option<f64>,
    pub stop: Option<FinishReason>,
    /// The stream's last event has come.
    pub is_closed: bool,
    /// Bytes of text, reasoning and arguments.
    pub size: usize,
    /// Pieces that held more than whitespace.
    pub progress: usize,
    /// Pieces of only whitespace since the last that held more.
    pub blanks: usize,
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
        }
    }

    /// Counts a piece of anything that the model wrote.
    pub fn hear(&mut self, piece: &str) {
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
        self.hear(piece);
        whole.push_str(piece);
    }

    /// The next piece of the answer itself.
    pub fn say(&mut self, piece: &str) {
        if !piece.is_empty() {
            self.hear(piece);
            self.text.get_or_insert_default().push_str(piece);
            self.reporter.partial_text(piece);
        }
    }

    /// A later success does not undo an earlier failure.
    pub fn end(&mut self, stop: FinishReason) {
        if matches!(self.stop, None | Some(FinishReason::Done)) {
            self.stop = Some(stop);
        }
    }

    pub fn call(&mut self, id: Option<String>, name: String, arguments: String) {
        self.calls.push(ToolUse { id: id.unwrap_or_default(), name, arguments });
    }
}
