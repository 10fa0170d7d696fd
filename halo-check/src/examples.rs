//! Reads the file in `examples("./shots.jsonl")`. Its JSON becomes a list literal whose spans point into the file, so
//! it is checked, reported and stored like any other source.

use halo_syntax::ast::{self, Declaration, DeclarationKind, Expr, ExprKind, Name, Str};
use halo_syntax::{FileId, MAX_NESTING, MAX_SOURCE_BYTES, Span};
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

/// Where the file is wrong, and how.
pub(crate) type Mistake = (Span, String);

pub(crate) fn is_data_file(path: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, end)| ["jsonl", "ndjson", "json"].iter().any(|known| known.eq_ignore_ascii_case(end)))
}

/// The call in an argument such as `history(turns)`.
pub(crate) fn marker<'a>(argument: &'a ast::Argument, name: &str) -> Option<&'a ast::Call> {
    match &argument.value.kind {
        ExprKind::Call(call) if argument.name.is_none() && call.method.is_none() && call.callee.text == name => {
            Some(call)
        }
        _ => None,
    }
}

/// The paths of the files of examples that a declaration names.
pub(crate) fn files_named_in(declaration: &Declaration) -> Vec<Name> {
    let DeclarationKind::Pipeline(ast::Pipeline { body, .. }) = &declaration.kind else { return Vec::new() };
    let opening =
        body.start.iter().filter_map(|start| if let ExprKind::Call(call) = &start.kind { Some(&**call) } else { None });
    let steps = body.stages.iter().flat_map(ast::Stage::steps);
    let calls = opening.chain(steps.flat_map(|step| std::iter::once(&step.call).chain(step.catch.as_deref())));
    let path = |argument| match &marker(argument, "examples")?.arguments.first()?.value.kind {
        ExprKind::String(path) => Some(Name { text: path.plain()?.into(), span: path.span }),
        _ => None,
    };
    calls.flat_map(|call| &call.arguments).filter_map(path).collect()
}

/// Reads JSON Lines, or one JSON list.
pub(crate) fn parse(file: FileId, text: &str) -> Result<Expr, Mistake> {
    if text.len() > MAX_SOURCE_BYTES {
        let message = format!("this file is larger than the limit of {} MiB", MAX_SOURCE_BYTES >> 20);
        return Err((Span::new(file, 0, 0), message));
    }
    let (reader, body) = (Reader { file, text }, text.trim_start_matches('\u{feff}'));
    let mut stream = serde_json::Deserializer::from_str(body).into_iter::<&RawValue>();
    let mut items = Vec::new();
    while let Some(raw) = stream.next() {
        let line = || body[stream.byte_offset()..].trim_start().lines().next().unwrap_or(&body[body.len()..]);
        let raw = raw.map_err(|error| (reader.span_of(line()), format!("this is not JSON: {error}")))?;
        items.push(reader.literal(raw, 1)?);
    }
    if items.is_empty() {
        return Err((Span::new(file, 0, 0), "this file holds no example".into()));
    }
    match items.pop_if(|last| matches!(last.kind, ExprKind::List(_))) {
        Some(list) if items.is_empty() => Ok(list),
        last => Ok(Expr { kind: ExprKind::List(items.into_iter().chain(last).collect()), span: reader.span_of(body) }),
    }
}

struct Reader<'t> {
    file: FileId,
    text: &'t str,
}

impl Reader<'_> {
    /// `part` is a slice of the text.
    fn span_of(&self, part: &str) -> Span {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        Span::new(self.file, start as u32, (start + part.len()) as u32)
    }

    fn literal(&self, raw: &RawValue, depth: usize) -> Result<Expr, Mistake> {
        let (source, span) = (raw.get(), self.span_of(raw.get()));
        let invalid = |error: serde_json::Error| (span, format!("this is not JSON: {error}"));
        let kind = match source.as_bytes() {
            _ if depth > MAX_NESTING => {
                return Err((span, format!("this nests past the limit of {MAX_NESTING} levels")));
            }
            b"null" => ExprKind::Null,
            b"true" | b"false" => ExprKind::Boolean(source == "true"),
            [b'"', ..] => ExprKind::String(Str::of(serde_json::from_str(source).map_err(invalid)?, span)),
            [b'[', ..] => {
                let items: Vec<&RawValue> = serde_json::from_str(source).map_err(invalid)?;
                ExprKind::List(items.into_iter().map(|item| self.literal(item, depth + 1)).collect::<Result<_, _>>()?)
            }
            [b'{', ..] => {
                let reader = &mut serde_json::Deserializer::from_str(source);
                let entries = serde::Deserializer::deserialize_map(reader, Entries).map_err(invalid)?;
                let entry = |(key, value): (&RawValue, _)| {
                    let text = serde_json::from_str(key.get()).map_err(invalid)?;
                    Ok((Name { text, span: self.span_of(key.get()) }, self.literal(value, depth + 1)?))
                };
                ExprKind::Object(entries.into_iter().map(entry).collect::<Result<_, Mistake>>()?)
            }
            _ => ExprKind::Number(source.into()),
        };
        Ok(Expr { kind, span })
    }
}

/// Keeps the order of an object's keys, and any that is given twice.
struct Entries;

impl<'t> Visitor<'t> for Entries {
    type Value = Vec<(&'t RawValue, &'t RawValue)>;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'t>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
