//! What a model gets of an attachment: pictures if it takes them, and otherwise only the text.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use halo_core::effect::{Attachment, Message, ModelRequest, ToolResult};
use halo_core::{ErrorKind, Failure};
use tokio::sync::Semaphore;

use crate::documents::{Documents, blocking, unreadable};
use crate::mutex::lock;

const PDF: &str = "application/pdf";
/// How much is kept for the retries, corrections and later turns of the calls that are under way.
const KEPT_BYTES: usize = 128 << 20;
/// The size is checked after this many pages, so that a document that is far too large is not rendered whole.
const PAGES_AT_ONCE: usize = 32;
/// Rendering keeps a core busy.
const RENDERERS: usize = 2;

/// An image, or a whole PDF. It has no `Debug` or `Serialize`, so that its bytes go only into a request's body.
#[derive(Clone)]
pub(crate) struct Picture {
    /// The text that introduces it.
    pub label: String,
    pub media_type: &'static str,
    pub base64: Arc<str>,
    pub pages: usize,
}

impl Picture {
    pub fn is_pdf(&self) -> bool {
        self.media_type == PDF
    }

    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}

/// What one request may hold.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// In base64.
    pub bytes: usize,
    /// Images, and pages of PDFs.
    pub pages: usize,
    pub takes_pdf: bool,
}

/// A document's digest and name, and the pages that were rendered.
type Key = (String, String, Vec<usize>);

pub(crate) struct Renderer {
    /// The least recently used is first.
    kept: Mutex<VecDeque<(Key, Vec<Picture>)>>,
    turns: Semaphore,
}

impl Default for Renderer {
    fn default() -> Self {
        Self { kept: Mutex::default(), turns: Semaphore::new(RENDERERS) }
    }
}

impl Renderer {
    /// The pictures of each attachment. It fails if they are past the limits together.
    pub async fn pictures(
        &self,
        documents: &Documents,
        attachments: &[&Attachment],
        limits: Limits,
        model: &str,
    ) -> Result<Vec<Vec<Picture>>, Failure> {
        let past = |limit: String| {
            let more =
                if attachments.len() > 1 { format!(" and {} more", attachments.len() - 1) } else { String::new() };
            let name = attachments.first().map_or("", |first| &first.name);
            let message = format!("the pictures of `{name}`{more} are past what `{model}` takes at once: {limit}");
            Failure::new(ErrorKind::InputError, message).with_help(
                "split the file, or send only the text that OCR has read, whole with `.text` or in parts with `chunks`",
            )
        };
        let too_many = |count: usize| past(format!("{count} pages or images, and the limit is {}", limits.pages));
        let pages = attachments.iter().map(|attachment| attachment.pages.len()).sum();
        if pages > limits.pages {
            return Err(too_many(pages));
        }
        let mut all = self.within(documents, attachments, limits).await?;
        // A scan at a high resolution is larger than the images of its pages.
        if all.is_none() && limits.takes_pdf {
            all = self.within(documents, attachments, Limits { takes_pdf: false, ..limits }).await?;
        }
        let all =
            all.ok_or_else(|| past(format!("there is room for {:.1} MB in base64", limits.bytes as f64 / 1e6)))?;
        // A page of an Office file may have several pictures.
        let count = all.iter().flatten().map(|picture| picture.pages).sum();
        if count > limits.pages { Err(too_many(count)) } else { Ok(all) }
    }

    /// `None` if they have too many bytes.
    async fn within(
        &self,
        documents: &Documents,
        attachments: &[&Attachment],
        limits: Limits,
    ) -> Result<Option<Vec<Vec<Picture>>>, Failure> {
        let (mut all, mut room) = (Vec::new(), limits.bytes);
        for attachment in attachments {
            let is_scan = attachment.media_type == PDF && attachment.pages.len() == attachment.page_count;
            let pictures = match is_scan && limits.takes_pdf {
                true => whole(documents, attachment, room).await?,
                false => self.pages(documents, attachment, room).await?,
            };
            let Some(pictures) = pictures.filter(|pictures| size(pictures) <= room) else { return Ok(None) };
            room -= size(&pictures);
            all.push(pictures);
        }
        Ok(Some(all))
    }

