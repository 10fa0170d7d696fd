//! Takes a mail apart into its text and its attachments.

pub use mail_parser::Message;
use mail_parser::{Addr, Address, MessageParser, MessagePart, MimeHeaders, PartType};

use crate::error::{ErrorKind, ReadError, Result};
use crate::{html, limits, picture};

/// An inline image with fewer pixels is taken for a signature's logo, which should not make a mail need OCR.
const LOGO_PIXELS: u64 = 100_000;

pub struct Attachment<'a> {
    pub name: String,
    pub body: Body<'a>,
}

pub enum Body<'a> {
    Text(&'a str),
    Html(&'a str),
    Mail(&'a Message<'a>),
    File(&'a [u8]),
    Logo,
}

pub fn parse(bytes: &[u8]) -> Result<Message<'_>> {
    // The parsed tree is dropped recursively, so its depth has to be bounded before it is built.
    let lowercase = bytes.to_ascii_lowercase();
    let containers = ["message/", "multipart/"].map(|kind| memchr::memmem::find_iter(&lowercase, kind).count());
    limits::check(containers.iter().sum(), limits::MAIL_CONTAINERS, "parts that hold other parts")?;
    drop(lowercase);
    let has_header = |message: &Message| {
        message.from().is_some()
            || message.to().is_some()
            || message.subject().is_some()
            || message.content_type().is_some()
    };
    MessageParser::default().parse(bytes).filter(has_header).ok_or_else(|| {
        ReadError::new(ErrorKind::Mislabelled, "it is named as a mail, but it has no From, To or Subject header")
    })
}

/// The headers that a mail program shows, and then the body.
pub fn text(message: &Message) -> Result<String> {
    for part in &message.parts {
        check(part)?;
    }
    let headers = [
        ("From", message.from().map(addresses)),
        ("Reply-To", message.reply_to().map(addresses)),
        ("To", message.to().map(addresses)),
        ("Cc", message.cc().map(addresses)),
        ("Bcc", message.bcc().map(addresses)),
        ("Date", message.header_raw("Date").map(|date| date.trim().into())),
        ("Subject", message.subject().map(String::from)),
    ];
    let mut text: String =
        headers.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}\n", value?))).collect();
    // Of two alternatives, HTML keeps a table's rows, and the plain one may only say to look at the HTML.
    for part in message.html_bodies() {
        let body = match &part.body {
            PartType::Text(plain) => plain.replace("\r\n", "\n"),
            PartType::Html(page) => html::text(page)?,
            _ => continue,
        };
        text = text + "\n" + body.trim_end() + "\n";
    }
    Ok(text.trim().into())
}

fn check(part: &MessagePart) -> Result<()> {
    let is_enveloped = part.content_type().is_some_and(|it| it.attribute("smime-type") == Some("enveloped-data"));
    if is_enveloped || part.is_content_type("multipart", "encrypted") {
        return Err(ReadError::encrypted());
    }
    if part.is_encoding_problem {
        let name = part.attachment_name().map_or("a part".into(), |name| format!("attachment {name}"));
        return Err(ReadError::damaged(format_args!("{name} is truncated or wrongly encoded")));
    }
    Ok(())
}

fn addresses(list: &Address) -> String {
    let one = |mailbox: &Addr| match (mailbox.name(), mailbox.address()) {
        (Some(name), Some(address)) => format!("{name} <{address}>"),
        (name, address) => name.or(address).unwrap_or_default().into(),
    };
    list.iter().map(one).collect::<Vec<_>>().join(", ")
}

pub fn attachments<'a>(message: &'a Message<'a>) -> Vec<Attachment<'a>> {
    let attachment = |part: &'a MessagePart<'a>| {
        let body = match &part.body {
            PartType::Text(text) => Body::Text(text),
            PartType::Html(page) => Body::Html(page),
            PartType::Message(message) => Body::Mail(message),
            PartType::Binary(bytes) | PartType::InlineBinary(bytes) if is_logo(part, bytes) => Body::Logo,
            PartType::Binary(bytes) | PartType::InlineBinary(bytes) => Body::File(bytes),
            PartType::Multipart(_) => return None,
        };
        let name = part.attachment_name().or_else(|| part.message()?.subject()).unwrap_or("unnamed");
        Some(Attachment { name: name.into(), body })
    };
    message.attachments().filter_map(attachment).collect()
}

fn is_logo(part: &MessagePart, bytes: &[u8]) -> bool {
    part.content_id().is_some()
        && !part.content_disposition().is_some_and(|disposition| disposition.is_attachment())
        && picture::pixels(bytes).is_some_and(|pixels| pixels < LOGO_PIXELS)
}
