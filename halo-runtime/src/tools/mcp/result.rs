//! Turns the result of an MCP tool into a value.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use halo_core::json;
use halo_core::value::Value;

use crate::documents::Documents;
use crate::tools::call::Outcome;

/// A `data:` URI would give a name as long as its file.
const NAME_CHARACTERS: usize = 100;

/// The structured content if there is any, and else the one block or the list of blocks.
pub(super) async fn value(result: &Value, documents: &Documents, is_for_model: bool) -> Outcome<Value> {
    let blocks = result.get("content").and_then(Value::as_array).unwrap_or_default();
    let structured = result.get("structuredContent").filter(|content| !content.is_null());
    if result.get("isError") == Some(&Value::Bool(true)) {
        let text = |block: &Value| match File::of(block, 1) {
            Some(file) => format!("[the file `{}`]", file.name),
            None => block.get("text").unwrap_or(block).to_text(),
        };
        let texts: Vec<_> = blocks.iter().map(text).chain(structured.map(Value::to_text)).collect();
        return Err(texts.join("\n").into());
    }
    let files: Vec<_> = (1..).zip(blocks).map(|(number, block)| File::of(block, number)).collect();
    let has_files = files.iter().any(Option::is_some);
    if let Some(content) = structured.filter(|_| !(is_for_model && has_files)) {
        return Ok(content.clone());
    }
    let mut values = Vec::new();
    for (block, file) in blocks.iter().zip(&files) {
        values.push(match file {
            Some(file) => file.value(block, documents, is_for_model).await,
            None => text_value(block),
        });
    }
    // Some servers repeat their blocks, base64 and all, as the structured content.
    let repeats = |content: &Value| {
        let text = content.to_text();
        values.contains(content) || files.iter().flatten().any(|file| text.contains(file.base64))
    };
    if let Some(content) = structured.filter(|content| !repeats(content)) {
        values.insert(0, content.clone());
    }
    Ok(if values.len() > 1 { values.into_iter().collect() } else { values.pop().unwrap_or_default() })
}

/// A block's text, parsed as JSON if the whole text is an object or a list. Any other block is as the server sent it.
fn text_value(block: &Value) -> Value {
    let Some(text) = block.get("text").and_then(Value::as_str) else { return block.clone() };
    let is_nested = text.trim_start().starts_with(['{', '[']);
    is_nested.then(|| json::read(text).ok()).flatten().unwrap_or_else(|| text.into())
}

/// A block that holds bytes.
struct File<'a> {
    name: String,
    base64: &'a str,
}

impl<'a> File<'a> {
    fn of(block: &'a Value, number: usize) -> Option<Self> {
        let text = |value: &'a Value, field| value.get(field)?.as_str();
        match text(block, "type")? {
            // With no extension the content gives the format, which servers often name wrongly.
            kind @ ("image" | "audio") => Some(Self { name: format!("{kind}-{number}"), base64: text(block, "data")? }),
            "resource" => {
                let resource = block.get("resource")?;
                let last = text(resource, "uri").and_then(|uri| uri.rsplit('/').next());
                let name = last.filter(|name| (1..=NAME_CHARACTERS).contains(&name.chars().count()));
                let name = name.map_or_else(|| format!("resource-{number}"), str::to_owned);
                Some(Self { name, base64: text(resource, "blob")? })
            }
            _ => None,
        }
    }

    /// A model is never given base64. A pipeline may want to send the bytes on, so it keeps the block's own fields.
    async fn value(&self, block: &Value, documents: &Documents, is_for_model: bool) -> Value {
        let document = match BASE64_STANDARD.decode(self.base64) {
            Ok(bytes) => documents.add(self.name.clone(), bytes).await.map_err(|failure| failure.message),
            Err(error) => Err(format!("`{}` is not base64: {error}", self.name)),
        };
        match document {
            Ok(document) if is_for_model => document,
            Err(reason) if is_for_model => format!("[The tool gave a file that you cannot be shown: {reason}]").into(),
            Ok(document) => {
                let entries = |value: &Value| value.as_object().map(|it| it.entries().to_vec()).unwrap_or_default();
                let own = entries(block).into_iter().filter(|(key, _)| document.get(key).is_none());
                Value::Object(own.chain(entries(&document)).collect())
            }
            Err(_) => block.clone(),
        }
    }
}
