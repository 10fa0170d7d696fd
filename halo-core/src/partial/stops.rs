//! Cuts a reply at its stop sequence while it arrives, as the machine will once it has ended.

use halo_check::ir::Settings;

#[derive(Default)]
pub(super) struct Stops {
    settings: Settings,
    /// The end of the reply so far, which may be the start of a stop sequence.
    held: String,
    has_stopped: bool,
}

impl Stops {
    pub fn new(settings: Settings) -> Self {
        Self { settings, ..Self::default() }
    }

    /// The next part of the reply that is sure to come before any stop sequence.
    pub fn pass(&mut self, piece: &str) -> String {
        if self.has_stopped {
            return String::new();
        }
        let mut text = std::mem::take(&mut self.held) + piece;
        let stop = self.settings.stop_in(&text);
        self.has_stopped = stop.is_some();
        let starts = self.settings.stop.iter().flat_map(|stop| stop.char_indices().map(|(at, _)| &stop[..at]));
        let unsure = starts.filter(|start| text.ends_with(start)).map(str::len).max().unwrap_or(0);
        self.held = text.split_off(stop.unwrap_or(text.len() - unsure));
        text
    }
}
