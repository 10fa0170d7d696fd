//! Reads arguments from `multipart/form-data`, as `curl -F` and an HTML form send them.

use std::convert::Infallible;

use axum::http::{HeaderMap, header};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use halo_runtime::Value;

use super::catalogue::Entry;
use super::refusal::HttpError;
use super::uploads::Files;
use crate::arguments::from_text;

/// `None` for a body of any other type.
pub fn boundary(headers: &HeaderMap) -> Result<Option<String>, HttpError> {
    let content_type = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    match multer::parse_boundary(content_type.unwrap_or_default()) {
        Err(error @ multer::Error::NoBoundary) => Err(malformed(error)),
        boundary => Ok(boundary.ok()),
    }
}

/// The arguments as a JSON body would give them. A part that is no document is read as `--arg` reads its text.
pub async fn arguments(entry: &Entry, boundary: String, body: Vec<u8>) -> Result<Value, HttpError> {
    let (types, params) = (&entry.program.ir().types, &entry.pipeline().params);
    let mut form = multer::Multipart::new(futures::stream::iter([Ok::<_, Infallible>(body)]), boundary);
    let (mut single, mut lists) = (Vec::<(String, Value)>::new(), Vec::<(String, Vec<Value>)>::new());
    while let Some(part) = form.next_field().await.map_err(malformed)? {
        let (name, file_name) = (part.name().unwrap_or_default().to_owned(), part.file_name().map(String::from));
        let bytes = part.bytes().await.map_err(malformed)?;
        let param = params.iter().find(|param| param.name == name);
        let ty = param.ok_or_else(|| refuse(&name, &format!("is no parameter of `{}`", entry.name)))?.ty;
        let (value, is_item) = match file_name.zip(Files::of(types, ty)) {
            // This is what a browser sends when no file was chosen.
            Some((file_name, _)) if file_name.is_empty() && bytes.is_empty() => continue,
            Some((file_name, files)) => {
                let upload = [("name", file_name.into()), ("data", BASE64_STANDARD.encode(bytes).into())];
                (Value::object(upload), files == Files::Many)
            }
            None => {
                let text = str::from_utf8(&bytes).map_err(|_| refuse(&name, "is not UTF-8 text"))?;
                (from_text(types, ty, text), false)
            }
        };
        let is_given = single.iter().any(|(given, _)| *given == name);
        match lists.iter_mut().find(|(given, _)| *given == name) {
            Some((_, items)) if is_item => items.push(value),
            None if !is_given && is_item => lists.push((name, vec![value])),
            None if !is_given => single.push((name, value)),
            _ => return Err(refuse(&name, "is given twice")),
        }
    }
    single.extend(lists.into_iter().map(|(name, items)| (name, items.into_iter().collect())));
    Ok(Value::object(single.iter().map(|(name, value)| (name.as_str(), value.clone()))))
}

fn refuse(name: &str, fault: &str) -> HttpError {
    HttpError::bad_request(format!("the form's part `{name}` {fault}"))
}

fn malformed(error: multer::Error) -> HttpError {
    HttpError::bad_request(format!("cannot read the form: {error}"))
}
