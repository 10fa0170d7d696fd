//! Content that mixes text and pictures, as each API words it.

use halo_core::effect::ToolResult;

use crate::pictures::Picture;
use crate::providers::body::{Json, object};

/// Ends a user's message that holds the pictures of tool results, where the results themselves cannot.
pub(super) const FROM_TOOLS: &str = "These pictures are part of the tool results above.";
/// OpenAI requires a name, and goes by its extension. The label before the part gives the real one.
const FILE_NAME: &str = "scan.pdf";

pub(super) struct Wording {
    text: for<'a> fn(&'a str) -> Json<'a>,
    picture: for<'a> fn(&'a Picture) -> Json<'a>,
}

impl Wording {
    /// Each picture after its label, and then the text. APIs refuse a blank text part, so none is sent.
    pub fn parts<'a>(&self, pictures: impl IntoIterator<Item = &'a Picture>, text: &'a str) -> Vec<Json<'a>> {
        let pictures = pictures.into_iter().flat_map(|it| [(self.text)(&it.label), (self.picture)(it)]);
        pictures.chain((!text.trim().is_empty()).then(|| (self.text)(text))).collect()
    }

    /// The plain text if there are no pictures.
    pub fn content<'a>(&self, pictures: &'a [Picture], text: &'a str) -> Json<'a> {
        if pictures.is_empty() { Json::Text(text) } else { Json::List(self.parts(pictures, text)) }
    }
}

pub(super) const CHAT: Wording = Wording {
    text: |text| object! { "type": "text", "text": text },
    picture: |picture| match picture.is_pdf() {
        true => object! { "type": "file", "file": object! { "filename": FILE_NAME, "file_data": picture.data_url() } },
        false => object! { "type": "image_url", "image_url": object! { "url": picture.data_url() } },
    },
};

pub(super) const RESPONSES: Wording = Wording {
    text: |text| object! { "type": "input_text", "text": text },
    picture: |picture| match picture.is_pdf() {
        true => object! { "type": "input_file", "filename": FILE_NAME, "file_data": picture.data_url() },
        false => object! { "type": "input_image", "image_url": picture.data_url(), "detail": "auto" },
    },
};

pub(super) const ANTHROPIC: Wording = Wording {
    text: |text| object! { "type": "text", "text": text },
    picture: |picture| {
        let source = object! { "type": "base64", "media_type": picture.media_type, "data": &*picture.base64 };
        object! { "type": if picture.is_pdf() { "document" } else { "image" }, "source": source }
    },
};

/// Bedrock is sent no PDF.
pub(super) const CONVERSE: Wording = Wording {
    text: |text| object! { "text": text },
    picture: |picture| {
        let (format, source) = (picture.media_type.trim_start_matches("image/"), object! { "bytes": &*picture.base64 });
        object! { "image": object! { "format": format, "source": source } }
    },
};

pub(super) const GEMINI: Wording = Wording { text: |text| object! { "text": text }, picture: inline_data };

pub(super) fn inline_data(picture: &Picture) -> Json<'_> {
    object! { "inlineData": object! { "mimeType": picture.media_type, "data": &*picture.base64 } }
}

/// A tool's result, for an API in which its pictures stand apart from it.
pub(super) fn text_before_pictures(result: &ToolResult) -> &str {
    if result.content.trim().is_empty() && !result.attachments.is_empty() {
        "See the picture."
    } else {
        &result.content
    }
}
