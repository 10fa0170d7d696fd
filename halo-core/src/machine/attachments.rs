//! Decides what a model gets of the pages of a document that are pictures.

use halo_check::ir::AgentCall;

use super::Run;
use crate::document::{Document, Origin};
use crate::effect::Attachment;
use crate::event::Event;
use crate::failure::Failure;
use crate::value::Value;

impl Run {
    /// The pictures to offer the model. It fails if a page can reach the model neither as text nor as a picture.
    pub(super) fn attachments(&self, call: &AgentCall, documents: &[Value]) -> Result<Vec<Attachment>, Failure> {
        let mut attachments = Vec::<Attachment>::new();
        for document in documents.iter().filter_map(Document::of) {
            let because = |reason: &str, failure: Failure| Failure {
                message: format!("{}, and {reason}", failure.message),
                ..failure
            };
            match document.attachment() {
                // A tool's result has been screened already, so its documents have no attachment.
                _ if !call.rules.screen.is_empty() && document.pages.iter().any(|page| page.origin != Origin::File) => {
                    document
                        .require_text()
                        .map_err(|failure| because("`Block` and `Redact` cannot screen a picture", failure))?;
                }
                // With some text, a value that is found in it is checked, and any other is refused.
                Some(Attachment { unless_seen: Some(failure), .. })
                    if call.quotes && document.text.trim().is_empty() =>
                {
                    return Err(because("`@quoted` values cannot be checked in a picture", failure));
                }
                Some(attachment) if attachments.iter().any(|known| known.digest == attachment.digest) => {}
                Some(attachment) => attachments.push(attachment),
                None => document.require_text()?,
            }
            if let Some(pages) = document.pages_from(Origin::Wordless).filter(|_| !document.text.trim().is_empty()) {
                self.emit(Event::Notice { message: format!("OCR found no text on {pages}") });
            }
        }
        Ok(attachments)
    }
}

/// Says why a quoted value may not have been found, if a page of the sources has no text to look in.
pub(super) fn unread_pages(documents: &[Value]) -> Option<String> {
    let failure = documents.iter().filter_map(Document::of).find_map(|document| document.require_text().err())?;
    Some(format!("{}, so nothing there can be checked: {}", failure.message, failure.help?))
}