    async fn pages(
        &self,
        documents: &Documents,
        attachment: &Attachment,
        room: usize,
    ) -> Result<Option<Vec<Picture>>, Failure> {
        let key = (attachment.digest.clone(), attachment.name.clone(), attachment.pages.clone());
        if let Some(pictures) = self.recall(&key) {
            return Ok(Some(pictures));
        }
        let _turn = self.turns.acquire().await;
        let (bytes, attachment) = (documents.bytes(&attachment.digest).await?, attachment.clone());
        let pictures = blocking(move || render(&attachment, &bytes, room)).await?;
        Ok(pictures.inspect(|pictures| self.keep(key, pictures.clone())))
    }

    fn recall(&self, key: &Key) -> Option<Vec<Picture>> {
        let mut kept = lock(&self.kept);
        let index = kept.iter().position(|(known, _)| known == key)?;
        let entry = kept.remove(index)?;
        kept.push_back(entry.clone());
        Some(entry.1)
    }

    fn keep(&self, key: Key, pictures: Vec<Picture>) {
        let mut kept = lock(&self.kept);
        kept.push_back((key, pictures));
        let mut total: usize = kept.iter().map(|(_, pictures)| size(pictures)).sum();
        while total > KEPT_BYTES
            && let Some((_, oldest)) = kept.pop_front()
        {
            total -= size(&oldest);
        }
    }
}

pub(crate) fn size(pictures: &[Picture]) -> usize {
    pictures.iter().map(|picture| picture.base64.len()).sum()
}

async fn whole(documents: &Documents, attachment: &Attachment, room: usize) -> Result<Option<Vec<Picture>>, Failure> {
    let bytes = documents.bytes(&attachment.digest).await?;
    let label = format!("The file `{}`:", attachment.name);
    let encoded = (bytes.len().div_ceil(3) * 4 <= room).then(|| BASE64_STANDARD.encode(bytes).into());
    Ok(encoded.map(|base64| vec![Picture { label, media_type: PDF, base64, pages: attachment.page_count }]))
}

fn render(
    Attachment { name, pages, .. }: &Attachment,
    bytes: &[u8],
    room: usize,
) -> Result<Option<Vec<Picture>>, Failure> {
    let mut pictures = Vec::new();
    for numbers in pages.chunks(PAGES_AT_ONCE) {
        let images = halo_read::page_images(name, bytes, numbers).map_err(|error| unreadable(name, error))?;
        pictures.extend(images.into_iter().map(|image| Picture {
            label: format!("Page {} of `{name}`:", image.page),
            media_type: image.media_type,
            base64: BASE64_STANDARD.encode(image.bytes).into(),
            pages: 1,
        }));
        if size(&pictures) > room {
            return Ok(None);
        }
    }
    Ok(Some(pictures))
}

pub(crate) fn has_attachments(request: &ModelRequest) -> bool {
    let has_any = |result: &ToolResult| !result.attachments.is_empty();
    let in_results =
        |message: &Message| matches!(message, Message::ToolResults(results) if results.iter().any(has_any));
    !request.attachments.is_empty() || request.messages.iter().any(in_results)
}

/// The request for a model that takes no images. It fails if the call's own message needs one. A tool's result says
/// what is missing from it instead, because the model may have another way to find out.
pub(crate) fn text_only(request: &ModelRequest) -> Result<Cow<'_, ModelRequest>, Failure> {
    if !has_attachments(request) {
        return Ok(Cow::Borrowed(request));
    }
    if let Some(mut failure) = request.attachments.iter().find_map(|attachment| attachment.unless_seen.clone()) {
        failure.message += &format!(", and `{}` takes no images", request.model.id);
        failure.help.get_or_insert_with(|| "choose a model that takes images".into());
        return Err(failure);
    }
    let mut request = ModelRequest { attachments: Vec::new(), ..request.clone() };
    for message in &mut request.messages {
        let Message::ToolResults(results) = message else { continue };
        for ToolResult { content, attachments, .. } in results {
            for Attachment { name, unless_seen, .. } in attachments.drain(..) {
                let text = if unless_seen.is_some() { "Its text is missing" } else { "Its text was read by OCR" };
                let gap = if content.is_empty() { "" } else { "\n\n" };
                content.push_str(&format!("{gap}[`{name}` has an image that you cannot see. {text}.]"));
            }
        }
    }
    Ok(Cow::Owned(request))
}
