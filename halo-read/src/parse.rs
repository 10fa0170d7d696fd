//! Gives a file to its format's reader, and a mail's attachments to theirs.

use crate::content::Content;
use crate::error::{ErrorKind, Result};
use crate::format::Format;
use crate::limits::{self, Budget};
use crate::mail::{self, Attachment, Body};
use crate::picture::Picture;
use crate::{html, office, pdf, text};

pub fn pages(format: Format, bytes: &[u8]) -> Result<Vec<Content>> {
    Parser::default().file(format, bytes)
}

#[derive(Default)]
struct Parser {
    budget: Budget,
    mail_depth: usize,
}

impl Parser {
    fn file(&mut self, format: Format, bytes: &[u8]) -> Result<Vec<Content>> {
        match format {
            Format::Pdf => pdf::pages(bytes, &mut self.budget),
            Format::Docx | Format::Xlsx | Format::Pptx => office::pages(format, bytes, &mut self.budget),
            Format::Html => self.page(Content::text(html::file_text(bytes)?)),
            Format::Markdown | Format::Text => self.page(Content::text(text::decode(bytes, encoding_rs::UTF_8)?)),
            Format::Png | Format::Jpeg | Format::Webp => {
                self.page(Content::scan(String::new(), vec![Picture::image(bytes.into())?]))
            }
            Format::Mail => self.mail(&mail::parse(bytes)?),
        }
    }

    fn page(&mut self, page: Content) -> Result<Vec<Content>> {
        self.budget.add_pages(1)?;
        self.budget.add_text(&page.text)?;
        Ok(vec![page])
    }

    fn mail(&mut self, message: &mail::Message) -> Result<Vec<Content>> {
        limits::check(self.mail_depth, limits::MAIL_DEPTH, "mails within mails")?;
        self.mail_depth += 1;
        let mut pages = self.page(Content::text(mail::text(message)?))?;
        for Attachment { name, body } in mail::attachments(message) {
            let mut attached = self.attachment(&name, body).map_err(|error| match self.mail_depth {
                depth if depth > limits::MAIL_DEPTH => error,
                _ => error.within(format_args!("attachment {name}")),
            })?;
            if let Some(first) = attached.first_mut() {
                first.text = format!("Attachment: {name}\n\n{}", first.text).trim_end().into();
            }
            for page in &mut attached {
                page.attachment.get_or_insert_with(|| name.clone());
            }
            pages.append(&mut attached);
        }
        self.mail_depth -= 1;
        Ok(pages)
    }

    fn attachment(&mut self, name: &str, body: Body) -> Result<Vec<Content>> {
        match body {
            Body::Mail(message) => self.mail(message),
            Body::Text(text) => self.page(Content::text(text.trim_end().into())),
            Body::Html(page) => self.page(Content::text(html::text(page)?)),
            Body::Logo => self.page(Content::text("(Not read: it is a small inline image.)".into())),
            // The sender's program names inline images, and often wrongly.
            Body::File(bytes) => match Format::of_image(bytes).map_or_else(|| Format::of(name, bytes), Ok) {
                Err(error) if error.kind == ErrorKind::Unsupported => {
                    self.page(Content::text(format!("(Not read: {error}.)")))
                }
                format => self.file(format?, bytes),
            },
        }
    }
}
